/* Keeping a caller's other threads from changing its descriptors while the kernel looks one up. */
#include <linux/ptrace.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"
#include "util/clock.h"

enum {
	PATIENCE_MS = 1000
};

struct census {
	pid_t caller;
	int64_t count;
	bool untraced;
};

/* Stopped or not, an interrupted thread makes no call after the one that it sleeps in. */
static bool sleeps_harmlessly(pid_t tid)
{
	struct buf text = {0};
	char *end = NULL;
	long number = proc_read_file(tid, "syscall", &text) && text.length
			      ? strtol(text.data, &end, 10)
			      : 0;
	/* The file has no number while the thread runs. */
	bool harmless = end && end != text.data;

	if (harmless && number == SYS_clone)
		harmless = !(strtoull(end, NULL, 16) & CLONE_FILES);
	buf_clear(&text);
#ifdef __x86_64__
	/* The file does not name the architecture. No native call with these numbers sleeps long.
	 */
	harmless &= number != SYS_dup2 && number != I386_DUP2 && number != I386_DUP3 &&
		    number != I386_CLOSE && number != I386_CLONE;
#endif
	return harmless && number != SYS_dup3 && number != SYS_close && number != SYS_close_range;
}

static bool is_stopped(pid_t tid)
{
	const char state = task_state(tid);

	return state == 't' || state == 'Z';
}

/*
 * False if it is not traced. One that was sent back into a call stops anyway when it leaves that,
 * and each interruption would start the call's timeout again.
 */
static bool will_stop(pid_t tid)
{
	const struct tracee *tracee = tracee_find(tid);

	if (tracee && tracee->phase >= PHASE_REWOUND)
		return tracee_is_ours(tid);
	return tracee_request(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

static bool may_act(pid_t tid, void *context)
{
	struct census *census = context;

	census->count++;
	if (tid == census->caller)
		return false;
	census->untraced = !will_stop(tid);
	return census->untraced || !(sleeps_harmlessly(tid) || is_stopped(tid));
}

static bool interrupt(pid_t tid, void *context)
{
	return tid != *(pid_t *)context && !will_stop(tid);
}

/*
 * We serve no stop meanwhile, so a thread that has stopped stays so, and one that has ended stays
 * listed. The count therefore shows whether one was born behind the listing.
 */
bool threads_stop_others(const struct notification *notif)
{
	pid_t caller = (pid_t)notif->request.pid;
	const int64_t deadline = clock_after(PATIENCE_MS);
	struct tracee *tracee = tracee_find(caller);

	if (!tracee || task_find_thread(caller, interrupt, &caller))
		return false;
	for (;;) {
		struct census census = {.caller = caller};

		if (!task_find_thread(caller, may_act, &census) &&
		    census.count == task_number(caller, "status", "\nThreads:", 10))
			return tracee->alone = true;
		if (census.untraced || clock_now() > deadline)
			return false;
		tracee_yield();
	}
}
