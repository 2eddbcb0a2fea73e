/* What the tracer remembers of the command's tasks. */
#pragma once

#include <signal.h>

#include "backend/linux/notification.h"
#include "util/kernel.h"

enum phase {
	PHASE_ASKED,	/* is to be deferred at its next stop */
	PHASE_DEFERRED, /* repeats a notified call with its signals blocked */
	PHASE_ANSWERED, /* that call has its answer */
	PHASE_RAISED,	/* is about to get the signal that was deferred */
	PHASE_REWOUND,	/* is about to go on with a call that tracing cut short */
	PHASE_RESUMED,	/* is in that call */
	PHASE_CHOSEN,	/* is to get a substitute for its call at its next stop */
	PHASE_REPLACED, /* makes the substitute */
	PHASE_CLOSING,	/* closes the descriptor that it gave, which is not for the file meant */
	PHASE_CUT	/* is about to get the signal that has interrupted it */
};

/* The instruction pointer is the address after the call. */
struct tracee_call {
	struct seccomp_data data;
	int64_t result;
	uint64_t stack;
};

struct substitute {
	struct seccomp_data data; /* substitute_ask() takes the native number */
	struct whereabouts file;  /* that the call has to open, if any */
	/* The second argument, if not empty. Even a goroutine's stack has this much room. */
	char path[384];
	bool is_judged; /* by every inner supervisor; see nested_at_stop() */
	bool is_same;	/* it is the relayed call itself, under the number that it had */
};

/* A task that the tracer follows through one call. The others need no entry. */
struct tracee {
	const struct run *run;
	pid_t tid;
	enum phase phase;
	bool alone; /* no stopped task may run until this one has left its call */
	bool masked;
	uint64_t mask; /* its own, if masked */
	siginfo_t deferred;
	struct tracee_call call; /* as the task made it, with its result so far */
	int64_t deadline;
	struct substitute substitute;
	bool received; /* the supervisor has had the substitute */
};

struct tracer {
	bool has_tried, is_tracing;
	int64_t seize_from; /* until then, a debugger may take a task that was given up for it */
	int misses;	    /* substitutes in a row whose path changed after we had followed it */
	size_t tracee_count, stop_count, handover_count, handled_count;
	struct tracee *tracees;
	struct stop {
		pid_t tid;
		int code;
	} * stops; /* collected, and not yet served */
	/* Calls of ptrace(2) that wait for their target to stop, so that we can detach. */
	struct handover {
		pid_t target;
		int listener;
		uint64_t id;
	} handovers[256];
	uint64_t handled[4096]; /* see was_handled() */
};
