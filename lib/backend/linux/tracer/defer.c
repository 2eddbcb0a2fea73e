/*
 * Deferring a signal that has interrupted a notified call. The registers do not tell a call that
 * never began from one that was let through and then blocked. So the task repeats the call with its
 * signals blocked, and is interrupted once the supervisor has answered. A call that does not block
 * then completes, one that does is interrupted as it would be outside, and the signal follows.
 */
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"
#include "util/clock.h"

/* Only a signal's delivery can be turned into another's. Linux itself never sends this one. */
#define PLACEHOLDER SIGSTKFLT

/* Whether a notified call is what the task will do next, if no handler runs. */
static bool is_at_notified_call(const struct run *run, pid_t tid)
{
	struct tracee_call call;

	return tracee_get_call(run, tid, &call) &&
	       (call.result == -RESTART_UNLESS_HANDLED || call.result == -RESTART_ALWAYS) &&
	       listener_is_notified(run, &call.data);
}

/* A filter of the command's own may raise SIGSYS, which kills if it is blocked. */
static void block_signals(struct tracee *tracee)
{
	tracee->phase = PHASE_DEFERRED;
	tracee_mask(tracee, ~SIGNAL_BIT(SIGSYS));
}

bool defer_signal(const struct run *run, pid_t tid, int number)
{
	siginfo_t info;

	if (!is_at_notified_call(run, tid) || !(task_signals(tid).caught & SIGNAL_BIT(number)) ||
	    tracee_request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&info) < 0)
		return false;
	struct tracee *tracee = tracee_add(run, tid, PHASE_DEFERRED);
	if (!tracee)
		return false;
	tracee->deferred = info;
	block_signals(tracee);
	return true;
}

bool defer_ask(const struct notification *notif)
{
	const pid_t tid = (pid_t)notif->request.pid;

	return !tracee_find(notif->run, tid) && tracee_interrupt(tid) &&
	       tracee_add(notif->run, tid, PHASE_ASKED);
}

/* Not before the answer: on some kernels a caller that wakes too early drops it. */
void defer_answered(const struct notification *notif)
{
	/* Some calls, such as connect() on the loopback, heed a signal without needing to sleep. */
	const int64_t grace_ms = 10, deadline = clock_after(grace_ms);
	struct tracee *tracee = tracee_find(notif->run, (pid_t)notif->request.pid);

	tracee->phase = PHASE_ANSWERED;
	while (task_state(tracee->tid) == 'R' && clock_now() < deadline)
		tracee_yield();
	tracee_interrupt(tracee->tid);
}

int defer_at_stop(struct tracee *tracee, int stop)
{
	const uint64_t others = ~SIGNAL_BIT(PLACEHOLDER);
	const int deferred = tracee->deferred.si_signo;
	const struct run *run = tracee->run;
	const pid_t tid = tracee->tid;
	int64_t result;

	if (tracee->phase == PHASE_ASKED) {
		if (is_at_notified_call(run, tid))
			block_signals(tracee);
		else
			tracee_forget(tracee);
	} else if (stop == PLACEHOLDER && tracee->phase == PHASE_RAISED) {
		tracee_request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&tracee->deferred);
		tracee_forget(tracee);
		return deferred;
	} else if (tracee_has_returned(tid, stop, &result) &&
		   /* A stop for job control can interrupt the call again before it is received. */
		   (tracee->phase == PHASE_ANSWERED || result != -RESTART_UNLESS_HANDLED)) {
		if (deferred) {
			tracee->phase = PHASE_RAISED;
			tracee_request(PTRACE_SETSIGMASK, tid, sizeof(others), (uintptr_t)&others);
			return PLACEHOLDER;
		}
		tracee_forget(tracee);
		resume_call(run, tid, 0);
	}
	return stop < NSIG ? stop : 0;
}
