/* Finding where a run's own cgroups can be made, and reading their files. */
#pragma once

#include <limits.h>

#include "protocol/plan.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The limits that a cgroup can hold. */
enum {
	CGROUP_MEMORY,
	CGROUP_CPUS,
	CGROUP_PROCESSES,
	CGROUP_LIMITS
};
extern const enum guarantee cgroup_limits[CGROUP_LIMITS];

struct cgroup_place {
	char folder[PATH_MAX];
	bool unified; /* cgroup v2 */
};

/* Finds the parent for a cgroup that holds the limit. False if this user may not make one. */
bool cgroup_find(enum guarantee limit, struct cgroup_place *place);
/* Finds the limits for which that succeeds. */
int cgroup_probe(int64_t *set, sbx_error **err);
/* The number after a label in one of a cgroup's files, or 0. */
int64_t cgroup_read(const char *folder, const char *name, const char *label);
