/* The library's side of linux.resident: see zygote/zygote.h. */
#pragma once

#include <stdatomic.h>

#include "protocol/launch.h"

/* All zeroes is none. There is no lock, which a fork of the host could find taken. */
struct residents {
	struct resident *_Atomic current;
	struct resident *_Atomic retired; /* a list of residents that are not collected yet */
	atomic_size_t callers;		  /* the threads that may hold a pointer to a resident */
};

/* These two are launch() and release() of struct backend. state is a struct residents, or NULL. */
bool residents_launch(void *state, const char *helper, const struct sandbox_plan *plan,
		      const struct command_plan *command, const struct launch_streams *streams,
		      struct launch *launch);
void residents_free(void *state);
