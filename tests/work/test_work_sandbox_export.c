/* SPDX-License-Identifier: MIT */
/* A live sandbox's commands, started by the host itself from an exported ExecEnv. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/owned.h"

static void free_env(void *env)
{
	sbx_exec_env_free(env);
}

static sbx_exec_env *script_in(sbx_sandbox *box, const char *script)
{
	return defer(free_env, env_in(box, owned_spec(SHELL(script))));
}

static sbx_sandbox *start(const char *policy, const char *name)
{
	set_home("home");
	return start_sandbox(policy, name);
}

START_TEST(it_runs_in_the_sandbox_and_ends_as_the_command_did)
{
	sbx_sandbox *box = start("audit: ../outside/log", _i ? "dev" : NULL);

	assert_succeeded(run_env(VIA_SPAWN, script_in(box, LINGER " & echo $! >pid")));
	const struct ran ran = run_env(
		VIA_SPAWN,
		script_in(box, "kill $(cat pid) && echo shared; touch ../outside/x; exit 3"));

	ck_assert_int_eq(ran.status, 3);
	ck_assert_str_eq(ran.out, "shared\n");
	assert_contains(ran.err, "touch");
	ck_assert(!exists("../outside/x"));
	assert_contains(read_file("../outside/log"), "\"exit_code\": 3");
	ck_assert_int_eq(raw_status(start_exported(script_in(box, "kill -USR1 $$"))), SIGUSR1);

	sbx_spec *spec = owned_spec(SHELL(LINGER));

	OK(sbx_spec_set_timeout(spec, 50, &err));
	ck_assert_int_eq(run_env(VIA_SPAWN, defer(free_env, env_in(box, spec))).status, 124);
}

START_TEST(variables_stay_out_of_the_arguments)
{
	sbx_sandbox *box = start("env: {set: [FIRST=hidden-one]}", NULL);
	sbx_spec *spec = owned_spec(SHELL("echo $FIRST $SECOND"));
	const char *const *argv, *const *envp;
	char *json;

	OK(sbx_spec_set_env(spec, "SECOND", "hidden-two", &err));
	const sbx_exec_env *env = defer(free_env, env_in(box, spec));

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	assert_lacks(as_lines(argv), "hidden");
	ck_assert_str_eq(run_env(VIA_SPAWN, env).out, "hidden-one hidden-two\n");
	OK(sbx_exec_env_json(env, &json, &err));
	ck_assert_str_eq(json_string_value(json_array_get(member(parse_object(json), "argv"), 2)),
			 argv[2]);
	sbx_string_free(json);
}

START_TEST(signals_are_passed_on_and_sigkill_ends_only_that_command)
{
	sbx_sandbox *box = start("", NULL);
	const int liveness = make_liveness_fifo();
	const pid_t other = start_exported(script_in(box, "trap 'exit 7' TERM; : >one; " AWAIT_GO));
	const pid_t killed =
		start_exported(script_in(box, HOLD_LIVENESS_FIFO LINGER " & : >two; wait"));

	await_path("one");
	await_path("two");
	kill(killed, SIGKILL);
	ck_assert_int_eq(raw_status(killed), SIGKILL);
	ck_assert(readable_within(liveness, PATIENCE_MS));
	kill(other, SIGTERM);
	ck_assert_int_eq(wait_status(other), 7);
}

START_TEST(a_descriptor_reaches_the_command)
{
	sbx_sandbox *box = start("", NULL);
	sbx_spec *spec = owned_spec(SHELL("echo passed >&9"));
	int ends[2];

	MUST(pipe(ends) == 0 && dup2(ends[1], 9) == 9);
	OK(sbx_spec_add_fd(spec, 9, 9, &err));
	ck_assert_int_eq(wait_status(start_exported(defer(free_env, env_in(box, spec)))), 0);
	read_through(ends[0], "passed\n");
}

/* The later sandbox may have a wider policy. */
START_TEST(it_does_not_run_in_a_later_sandbox_of_the_name)
{
	sbx_sandbox *box = start("", "dev");
	const sbx_exec_env *env = script_in(box, "echo ran");

	ck_assert_str_eq(run_env(VIA_SPAWN, env).out, "ran\n");
	OK(sbx_sandbox_stop(box, &err));
	assert_contains(run_env(VIA_SPAWN, env).err, "no sandbox named dev");
	start_sandbox("", "dev");
	const struct ran ran = run_env(VIA_SPAWN, env);

	ck_assert_int_eq(ran.status, 125);
	ck_assert_str_eq(ran.out, "");
	assert_contains(ran.err, "an earlier sandbox");
}

TEST_MAIN(TIMES(it_runs_in_the_sandbox_and_ends_as_the_command_did, 2),
	  ONCE(variables_stay_out_of_the_arguments),
	  ONCE(signals_are_passed_on_and_sigkill_ends_only_that_command),
	  ONCE(a_descriptor_reaches_the_command),
	  ONCE(it_does_not_run_in_a_later_sandbox_of_the_name))
