/*
 * The processes that outlive the command. They may go on for limits.linger while any of them is at
 * work, since one that sleeps may be waiting for one that is not. Once all are idle they are ended.
 */
#pragma once

#include "supervisor/platform.h"

enum end_cause {
	END_IDLE,
	END_OVERDUE, /* limits.linger ran out */
	END_FORCED,  /* by a timeout, a cancellation or a limit, or with no time to linger */
	END_CAUSES
};

/* All zeroes will do for leftovers_track_killed(). */
struct leftovers {
	int64_t look_due;
	bool asks; /* for leftovers_answer(): the caller has yet to put the question */

	int64_t kill_delay_ms;
	int64_t deadline;
	enum end_cause deadline_cause;
	int64_t kill_due; /* for the processes that have had SIGTERM */
	bool all_told;	  /* the deadline has passed, and all have had SIGTERM */

	int64_t quiet_since, quiet_cpu_us;
	enum {
		UNASKED,
		ASKED,
		ANSWERED
	} question;
	int64_t asked_cpu_us;

	struct ended {
		struct activity process;
		enum end_cause cause;
	} * ended;
	size_t ended_count;
};

void leftovers_begin(struct leftovers *leftovers, const struct sandbox_plan *plan);
/* Call this at look_due. False once whatever remains is to be killed. */
bool leftovers_look(struct leftovers *leftovers, struct process_tree *processes);
/* Whether some leftover may be waiting for the supervisor, or for a reader of the output. */
void leftovers_answer(struct leftovers *leftovers, bool waits_outside);
/* Whether a host that sends this signal, which can be caught, wants the run to end. */
bool leftovers_are_ended_by(int signal_number);
/* Gives the leftovers no more time for their work. */
void leftovers_hurry(struct leftovers *leftovers);
/* Counts all that remain, but for the command, as ended. The caller kills them. */
void leftovers_track_killed(struct leftovers *leftovers, struct process_tree *processes,
			    pid_t command);
/* A sentence that names the processes that were ended for that cause. False if there are none. */
bool leftovers_describe(const struct leftovers *leftovers, enum end_cause cause, char *text,
			size_t size);
