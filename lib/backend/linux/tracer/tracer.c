/* Attaching to the command's tasks, serving their stops, and giving them up to a debugger. */
#include "backend/linux/tracer/tracer.h"

#include <errno.h>
#include <sys/wait.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/net/net.h"
#include "backend/linux/nested.h"
#include "backend/linux/state.h"
#include "util/array.h"
#include "util/clock.h"

enum {
	OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
		  PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
		  PTRACE_O_TRACESECCOMP,
	HANDOVER_MS = 1000,
	BATCH = 256 /* stops that are collected before the supervisor sees to its other duties */
};

void tracer_await(void)
{
	/* There is no task 0, so all that this does is to notify the supervisor. */
	tracee_request(PTRACE_SEIZE, 0, 0, 0);
}

/*
 * Takes the command at its first call, and later any task that a debugger has left. PTRACE_SEIZE
 * waits for another thread's execve(), which may wait for us, so the task must have no others.
 */
static void seize(const struct notification *notif)
{
	struct tracer *tracer = &linux_state(notif->run)->tracer;
	const pid_t tid = (pid_t)notif->request.pid;

	if ((tracer->has_tried && !tracer->is_tracing) || caller_is_known(notif) ||
	    tracee_is_ours(tid) || clock_now() < tracer->seize_from)
		return;
	if ((tracer->has_tried ? task_number(tid, "status", "\nThreads:", 10) == 1
			       : task_ids_are_ours()) &&
	    notif_is_live(notif) && tracee_request(PTRACE_SEIZE, tid, 0, OPTIONS) == 0)
		tracer->is_tracing = true;
	tracer->has_tried = true;
}

void tracer_notice(struct notification *notif)
{
	struct tracee *tracee = tracee_find(notif->run, (pid_t)notif->request.pid);

	if (tracee && tracee->phase == PHASE_REPLACED)
		tracee->received = true;
	notif->deferring = tracee && tracee->phase == PHASE_DEFERRED;
	if (nested_is_inner(notif->run))
		notif->deferring = notif->request.flags & NESTED_DEFERRING;
	else if (!notif->run->plan.is_probe)
		seize(notif);
}

static bool interrupt_task(pid_t caller, pid_t tid)
{
	return caller == tid && tracee_interrupt(caller);
}

static bool interrupt_sibling(pid_t caller, pid_t tid)
{
	return caller != tid && proc_leader(caller) == proc_leader(tid) && tracee_interrupt(caller);
}

int tracer_hand_over(struct notification *notif)
{
	struct tracer *tracer = &linux_state(notif->run)->tracer;
	const bool is_named = notif_has_arg(notif, 'i');
	pid_t target = (pid_t)(is_named ? notif_arg(notif, 'i') : notif->request.pid);

	if (tracer->is_tracing && is_named && target > 0 && notif->run->plan.access.namespaces)
		target = task_find_inner(&notif->run->processes, target);
	if (!tracer->is_tracing || target <= 0)
		return ANSWER_CONTINUE;
	tracer->seize_from = clock_after(HANDOVER_MS);
	if (!tracee_is_ours(target) || task_state(target) == 'Z')
		return ANSWER_CONTINUE;
	if (tracer->handover_count == ARRAY_SIZE(tracer->handovers))
		return EAGAIN;
	if (!tracee_interrupt(target))
		return ANSWER_CONTINUE;
	wait_interrupt(notif->run, interrupt_task, target);
	tracer->handovers[tracer->handover_count++] =
		(struct handover){target, notif->listener, notif->request.id};
	/* A caller cannot stop while it waits for us, so it has to call again. */
	return target == (pid_t)notif->request.pid || notif->deferring ? RESTART_ALWAYS
								       : ANSWER_GIVEN;
}

static struct handover *find_handover(struct tracer *tracer, pid_t tid)
{
	for (size_t i = 0; i < tracer->handover_count; i++)
		if (tracer->handovers[i].target == tid)
			return &tracer->handovers[i];
	return NULL;
}

static void finish_handovers(struct run *run, pid_t tid)
{
	struct tracer *tracer = &linux_state(run)->tracer;
	struct handover *call;

	while ((call = find_handover(tracer, tid))) {
		notif_answer(&(struct notification){.run = run,
						    .listener = call->listener,
						    .request.id = call->id},
			     ANSWER_CONTINUE);
		*call = tracer->handovers[--tracer->handover_count];
		tracer->seize_from = clock_after(HANDOVER_MS);
	}
}

/* The task is gone, and its id may already be another's. Accepts NULL. */
static void drop(struct tracee *tracee)
{
	if (tracee) {
		tracee->masked = false;
		tracee_forget(tracee);
	}
}

/* Gives the signal that the task goes on with. */
static int examine(struct run *run, pid_t tid, int stop)
{
	struct tracee *tracee = tracee_find(run, tid);
	const int number = stop < NSIG ? stop : 0;
	unsigned long former;

	/* A thread that runs a program takes the id of its process. */
	if (stop == STOP_EXEC) {
		drop(tracee);
		if (tracee_request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&former) == 0 &&
		    (pid_t)former != tid) {
			drop(tracee_find(run, (pid_t)former));
			finish_handovers(run, (pid_t)former);
		}
	} else if (stop == STOP_SECCOMP) {
		nested_at_stop(run, tid);
	} else if (tracee && tracee->phase < PHASE_REWOUND) {
		return defer_at_stop(tracee, stop);
	} else if (tracee && tracee->phase >= PHASE_CHOSEN) {
		substitute_at_stop(tracee, stop);
	} else if (tracee) {
		resume_at_stop(tracee, stop);
	} else if (number && defer_signal(run, tid, number)) {
		return 0;
	} else if (number || stop == STOP_TRAP) {
		/* A new task's first stop is of this kind. */
		peer_forget(run, tid);
		/* The signal is ignored. If kept, it would resume a failing call for good. */
		if (resume_call(run, tid, number))
			return 0;
	}
	return number;
}

static void serve_stop(struct run *run, pid_t tid, int stop)
{
	const bool is_group_stop = stop >> 8 == PTRACE_EVENT_STOP && stop != STOP_TRAP;
	const bool wanted = find_handover(&linux_state(run)->tracer, tid);
	const uintptr_t number = (uintptr_t)examine(run, tid, stop);
	struct tracee *tracee = tracee_find(run, tid);

	/* The task may have started a thread, or be about to leave our sight. */
	caller_forget(run);
	if (wanted && tracee && tracee->phase == PHASE_REWOUND) {
		resume_cancel(tracee);
		tracee = NULL;
	}
	if (number)
		tracee_track_signal(run, tid, (int)number);
	if (wanted && !tracee) {
		tracee_request(PTRACE_DETACH, tid, 0, number);
		finish_handovers(run, tid);
	} else if (is_group_stop) {
		tracee_request(PTRACE_LISTEN, tid, 0, 0);
		wait_interrupt(run, interrupt_sibling, tid);
	} else {
		tracee_request(tracee ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0, number);
		/* Any stop uses up the interruption that was to bring it here. */
		if (wanted && (tracee->phase == PHASE_RESUMED || tracee->phase == PHASE_REPLACED))
			tracee_interrupt(tid);
	}
}

/* False if nothing is left to collect. A task that has ended only now passes to its parent. */
static bool collect(struct run *run)
{
	struct tracer *tracer = &linux_state(run)->tracer;
	struct stop *stops = array_grow(tracer->stops, tracer->stop_count, sizeof(*stops));
	int status;

	if (!stops)
		return true;
	tracer->stops = stops;
	const pid_t tid = waitpid(-1, &status, (int)(WNOHANG | __WCLONE));
	if (tid <= 0)
		return false;
	/* A stop that still waits is void: the task was killed in it. */
	for (size_t i = tracer->stop_count; i-- > 0;)
		if (stops[i].tid == tid)
			stops[i] = stops[--tracer->stop_count];
	struct tracee *tracee = tracee_find(run, tid);
	if (tracee)
		tracee->alone = false;
	if (WIFSTOPPED(status)) {
		stops[tracer->stop_count++] = (struct stop){tid, status >> 8};
	} else {
		drop(tracee);
		finish_handovers(run, tid);
	}
	return true;
}

/* All stops are collected before any task goes on, or two that stop often could starve the rest. */
void tracer_serve_stops(struct run *run)
{
	struct tracer *tracer = &linux_state(run)->tracer;
	int left = BATCH;

	while (tracer->is_tracing && left && collect(run))
		left--;
	if (!left)
		raise(SIGCHLD);
	for (size_t i = 0; i < tracer->tracee_count; i++)
		if (tracer->tracees[i].alone)
			return;
	for (size_t i = 0; i < tracer->stop_count; i++)
		serve_stop(run, tracer->stops[i].tid, tracer->stops[i].code);
	tracer->stop_count = 0;
}

void tracer_reap(struct run *run)
{
	while (linux_state(run)->tracer.is_tracing && run->plan.access.namespaces &&
	       (waitpid(-1, NULL, (int)__WCLONE) > 0 || errno == EINTR))
		;
}
