/* The last steps, in which a process confines itself and becomes the command. */
#ifndef SUPERVISOR_COMMAND_H
#define SUPERVISOR_COMMAND_H

#include "supervisor/run.h"

_Noreturn void command_main(struct run *run);
/* The part of that which follows the back end's `confine`. */
_Noreturn void command_start(struct run *run);

#endif
