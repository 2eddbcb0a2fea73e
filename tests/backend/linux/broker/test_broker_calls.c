/* SPDX-License-Identifier: MIT */
/* Allowed calls behave as the kernel's do, whoever performs them. */
#include <errno.h>
#include <sys/stat.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"
#include "support/talk.h"

/* Each leaves the kernel a different part of the work. */
static const char *const policies[] = {"", "denials: infer", "deny: [.env]",
				       "protect: [absent.txt]"};

/* With these in it, the top of the workspace cannot simply be granted. */
static void furnish(void)
{
	write_file(".git/config", "[core]\n");
	write_file(".env", "secret");
}

static void assert_same_as_unconfined(const char *policy, const char *const *call)
{
	furnish();
	MUST(chdir("../outside") == 0);

	char *wanted = format("%s", control(call).out);

	MUST(chdir("../ws") == 0);

	struct ran ran = run_command(VIA_RUN, policy, probe_argv(call));
	char *got = format("%s", ran.out);
	const char *differences = "";

	assert_succeeded(ran);
	while (wanted && got) {
		const char *kernel = strsep(&wanted, "\n"), *sandbox = strsep(&got, "\n");

		if (strcmp(kernel, sandbox) != 0)
			differences = format("%s\n-%s\n+%s", differences, kernel, sandbox);
	}
	ck_assert_msg(!*differences && !wanted && !got, "{%s}%s", policy, differences);
}

START_TEST(file_calls_give_the_kernels_results)
{
	assert_same_as_unconfined(policies[_i], ARGV("file-calls"));
}

START_TEST(undumpable_process_gets_the_same_results)
{
	assert_same_as_unconfined(policies[_i], ARGV("--undumpable", "file-calls"));
}

START_TEST(undumpable_process_can_serve)
{
	furnish();
	assert_works("", ARGV("--undumpable", "own-stream", "socket"));
	assert_works("", ARGV("--undumpable", "own-tcp", "4", "4"));
}

START_TEST(program_runs_as_soon_as_it_is_written)
{
	furnish();
	assert_works(policies[_i], ARGV("write-and-run", "./tool"));
}

/* Landlock's first ABI refuses every one of these. */
static probe_call crossings[] = {
	{"rename", "one/file", "two/new"}, {"rename", "one/file", "new"},
	{"rename", "file", "two/new"},	   {"rename", "one", "two/new"},
	{"link", "one/file", "two/new"},   {"exchange", "one/file", "file"},
};

START_TEST(files_move_across_folders)
{
	furnish();
	write_file("file", "top");
	write_file("one/file", "below");
	make_dir("two");
	assert_takes_effect(VIA_RUN, "", crossings[_i]);
}

static off_t size_of(const char *path)
{
	struct stat status;

	MUST(stat(path, &status) == 0);
	return status.st_size;
}

START_TEST(file_size_limit_holds_for_truncate)
{
	const char *policy = "limits: {file_size: 1M}";

	furnish();
	write_file("file", "");
	ck_assert_int_eq(attempt(VIA_RUN, policy, ARGV("resize", "file", "1048576")), 0);
	ck_assert_int_ne(attempt(VIA_RUN, policy, ARGV("resize", "file", "1048577")), 0);
	ck_assert_int_eq(size_of("file"), 1048576);
	control(ARGV("resize", "file", "1048577"));
	ck_assert_int_eq(size_of("file"), 1048577);
}

static const char *const waits[] = {"fifo-read", "fifo-write", "connect", "stream", "datagram"};

static const char *prepare_wait(int index)
{
	furnish();
	if (strcmp(waits[index], "datagram") == 0)
		need_datagrams();
	return waits[index];
}

START_TEST(blocked_call_stalls_nobody_else)
{
	assert_works("deny: [.env]", ARGV("block", prepare_wait(_i)));
}

START_TEST(blocked_call_does_not_keep_the_run_alive)
{
	const char *const *call = ARGV("abandon-waiter", prepare_wait(_i));

	assert_exited(owned_wait(owned_spawn("deny: [.env]", owned_spec(probe_argv(call)))), 0);
}

START_TEST(timeout_ends_a_blocked_call)
{
	const char *policy = "deny: [.env]\nlimits: {timeout: 100ms, kill_delay: 100ms}";
	const char *const *call = ARGV("block-for-good", prepare_wait(_i));
	const sbx_result *result = owned_wait(owned_spawn(policy, owned_spec(probe_argv(call))));

	ck_assert_msg(sbx_result_outcome(result) == SBX_OUTCOME_TIMEOUT, "%s",
		      sbx_result_stderr(result, NULL));
}

START_TEST(command_that_holds_the_broker_up_is_still_ended)
{
	const char *policy = format("protect: [absent]\nlimits: {kill_delay: 0%s}",
				    _i ? "" : ", timeout: 500ms");
	sbx_process *process = owned_spawn(policy, owned_spec(probe_argv(ARGV("hold-up"))));

	if (_i) {
		await_path("holding");
		usleep(200000);
		OK(sbx_process_cancel(process, &err));
	}
	ck_assert_int_eq(sbx_result_outcome(owned_wait(process)),
			 _i ? SBX_OUTCOME_CANCELLED : SBX_OUTCOME_TIMEOUT);
	ck_assert(!exists("survived"));
}

/* Root is refused only because it is confined, so there the control shows nothing. */
START_TEST(change_to_another_id_is_not_permitted)
{
	if (attempt(UNCONFINED, "", ARGV("change-ids")) == EINVAL)
		skip("the host's own user namespace has no other id");
	if (geteuid() != 0)
		control(ARGV("change-ids"));
	assert_succeeded(run_command(VIA_RUN, "", probe_argv(ARGV("change-ids"))));
}

/* Only where a file system ignores letter case are these the same names. */
START_TEST(rule_does_not_reach_a_name_in_another_case)
{
	const char *policy = "deny: [.env]\nprotect: [.ENV, head]";

	furnish();
	ck_assert_int_eq(attempt(VIA_RUN, policy, ARGV("create", "HEAD")), 0);
	ck_assert_int_ne(attempt(VIA_RUN, policy, ARGV("create", "head")), 0);
	assert_access(VIA_RUN, policy, ".env", DENIED);
}

TEST_MAIN(EACH(file_calls_give_the_kernels_results, policies),
	  EACH(undumpable_process_gets_the_same_results, policies),
	  ONCE(undumpable_process_can_serve), EACH(program_runs_as_soon_as_it_is_written, policies),
	  EACH(files_move_across_folders, crossings), ONCE(file_size_limit_holds_for_truncate),
	  EACH(blocked_call_stalls_nobody_else, waits),
	  EACH(blocked_call_does_not_keep_the_run_alive, waits),
	  EACH(timeout_ends_a_blocked_call, waits),
	  TIMES(command_that_holds_the_broker_up_is_still_ended, 2),
	  ONCE(change_to_another_id_is_not_permitted),
	  ONCE(rule_does_not_reach_a_name_in_another_case))
