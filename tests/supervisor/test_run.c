/* SPDX-License-Identifier: MIT */
/* How a run ends, on each back end. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"

/* Returns once the script has made the file "ready". Its output is kept for the result. */
static sbx_process *start_script(const char *policy, const char *script, int64_t timeout_ms)
{
	sbx_spec *spec = owned_spec(SHELL(script));

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_CAPTURE, &err));
	OK(sbx_spec_set_timeout(spec, timeout_ms, &err));

	sbx_process *process = owned_spawn(policy, spec);

	await_path("ready");
	return process;
}

START_TEST(exit_137_is_not_sigkill)
{
	const sbx_result *exited = owned_script(on_backend(_i, ""), "exit 137");
	const sbx_result *killed = owned_script(on_backend(_i, ""), "kill -KILL $$");

	assert_exited(exited, 137);
	assert_killed(killed, SBX_OUTCOME_SIGNALED, SIGKILL);
	ck_assert_int_eq(sbx_result_status(exited), 137);
	ck_assert_int_eq(sbx_result_status(killed), 137);
	ck_assert_ptr_null(sbx_result_limit(killed));
	ck_assert_int_eq(sbx_result_backend(killed), _i);
}
END_TEST

START_TEST(the_shells_special_codes_are_only_codes)
{
	for (int code = 124; code <= 127; code++)
		assert_exited(owned_script(on_backend(_i, ""), format("exit %d", code)), code);
}
END_TEST

static void check_unstartable(int backend, const char *program, sbx_outcome outcome, int status)
{
	const sbx_exec_env *env = owned_env(on_backend(backend, ""), owned_spec(ARGV(program)));
	struct ran ran = run_env(VIA_RUN, env);

	assert_killed(ran.result, outcome, 0);
	ck_assert_int_eq(ran.status, status);
	ck_assert(!sbx_result_denied(ran.result));
	if (backend != SBX_BACKEND_NONE)
		ck_assert_int_eq(run_env(VIA_SPAWN, env).status, status);
}

START_TEST(a_missing_program_is_not_found)
{
	check_unstartable(_i, "sbx-no-such-program", SBX_OUTCOME_NOT_FOUND, 127);
	check_unstartable(_i, "./absent", SBX_OUTCOME_NOT_FOUND, 127);
}
END_TEST

START_TEST(a_plain_file_or_folder_is_not_executable)
{
	write_file("plain", "#!/bin/sh\n");
	make_dir("folder");
	check_unstartable(_i, "./plain", SBX_OUTCOME_NOT_EXECUTABLE, 126);
	check_unstartable(_i, "./folder", SBX_OUTCOME_NOT_EXECUTABLE, 126);
}
END_TEST

START_TEST(a_failed_set_up_is_an_error)
{
	sbx_spec *spec = owned_spec(ARGV("touch", scratch("ws/ran")));
	sbx_process *process = NULL;
	sbx_result *result = NULL;

	make_dir("fleeting");
	OK(sbx_spec_set_cwd(spec, "fleeting", &err));

	const sbx_exec_env *env = owned_env(on_backend(_i, ""), spec);

	MUST(rmdir("fleeting") == 0);
	FAILS(sbx_run(env, &result, &err), SBX_ESETUP, "fleeting", "No such file");
	FAILS(sbx_spawn(env, &process, &err), SBX_ESETUP, "fleeting", "No such file");
	ck_assert(!result && !process && !exists("ran"));
}
END_TEST

enum {
	/* Long enough for a script to get ready on a busy machine. */
	TIMEOUT_MS = 1000,
	KILL_DELAY_MS = 300,
};

/* TIMES(test, 2 * BACKENDS) stops the script by timeout on each back end, then by cancelling. */
static const sbx_result *stop_script(int round, const char *limits, const char *script)
{
	bool cancel = round >= BACKENDS;
	int liveness = make_liveness_fifo();
	sbx_process *process =
		start_script(on_backend(round % BACKENDS, limits),
			     format(HOLD_LIVENESS_FIFO "echo out; echo err >&2; %s", script),
			     cancel ? 0 : TIMEOUT_MS);

	if (cancel)
		OK(sbx_process_cancel(process, &err));

	const sbx_result *result = owned_wait(process);

	ck_assert_msg(readable_within(liveness, 0), "a process outlived the run");
	ck_assert_int_eq(sbx_result_outcome(result),
			 cancel ? SBX_OUTCOME_CANCELLED : SBX_OUTCOME_TIMEOUT);
	ck_assert_double_ge(sbx_result_wall_ms(result), cancel ? 0 : TIMEOUT_MS);
	if (!cancel)
		ck_assert_int_eq(sbx_result_status(result), 124);
	assert_contains(sbx_result_stdout(result, NULL), "out\n");
	assert_contains(sbx_result_stderr(result, NULL), "err\n");
	return result;
}

/* The command dies at once. Its child, in another session, needs a moment and is given it. */
START_TEST(stopping_sends_sigterm_to_the_whole_tree)
{
	write_file("child", "trap 'sleep 0.1; echo tidied; exit' TERM; : >ready; " AWAIT_GO);

	const sbx_result *result =
		stop_script(_i, "limits: {kill_delay: 45s}", "setsid sh child & wait");

	ck_assert_int_eq(sbx_result_signal(result), SIGTERM);
	assert_stdout(result, "out\ntidied\n");
}
END_TEST

START_TEST(sigkill_follows_after_the_delay)
{
	const sbx_result *result =
		stop_script(_i, format("limits: {kill_delay: %dms}", KILL_DELAY_MS),
			    "trap '' TERM; " LINGER " & : >ready; wait");

	ck_assert_int_eq(sbx_result_signal(result), SIGKILL);
	ck_assert_double_ge(sbx_result_wall_ms(result),
			    KILL_DELAY_MS + (_i < BACKENDS ? TIMEOUT_MS : 0));
}
END_TEST

START_TEST(a_clean_exit_does_not_hide_the_cancellation)
{
	stop_script(BACKENDS + _i, "", "trap 'exit 0' TERM; : >ready; " AWAIT_GO);
}
END_TEST

START_TEST(the_policys_timeout_holds_on_both_routes)
{
	struct ran ran = run_command(_i, "limits: {timeout: 100ms}", SHELL(LINGER));

	ck_assert_int_eq(ran.status, 124);
}
END_TEST

START_TEST(a_timeout_ends_a_stopped_or_flooding_command)
{
	const char *policy = on_backend(_i, "limits: {timeout: 200ms, kill_delay: 200ms}");

	ck_assert_int_eq(sbx_result_outcome(owned_script(policy, "kill -STOP $$")),
			 SBX_OUTCOME_TIMEOUT);
	ck_assert_int_eq(sbx_result_outcome(owned_script(policy, "exec seq 10000000000")),
			 SBX_OUTCOME_TIMEOUT);
}
END_TEST

START_TEST(leftovers_are_killed_and_counted)
{
	int liveness = make_liveness_fifo();
	/* Both hold the output open, which must not keep the run waiting. */
	const sbx_result *result = owned_script(on_backend(_i, ""), HOLD_LIVENESS_FIFO LINGER
						" & setsid " LINGER " & echo done");

	assert_exited(result, 0);
	assert_stdout(result, "done\n");
	ck_assert_int_eq(sbx_result_leftovers_killed(result), 2);
	ck_assert_double_lt(sbx_result_wall_ms(result), PATIENCE_MS);
	ck_assert_msg(readable_within(liveness, 0), "a process outlived the run");
}
END_TEST

START_TEST(children_that_have_ended_are_no_leftovers)
{
	const sbx_result *result = owned_script(on_backend(_i, ""), "true & true | true; wait");

	ck_assert_int_eq(sbx_result_leftovers_killed(result), 0);
}
END_TEST

START_TEST(freeing_a_live_process_ends_its_tree)
{
	int liveness = make_liveness_fifo();
	const sbx_spec *spec = owned_spec(
		SHELL(HOLD_LIVENESS_FIFO "trap '' TERM; setsid " LINGER " & : >ready; wait"));
	sbx_process *process = NULL;

	OK(sbx_spawn(owned_env(on_backend(_i, ""), spec), &process, &err));
	await_path("ready");
	ck_assert(!readable_within(liveness, 0));
	sbx_process_free(process);
	ck_assert_msg(readable_within(liveness, 0), "a process outlived the run");
}
END_TEST

START_TEST(a_wait_can_give_up_and_be_repeated)
{
	sbx_process *process =
		start_script(on_backend(_i, ""), "echo early; : >ready; " AWAIT_GO "; exit 5", 0);
	sbx_result *result = NULL;

	FAILS(sbx_process_wait(process, 0, &result, &err), SBX_EAGAIN, "");
	FAILS(sbx_process_wait(process, 20, &result, &err), SBX_EAGAIN, "");
	ck_assert_ptr_null(result);
	write_file("go", "");
	OK(sbx_process_wait(process, -1, &result, &err));
	assert_exited(result, 5);
	assert_stdout(result, "early\n");
	sbx_result_free(result);
}
END_TEST

/* The output is more than a pipe holds, and the host does nothing but poll. */
START_TEST(the_descriptor_is_readable_once_the_run_has_ended)
{
	sbx_process *process = start_script(on_backend(_i, ""),
					    "head -c 200000 /dev/zero; : >ready; " AWAIT_GO, 0);
	sbx_result *result = NULL;

	ck_assert(!readable_within(sbx_process_fd(process), 20));
	write_file("go", "");
	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	OK(sbx_process_wait(process, 0, &result, &err));
	assert_exited(result, 0);
	sbx_result_free(result);
}
END_TEST

START_TEST(a_signal_reaches_the_command)
{
	sbx_process *process =
		start_script(on_backend(_i, ""), "trap ': >caught' USR1; : >ready; " AWAIT_GO, 0);

	FAILS(sbx_process_signal(process, -1, &err), SBX_EINVAL, "");
	FAILS(sbx_process_signal(process, 1000, &err), SBX_EINVAL, "");
	OK(sbx_process_signal(process, SIGUSR1, &err));
	await_path("caught");
	OK(sbx_process_signal(process, SIGKILL, &err));
	assert_killed(owned_wait(process), SBX_OUTCOME_SIGNALED, SIGKILL);
}
END_TEST

START_TEST(requests_after_the_end_do_nothing)
{
	sbx_process *process = start_script(on_backend(_i, ""), ": >ready", 0);

	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	OK(sbx_process_signal(process, SIGKILL, &err));
	OK(sbx_process_cancel(process, &err));
	assert_exited(owned_wait(process), 0);
	OK(sbx_process_cancel(process, &err));
}
END_TEST

static void *cancel_when_ready(void *process)
{
	await_path("ready");
	OK(sbx_process_cancel(process, &err));
	return NULL;
}

START_TEST(another_thread_may_cancel_during_a_wait)
{
	sbx_process *process = owned_spawn(on_backend(_i, ""),
					   owned_spec(SHELL("sleep 0.05; : >ready; exec " LINGER)));
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, cancel_when_ready, process), 0);
	assert_killed(owned_wait(process), SBX_OUTCOME_CANCELLED, SIGTERM);
	pthread_join(thread, NULL);
}
END_TEST

TEST_MAIN(TIMES(exit_137_is_not_sigkill, BACKENDS),
	  TIMES(the_shells_special_codes_are_only_codes, BACKENDS),
	  TIMES(a_missing_program_is_not_found, BACKENDS),
	  TIMES(a_plain_file_or_folder_is_not_executable, BACKENDS),
	  TIMES(a_failed_set_up_is_an_error, BACKENDS),
	  TIMES(stopping_sends_sigterm_to_the_whole_tree, 2 * BACKENDS),
	  TIMES(sigkill_follows_after_the_delay, 2 * BACKENDS),
	  TIMES(a_clean_exit_does_not_hide_the_cancellation, BACKENDS),
	  TIMES(the_policys_timeout_holds_on_both_routes, ROUTES),
	  TIMES(a_timeout_ends_a_stopped_or_flooding_command, BACKENDS),
	  TIMES(leftovers_are_killed_and_counted, BACKENDS),
	  TIMES(children_that_have_ended_are_no_leftovers, BACKENDS),
	  TIMES(freeing_a_live_process_ends_its_tree, BACKENDS),
	  TIMES(a_wait_can_give_up_and_be_repeated, BACKENDS),
	  TIMES(the_descriptor_is_readable_once_the_run_has_ended, BACKENDS),
	  TIMES(a_signal_reaches_the_command, BACKENDS),
	  TIMES(requests_after_the_end_do_nothing, BACKENDS),
	  TIMES(another_thread_may_cancel_during_a_wait, BACKENDS))
