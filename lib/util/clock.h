/* Deadlines on the monotonic clock. */
#pragma once

#include <stdint.h>

#define CLOCK_NEVER INT64_MAX

/* Monotonic microseconds. */
int64_t clock_now(void);
/* CLOCK_NEVER if the time is negative or too far off. */
int64_t clock_after(int64_t milliseconds);
/* What to pass to poll() to wake at the deadline. */
int clock_poll_timeout(int64_t deadline);
