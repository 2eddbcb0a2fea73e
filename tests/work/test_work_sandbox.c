/* SPDX-License-Identifier: MIT */
/* What the commands of a live sandbox share, and what each has to itself. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/owned.h"
#include "support/support.h"

static bool has_hung_up(int liveness)
{
	return readable_within(liveness, 0);
}

START_TEST(each_command_has_its_own_spec_and_result)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(SHELL("pwd; echo $ONE $SANDBOX; cat; echo no >&2; exit 3"));

	make_dir("sub");
	OK(sbx_spec_set_cwd(spec, "sub", &err));
	OK(sbx_spec_set_env(spec, "ONE", "1", &err));
	OK(sbx_spec_set_env(spec, "SANDBOX", "forged", &err));
	OK(sbx_spec_set_input(spec, "fed\n", 4, &err));
	const struct ran ran = run_spec_in(box, spec);

	ck_assert_int_eq(ran.status, 3);
	ck_assert_str_eq(ran.out, format("%s\n1 seccomp\nfed\n", scratch("ws/sub")));
	ck_assert_str_eq(ran.err, "no\n");
	ck_assert_str_eq(run_in(box, SHELL("pwd; echo \"[$ONE]\"; cat")).out,
			 format("%s\n[]\n", scratch("ws")));
	ck_assert_int_eq(run_in(box, ARGV("no-such-program")).status, 127);
	ck_assert_int_eq(run_in(box, SHELL("kill -SEGV $$")).status, 128 + SIGSEGV);
	ck_assert_str_eq(run_in(box, SHELL("ls /proc/$$/fd")).out, "0\n1\n2\n");
}

START_TEST(a_folder_that_is_missing_fails_that_command_alone)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_result *result;

	OK(sbx_spec_set_cwd(spec, "missing", &err));
	sbx_exec_env *env = env_in(box, spec);

	FAILS(sbx_run(env, &result, &err), SBX_ESETUP, "cwd", "missing");
	sbx_exec_env_free(env);
	assert_succeeded(run_in(box, ARGV("true")));
}

START_TEST(a_background_process_lives_until_the_stop_and_holds_up_nothing)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box = start_sandbox("", NULL);
	/* It goes on writing to the streams of a command that is over. */
	const struct ran ran = run_in(
		box, SHELL(HOLD_LIVENESS_FIFO "(trap 'echo bye >said; exit' TERM; " AWAIT_GO
					      "; seq 100000 && seq 100000 >&2 && : >wrote; " LINGER
					      " & wait) & echo started"));

	ck_assert_str_eq(ran.out, "started\n");
	ck_assert_int_eq(sbx_result_leftovers_killed(ran.result), 0);
	write_file("go", "");
	await_path("wrote");
	ck_assert_int_eq(sandbox_number(box, "background"), 1);
	ck_assert(!has_hung_up(liveness));
	OK(sbx_sandbox_stop(box, &err));
	ck_assert(has_hung_up(liveness));
	ck_assert_str_eq(read_file("said"), "bye\n");
	ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
	OK(sbx_sandbox_stop(box, &err));
}

START_TEST(a_pipe_ends_with_its_command)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_process *process =
		spawn_in(box, make_spec(SHELL("(" AWAIT_GO "; seq 100000 && : >wrote) & seq 500")));
	const char *out = read_to_end(sbx_process_stream_fd(process, SBX_STDOUT));

	ck_assert_str_eq(out, run_command(UNCONFINED, "", ARGV("seq", "500")).out);
	ck_assert_int_eq(sbx_result_status(await_result(process)), 0);
	sbx_process_close_stream(process, SBX_STDOUT);
	write_file("go", "");
	await_path("wrote");
}

START_TEST(a_reader_that_stalls_or_leaves_concerns_its_own_command)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_process *process = spawn_in(box, make_spec(ARGV("seq", "10000000")));

	ck_assert(!readable_within(sbx_process_fd(process), 200));
	assert_succeeded(run_in(box, ARGV("true")));
	sbx_process_close_stream(process, SBX_STDOUT);
	ck_assert_int_eq(sbx_result_signal(await_result(process)), SIGPIPE);
}

START_TEST(a_long_result_waits_for_its_host_and_outlasts_the_stop)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(ARGV("head", "-c", "5000000", "/dev/zero"));
	size_t length;

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	sbx_process *process = spawn_in(box, spec);

	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	assert_succeeded(run_in(box, ARGV("true")));
	OK(sbx_sandbox_stop(box, &err));
	sbx_result_stdout(await_result(process), &length);
	ck_assert_uint_eq(length, 5000000);
}

START_TEST(commands_share_processes_and_temporary_files)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box = start_sandbox("", NULL);

	assert_succeeded(
		run_in(box, SHELL(HOLD_LIVENESS_FIFO LINGER " & echo $! >${TMPDIR:-/tmp}/pid")));
	assert_contains(run_in(box, SHELL("readlink /proc/$(cat ${TMPDIR:-/tmp}/pid)/fd/9")).out,
			"liveness");
	assert_succeeded(run_in(box, SHELL("cd ${TMPDIR:-/tmp} && kill $(cat pid) && rm pid")));
	ck_assert(readable_within(liveness, PATIENCE_MS));
}

enum {
	BY_TIMEOUT,
	BY_CANCEL,
	BY_SIGNAL,
	BY_FREEING,
	BY_KILLING_THE_REAPER,
	WAYS_TO_END
};

START_TEST(ending_a_command_ends_its_processes_and_no_others)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box = start_sandbox("limits: {kill_delay: 200ms}", NULL);
	sbx_process *other = spawn_in(box, make_spec(SHELL(AWAIT_GO "; [ -e go ]")));
	sbx_spec *spec = owned_spec(SHELL(format(
		HOLD_LIVENESS_FIFO "(trap '' TERM; setsid " LINGER " &); : >ready; %s " LINGER,
		_i == BY_KILLING_THE_REAPER ? "kill -KILL $PPID;" : "")));
	sbx_process *process;

	assert_succeeded(run_in(box, SHELL("(" AWAIT_GO "; : >survived) &")));
	OK(sbx_spec_set_timeout(spec, _i == BY_TIMEOUT ? 1500 : 0, &err));
	sbx_exec_env *env = env_in(box, spec);

	OK(sbx_spawn(env, &process, &err));
	await_path("ready");
	if (_i == BY_CANCEL)
		OK(sbx_process_cancel(process, &err));
	if (_i == BY_SIGNAL)
		OK(sbx_process_signal(process, SIGTERM, &err));
	if (_i != BY_FREEING)
		ck_assert_int_eq(sbx_result_outcome(await_result(process)),
				 _i == BY_TIMEOUT  ? SBX_OUTCOME_TIMEOUT
				 : _i == BY_CANCEL ? SBX_OUTCOME_CANCELLED
						   : SBX_OUTCOME_SIGNALED);
	sbx_process_free(process);
	sbx_exec_env_free(env);
	ck_assert(readable_within(liveness, _i == BY_KILLING_THE_REAPER ? PATIENCE_MS : 0));
	write_file("go", "");
	ck_assert_int_eq(sbx_result_status(await_result(other)), 0);
	await_path("survived");
}

START_TEST(stopping_the_reaper_or_the_spawner_gains_nothing)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec =
		make_spec(SHELL("kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat) $PPID; " LINGER));

	OK(sbx_spec_set_timeout(spec, 500, &err));
	ck_assert_int_eq(run_spec_in(box, spec).status, 124);
	assert_succeeded(run_in(box, ARGV("true")));
}

START_TEST(each_command_has_its_own_denials_and_audit_line)
{
	sbx_sandbox *box = start_sandbox("audit: ../audit.jsonl", NULL);
	sbx_process *first = spawn_in(
		box, make_spec(SHELL(AWAIT_GO "; (setsid touch ../outside/first &) | cat")));
	const struct ran second = run_in(box, SHELL(": >go; touch ../outside/second"));

	only_denial(second.result, SBX_OP_WRITE, scratch("outside/second"));
	only_denial(await_result(first), SBX_OP_WRITE, scratch("outside/first"));
	ck_assert(!exists("../outside/first") && !exists("../outside/second"));
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL("wc -l <../audit.jsonl")).out, "2\n");
}

START_TEST(a_denial_in_the_background_is_told_and_audited)
{
	sbx_sandbox *box = start_sandbox("audit: ../audit.jsonl", NULL);

	assert_no_denial(
		run_in(box, SHELL("(" AWAIT_GO "; touch ../outside/x; : >tried) &")).result);
	write_file("go", "");
	await_path("tried");
	const sbx_result *next = run_in(box, ARGV("true")).result;

	assert_no_denial(next);
	assert_contains(
		as_lines(sbx_result_warnings(next)),
		format("in the background, touch was denied: write %s", scratch("outside/x")));
	assert_contains(read_file("../audit.jsonl"), "\"background\"");
	ck_assert_ptr_null(sbx_result_warnings(run_in(box, ARGV("true")).result)[0]);
}

START_TEST(a_terminal_is_the_commands_own_and_outlasts_it)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(SHELL("(" AWAIT_GO "; seq 100000 && : >wrote) & "
					 "stty size </dev/tty >/dev/stdout"));

	OK(sbx_spec_set_pty(spec, 30, 100, &err));
	ck_assert_str_eq(run_spec_in(box, spec).out, "30 100\r\n");
	write_file("go", "");
	await_path("wrote");

	spec = make_spec(SHELL("echo ready; exec " LINGER));
	OK(sbx_spec_set_pty(spec, 30, 100, &err));
	sbx_process *process = spawn_in(box, spec);

	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "ready");
	send_text(sbx_process_stream_fd(process, SBX_STDIN), "\3");
	ck_assert_int_eq(sbx_result_signal(await_result(process)), SIGINT);
}

START_TEST(a_terminal_has_a_name_that_leads_to_it)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(SHELL("name=$(tty) && stty size <$name >$name"));

	OK(sbx_spec_set_pty(spec, 30, 100, &err));
	ck_assert_str_eq(run_spec_in(box, spec).out, "30 100\r\n");
}

START_TEST(given_files_and_descriptors_reach_the_command)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(SHELL("echo out >/dev/stdout; echo passed >&7"));
	const int out = open("../outside/out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	int ends[2];

	MUST(out >= 0 && pipe(ends) == 0);
	OK(sbx_spec_set_stream_fd(spec, SBX_STDOUT, out, &err));
	OK(sbx_spec_add_fd(spec, ends[1], 7, &err));
	close(ends[1]);
	assert_succeeded(run_spec_in(box, spec));
	ck_assert_str_eq(read_file("../outside/out"), "out\n");
	ck_assert_str_eq(read_to_end(ends[0]), "passed\n");
	ck_assert_int_ne(run_in(box, SHELL("echo more >>../outside/out")).status, 0);
}

START_TEST(a_stop_cancels_what_is_running)
{
	sbx_sandbox *box = start_sandbox("limits: {kill_delay: 200ms}", NULL);
	sbx_process *polite = spawn_in(box, make_spec(ARGV("sleep", "45")));
	sbx_process *deaf = spawn_in(box, make_spec(SHELL("trap '' TERM; : >ready; " LINGER)));
	sbx_exec_env *env = env_in(box, owned_spec(ARGV("true")));
	sbx_result *result;

	await_path("ready");
	OK(sbx_sandbox_stop(box, &err));
	ck_assert_int_eq(sbx_result_signal(await_result(polite)), SIGTERM);
	ck_assert_int_eq(sbx_result_outcome(await_result(deaf)), SBX_OUTCOME_CANCELLED);
	FAILS(sbx_run(env, &result, &err), SBX_EHELPER, "has ended");
	sbx_exec_env_free(env);
}

START_TEST(a_private_sandbox_ends_with_its_host)
{
	const int liveness = make_liveness_fifo();
	const pid_t host = fork();

	if (host == 0) {
		run_in(start_sandbox("", NULL), SHELL(HOLD_LIVENESS_FIFO LINGER " & : >ready"));
		raise(SIGKILL);
	}
	ck_assert_int_eq(raw_status(host), SIGKILL);
	ck_assert(exists("ready") && readable_within(liveness, PATIENCE_MS));
}

START_TEST(a_named_sandbox_outlives_its_host_and_a_stale_name_is_free)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box, *second;

	set_home("home");
	const pid_t host = fork();

	if (host == 0) {
		run_in(start_sandbox("env: {set: [FROM=policy]}\nlimits: {idle_timeout: 30s}",
				     "dev"),
		       SHELL(HOLD_LIVENESS_FIFO LINGER " &"));
		raise(SIGKILL);
	}
	ck_assert_int_eq(raw_status(host), SIGKILL);
	OK(sbx_sandbox_open("dev", &box, &err));
	ck_assert_str_eq(run_in(box, SHELL("echo $FROM")).out, "policy\n");
	ck_assert(!has_hung_up(liveness));
	FAILS(sbx_sandbox_start(owned_manager(owned_policy("")), "dev", &second, &err),
	      SBX_EREFUSED, "dev", "already");
	kill((pid_t)sandbox_number(box, "pid"), SIGKILL);
	ck_assert(readable_within(liveness, PATIENCE_MS));
	sbx_sandbox_free(box);
	FAILS(sbx_sandbox_open("dev", &box, &err), SBX_EINVAL, "no sandbox named dev");
	assert_succeeded(run_in(start_sandbox("", "dev"), ARGV("true")));
}

START_TEST(an_idle_timeout_counts_from_the_last_command)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box = start_sandbox("limits: {idle_timeout: 1s}", NULL);

	assert_succeeded(run_in(box, SHELL(HOLD_LIVENESS_FIFO LINGER " & sleep 1.5")));
	ck_assert(!has_hung_up(liveness));
	ck_assert(readable_within(liveness, PATIENCE_MS));
}

START_TEST(what_cannot_be_one_commands_own_is_refused)
{
	sbx_sandbox *box = start_sandbox("{commands: {deny: [cat]}, audit: ../audit.jsonl}", NULL);
	sbx_spec *granted = owned_spec(ARGV("true")), *mounted = owned_spec(ARGV("true"));
	sbx_exec_env *env;

	OK(sbx_spec_request_grant(granted, "network=on", &err));
	FAILS(sbx_sandbox_transform(box, granted, &env, &err), SBX_EUNSUPPORTED, "network=on");
	OK(sbx_spec_add_mount(mounted, "../outside", "in", false, &err));
	FAILS(sbx_sandbox_transform(box, mounted, &env, &err), SBX_EUNSUPPORTED, "mounts");
	FAILS(sbx_sandbox_transform(box, owned_spec(ARGV("cat")), &env, &err), SBX_EREFUSED,
	      "commands.deny");
	assert_contains(read_file("../audit.jsonl"), "\"sandbox\": null");
	FAILS(sbx_sandbox_start(owned_manager(owned_policy("")), "../x", &box, &err), SBX_EINVAL,
	      "name");
}

TEST_MAIN(ONCE(each_command_has_its_own_spec_and_result),
	  ONCE(a_folder_that_is_missing_fails_that_command_alone),
	  ONCE(a_background_process_lives_until_the_stop_and_holds_up_nothing),
	  ONCE(a_pipe_ends_with_its_command),
	  ONCE(a_reader_that_stalls_or_leaves_concerns_its_own_command),
	  ONCE(a_long_result_waits_for_its_host_and_outlasts_the_stop),
	  ONCE(commands_share_processes_and_temporary_files),
	  TIMES(ending_a_command_ends_its_processes_and_no_others, WAYS_TO_END),
	  ONCE(stopping_the_reaper_or_the_spawner_gains_nothing),
	  ONCE(each_command_has_its_own_denials_and_audit_line),
	  ONCE(a_denial_in_the_background_is_told_and_audited),
	  ONCE(a_terminal_is_the_commands_own_and_outlasts_it),
	  ONCE(a_terminal_has_a_name_that_leads_to_it),
	  ONCE(given_files_and_descriptors_reach_the_command), ONCE(a_stop_cancels_what_is_running),
	  ONCE(a_private_sandbox_ends_with_its_host),
	  ONCE(a_named_sandbox_outlives_its_host_and_a_stale_name_is_free),
	  ONCE(an_idle_timeout_counts_from_the_last_command),
	  ONCE(what_cannot_be_one_commands_own_is_refused))
