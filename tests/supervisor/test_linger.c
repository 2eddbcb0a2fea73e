/* SPDX-License-Identifier: MIT */
/* Processes that outlive the command: those at work finish, and the rest are ended and named. */
#include <signal.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"

/* Longer than PATIENCE_MS, so a run that waits for either of these fails its test. */
#define PATIENT "limits: {linger: 45s, kill_delay: 45s}"
/* Shell text. Work lasts far longer than it takes to find a process idle. */
#define WORK "i=0; while [ $((i += 1)) -lt 150000 ]; do :; done"
/* It makes "ready" once the command is gone, and ends by itself in the end. */
#define SPIN                                                                                       \
	"while kill -0 $$ 2>/dev/null; do :; done; : >ready; "                                     \
	"i=0; while [ $((i += 1)) -lt 90000000 ]; do :; done"

static const char *const hosts[] = {
	"backend: none",
	"backend: ulimit",
	"",
	"linux: {landlock_abi: 6}",
	"linux: {namespaces: off, landlock_abi: 4}",
	"linux: {resident: true}",
};

static const char *warnings_of(const sbx_result *result)
{
	return as_lines(sbx_result_warnings(result));
}

static const sbx_result *await_script(const char *policy, const char *script)
{
	sbx_spec *spec = owned_spec(SHELL(script));

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	return owned_wait(owned_spawn(policy, spec));
}

START_TEST(a_pipeline_at_work_finishes)
{
	if (ROUTE == VIA_SPAWN && strstr(CASE(hosts), "none"))
		skip("an exported command of back end none has no helper");

	struct ran ran =
		run_command(ROUTE, format("%s\n" PATIENT, CASE(hosts)),
			    SHELL("(" WORK "; seq 20000) | tee copy | gzip >out.gz & exit 3"));

	ck_assert_int_eq(ran.status, 3);
	ck_assert_str_eq(ran.err, "");
	assert_succeeded(run_command(
		UNCONFINED, "", SHELL("gzip -dc out.gz | cmp - copy && seq 20000 | cmp - copy")));
}

START_TEST(control_with_no_time_to_linger_it_is_killed)
{
	const sbx_result *result =
		owned_script("limits: {linger: 0}", "(trap ': >told' TERM; : >set; " SPIN ") & "
						    "until [ -e set ]; do :; done");

	assert_exited(result, 0);
	ck_assert_int_eq(sbx_result_leftovers_killed(result), 1);
	assert_contains(warnings_of(result), "ended 1 process that the command left running: sh\n");
	ck_assert(!exists("told"));
}

static const char *const idlers[][2] = {
	{LINGER " & " LINGER " &",
	 "ended 2 idle processes that the command left running: sleep (2)"},
	{"trap '' TERM; " LINGER " &", "1 idle process"},
	{LINGER " & kill -STOP $!", "1 idle process"},
	{"(" AWAIT_GO ") &", "idle process"},
	{"yes | " LINGER " &", "2 idle processes"},
	{"mkfifo fifo; : >fifo &", "1 idle process"},
};

START_TEST(idle_ones_are_ended_and_named)
{
	const char *const *idler = idlers[_i / COUNT(hosts)];
	const int liveness = make_liveness_fifo();
	const sbx_result *result = await_script(format("%s\n" PATIENT, hosts[_i % COUNT(hosts)]),
						format(HOLD_LIVENESS_FIFO "%s", idler[0]));

	assert_exited(result, 0);
	assert_contains(warnings_of(result), idler[1]);
	ck_assert(readable_within(liveness, 0));
}

/* The tracer blocks the signals that a task ignores, while it takes it back into such a wait. */
START_TEST(one_that_ignores_sigterm_in_an_event_loop_gets_no_kill_delay)
{
	write_file("loop.py", "import select, signal\n"
			      "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
			      "open('set', 'w').close()\n"
			      "select.epoll().poll(45)\n");
	if (run_command(UNCONFINED, "", SHELL("python3 -c 'from select import epoll'")).status)
		skip("there is no Python with epoll");
	assert_contains(warnings_of(await_script(PATIENT,
						 "python3 loop.py & until [ -e set ]; do :; done")),
			"1 idle process");
}

START_TEST(a_handler_for_sigterm_gets_its_time)
{
	const sbx_result *result = await_script(
		PATIENT, "(trap 'sleep 0.3; echo bye; exit' TERM; : >set; " LINGER " & wait) & "
			 "until [ -e set ]; do :; done");

	assert_exited(result, 0);
	assert_stdout(result, "bye\n");
}

START_TEST(a_handler_gets_no_more_than_the_kill_delay)
{
	assert_exited(await_script("limits: {linger: 45s, kill_delay: 100ms}",
				   "(trap : TERM; : >set; " AWAIT_GO ") 2>/dev/null & "
				   "until [ -e set ]; do :; done"),
		      0);
}

START_TEST(an_idle_one_does_not_cost_a_busy_one_its_work)
{
	/* sort writes nothing until sleep has let go of the pipe. */
	const sbx_result *result = await_script(format("%s\n" PATIENT, hosts[_i]),
						"{ " LINGER " & " WORK "; seq 3; } | sort -r &");

	assert_stdout(result, "3\n2\n1\n");
	assert_contains(warnings_of(result),
			"1 idle process that the command left running: sleep\n");
}

START_TEST(one_that_waits_for_a_slow_reader_finishes)
{
	sbx_process *process = owned_spawn(format("%s\n" PATIENT, hosts[_i]),
					   owned_spec(SHELL("head -c 300000 /dev/zero &")));
	const int output = sbx_process_stream_fd(process, SBX_STDOUT);
	ssize_t total = 0;
	char bytes[1000];

	ck_assert(!readable_within(sbx_process_fd(process), 300));
	for (ssize_t got; (got = read(output, bytes, sizeof(bytes))) > 0;)
		total += got;
	ck_assert_int_eq(total, 300000);
	ck_assert_int_eq(sbx_result_leftovers_killed(owned_wait(process)), 0);
}

START_TEST(one_that_waits_for_the_supervisor_finishes)
{
	const pid_t helper = start_exported(owned_env(
		"linux: {namespaces: off}\n" PATIENT,
		owned_spec(SHELL("(: >ready; until [ -e go ]; do :; done; echo made >file) &"))));

	await_path("ready");
	MUST(kill(helper, SIGSTOP) == 0);
	write_file("go", "");
	usleep(300 * 1000);
	MUST(kill(helper, SIGCONT) == 0);
	ck_assert_int_eq(wait_status(helper), 0);
	ck_assert_pstr_eq(read_file("file"), "made\n");
}

static const struct {
	const char *limits;
	int signal_number; /* or -1 to cancel */
	const char *warning;
} interruptions[] = {
	{"linger: 200ms", 0, "limits.linger: ended 1 process"},
	{"linger: 45s, timeout: 2s", 0, "ended 1 process"},
	{"linger: 45s", -1, "ended 1 process"},
	{"linger: 45s", SIGINT, "ended 1 process"},
	{"linger: 45s", SIGKILL, "ended 1 process"},
};

START_TEST(lingering_can_be_cut_short_and_the_status_stays)
{
	const int liveness = make_liveness_fifo(), number = interruptions[_i].signal_number;
	sbx_process *process = owned_spawn(
		format("limits: {kill_delay: 45s, %s}", interruptions[_i].limits),
		owned_spec(SHELL(HOLD_LIVENESS_FIFO "trap '' TERM; (" SPIN ") & exit 3")));

	if (number) {
		await_path("ready");
		/* Time for the news of the exit to reach the supervisor. */
		ck_assert(!readable_within(sbx_process_fd(process), 300));
		OK(number < 0 ? sbx_process_cancel(process, &err)
			      : sbx_process_signal(process, number, &err));
	}

	const sbx_result *result = owned_wait(process);

	assert_exited(result, 3);
	assert_contains(warnings_of(result), interruptions[_i].warning);
	ck_assert(readable_within(liveness, 0));
}

START_TEST(a_signal_that_ends_the_command_ends_the_rest)
{
	sbx_process *process = owned_spawn(PATIENT, owned_spec(SHELL("(: >set; " SPIN ") & wait")));

	await_path("set");
	OK(sbx_process_signal(process, SIGTERM, &err));
	assert_killed(owned_wait(process), SBX_OUTCOME_SIGNALED, SIGTERM);
}

START_TEST(limits_hold_while_they_linger)
{
	const sbx_result *result = await_script(
		"limits: {linger: 45s, memory: 32M}",
		"(" WORK "; dd if=/dev/zero of=/dev/null bs=128M count=200 && : >done) & exit 3");

	assert_exited(result, 3);
	ck_assert_pstr_eq(sbx_result_limit(result), "limits.memory");
	ck_assert(!exists("done"));
}

START_TEST(the_names_reach_standard_error)
{
	const char *const said = "ended 1 idle process that the command left running: s?[2J\n";
	const char *script = "./s* 45 &";

	copy_program("/bin/sleep", "s\033[2J");
	assert_contains(run_command(VIA_SPAWN, "", SHELL(script)).err, said);
	assert_contains(
		run_command(UNCONFINED, "", ARGV(built("bin/sbx"), "run", "sh", "-c", script)).err,
		said);
}

TEST_MAIN(EACH_CASE(a_pipeline_at_work_finishes, hosts),
	  ONCE(control_with_no_time_to_linger_it_is_killed),
	  TIMES(idle_ones_are_ended_and_named, COUNT(idlers) * COUNT(hosts)),
	  ONCE(one_that_ignores_sigterm_in_an_event_loop_gets_no_kill_delay),
	  ONCE(a_handler_for_sigterm_gets_its_time),
	  ONCE(a_handler_gets_no_more_than_the_kill_delay),
	  EACH(an_idle_one_does_not_cost_a_busy_one_its_work, hosts),
	  EACH(one_that_waits_for_a_slow_reader_finishes, hosts),
	  ONCE(one_that_waits_for_the_supervisor_finishes),
	  EACH(lingering_can_be_cut_short_and_the_status_stays, interruptions),
	  ONCE(a_signal_that_ends_the_command_ends_the_rest), ONCE(limits_hold_while_they_linger),
	  ONCE(the_names_reach_standard_error))
