/* A set of descriptors to wait for, which is made anew for each wait. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeroes is an empty one. */
struct polling {
	struct pollfd *fds;
	short **results;
	size_t count, capacity;
	int64_t deadline;
	bool failed;
};

void polling_begin(struct polling *polling);
/* *ready is cleared now, and gets the descriptor's revents in the wait. fd may be -1. */
void polling_add(struct polling *polling, int fd, short events, short *ready);
void polling_wake_by(struct polling *polling, int64_t deadline);
/* Sets errno on failure. */
bool polling_wait(struct polling *polling);
