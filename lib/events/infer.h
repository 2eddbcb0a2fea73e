/* Reading denials out of a command's messages, where they could not be observed. */
#pragma once

#include "events/log.h"

/* A message is only a hint: the policy is then asked about the path or address in it. */
void infer_denials(struct denial_log *log, const char *output, size_t length);

/* Infers only what an observer misses: reads of hidden secrets, and the name in a look-up. */
void infer_secrets(struct denial_log *log, const struct attempt *attempt, const char *cwd,
		   const char *output, size_t length);
/* A quick test of whether infer_secrets() could find anything. */
bool infer_may_name_secret(const char *output, size_t length);
