/* Reporting each set-up step, under `debug: true`. */
#ifndef HELPER_DEBUG_H
#define HELPER_DEBUG_H

#include "helper/run.h"

/* From here on steps go to the host; or, from a process inside, down the channel if that is set. */
void debug_start(const struct run *run, int channel);
void debug_step(const char *format, ...) PRINTF(1);

#endif
