/*
 * The supervisor's part in `credentials`: it hands the library's socket of secrets to the proxy,
 * and keeps the certificates that the proxy sends back in a file, for the command's clients to
 * trust. Each function does nothing for a plan without credentials.
 */
#pragma once

#include "supervisor/run.h"

/* Takes that socket from the host. */
int trust_receive(struct run *run, sbx_error **err);
/* Makes the empty file and its rules, before the rule tree is resolved. */
int trust_begin(struct run *run, sbx_error **err);
/* Fills the file, once the proxy is ready. */
int trust_fill(struct run *run, sbx_error **err);
/* Points a command's clients at the file. */
int trust_set_variables(const struct run *run, struct command_plan *command, sbx_error **err);
void trust_end(struct run *run);
