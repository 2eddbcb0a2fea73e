/* SPDX-License-Identifier: MIT */
/* A live sandbox under strain: its limits, and commands and hosts that hold things up. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/owned.h"
#include "support/support.h"

#define HOLD(megabytes, then) "perl -e 'vec($x, " #megabytes " << 20, 8) = 1; " then "'"
#define SLEEPERS(count) "for i in $(seq " #count "); do " LINGER " & done; "

static void assert_stopped_by(const sbx_result *result, const char *key)
{
	ck_assert_str_eq(sbx_outcome_name(sbx_result_outcome(result)), "limit");
	ck_assert_pstr_eq(sbx_result_limit(result), key);
}

/* A cgroup kills one process. Without one the whole sandbox ends, and every result says why. */
START_TEST(memory_is_counted_over_all_commands)
{
	sbx_sandbox *box = start_sandbox("limits: {memory: 120M}", NULL);
	const char *const *large = SHELL("exec " HOLD(80, "sleep $ARGV[0]") " $0");

	assert_succeeded(run_in(box, ARGV(large[0], large[1], large[2], "0")));
	assert_succeeded(run_in(box, SHELL(HOLD(50, "open F, q(>held); sleep 45") " &")));
	await_path("held");
	sbx_process *bystander = spawn_in(box, make_spec(SHELL(AWAIT_GO "; exit 3")));

	assert_stopped_by(run_in(box, ARGV(large[0], large[1], large[2], "20")).result,
			  "limits.memory");
	write_file("go", "");
	const sbx_result *result = await_result(bystander);

	if (sbx_result_signal(result)) {
		assert_stopped_by(result, "limits.memory");
		return;
	}
	assert_exited(result, 3);
	ck_assert_pstr_eq(sbx_result_limit(result), NULL);
	ck_assert_pstr_eq(sbx_result_limit(run_in(box, ARGV("false")).result), NULL);
}

START_TEST(processes_are_counted_over_all_commands)
{
	sbx_sandbox *box = start_sandbox("limits: {processes: 8}", NULL);

	assert_succeeded(run_in(box, SHELL(SLEEPERS(5))));
	assert_stopped_by(run_in(box, SHELL(SLEEPERS(5) "wait")).result, "limits.processes");
}

START_TEST(a_lone_command_has_as_many_processes_as_in_a_run_of_its_own)
{
	sbx_sandbox *box = start_sandbox("limits: {processes: 2}", NULL);

	for (int i = 0; i < 2; i++)
		assert_succeeded(run_in(box, SHELL("sleep 0.1; true")));
}

START_TEST(a_cancel_reaches_a_process_that_a_thread_has_started)
{
	sbx_sandbox *box = start_sandbox("limits: {kill_delay: 30s}", NULL);
	const char *inner = "trap ': >told; exit' TERM; : >ready; " LINGER " & wait";
	sbx_process *process = spawn_in(
		box,
		make_spec(ARGV("perl", "-Mthreads", "-e",
			       "$SIG{TERM} = sub {}; async { system 'sh', '-c', $ARGV[0] }->join",
			       inner)));

	await_path("ready");
	OK(sbx_process_cancel(process, &err));
	ck_assert_int_eq(sbx_result_outcome(await_result(process)), SBX_OUTCOME_CANCELLED);
	ck_assert(exists("told"));
}

START_TEST(a_low_limit_on_open_files_binds_the_command_alone)
{
	sbx_sandbox *box = start_sandbox("limits: {open_files: 5}", NULL);

	ck_assert_str_eq(run_in(box, SHELL("ulimit -Sn; ulimit -Hn")).out, "5\n5\n");
}

START_TEST(a_discarded_file_is_told_of_by_its_own_command)
{
	set_home("home");
	write_file("../outside/settings", "old");
	sbx_sandbox *box = start_sandbox("write: [../outside/settings]", NULL);
	sbx_process *writer = spawn_in(
		box, make_spec(SHELL(
			     "echo new >../outside/settings.tmp; git init -q; "
			     "printf '[core]\\npager = x\\n' >>.git/config; : >ready; " AWAIT_GO)));

	await_path("ready");
	ck_assert_pstr_eq(sbx_result_warnings(run_in(box, SHELL(": >other")).result)[0], NULL);
	write_file("go", "");
	const char *warnings = as_lines(sbx_result_warnings(await_result(writer)));

	assert_contains(warnings, "settings.tmp is discarded");
	assert_contains(warnings, "config is discarded");
	ck_assert_pstr_eq(sbx_result_warnings(run_in(box, ARGV("true")).result)[0], NULL);
}

START_TEST(events_that_are_never_read_are_kept_and_hold_up_nothing)
{
	const int count = 1000;
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_process *process = spawn_in(
		box, make_spec(SHELL(
			     format("until [ -e go ]; do sleep 0.01; done; for i in $(seq %d); do "
				    "true 2>&- >../outside/$i; done; : >tried",
				    count))));
	sbx_event *event;

	/* Only a host that has asked once gets more than a result lists. */
	FAILS(sbx_process_next_event(process, &event, &err), SBX_EAGAIN, "no event");
	assert_succeeded(run_in(box, SHELL(": >go")));
	await_path("tried");
	assert_no_denial(run_in(box, ARGV("true")).result);
	assert_exited(await_result(process), 0);
	for (int i = 1; i <= count; i++) {
		OK(sbx_process_next_event(process, &event, &err));
		ck_assert_ptr_nonnull(event);
		ck_assert_str_eq(sbx_denial_target(sbx_event_denial(event)),
				 scratch(format("outside/%d", i)));
		sbx_event_free(event);
	}
}

START_TEST(long_results_can_be_taken_in_any_order_after_the_stop)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_process *processes[3];
	size_t length;

	for (size_t i = 0; i < COUNT(processes); i++) {
		sbx_spec *spec = make_spec(ARGV("head", "-c", "2000000", "/dev/zero"));

		OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
		processes[i] = spawn_in(box, spec);
		ck_assert(readable_within(sbx_process_fd(processes[i]), PATIENCE_MS));
	}
	OK(sbx_sandbox_stop(box, &err));
	for (size_t i = 1; i <= COUNT(processes); i++) {
		sbx_result_stdout(await_result(processes[i % COUNT(processes)]), &length);
		ck_assert_uint_eq(length, 2000000);
	}
}

START_TEST(a_long_result_outlasts_an_idle_timeout_and_a_late_command)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box = start_sandbox("limits: {idle_timeout: 1s}", NULL);
	sbx_spec *spec = make_spec(SHELL(HOLD_LIVENESS_FIFO LINGER " & head -c 2000000 /dev/zero"));
	sbx_exec_env *late = env_in(box, owned_spec(ARGV("true")));
	sbx_result *result;
	size_t length;

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	sbx_process *process = spawn_in(box, spec);

	ck_assert(readable_within(liveness, PATIENCE_MS));
	for (int i = 0; i < 3; i++, usleep(50000))
		ck_assert_int_lt(sbx_run(late, &result, NULL), 0);
	sbx_exec_env_free(late);
	sbx_result_stdout(await_result(process), &length);
	ck_assert_uint_eq(length, 2000000);
}

/* As a host that is stopped halfway through a long request. It is not given up on, either. */
START_TEST(a_stalled_client_holds_up_no_other)
{
	const struct {
		uint32_t type, value;
		uint64_t length;
	} header = {1, 0, 100};

	set_home("home");
	MUST(setenv("XDG_STATE_HOME", scratch("state"), 1) == 0);
	sbx_sandbox *box = start_sandbox("", "dev");
	const struct sockaddr_un at = {AF_UNIX, "../state/sbx/sandboxes/dev"};
	const int stalled = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	MUST(connect(stalled, (const struct sockaddr *)&at, sizeof(at)) == 0);
	MUST(write(stalled, &header, sizeof(header)) == sizeof(header));
	for (int i = 0; i < 2; i++)
		assert_succeeded(run_in(box, ARGV("true")));
	ck_assert(!readable_within(stalled, 0));
	OK(sbx_sandbox_stop(box, &err));
	ck_assert(!exists(at.sun_path));
}

START_TEST(a_named_sandbox_that_is_killed_leaves_no_file)
{
	set_home("home");
	MUST(setenv("XDG_STATE_HOME", scratch("state"), 1) == 0);
	sbx_sandbox *box = start_sandbox("", "dev");
	const char *tmpdir = run_in(box, SHELL("printf %s $TMPDIR")).out;
	const char *address = "../state/sbx/sandboxes/dev";

	ck_assert(exists(address) && exists(tmpdir));
	kill((pid_t)sandbox_number(box, "pid"), SIGKILL);
	for (int waited = 0; exists(address) || exists(tmpdir); waited += 10) {
		ck_assert_int_lt(waited, PATIENCE_MS);
		usleep(10000);
	}
}

enum {
	BY_STOP,
	BY_FREE,
	BY_CANCEL,
	WAYS_TO_END
};

static void end_blocked_sandbox(int way)
{
	sbx_sandbox *box;

	make_dir(format("%d", way));
	MUST(chdir(format("%d", way)) == 0);
	OK(sbx_sandbox_start(owned_manager(owned_policy("")), NULL, &box, &err));
	sbx_process *process = spawn_in(box, make_spec(probe_argv(ARGV("hold-up"))));

	await_path("holding");
	usleep(200000);
	if (way == BY_STOP)
		OK(sbx_sandbox_stop(box, &err));
	if (way == BY_CANCEL)
		OK(sbx_process_cancel(process, &err));
	else
		sbx_sandbox_free(box);
	ck_assert_int_eq(sbx_result_outcome(await_result(process)), SBX_OUTCOME_CANCELLED);
	ck_assert(!exists("survived"));
	if (way == BY_CANCEL)
		sbx_sandbox_free(box);
}

/* Side by side, since each takes as long as the supervisor may be late. */
START_TEST(a_sandbox_that_a_command_has_blocked_can_still_be_ended)
{
	pid_t hosts[WAYS_TO_END];

	for (int way = 0; way < WAYS_TO_END; way++)
		if ((hosts[way] = fork()) == 0) {
			end_blocked_sandbox(way);
			_exit(0);
		}
	for (int way = 0; way < WAYS_TO_END; way++)
		ck_assert_int_eq(raw_status(hosts[way]), 0);
}

TEST_MAIN(ONCE(memory_is_counted_over_all_commands), ONCE(processes_are_counted_over_all_commands),
	  ONCE(a_lone_command_has_as_many_processes_as_in_a_run_of_its_own),
	  ONCE(a_cancel_reaches_a_process_that_a_thread_has_started),
	  ONCE(a_low_limit_on_open_files_binds_the_command_alone),
	  ONCE(a_discarded_file_is_told_of_by_its_own_command),
	  ONCE(events_that_are_never_read_are_kept_and_hold_up_nothing),
	  ONCE(long_results_can_be_taken_in_any_order_after_the_stop),
	  ONCE(a_long_result_outlasts_an_idle_timeout_and_a_late_command),
	  ONCE(a_stalled_client_holds_up_no_other),
	  ONCE(a_named_sandbox_that_is_killed_leaves_no_file),
	  ONCE(a_sandbox_that_a_command_has_blocked_can_still_be_ended))
