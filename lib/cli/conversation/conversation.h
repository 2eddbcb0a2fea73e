/*
 * What outlasts a command in an agent's conversation: its sandbox, and the shell's directory.
 * sbx run does this work and not the hook, so that it has the variables of the agent's shell, and
 * stays inside any sandbox of the agent's own.
 */
#pragma once

#include <stdint.h>

#include "cli/text.h"

/* name.c */

#define DIGEST_START UINT64_C(0xcbf29ce484222325)
/* Adds the text and its end. This tells the user's own inputs apart, and resists no attacker. */
uint64_t conversation_digest(uint64_t digest, const char *text);
/* What the names of the conversation's sandboxes and of its record start with. */
char *conversation_name(const char *id);
/* Stops its sandboxes but for one, which may be NULL. True if there was any. */
bool conversation_stop(const char *id, const char *spared);

/* sandbox.c: for sbx run --conversation */

/* Sets cli.sandbox, unless no sandbox can be kept. The command then gets one of its own. */
void conversation_join(sbx_spec *spec);
void conversation_conclude(const sbx_result *result);

/* directory.c. sample is a one-shot ExecEnv that starts in the workspace. */

/* For --resume-dir and --save-dir. */
void directory_prepare(sbx_spec *spec, const sbx_exec_env *sample);
void directory_save(const sbx_result *result);
void directory_forget(const char *id);
