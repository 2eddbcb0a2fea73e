/* The command's standard streams: feeding its input, and collecting its output. */
#pragma once

#include <poll.h>

#include "supervisor/run.h"

struct streams {
	struct run *run;
	int fds[3]; /* our ends, or -1 */
	int slave;  /* held, so that the terminal stays up while the command has it closed */
	size_t fed;
	size_t wrap[2]; /* where the oldest byte of a full tail lies */
	int64_t printed[2];
};

/* Leaves the command's ends on descriptors 0 to 2. */
int streams_open(struct streams *streams, struct run *run, sbx_error **err);
/* Lets go of those ends, so that the other side sees the command close them. */
void streams_release(bool keep_stderr);
void streams_serve(struct streams *streams, const struct pollfd polled[3]);
/* Collects what is left once the command is gone, and marks each cut. False without memory. */
bool streams_finish(struct streams *streams);
