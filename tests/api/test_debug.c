/* SPDX-License-Identifier: MIT */
/* `debug` tells each step of the set-up: to the logger, or else on standard error. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/mounts.h"

#define INPUT "mounts: ['../outside:there']\n"
#define SPEAK "echo out; echo err >&2"

enum {
	LOG_SIZE = 4 << 20
};

struct log {
	char *text;
	size_t length;
	pthread_t thread;
};

static void keep_line(void *context, const char *line)
{
	struct log *log = context;

	ck_assert(pthread_equal(log->thread, pthread_self()));
	ck_assert_msg(*line && !strchr(line, '\n'), "not one line: %s", line);
	ck_assert_uint_lt(log->length + strlen(line) + 1, LOG_SIZE);
	log->length +=
		(size_t)snprintf(log->text + log->length, LOG_SIZE - log->length, "%s\n", line);
}

static sbx_exec_env *logged_env(const char *policy, const sbx_spec *spec, struct log *log)
{
	sbx_manager *manager = make_manager(policy);
	sbx_exec_env *env;

	*log = (struct log){defer(free, calloc(LOG_SIZE, 1)), 0, pthread_self()};
	OK(sbx_manager_set_logger(manager, keep_line, log, &err));
	env = owned_transform(manager, spec);
	sbx_manager_free(manager);
	return env;
}

static void assert_steps(const char *text)
{
	assert_contains(text, "mount");
	assert_contains(text, scratch("ws/there"));
	assert_contains(text, "Landlock");
	assert_contains(text, "seccomp");
}

START_TEST(the_logger_hears_each_step)
{
	struct log log;
	struct ran ran =
		run_env(VIA_RUN, logged_env(INPUT "debug: true", owned_spec(SHELL(SPEAK)), &log));

	assert_steps(log.text);
	ck_assert_str_eq(ran.out, "out\n");
	ck_assert_str_eq(ran.err, "err\n");
}

START_TEST(the_steps_are_told_before_spawn_returns)
{
	struct log log;
	sbx_process *process = NULL;

	OK(sbx_spawn(logged_env(INPUT "debug: true", owned_spec(ARGV("true")), &log), &process,
		     &err));
	assert_steps(log.text);
	assert_exited(owned_wait(process), 0);
	sbx_process_free(process);
}

START_TEST(the_logger_is_silent_without_the_switch)
{
	struct log log;

	assert_succeeded(run_env(VIA_RUN, logged_env(INPUT, owned_spec(ARGV("true")), &log)));
	ck_assert_str_eq(log.text, "");
	ck_assert_str_eq(run_command(VIA_SPAWN, INPUT, SHELL(SPEAK)).err, "err\n");
}

START_TEST(the_switch_needs_no_logger)
{
	struct ran ran = run_command(VIA_RUN, INPUT "debug: true", SHELL(SPEAK));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.err, "err\n");
	ck_assert_int_eq(sbx_manager_set_logger(NULL, keep_line, NULL, NULL), SBX_EINVAL);
}

START_TEST(steps_are_told_without_namespaces)
{
	struct log log;

	assert_succeeded(run_env(VIA_RUN, logged_env("{debug: true, linux.namespaces: off}",
						     owned_spec(ARGV("true")), &log)));
	assert_contains(log.text, "seccomp");
}

START_TEST(the_steps_before_a_failure_are_told)
{
	struct log log;
	sbx_result *result = NULL;
	/* Above the largest value of fs.nr_open, so that not even root may set it. */
	sbx_exec_env *env = logged_env(INPUT "debug: true\nlimits.open_files: 2147483647",
				       owned_spec(ARGV("true")), &log);

	FAILS(sbx_run(env, &result, &err), SBX_ESETUP, "limits.open_files");
	assert_contains(log.text, scratch("ws/there"));
}

START_TEST(a_long_log_is_whole)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	struct log log;

	/* More text than a socket holds. */
	write_file("../outside/blob", "blob");
	for (int i = 0; i < 1000; i++)
		OK(sbx_spec_add_mount(spec, "../outside/blob", format("%0200d", i), false, &err));
	assert_succeeded(run_env(VIA_RUN, logged_env("debug: true", spec, &log)));
	for (int i = 0; i < 1000; i += 37)
		ck_assert_msg(strstr(log.text, format("/%0200d", i)), "input %d was not told", i);
}

START_TEST(an_exported_run_tells_standard_error)
{
	struct ran ran = run_command(VIA_SPAWN, INPUT "debug: true", SHELL(SPEAK));

	assert_steps(ran.err);
	ck_assert_str_eq(ran.out, "out\n");
}

static struct ran sbx_run_with(const char *option)
{
	owned_env(INPUT, owned_spec(ARGV("true")));
	return run_command(UNCONFINED, "",
			   ARGV(built("bin/sbx"), "run", option, "--set=mounts=../outside:there",
				"--", "echo", "out"));
}

START_TEST(the_command_line_tells_standard_error)
{
	struct ran ran = sbx_run_with(_i ? "--set=debug=true" : "--debug");

	assert_steps(ran.err);
	ck_assert_str_eq(ran.out, "out\n");
	ck_assert_str_eq(sbx_run_with("--set=debug=false").err, "");
}

TEST_MAIN(ONCE(the_logger_hears_each_step), ONCE(the_steps_are_told_before_spawn_returns),
	  ONCE(the_logger_is_silent_without_the_switch), ONCE(the_switch_needs_no_logger),
	  ONCE(steps_are_told_without_namespaces), ONCE(the_steps_before_a_failure_are_told),
	  ONCE(a_long_log_is_whole), ONCE(an_exported_run_tells_standard_error),
	  TIMES(the_command_line_tells_standard_error, 2))
