/* Keeping a caller's other threads from changing its descriptors while the kernel looks one up. */
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"
#include "util/clock.h"

struct census {
	const struct run *run;
	pid_t caller;
	int64_t count;
	bool untraced;
};

/* Stopped or not, an interrupted thread makes no call after the one that it sleeps in. */
static bool sleeps_harmlessly(pid_t tid)
{
	AUTO_BUF text = {0};
	char *end = NULL;
	long number = proc_read_file(tid, "syscall", &text) && text.length
			      ? strtol(text.data, &end, 10)
			      : 0;
	/* The file has no number while the thread runs. */
	bool harmless = end && end != text.data;

	if (harmless && number == SYS_clone)
		harmless = !(strtoull(end, NULL, 16) & CLONE_FILES);
#ifdef __x86_64__
	/* The file names no architecture. No native call with these numbers sleeps long. */
	harmless &= number != SYS_dup2 && number != I386_DUP2 && number != I386_DUP3 &&
		    number != I386_CLOSE && number != I386_CLONE;
#endif
	return harmless && number != SYS_dup3 && number != SYS_close && number != SYS_close_range;
}

/*
 * True if the thread is not traced. A thread that was sent back into a call stops anyway when it
 * leaves that, and each interruption would start the call's timeout again.
 */
static bool escapes_stop(pid_t tid, void *context)
{
	struct census *census = context;
	const struct tracee *tracee = tracee_find(census->run, tid);

	if (tid != census->caller)
		census->untraced = tracee && tracee->phase >= PHASE_REWOUND
					   ? !tracee_is_ours(tid)
					   : !tracee_interrupt(tid);
	return census->untraced;
}

static bool may_act(pid_t tid, void *context)
{
	struct census *census = context;

	census->count++;
	if (tid == census->caller || escapes_stop(tid, census) || sleeps_harmlessly(tid))
		return census->untraced;
	const char state = task_state(tid);
	return state != 't' && state != 'Z';
}

/*
 * We serve no stop meanwhile, so a thread that has stopped stays so, and one that has ended stays
 * listed. The count therefore shows whether one was born behind the listing.
 */
bool threads_stop_others(const struct notification *notif)
{
	const pid_t caller = (pid_t)notif->request.pid;
	const int64_t patience_ms = 1000, deadline = clock_after(patience_ms);
	struct tracee *tracee = tracee_find(notif->run, caller);
	struct census census = {.run = notif->run, .caller = caller};

	if (!tracee || task_find_thread(caller, escapes_stop, &census))
		return false;
	while (task_find_thread(caller, may_act, &census) ||
	       census.count != task_number(caller, "status", "\nThreads:", 10)) {
		if (census.untraced || clock_now() > deadline)
			return false;
		census.count = 0;
		tracee_yield();
	}
	return tracee->alone = true;
}
