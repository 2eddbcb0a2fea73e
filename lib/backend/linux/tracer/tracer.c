/* Attaching to the command's tasks, serving their stops, and giving them up to a debugger. */
#include "backend/linux/tracer/tracer.h"

#include <errno.h>
#include <linux/ptrace.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/net/net.h"
#include "backend/linux/nested.h"
#include "supervisor/linux/proc.h"
#include "supervisor/platform.h"
#include "util/array.h"
#include "util/clock.h"

enum {
	OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
		  PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
		  PTRACE_O_TRACESECCOMP,
	/* How long a debugger has to take a task that was given up for it. */
	HANDOVER_MS = 1000,
	MOST_HANDOVERS = 256,
	/* Stops that are collected before the supervisor sees to its other duties. */
	BATCH = 256
};

static enum {
	UNTRIED,
	TRACING,
	UNAVAILABLE
} state;
static int64_t seize_from;
struct run *the_run;

/* A call of ptrace(2) that waits for its target to stop, so that we can detach. */
static struct handover {
	pid_t target;
	int listener;
	uint64_t id;
} handovers[MOST_HANDOVERS];
static size_t handover_count;

/* Stops that have been collected, and not yet served. */
static struct stop {
	pid_t tid;
	int code;
} * stops;
static size_t stop_count;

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
	const pid_t tid = (pid_t)notif->request.pid;
	bool seized;

	if (state == UNAVAILABLE || caller_is_known(notif) || tracee_is_ours(tid) ||
	    clock_now() < seize_from)
		return;
	seized = (state == UNTRIED ? task_ids_are_ours()
				   : task_number(tid, "status", "\nThreads:", 10) == 1) &&
		 notif_is_live(notif) && tracee_request(PTRACE_SEIZE, tid, 0, OPTIONS) == 0;
	if (state == UNTRIED)
		state = seized ? TRACING : UNAVAILABLE;
}

void tracer_notice(struct notification *notif)
{
	struct tracee *tracee = tracee_find((pid_t)notif->request.pid);

	if (tracee && tracee->phase == PHASE_REPLACED)
		tracee->received = true;
	notif->deferring = tracee && tracee->phase == PHASE_DEFERRED;
	if (nested_is_inner(notif->run))
		notif->deferring = notif->request.flags & NESTED_DEFERRING;
	else if (!notif->run->plan.is_probe)
		seize(notif);
}

static pid_t target_of(const struct notification *notif)
{
	const pid_t named = (pid_t)notif_arg(notif, 'i');

	if (!notif_has_arg(notif, 'i'))
		return (pid_t)notif->request.pid;
	return named > 0 && notif->run->plan.access.namespaces
		       ? task_find_inner(&notif->run->processes, named)
		       : named;
}

static bool interrupt_task(pid_t caller, pid_t tid)
{
	return caller == tid && tracee_request(PTRACE_INTERRUPT, caller, 0, 0) == 0;
}

static bool interrupt_sibling(pid_t caller, pid_t tid)
{
	return caller != tid && proc_leader(caller) == proc_leader(tid) &&
	       tracee_request(PTRACE_INTERRUPT, caller, 0, 0) == 0;
}

int tracer_hand_over(struct notification *notif)
{
	const pid_t target = state == TRACING ? target_of(notif) : 0;
	bool is_caller = target == (pid_t)notif->request.pid;

	if (target <= 0)
		return ANSWER_CONTINUE;
	seize_from = clock_after(HANDOVER_MS);
	if (!tracee_is_ours(target) || task_state(target) == 'Z')
		return ANSWER_CONTINUE;
	if (handover_count == MOST_HANDOVERS)
		return EAGAIN;
	if (tracee_request(PTRACE_INTERRUPT, target, 0, 0) < 0)
		return ANSWER_CONTINUE;
	wait_interrupt(notif->run, interrupt_task, target);
	handovers[handover_count++] = (struct handover){target, notif->listener, notif->request.id};
	/* A caller cannot stop while it waits for us, so it has to call again. */
	return is_caller || notif->deferring ? RESTART_ALWAYS : ANSWER_GIVEN;
}

static bool is_wanted(pid_t tid)
{
	for (size_t i = 0; i < handover_count; i++)
		if (handovers[i].target == tid)
			return true;
	return false;
}

static void finish_handovers(pid_t tid)
{
	for (size_t i = handover_count; i-- > 0;) {
		if (handovers[i].target != tid)
			continue;
		notif_answer(&(struct notification){.run = the_run,
						    .listener = handovers[i].listener,
						    .request.id = handovers[i].id},
			     ANSWER_CONTINUE);
		handovers[i] = handovers[--handover_count];
		seize_from = clock_after(HANDOVER_MS);
	}
}

/* The task is gone, and its id may already be another's. */
static void drop_record(pid_t tid)
{
	struct tracee *tracee = tracee_find(tid);

	if (tracee) {
		tracee->masked = false;
		tracee_forget(tracee);
	}
}

/* Gives the signal that the task goes on with. */
static int examine(const struct run *run, pid_t tid, int stop)
{
	struct tracee *tracee = tracee_find(tid);
	const int number = stop < NSIG ? stop : 0;
	unsigned long former;

	/* A thread that runs a program takes the id of its process. */
	if (stop == STOP_EXEC) {
		drop_record(tid);
		if (tracee_request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&former) == 0 &&
		    (pid_t)former != tid) {
			drop_record((pid_t)former);
			finish_handovers((pid_t)former);
		}
	} else if (stop == STOP_SECCOMP) {
		nested_at_stop(the_run, tid);
	} else if (tracee && tracee->phase < PHASE_REWOUND) {
		return defer_at_stop(tracee, stop);
	} else if (tracee && tracee->phase >= PHASE_CHOSEN) {
		substitute_at_stop(tracee, stop);
	} else if (tracee) {
		resume_at_stop(tracee, stop);
	} else if (number && defer_signal(tid, number)) {
		return 0;
	} else if (number || stop == STOP_TRAP) {
		/* A new task's first stop is of this kind. */
		peer_forget(run, tid);
		/* The signal is ignored. If kept, it would resume a failing call for good. */
		if (resume_call(tid, number))
			return 0;
	}
	return number;
}

static void serve_stop(const struct run *run, pid_t tid, int stop)
{
	const bool is_group_stop = stop >> 8 == PTRACE_EVENT_STOP && stop != STOP_TRAP;
	const bool wanted = is_wanted(tid);
	const uintptr_t number = (uintptr_t)examine(run, tid, stop);
	struct tracee *tracee = tracee_find(tid);

	/* It may have started a thread, or be about to leave our sight. */
	caller_forget(run);
	if (wanted && tracee && tracee->phase == PHASE_REWOUND) {
		resume_cancel(tracee);
		tracee = NULL;
	}
	if (number)
		tracee_track_signal(tid, (int)number);
	if (wanted && !tracee) {
		tracee_request(PTRACE_DETACH, tid, 0, number);
		finish_handovers(tid);
	} else if (is_group_stop) {
		tracee_request(PTRACE_LISTEN, tid, 0, 0);
		wait_interrupt(run, interrupt_sibling, tid);
	} else {
		tracee_request(tracee ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0, number);
		/* Any stop uses up the interruption that was to bring it here. */
		if (wanted && (tracee->phase == PHASE_RESUMED || tracee->phase == PHASE_REPLACED))
			tracee_request(PTRACE_INTERRUPT, tid, 0, 0);
	}
}

/* False if nothing is left to collect. A task that has ended only now passes to its parent. */
static bool collect(void)
{
	struct stop *grown = array_grow(stops, stop_count, sizeof(*stops));
	struct tracee *tracee;
	int status;
	pid_t tid;

	if (!grown)
		return true;
	stops = grown;
	tid = waitpid(-1, &status, (int)(WNOHANG | __WCLONE));
	if (tid <= 0)
		return false;
	/* A stop that still waits is void: the task was killed in it. */
	for (size_t i = stop_count; i-- > 0;)
		if (stops[i].tid == tid)
			stops[i] = stops[--stop_count];
	if (!WIFSTOPPED(status)) {
		drop_record(tid);
		finish_handovers(tid);
		return true;
	}
	if ((tracee = tracee_find(tid)))
		tracee->alone = false;
	stops[stop_count++] = (struct stop){tid, status >> 8};
	return true;
}

/* All are collected before any goes on, or two that stop often could starve the rest. */
void tracer_serve_stops(struct run *run)
{
	int left = BATCH;

	the_run = run;
	while (state == TRACING && left && collect())
		left--;
	if (!left)
		raise(SIGCHLD);
	if (tracee_any_alone())
		return;
	for (size_t i = 0; i < stop_count; i++)
		serve_stop(run, stops[i].tid, stops[i].code);
	stop_count = 0;
}

void tracer_reap(struct run *run)
{
	while (state == TRACING && run->plan.access.namespaces &&
	       (waitpid(-1, NULL, (int)__WCLONE) > 0 || errno == EINTR))
		;
}
