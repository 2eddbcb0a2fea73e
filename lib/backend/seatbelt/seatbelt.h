/* The sandbox-exec line and its profile, which the library shows and the helper starts. */
#pragma once

#include "access/tree.h"
#include "protocol/plan.h"

#define SEATBELT_PROGRAM "/usr/bin/sandbox-exec"
/* Starts the helper as the first program inside the sandbox, where it becomes the command. */
#define SEATBELT_INSIDE_OPTION "--inside"

/* Appends the profile, and a -D argument for each path that it refers to. False without memory. */
bool seatbelt_profile(const struct sandbox_plan *plan, const struct rule_tree *tree,
		      struct buf *text, struct strv *parameters);
/* Appends the whole line, and the variables to start it with. False without memory. */
bool seatbelt_command(const struct sandbox_plan *plan, const struct command_plan *command,
		      const struct rule_tree *tree, struct strv *argv, struct strv *env);
