/* What a helper would inherit from the calling thread, and pass on to a command. */
#ifndef API_THREAD_STATE_H
#define API_THREAD_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

struct thread_state {
	char status[2048]; /* lines of /proc: ids, groups, umask, capabilities and filters */
	struct rlimit limits[RLIM_NLIMITS];
	/* Each a mount and an inode. A rule can name the second through /proc/self/cwd. */
	uint64_t root[2], cwd[2];
};

/* False where it cannot be known, as on every system but Linux. */
bool thread_state_read(struct thread_state *state);
bool thread_state_equal(const struct thread_state *a, const struct thread_state *b);

#endif
