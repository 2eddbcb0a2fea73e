/* Reporting each set-up step, under `debug: true`. */
#ifndef SUPERVISOR_DEBUG_H
#define SUPERVISOR_DEBUG_H

#include "supervisor/run.h"

/* From here on steps go to the host; or, from a process inside, down the channel if that is set. */
void debug_start(const struct run *run, int channel);
void debug_step(const char *format, ...) PRINTF(1);

#endif
