/* What sbx-helper can be besides a supervisor. */
#pragma once

#include "supervisor/run.h"

/* client.c: runs the command of an exported ExecEnv in a live sandbox, and fills its report. */
int client_run(struct run *run, const char *address, const char *helper, sbx_error **err);
/* terminal_relay.c */
_Noreturn void terminal_relay_main(void);
