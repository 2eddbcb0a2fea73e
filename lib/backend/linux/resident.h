/* The library's side of linux.resident; supervisor/resident.c has the helper's. */
#pragma once

#include <stdatomic.h>

#include "protocol/launch.h"

/* All zeroes is none. There is no lock, which a fork of the host could find taken. */
struct residents {
	struct resident *_Atomic spare;
	struct resident *_Atomic used; /* a list of those that are not reaped yet */
};

/* These two are launch() and release() of struct backend. state is a struct residents, or NULL. */
bool residents_launch(void *state, const char *helper, const struct sandbox_plan *plan,
		      const struct command_plan *command, const struct launch_streams *streams,
		      struct launch *launch);
void residents_free(void *state);
