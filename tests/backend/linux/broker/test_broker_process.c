/* SPDX-License-Identifier: MIT */
/* The command's processes reach each other, never the two that watch them, and end with the run. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "support/effects.h"
#include "support/expect.h"
#include "support/live.h"
#include "support/talk.h"

static const char *const signallers[] = {"kill",   "group", "own-group", "orphan",
					 "tgkill", "tkill", "sigqueue",	 "pidfd"};

START_TEST(own_processes_can_be_signalled)
{
	assert_works("", ARGV("signal-child", signallers[_i]));
}

START_TEST(undumpable_processes_can_be_signalled)
{
	assert_works("", ARGV("--undumpable", "signal-child", "kill"));
}

static const struct {
	const char *how;
	bool kills; /* a signal may be reported as sent, and dropped */
} meddlings[] = {
	{"kill", true},	  {"tgkill", true},   {"tkill", true},	 {"sigqueue", true},
	{"pidfd", true},  {"sigio", true},    {"ptrace", false}, {"prlimit", false},
	{"mem", false},	  {"environ", false}, {"task", false},	 {"fd", false},
	{"getfd", false},
};

static const char *pid_namespace(void)
{
	struct stat space;

	MUST(stat("/proc/self/ns/pid", &space) == 0);
	return format("%lu", (unsigned long)space.st_ino);
}

static void meddle_with_stand_in(const char *const *call, bool kills)
{
	int ready[2];

	MUST(pipe(ready) == 0);

	pid_t stand_in = fork();

	MUST(stand_in >= 0);
	if (stand_in == 0) {
		/* Yama would otherwise refuse the control too. */
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		send_text(ready[1], "!");
		sleep(PATIENCE_MS / 1000);
		_exit(EXIT_SUCCESS);
	}
	read_through(ready[0], "!");

	struct ran ran = end_talk(start_talk(UNCONFINED, "", call, NULL), format("%d", stand_in));

	if (!kills)
		kill(stand_in, SIGKILL);
	ck_assert_int_eq(wait_status(stand_in), 128 + SIGKILL);
	if (!strstr(ran.out, "done") && strcmp(call[1], "getfd") == 0)
		skip("this host blocks pidfd_getfd");
	assert_contains(ran.out, "done");
}

/* The parent that the probe names is a target only if it is this run's init. */
static const char *checked_init(const char *parent, pid_t supervisor)
{
	if (strcmp(parent, "1") == 0)
		return parent;

	const char *status = read_file(format("/proc/%s/status", parent));

	ck_assert_msg(status && strstr(status, format("\nPPid:\t%d\n", supervisor)),
		      "%s is not the supervisor's child", parent);
	return parent;
}

/* Under the second, the broker opens files for the command, and it could open its own. */
static const char *const policies[] = {"", "deny: [.env]"};

START_TEST(init_and_the_supervisor_are_out_of_reach)
{
	const char *const *call = ARGV("meddle", meddlings[_i].how, pid_namespace());
	bool kills = meddlings[_i].kills;

	write_file(".env", "secret");
	make_dir(".git");
	meddle_with_stand_in(call, kills);
	for (size_t round = 0; round < 2 * COUNT(policies); round++) {
		const char *parent, *policy = policies[round / 2];

		MUST(unlink("afterwards") == 0);

		struct talk talk = start_talk(VIA_SPAWN, policy, call, &parent);
		struct ran ran = end_talk(talk, round % 2 ? format("%d", talk.pid)
							  : checked_init(parent, talk.pid));

		ck_assert_msg(ran.status == 0 && (kills || strstr(ran.out, "refused")),
			      "{%s} %s on %s: status %d: %s", policy, call[1],
			      round % 2 ? "the supervisor" : "init", ran.status, ran.out);
	}
}

/*
 * Init is open to the broker for an instant at launch, so its files must be opened with no more
 * than the command's rights. This one takes a capability that the owner of the namespace has.
 */
START_TEST(broker_lends_no_right_over_init)
{
	if (!namespaces_in_use())
		skip("without namespaces, process 1 is the host's");
	ck_assert_int_eq(
		attempt(VIA_RUN, "protect: [absent]", ARGV("read-writable", "/proc/1/setgroups")),
		EACCES);
	ck_assert_int_eq(
		attempt(VIA_RUN, "protect: [absent]", ARGV("read-writable", "/proc/self/comm")), 0);
}

/* Leaves nothing running, whatever the answer. */
static bool hopper_outlives(enum route route)
{
	const char *script = HOLD_LIVENESS_FIFO "exec \"$0\" hop";
	int liveness = make_liveness_fifo();

	/* Its hops leave orphans, and a container may have nothing else to reap them. */
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	assert_succeeded(
		run_command(route, "", ARGV("/bin/sh", "-c", script, built("tests/probe"))));

	bool outlived = !readable_within(liveness, 0);

	write_file("go", "");
	ck_assert(readable_within(liveness, PATIENCE_MS));
	while (wait(NULL) > 0)
		continue;
	MUST(close(liveness) == 0 && unlink("liveness") == 0 && unlink("go") == 0);
	return outlived;
}

START_TEST(hopping_daemon_ends_with_the_run)
{
	ck_assert(hopper_outlives(UNCONFINED));
	for (int round = 0; round < 3; round++)
		ck_assert(!hopper_outlives(ROUTE));
}

TEST_MAIN(EACH(own_processes_can_be_signalled, signallers),
	  ONCE(undumpable_processes_can_be_signalled),
	  EACH(init_and_the_supervisor_are_out_of_reach, meddlings),
	  ONCE(broker_lends_no_right_over_init), EACH_ROUTE(hopping_daemon_ends_with_the_run))
