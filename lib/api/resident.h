/* The library's side of linux.resident: see backend/linux/zygote/zygote.h. */
#ifndef API_RESIDENT_H
#define API_RESIDENT_H

#include <stdatomic.h>

#include "protocol/launch.h"

/* All zeroes is none. It has no lock, which a fork of the host could find taken. */
struct residents {
	struct resident *_Atomic current;
	struct resident *_Atomic retired; /* a list of those that are not collected yet */
	atomic_size_t callers;		  /* who may hold a pointer to any of them */
};

/* As launch_start(). False if no resident takes the run, and then nothing has started. */
bool residents_launch(struct residents *residents, const char *helper,
		      const struct sandbox_plan *plan, const struct command_plan *command,
		      const struct launch_streams *streams, struct launch *launch);
/* Ends them. No run of theirs may be left. */
void residents_clear(struct residents *residents);

#endif
