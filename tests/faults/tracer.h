/* SPDX-License-Identifier: MIT */
/* Following a host and all that it starts with ptrace, to bring about one fault. */
#ifndef TESTS_TRACER_H
#define TESTS_TRACER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A place in a run that does not depend on how its processes take turns. */
struct point {
	char process[24]; /* by descent: "host.1.2" is the second child of the host's first */
	int call;
	int nth; /* among that process's calls of that number */
};

struct fault {
	struct point at;
	int error; /* 0 kills the process instead */
};

enum {
	MOST_POINTS = 30000,
	MOST_PROCESSES = 128
};

struct census {
	struct point points[MOST_POINTS];
	size_t count;
};

struct trace {
	/* Given. Each may be NULL. */
	const struct fault *fault;
	struct census *census;
	const volatile bool *host_is_exempt; /* shared with the host, for calls of the test's own */
	void (*inspect)(pid_t command);	     /* before its first instruction */

	/* Found. */
	int64_t began; /* by clock_now() */
	bool reached;
	char path[128]; /* that the failed call named, if it can be read */
	int commands;	/* how often the trespasser started; its calls never fail */
	int command_status;
	char trouble[128]; /* a crash, a hang, or a process that was left */
	pid_t pids[MOST_PROCESSES];
	size_t count;
};

/*
 * Forks a host, which calls act(). When every other process has gone it calls finish(), and so its
 * own end cannot be what ends them.
 */
void trace_host(struct trace *given, void (*act)(void), void (*finish)(void));

#endif
