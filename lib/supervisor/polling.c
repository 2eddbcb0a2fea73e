#include "supervisor/polling.h"

#include <errno.h>
#include <stdlib.h>

#include "util/clock.h"

void polling_begin(struct polling *polling)
{
	polling->count = 0;
	polling->deadline = CLOCK_NEVER;
	polling->failed = false;
}

static bool grow(struct polling *polling)
{
	const size_t capacity = 2 * polling->capacity + 16;
	struct pollfd *fds = realloc(polling->fds, capacity * sizeof(*fds));
	short **results = realloc(polling->results, capacity * sizeof(*results));

	polling->fds = fds ? fds : polling->fds;
	polling->results = results ? results : polling->results;
	if (fds && results)
		polling->capacity = capacity;
	return fds && results;
}

void polling_add(struct polling *polling, int fd, short events, short *ready)
{
	*ready = 0;
	if (fd < 0)
		return;
	if (polling->count == polling->capacity && !grow(polling)) {
		polling->failed = true;
		return;
	}
	polling->fds[polling->count] = (struct pollfd){fd, events, 0};
	polling->results[polling->count++] = ready;
}

void polling_wake_by(struct polling *polling, int64_t deadline)
{
	if (deadline < polling->deadline)
		polling->deadline = deadline;
}

bool polling_wait(struct polling *polling)
{
	errno = ENOMEM;
	if (polling->failed ||
	    poll(polling->fds, (nfds_t)polling->count, clock_poll_timeout(polling->deadline)) < 0)
		return false;
	for (size_t i = 0; i < polling->count; i++)
		*polling->results[i] = polling->fds[i].revents;
	return true;
}
