/* SPDX-License-Identifier: MIT */
#include "sweep.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "calls.h"

enum {
	MOST_FAILURES = 60
};

struct tally {
	int points, tried, reached, errors, failures;
};

const char *trial(const struct subject *subject, struct trace *trace)
{
	const char *judged;

	trace->inspect = subject->inspect;
	host_run(trace, subject->act);
	judged = subject->judge ? subject->judge(trace) : NULL;
	if (*trace->trouble)
		return trace->trouble;
	return judged || !*account->complaint ? judged : account->complaint;
}

static const char *difference(const char *expected)
{
	const char *got = account->answers;
	size_t at = 0;

	if (account->code || strcmp(got, expected) == 0)
		return NULL;
	while (got[at] == expected[at])
		at++;
	while (at && got[at - 1] != '\n')
		at--;
	return format("it answered \"%.*s\" for \"%.*s\"", (int)strcspn(got + at, "\n"), got + at,
		      (int)strcspn(expected + at, "\n"), expected + at);
}

static void try_fault(const struct subject *subject, const struct fault *fault,
		      const char *expected, struct tally *tally)
{
	const char *only = getenv("SBX_TEST_FAULT"), *wrong;
	struct trace trace = {.fault = fault};
	char description[128];

	snprintf(description, sizeof(description), "%s %s %s %d:", fault->error ? "fail" : "kill",
		 fault->at.process, call_name(fault->at.call), fault->at.nth);
	if ((only && strncmp(description, only, strlen(only)) != 0) ||
	    tally->failures == MOST_FAILURES)
		return;
	wrong = trial(subject, &trace);
	if (!wrong)
		wrong = difference(expected);
	tally->tried++;
	tally->reached += trace.reached;
	tally->errors += account->code != 0;
	tally->failures += wrong != NULL;
	if (wrong || only)
		printf("%s: %s %s%s%s [%s]\n", tcase_name(), description, trace.path,
		       *trace.path ? ": " : "", wrong ? wrong : "in order",
		       account->code ? account->error : "no error");
}

/* Two processes that only ever wait for each other are several times faster on one processor. */
static void keep_to_one_processor(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

void sweep(const struct subject *subject, int kinds)
{
	static struct census census;
	struct trace plain = {.census = &census};
	const int stride = test_stride();
	struct tally tally = {0};
	const char *wrong, *expected;

	setvbuf(stdout, NULL, _IOLBF, 0);
	keep_to_one_processor();
	census.count = 0;
	wrong = trial(subject, &plain);
	ck_assert_msg(!wrong && !account->code, "with no fault: %s [%s]", wrong ? wrong : "",
		      account->error);
	expected = format("%s", account->answers);
	for (const struct point *at = census.points; at < census.points + census.count; at++) {
		const bool in_host = strcmp(at->process, "host") == 0;
		const bool allocates = at->call == CALL_ALLOCATE;
		const int error = call_error(at->call);
		/*
		 * By the point alone, so that every run tries the same ones, and always the
		 * first.
		 */
		const bool is_due = !tally.points ||
				    (at->nth + at->call + (int)strlen(at->process)) % stride == 0;
		const bool fails = error && kinds & (allocates ? ALLOCATIONS : SYSTEM_CALLS);
		const bool kills = kinds & KILLS && !in_host && !call_only_looks(at->call);

		if (subject->only && strcmp(at->process, subject->only) != 0)
			continue;
		tally.points += fails + kills;
		if (fails && is_due)
			try_fault(subject, &(struct fault){*at, error}, expected, &tally);
		if (kills && is_due)
			try_fault(subject, &(struct fault){*at, 0}, expected, &tally);
	}
	printf("%s: %d of %d faults tried, %d reached, %d gave an error\n", tcase_name(),
	       tally.tried, tally.points, tally.reached, tally.errors);
	ck_assert_msg(!tally.failures, "%d faults ended badly, as listed above", tally.failures);
	if (getenv("SBX_TEST_FAULT"))
		return;
	/*
	 * Not all: how often a process polls differs from run to run. A sample may be very
	 * small.
	 */
	ck_assert_msg(stride > 1 ? tally.reached > 0
				 : tally.errors && 10 * tally.reached > 8 * tally.tried,
		      "the faults had no effect");
}
