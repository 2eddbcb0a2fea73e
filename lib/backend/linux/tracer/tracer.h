/*
 * The supervisor as the command's tracer. Until the supervisor has received a notified call, a
 * signal fails that call with EINTR, and only a tracer can step in before the handler runs.
 *
 * Tracing confines nothing: a task is given up to any debugger that asks for it, and a host that
 * forbids ptrace(2) runs untraced. Whatever relies on a task being stopped checks that it is.
 */
#ifndef BACKEND_LINUX_TRACER_TRACER_H
#define BACKEND_LINUX_TRACER_TRACER_H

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
	PHASE_REPLACED, /* makes that one */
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
	struct whereabouts file;  /* that it has to open, if any */
	/* Its second argument, if not empty. Even a goroutine's stack has this much to spare. */
	char path[384];
	bool is_judged; /* by every inner supervisor; see nested_at_stop() */
	bool is_same;	/* it is the relayed call itself, under the number that it had */
};

/* A task that the tracer follows through one call. The others need no record. */
struct tracee {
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

/* tracer.c */
extern struct run *the_run;

/* In the command: returns once the supervisor has had its chance to attach. */
void tracer_await(void);
/* On SIGCHLD: lets the tasks that the supervisor traces go on, or pass to their parents. */
void tracer_serve_stops(struct run *run);
/* Once init is ending: a PID namespace lasts until the tracer has reaped what was in it. */
void tracer_reap(struct run *run);
/* Before each call is decided. Sets trap->deferring. */
void tracer_notice(struct notification *notif);
/* Answers a call of ptrace(2) that would attach, once its target is free. */
int tracer_hand_over(struct notification *notif);

/* tracee.c */

long tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data);
bool tracee_is_ours(pid_t tid);
struct tracee *tracee_find(pid_t tid);
/* Adding or forgetting a record moves the others. */
struct tracee *tracee_add(pid_t tid, enum phase phase);
/* Gives a stopped task its own signal mask back. */
void tracee_forget(struct tracee *tracee);
bool tracee_any_alone(void);
/* Blocks these signals on top of its own. */
void tracee_mask(struct tracee *tracee, uint64_t signals);
/* At a system call stop: false on entry. */
bool tracee_has_returned(pid_t tid, int64_t *result);
/* Lets the tracees have the processor for a moment. */
void tracee_yield(void);

/* tracee_call.c */

/* The call that a stopped task is leaving. False if there is none, or if that is in doubt. */
bool tracee_get_call(pid_t tid, struct tracee_call *call);
/* Has the task return from that call with its result, or make it again. */
void tracee_set_call(pid_t tid, const struct tracee_call *call, bool again);
/* At a stop for seccomp: changes the call that the task is about to make. */
bool tracee_flag_number(pid_t tid, int flag);
/* Before a task goes on with a signal. */
void tracee_track_signal(pid_t tid, int number);

/* tracer_defer.c. The functions for stops give the signal to go on with. */

/* At a signal's delivery: true if the signal interrupted a notified call, and is now deferred. */
bool defer_signal(pid_t tid, int number);
/* Interrupts a deferring caller, unless its call ends without sleeping. */
void defer_answered(const struct notification *notif);
int defer_at_stop(struct tracee *tracee, int stop);
/* Has the caller stop after this call. If it is told to restart, it comes back deferring. */
bool defer_ask(const struct notification *notif);

/* tracer_resume.c */

/* For a task that woke only because it is traced: by that signal if it is ignored, or by none. */
bool resume_call(pid_t tid, int number);
void resume_at_stop(struct tracee *tracee, int stop);
/* Leaves the call as it was cut short. */
void resume_cancel(struct tracee *tracee);

/* tracer_substitute.c */

/* The answer by which the caller makes that call instead. ENOSYS if we do not trace it. */
int substitute_ask(const struct notification *notif, const struct substitute *call);
void substitute_at_stop(struct tracee *tracee, int stop);

/* tracer_threads.c */

/* For a deferring caller: keeps its other threads from running until this call has returned. */
bool threads_stop_others(const struct notification *notif);

/* How waitpid() reports the stops, shifted right by 8. */
enum {
	STOP_SYSCALL = SIGTRAP | 0x80,
	STOP_EXEC = SIGTRAP | 4 << 8,
	STOP_SECCOMP = SIGTRAP | 7 << 8,
	STOP_TRAP = SIGTRAP | 128 << 8 /* new, interrupted by the tracer, or continued */
};

#endif
