#include "supervisor/leftovers.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/array.h"
#include "util/clock.h"

enum {
	LOOK_MS = 10,
	/*
	 * The leftovers are idle after a span this long in which none was seen running, and all
	 * together used no more processor time than the timers of a waiting server do.
	 */
	QUIET_US = 30000,
	QUIET_CPU_US = 1000
};

void leftovers_begin(struct leftovers *leftovers, const struct sandbox_plan *plan)
{
	*leftovers = (struct leftovers){.look_due = clock_now(),
					.kill_delay_ms = plan->setting[KEY_KILL_DELAY],
					.deadline = clock_after(plan->setting[KEY_LINGER]),
					.deadline_cause = END_OVERDUE,
					.quiet_since = clock_now()};
}

void leftovers_answer(struct leftovers *leftovers, bool waits_outside)
{
	leftovers->question = waits_outside ? UNASKED : ANSWERED;
	if (waits_outside)
		leftovers->quiet_since = clock_now();
	else
		leftovers->look_due = clock_now();
}

bool leftovers_are_ended_by(int signal_number)
{
	return signal_number == SIGHUP || signal_number == SIGINT || signal_number == SIGQUIT ||
	       signal_number == SIGTERM;
}

void leftovers_hurry(struct leftovers *leftovers)
{
	leftovers->deadline = leftovers->look_due = clock_now();
	leftovers->deadline_cause = END_FORCED;
}

/*
 * A process that waits for the supervisor or for a reader sleeps like an idle one. So the last
 * word is the supervisor's, and counts only if nothing ran between the question and now.
 */
static bool are_idle(struct leftovers *leftovers, const struct activity *list, size_t count)
{
	const bool answered = leftovers->question == ANSWERED;
	bool running = false;
	int64_t cpu_us = 0;

	for (size_t i = 0; i < count; i++) {
		running |= list[i].is_running;
		cpu_us += list[i].cpu_us;
	}
	if (answered)
		leftovers->question = UNASKED;
	/* The sum falls when a process ends. */
	if (running || cpu_us < leftovers->quiet_cpu_us ||
	    cpu_us > leftovers->quiet_cpu_us + QUIET_CPU_US) {
		leftovers->quiet_since = clock_now();
		leftovers->quiet_cpu_us = cpu_us;
	}
	if (clock_now() - leftovers->quiet_since < QUIET_US || leftovers->question == ASKED)
		return false;
	if (answered && cpu_us == leftovers->asked_cpu_us)
		return true;
	leftovers->question = ASKED;
	leftovers->asks = true;
	leftovers->asked_cpu_us = cpu_us;
	return false;
}

static bool is_listed(const struct leftovers *leftovers, pid_t pid)
{
	for (size_t i = 0; i < leftovers->ended_count; i++)
		if (leftovers->ended[i].process.pid == pid)
			return true;
	return false;
}

/* False if the process was listed before. */
static bool list_as_ended(struct leftovers *leftovers, const struct activity *process,
			  enum end_cause cause)
{
	if (is_listed(leftovers, process->pid))
		return false;
	struct ended *grown = array_grow(leftovers->ended, leftovers->ended_count, sizeof(*grown));

	if (grown) {
		leftovers->ended = grown;
		grown[leftovers->ended_count++] = (struct ended){*process, cause};
	}
	return true;
}

/*
 * The first round skips the readers of pipes. A compressor may be waiting for the end of its
 * input, which an idle process holds open, and it then finishes by itself.
 */
static void terminate(struct leftovers *leftovers, const struct activity *list, size_t count,
		      enum end_cause cause)
{
	bool skips_readers = false;

	for (size_t i = 0; cause == END_IDLE && !leftovers->ended_count && i < count; i++)
		skips_readers |= !list[i].reads_pipe;
	for (size_t i = 0; i < count; i++) {
		if ((skips_readers && list[i].reads_pipe) ||
		    !list_as_ended(leftovers, &list[i], cause))
			continue;
		kill(list[i].pid, leftovers->kill_delay_ms ? SIGTERM : SIGKILL);
		kill(list[i].pid, SIGCONT);
	}
	leftovers->kill_due = clock_after(leftovers->kill_delay_ms);
	leftovers->quiet_since = clock_now();
}

static bool judge(struct leftovers *leftovers, const struct activity *list, size_t count)
{
	const bool idle = are_idle(leftovers, list, count);
	const bool out_of_time = clock_now() >= leftovers->kill_due;
	bool survived = false, handled = false;

	for (size_t i = 0; i < count; i++)
		if (is_listed(leftovers, list[i].pid)) {
			survived = true;
			handled |= list[i].handles_term;
		}
	/* A process gets the kill delay if it handles SIGTERM, but not if it ignores it. */
	if (leftovers->all_told)
		return handled && !out_of_time;
	if (clock_now() >= leftovers->deadline) {
		leftovers->all_told = true;
		terminate(leftovers, list, count, leftovers->deadline_cause);
	} else if (survived && (out_of_time || (idle && !handled))) {
		for (size_t i = 0; i < count; i++)
			if (is_listed(leftovers, list[i].pid))
				kill(list[i].pid, SIGKILL);
		leftovers->quiet_since = clock_now();
	} else if (idle && !survived) {
		terminate(leftovers, list, count, END_IDLE);
	}
	return count || !idle;
}

bool leftovers_look(struct leftovers *leftovers, struct process_tree *processes)
{
	const int64_t began = clock_now();
	struct activity *list;
	const size_t count = platform_list_activity(processes, &list);
	const bool goes_on = judge(leftovers, list, count);

	free(list);
	/* Many processes are looked at less often, to leave them half of a processor. */
	leftovers->look_due = clock_after(LOOK_MS + (clock_now() - began) / 1000);
	return goes_on;
}

void leftovers_track_killed(struct leftovers *leftovers, struct process_tree *processes,
			    pid_t command)
{
	struct activity *list;
	const size_t count = platform_list_activity(processes, &list);

	for (size_t i = 0; i < count; i++)
		if (list[i].pid != command)
			list_as_ended(leftovers, &list[i], END_FORCED);
	free(list);
}

/* Counts the matches among the first entries of the list. Any name will do if name is NULL. */
static size_t count_ended(const struct leftovers *leftovers, size_t first, enum end_cause cause,
			  const char *name)
{
	size_t count = 0;

	for (const struct ended *one = leftovers->ended; first--; one++)
		count += one->cause == cause && (!name || strcmp(one->process.name, name) == 0);
	return count;
}

bool leftovers_describe(const struct leftovers *leftovers, enum end_cause cause, char *text,
			size_t size)
{
	const size_t room = 96; /* for one more name, and the ending */
	const size_t all = leftovers->ended_count, total = count_ended(leftovers, all, cause, NULL);
	size_t named = 0;
	int used = snprintf(text, size, "%sended %zu %sprocess%s that the command left running:",
			    cause == END_OVERDUE ? "limits.linger: " : "", total,
			    cause == END_IDLE ? "idle " : "", total == 1 ? "" : "es");

	for (size_t i = 0; i < all && (size_t)used + room < size; i++) {
		const char *name = leftovers->ended[i].process.name;

		if (leftovers->ended[i].cause != cause || count_ended(leftovers, i, cause, name))
			continue;
		const size_t times = count_ended(leftovers, all, cause, name);

		used += snprintf(text + used, size - (size_t)used, "%s %s", named ? "," : "", name);
		if (times > 1)
			used += snprintf(text + used, size - (size_t)used, " (%zu)", times);
		named += times;
	}
	if (named < total)
		snprintf(text + used, size - (size_t)used, " and %zu more", total - named);
	/* A process chooses its own name, and this text may reach a terminal. */
	for (char *at = text; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	return total;
}
