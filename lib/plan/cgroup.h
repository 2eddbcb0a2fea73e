/* Where a run's own cgroup could be made. */
#ifndef PLAN_CGROUP_H
#define PLAN_CGROUP_H

#include <limits.h>

#include "plan/plan.h"

struct cgroup_place {
	char folder[PATH_MAX];
	bool unified; /* cgroup v2 */
};

/* For the limit on memory, cpus or processes. False if this user may not make one. */
bool cgroup_find(enum guarantee limit, struct cgroup_place *place);
/* The limits for which that succeeds. */
int64_t cgroup_probe(void);

#endif
