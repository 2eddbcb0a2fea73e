/* SPDX-License-Identifier: MIT */
/*
 * Running a host once for each fault that it or a helper can meet. SBX_TEST_STRIDE=N tries one in
 * every N, and SBX_TEST_FAULT only those whose description starts with its text.
 */
#ifndef TESTS_SWEEP_H
#define TESTS_SWEEP_H

#include "host.h"

enum fault_kind {
	ALLOCATIONS = 1 << 0,
	SYSTEM_CALLS = 1 << 1,
	KILLS = 1 << 2, /* of each helper process, at each call that has an effect */
};

struct subject {
	void (*act)(void); /* in the host */
	/* In the test, after each run. Says what is wrong, or gives NULL. May be NULL itself. */
	const char *(*judge)(const struct trace *trace);
	void (*inspect)(pid_t command);
	const char *only; /* the one process that meets faults, or NULL for all */
};

/* One run, which fails the test for nothing. Says what is wrong, or gives NULL. */
const char *trial(const struct subject *subject, struct trace *trace);

/* Without a fault every call must succeed. Fails the test after listing all that went wrong. */
void sweep(const struct subject *subject, int kinds);

#endif
