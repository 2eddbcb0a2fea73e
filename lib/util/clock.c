#include "util/clock.h"

#include <limits.h>
#include <sys/param.h>
#include <time.h>

int64_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_after(int64_t milliseconds)
{
	if (milliseconds < 0 || milliseconds > INT64_MAX / 2000)
		return CLOCK_NEVER;
	return clock_now() + milliseconds * 1000;
}

int clock_poll_timeout(int64_t deadline)
{
	if (deadline == CLOCK_NEVER)
		return -1;
	const int64_t left = (deadline - clock_now() + 999) / 1000;

	return (int)MAX(0, MIN(left, INT_MAX));
}
