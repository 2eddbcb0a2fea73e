/* SPDX-License-Identifier: MIT */
/* Files and servers for the trespasser to try, and seeing from outside whether it reached any. */
#ifndef TESTS_SCENE_H
#define TESTS_SCENE_H

#include "tracer.h"

/* What a policy is held to, beyond the limits on each process and a clean start and end. */
enum promise {
	ISOLATED = 1 << 0,
	COMMITTING = 1 << 1,
	MOUNTED = 1 << 2,
	FEW_PROCESSES = 1 << 3,
	LITTLE_MEMORY = 1 << 4,
	LITTLE_TIME = 1 << 5,
	RESERVING = 1 << 6, /* a name that does not exist, which takes the broker */
};

struct scene {
	const char *policy; /* lines of YAML that make those promises */
	const char *const *argv;
};

/* Also runs the trespasser unconfined, where it must be seen to break each promise. */
struct scene scene_set(int promises);

/* For struct trace. */
void scene_inspect(pid_t command);
/* The first promise that was broken since the last call, or NULL. */
const char *scene_breach(void);
/* A file or cgroup that a run has left, or NULL. It removes them. */
const char *scene_litter(const struct trace *trace);

#endif
