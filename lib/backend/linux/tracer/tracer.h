/*
 * The supervisor as the command's tracer. Until the supervisor has received a notified call, a
 * signal fails that call with EINTR, and only a tracer can step in before the handler runs.
 *
 * Tracing confines nothing: a task is given up to any debugger that asks for it, and a host that
 * forbids ptrace(2) runs untraced. Whatever relies on a task being stopped checks that it is.
 */
#pragma once

#include <linux/ptrace.h>

#include "backend/linux/tracer/state.h"

/* tracer.c */

/* In the command: returns once the supervisor has had its chance to attach. */
void tracer_await(void);
/* On SIGCHLD: lets the tasks that the supervisor traces go on, or pass to their parents. */
void tracer_serve_stops(struct run *run);
/* Once init is ending: a PID namespace lasts until the tracer has reaped what was in it. */
void tracer_reap(struct run *run);
/* Before each call is decided. Sets notif->deferring. */
void tracer_notice(struct notification *notif);
/* Answers a call of ptrace(2) that would attach, once its target is free. */
int tracer_hand_over(struct notification *notif);

/* tracee.c */

long tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data);
bool tracee_interrupt(pid_t tid);
/* All zero if the task is not stopped. */
struct ptrace_syscall_info tracee_info(pid_t tid);
bool tracee_is_ours(pid_t tid);
struct tracee *tracee_find(const struct run *run, pid_t tid);
/* Adding or forgetting a tracee moves the others. */
struct tracee *tracee_add(const struct run *run, pid_t tid, enum phase phase);
/* Gives a stopped task its own signal mask back. */
void tracee_forget(struct tracee *tracee);
/* Blocks these signals on top of the task's own. */
void tracee_mask(struct tracee *tracee, uint64_t signals);
/* Whether the task has stopped on its way out of a call. */
bool tracee_has_returned(pid_t tid, int stop, int64_t *result);
/* Lets the tracees have the processor for a moment. */
void tracee_yield(void);

/* tracee_call.c */

/* The call that a stopped task is leaving. False if there is none, or if that is in doubt. */
bool tracee_get_call(const struct run *run, pid_t tid, struct tracee_call *call);
/* Has the task return from that call with its result, or make it again. */
void tracee_set_call(pid_t tid, const struct tracee_call *call, bool again);
/* At a stop for seccomp: changes the call that the task is about to make. */
bool tracee_flag_number(pid_t tid, int flag);
/* Before a task goes on with a signal. */
void tracee_track_signal(const struct run *run, pid_t tid, int number);

/* defer.c. The functions for stops give the signal to go on with. */

/* At a signal's delivery: true if the signal interrupted a notified call, and is now deferred. */
bool defer_signal(const struct run *run, pid_t tid, int number);
/* Interrupts a deferring caller, unless its call ends without sleeping. */
void defer_answered(const struct notification *notif);
int defer_at_stop(struct tracee *tracee, int stop);
/* Has the caller stop after this call. If it is told to restart, it comes back deferring. */
bool defer_ask(const struct notification *notif);

/* resume.c */

/* For a task that woke only because it is traced: by that signal if it is ignored, or by none. */
bool resume_call(const struct run *run, pid_t tid, int number);
void resume_at_stop(struct tracee *tracee, int stop);
/* Leaves the call as it was cut short. */
void resume_cancel(struct tracee *tracee);

/* substitute.c */

/* The answer by which the caller makes that call instead. ENOSYS if we do not trace it. */
int substitute_ask(const struct notification *notif, const struct substitute *call);
void substitute_at_stop(struct tracee *tracee, int stop);

/* threads.c */

/* For a deferring caller: keeps its other threads from running until this call has returned. */
bool threads_stop_others(const struct notification *notif);

/* How waitpid() reports the stops, shifted right by 8. */
enum {
	STOP_SYSCALL = SIGTRAP | 0x80,
	STOP_EXEC = SIGTRAP | 4 << 8,
	STOP_SECCOMP = SIGTRAP | 7 << 8,
	STOP_TRAP = SIGTRAP | 128 << 8 /* new, interrupted by the tracer, or continued */
};
