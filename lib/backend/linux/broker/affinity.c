/*
 * Keeping the broker and a caller on one processor while a descriptor is handed over. The caller
 * has to wake to take it, and then wakes the broker. The kernel would send each to an idle
 * processor for that, which takes longer than all the rest of the call.
 */
#include "backend/linux/broker/broker.h"
#include "util/clock.h"

enum {
	HELD_MS = 10 /* short, so that the scheduler can still spread the machine's load */
};

/* Files are made in runs, so the broker stays on its processor from one to the next. */
static struct {
	pid_t caller; /* 0 if the broker is not held */
	int processor;
	int64_t until;
	cpu_set_t usual;
} held;

bool affinity_hold(pid_t caller, cpu_set_t *theirs)
{
	const int here = held.caller ? held.processor : sched_getcpu();
	cpu_set_t one;

	if (here < 0 || sched_getaffinity(caller, sizeof(*theirs), theirs) < 0 ||
	    !CPU_ISSET(here, theirs))
		return false;
	CPU_ZERO(&one);
	CPU_SET(here, &one);
	if (!held.caller) {
		if (sched_getaffinity(0, sizeof(held.usual), &held.usual) < 0 ||
		    sched_setaffinity(0, sizeof(one), &one) < 0)
			return false;
		held.caller = caller;
		held.processor = here;
		held.until = clock_after(HELD_MS);
	}
	return sched_setaffinity(caller, sizeof(one), &one) == 0;
}

void affinity_review(pid_t caller)
{
	if (held.caller && (caller != held.caller || clock_now() >= held.until) &&
	    sched_setaffinity(0, sizeof(held.usual), &held.usual) == 0)
		held.caller = 0;
}
