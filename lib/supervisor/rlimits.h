/* Setting resource limits on the command, and telling which of them it ran into. */
#ifndef SUPERVISOR_RLIMITS_H
#define SUPERVISOR_RLIMITS_H

#include "supervisor/run.h"

/* In the command's process, last of all, since the helper's own code may not fit them. */
int rlimits_apply(const struct run *run, sbx_error **err);
/* The limit that explains how the command ended, or NULL. */
const char *rlimits_blame(const struct sandbox_plan *plan, int status, int64_t command_cpu_us);
/* A limit that makes calls fail leaves no trace but the command's complaint. NULL if none. */
const char *rlimits_blame_output(const struct run *run, const char *text);

#endif
