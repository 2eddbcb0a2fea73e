/* SPDX-License-Identifier: MIT */
/* Targets that libsbx creates are gone afterwards, however the run ends. Nothing else is. */
#include <signal.h>

#include "support/live.h"
#include "support/mounts.h"

#define INPUTS "mounts: ['../outside/blob:a/b/input', '../outside/tree:c/tree']\n"
#define SEE_INPUTS "cat a/b/input c/tree/file >seen; "

static void make_sources(void)
{
	write_file("../outside/blob", "blob\n");
	write_file("../outside/tree/file", "file\n");
}

static void assert_seen_and_gone(void)
{
	ck_assert_pstr_eq(read_file("seen"), "blob\nfile\n");
	ck_assert_str_eq(workspace_listing(), "seen\n");
}

START_TEST(targets_go_after_an_exit)
{
	make_sources();
	ck_assert_int_eq(run_command(ROUTE, LAYERED(INPUTS), SHELL(SEE_INPUTS "exit 3")).status, 3);
	assert_seen_and_gone();
}

START_TEST(targets_go_after_a_crash_that_leaves_processes)
{
	make_sources();
	ck_assert_int_eq(
		run_command(ROUTE, INPUTS, SHELL(SEE_INPUTS LINGER " <a/b/input & kill -KILL $$"))
			.status,
		128 + SIGKILL);
	assert_seen_and_gone();
}

START_TEST(targets_go_after_a_timeout)
{
	make_sources();
	ck_assert_int_eq(
		run_command(ROUTE, INPUTS "limits.timeout: 1s", SHELL(SEE_INPUTS LINGER)).status,
		124);
	assert_seen_and_gone();
}

static sbx_spec *lingerer(void)
{
	make_sources();
	return owned_spec(SHELL(SEE_INPUTS ": >ready; exec " LINGER));
}

static void await_ready(void)
{
	await_path("ready");
	MUST(unlink("ready") == 0);
	ck_assert(exists("a/b/input") && exists("c/tree"));
	/* The mounts themselves must not reach the host. */
	ck_assert_pstr_eq(read_file("a/b/input"), "");
	ck_assert(!exists("c/tree/file"));
}

START_TEST(targets_go_after_a_cancel)
{
	sbx_process *process = owned_spawn(INPUTS, lingerer());

	await_ready();
	OK(sbx_process_cancel(process, &err));
	ck_assert_int_eq(sbx_result_outcome(owned_wait(process)), SBX_OUTCOME_CANCELLED);
	assert_seen_and_gone();
}

START_TEST(targets_go_when_the_process_is_freed)
{
	sbx_process *process = NULL;

	OK(sbx_spawn(owned_env(INPUTS, lingerer()), &process, &err));
	await_ready();
	sbx_process_free(process);
	assert_seen_and_gone();
}

START_TEST(targets_go_when_an_exported_run_is_terminated)
{
	pid_t pid = start_exported(owned_env(INPUTS, lingerer()));

	await_ready();
	MUST(kill(pid, SIGTERM) == 0);
	ck_assert_int_eq(wait_status(pid), 128 + SIGTERM);
	assert_seen_and_gone();
}

START_TEST(targets_go_if_the_program_is_missing)
{
	make_sources();
	ck_assert_int_eq(run_command(ROUTE, INPUTS, ARGV("./absent")).status, 127);
	ck_assert_str_eq(workspace_listing(), "");
}

static void assert_set_up_fails(enum route route, const sbx_exec_env *env, int code,
				const char *word)
{
	sbx_result *result = NULL;

	if (route == VIA_RUN) {
		FAILS(sbx_run(env, &result, &err), code, word);
	} else {
		struct ran ran = run_env(route, env);

		ck_assert_int_eq(ran.status, 125);
		assert_contains(ran.err, word);
	}
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(targets_go_if_a_source_has_vanished)
{
	make_sources();
	write_file("../outside/fleeting", "text");

	sbx_exec_env *env = owned_env(
		INPUTS, spec_with_input(ARGV("touch", "ran"), "../outside/fleeting", "z/last"));

	MUST(unlink("../outside/fleeting") == 0);
	assert_set_up_fails(ROUTE, env, SBX_EPOLICY, "fleeting");
}

START_TEST(targets_go_if_a_later_step_fails)
{
	make_sources();
	/* Above the largest value of fs.nr_open, so that not even root may set it. */
	assert_set_up_fails(
		ROUTE,
		owned_env(INPUTS "limits.open_files: 2147483647", owned_spec(ARGV("touch", "ran"))),
		SBX_ESETUP, "limits.open_files");
}

START_TEST(a_transform_creates_nothing)
{
	make_sources();

	const char *before = snapshot();

	owned_env(INPUTS, owned_spec(ARGV("true")));
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(a_created_folder_stays_for_the_commands_files)
{
	make_sources();
	output_of(ROUTE, INPUTS, "touch a/output");
	ck_assert_str_eq(workspace_listing(), "a\na/output\n");
}

START_TEST(what_was_there_before_stays)
{
	make_sources();
	write_file("a/b/input", "");
	make_dir("c");
	ck_assert_str_eq(output_of(ROUTE, INPUTS, "cat a/b/input c/tree/file"), "blob\nfile\n");
	ck_assert_str_eq(workspace_listing(), "a\na/b\na/b/input\nc\n");

	write_file("a/b/input", "mine");
	make_dir("c/tree");
	ck_assert_str_eq(output_of(ROUTE, INPUTS, "cat a/b/input"), "blob\n");
	ck_assert_pstr_eq(read_file("a/b/input"), "mine");
	ck_assert(exists("c/tree"));
}

/* Each is followed by the folder in which the target is missing. */
static const char *const places[] = {
	"write: ",
	"tmpfs: ",
	"hermetic: true # which hides ",
};

START_TEST(a_target_can_be_created_beyond_the_workspace)
{
	const char *target = scratch("outside/place/new/input");

	make_sources();
	make_dir("../outside/place");
	ck_assert_str_eq(output_of(ROUTE,
				   format("%s%s\nmounts: ['../outside/blob:%s']", CASE(places),
					  scratch("outside/place"), target),
				   format("cat %s", target)),
			 "blob\n");
	ck_assert(exists("../outside/place") && !exists("../outside/place/new"));
}

START_TEST(a_target_that_exists_can_be_anywhere)
{
	const char *target = scratch("outside/covered");

	make_sources();
	write_file(target, "covered\n");
	ck_assert_str_eq(output_of(ROUTE, format("mounts: ['../outside/blob:%s']", target),
				   "cat ../outside/covered"),
			 "blob\n");
	ck_assert_pstr_eq(read_file(target), "covered\n");
}

START_TEST(a_read_only_workspace_can_have_targets)
{
	make_sources();
	ck_assert_str_eq(
		output_of(ROUTE, INPUTS "mode: read-only", "cat a/b/input && ! touch a/new"),
		"blob\n");
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(targets_go_from_a_folder_that_the_command_closed)
{
	make_sources();
	output_of(ROUTE, INPUTS, SEE_INPUTS "chmod 555 a/b a c");
	assert_seen_and_gone();
}

TEST_MAIN(EACH_LAYERING(targets_go_after_an_exit),
	  EACH_ROUTE(targets_go_after_a_crash_that_leaves_processes),
	  EACH_ROUTE(targets_go_after_a_timeout), ONCE(targets_go_after_a_cancel),
	  ONCE(targets_go_when_the_process_is_freed),
	  ONCE(targets_go_when_an_exported_run_is_terminated),
	  EACH_ROUTE(targets_go_if_the_program_is_missing),
	  EACH_ROUTE(targets_go_if_a_source_has_vanished),
	  EACH_ROUTE(targets_go_if_a_later_step_fails), ONCE(a_transform_creates_nothing),
	  EACH_ROUTE(a_created_folder_stays_for_the_commands_files),
	  EACH_ROUTE(what_was_there_before_stays),
	  EACH_CASE(a_target_can_be_created_beyond_the_workspace, places),
	  EACH_ROUTE(a_target_that_exists_can_be_anywhere),
	  EACH_ROUTE(a_read_only_workspace_can_have_targets),
	  EACH_ROUTE(targets_go_from_a_folder_that_the_command_closed))
