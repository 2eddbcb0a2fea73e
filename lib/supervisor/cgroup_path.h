/* Where a run's own cgroup could be made. */
#ifndef SUPERVISOR_CGROUP_PATH_H
#define SUPERVISOR_CGROUP_PATH_H

#include <limits.h>

#include "protocol/plan.h"
#include "util/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup_place {
	char folder[PATH_MAX];
	bool unified; /* cgroup v2 */
};

/* For the limit on memory, cpus or processes. False if this user may not make one. */
bool cgroup_find(enum guarantee limit, struct cgroup_place *place);
/* Finds the limits for which that succeeds. */
int cgroup_probe(int64_t *set, sbx_error **err);
/* The number after a label in one of a cgroup's files, or 0. */
int64_t cgroup_read(const char *folder, const char *name, const char *label);

#endif
