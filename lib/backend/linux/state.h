/* The Linux back end's state. It starts zeroed, and each of the helper's processes has a copy. */
#ifndef BACKEND_LINUX_STATE_H
#define BACKEND_LINUX_STATE_H

#include "backend/linux/zygote/zygote.h"

struct linux_state {
	struct snapshot snapshot;
};

static inline struct linux_state *linux_state(const struct run *run)
{
	return run->backend;
}

#endif
