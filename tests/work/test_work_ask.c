/* SPDX-License-Identifier: MIT */
/* Under `ask`, a refused call waits for the host's answer. */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/asking.h"
#include "support/denials.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/network.h"
#include "support/support.h"

/* Each makes one refused call. The second part shows its effect. */
static const char *const calls[][2] = {
	{"echo new >../outside/new", "cat ../outside/new"},
	{"echo more >>../outside/old", "cat ../outside/old"},
	{"mv ../outside/old ../outside/new", "ls ../outside"},
	{"mv inside ../outside/new", "ls -i . ../outside | cut -c1 | wc -l; cat ../outside/new"},
	{"rm ../outside/old", "ls ../outside"},
	{"mkdir -m 750 ../outside/new", "stat -c %a ../outside/new"},
	{"ln -s old ../outside/new", "readlink ../outside/new"},
	{"chmod 604 ../outside/old", "stat -c %a ../outside/old"},
	{"cat ~/.ssh/id_ed25519 >inside", "cat inside"},
	{"echo x >.mcp.json", "cat .mcp.json"},
	{"echo x >.git/hooks/pre-commit", "cat .git/hooks/pre-commit"},
};

static void lay_out(void)
{
	run_command(UNCONFINED, "",
		    SHELL("rm -rf ../outside/* .mcp.json .git/hooks/pre-commit; "
			  "echo old >../outside/old; echo inside >inside"));
}

static const char *effect_of(int call)
{
	return run_command(UNCONFINED, "", SHELL(calls[call][1])).out;
}

static void check_call(int call, sbx_answer reply)
{
	enter_private_network();
	set_home("home");
	write_file("../home/.ssh/id_ed25519", "key\n");
	make_repository(".");
	lay_out();
	const char *before = call == 8 ? "" : effect_of(call);

	assert_succeeded(run_command(UNCONFINED, "", SHELL(calls[call][0])));
	const char *after = effect_of(call);

	ck_assert_str_ne(before, after);
	lay_out();
	sbx_process *process = start_asking("", SHELL(calls[call][0]));

	ck_assert_int_eq(answer_all(process, reply), 1);
	const sbx_result *result = await_result(process);

	ck_assert_str_eq(effect_of(call), reply == SBX_ANSWER_NO ? before : after);
	ck_assert_int_eq(sbx_result_denied(result), reply == SBX_ANSWER_NO);
	if (reply == SBX_ANSWER_NO)
		return;
	assert_exited(result, 0);
	assert_stderr(result, "");
	ck_assert_str_eq(serious_denials(result), "");
}

START_TEST(after_once_the_call_completes_as_outside)
{
	check_call(_i, SBX_ANSWER_ONCE);
}

START_TEST(after_always_the_call_completes_as_outside)
{
	check_call(_i, SBX_ANSWER_ALWAYS);
}

START_TEST(after_no_the_call_fails_as_usual)
{
	check_call(_i, SBX_ANSWER_NO);
}

START_TEST(a_socket_waits)
{
	struct sockaddr_un at = {AF_UNIX, "../outside/socket"};
	const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	MUST(bind(server, (struct sockaddr *)&at, sizeof(at)) == 0 && listen(server, 8) == 0);
	sbx_process *process = start_asking("", probe_argv(ARGV("connect", at.sun_path)));
	const sbx_event *question = expect_question(process, scratch("outside/socket"));

	ck_assert(!readable_within(server, 0));
	answer(process, question, _i);
	await_result(process);
	ck_assert_int_eq(readable_within(server, 0), _i != SBX_ANSWER_NO);
}

START_TEST(a_host_waits)
{
	enter_private_network();
	const int server = listen_at(FIRST_ADDRESS, 8080);
	const char *fetch = "curl -sf http://first.test:8080/";
	sbx_process *process = start_asking("", SHELL(format("%s; %s", fetch, fetch)));
	const sbx_event *question = expect_question(process, "first.test:8080");

	ck_assert_str_eq(sbx_event_grant(question), "hosts=first.test:8080");
	ck_assert(!readable_within(server, 0));
	answer(process, question, _i);
	if (_i != SBX_ANSWER_NO)
		serve_one(server);
	if (_i == SBX_ANSWER_ALWAYS)
		serve_one(server);
	ck_assert_int_eq(answer_all(process, SBX_ANSWER_NO), _i == SBX_ANSWER_ONCE);
	ck_assert_int_eq(sbx_result_denied(await_result(process)), _i != SBX_ANSWER_ALWAYS);
	ck_assert(!readable_within(server, 0));
}

START_TEST(many_calls_under_one_grant_make_one_question)
{
	sbx_process *process = start_asking(
		"", SHELL("for j in 1 2 3 4; do (for i in $(seq 250); do true >../outside/$j-$i; "
			  "done) & done; wait"));

	ck_assert_int_eq(answer_all(process, _i ? SBX_ANSWER_ALWAYS : SBX_ANSWER_NO), 1);
	await_result(process);
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL("ls ../outside | wc -l")).out,
			 _i ? "1000\n" : "0\n");
}

START_TEST(once_covers_that_call_alone)
{
	sbx_process *process = start_asking("", SHELL("true >../outside/a & " AWAIT_GO
						      "; true >../outside/b & : >ready; wait"));
	const sbx_event *question = expect_question(process, scratch("outside/a"));

	/* Other processes go on meanwhile. */
	write_file("go", "");
	await_path("ready");
	answer(process, question, SBX_ANSWER_ONCE);
	answer(process, expect_question(process, scratch("outside/b")), SBX_ANSWER_NO);
	only_denial(await_result(process), SBX_OP_WRITE, scratch("outside/b"));
	ck_assert(exists("../outside/a") && !exists("../outside/b"));
}

START_TEST(a_rename_between_two_closed_folders_asks_for_each)
{
	write_file("../outside/a/file", "text");
	make_dir("../outside/b");
	sbx_process *process = start_asking("", ARGV("mv", "../outside/a/file", "../outside/b/"));

	ck_assert_int_eq(answer_all(process, SBX_ANSWER_ONCE), 2);
	assert_exited(await_result(process), 0);
	ck_assert_str_eq(read_file("../outside/b/file"), "text");
}

START_TEST(the_host_can_give_another_grant)
{
	make_dir("../outside/a");
	make_dir("../outside/b");
	sbx_process *process =
		start_asking("", SHELL("true >../outside/a/x; true >../outside/b/x"));
	const int64_t id = sbx_event_id(next_question(process));

	OK(sbx_process_answer(process, id, SBX_ANSWER_ALWAYS,
			      _i ? "write=../outside/b" : "write=../outside", &err));
	ck_assert_int_eq(answer_all(process, SBX_ANSWER_NO), 0);
	await_result(process);
	ck_assert_int_eq(exists("../outside/a/x"), !_i);
	ck_assert(exists("../outside/b/x"));
}

START_TEST(a_bad_answer_is_a_no)
{
	sbx_process *process = start_asking("protect: [kept]\naudit: ../audit.jsonl",
					    ARGV("touch", "../outside/x"));
	const int64_t id = sbx_event_id(next_question(process));

	FAILS(sbx_process_answer(process, id + 1, SBX_ANSWER_ONCE, NULL, &err), SBX_EINVAL, "open");
	if (_i == 0)
		FAILS(sbx_process_answer(process, id, 7, NULL, &err), SBX_EINVAL, "no answer");
	else if (_i == 1)
		FAILS(sbx_process_answer(process, id, SBX_ANSWER_ALWAYS, "writ=/", &err),
		      SBX_EPOLICY, "writ");
	else
		OK(sbx_process_answer(process, id, SBX_ANSWER_ALWAYS, "write=kept/", &err));
	const sbx_result *result = await_result(process);

	only_denial(result, SBX_OP_WRITE, scratch("outside/x"));
	ck_assert(!exists("../outside/x") && !exists("kept"));
	assert_contains(read_file("../audit.jsonl"), "\"approved\": false");
	if (_i == 2)
		assert_contains(as_lines(sbx_result_warnings(result)), "taken as a no");
}

START_TEST(stated_rules_and_routine_denials_never_ask)
{
	write_file("secret", "");
	write_file("kept", "");
	sbx_process *process = start_asking(
		"deny: [secret]\nprotect: [kept]",
		SHELL("cat secret; echo >kept; mkdir ../outside/__pycache__; unshare -U true"));

	ck_assert_int_eq(answer_all(process, SBX_ANSWER_ALWAYS), 0);
	ck_assert(sbx_result_denied(await_result(process)));
	ck_assert(!exists("../outside/__pycache__"));
}

START_TEST(a_program_that_looks_before_it_writes_gets_to_ask)
{
	write_file("kept", "");
	sbx_process *process = start_asking(
		"protect: [kept]", SHELL("[ ! -w kept ] && [ -w ../outside ] && : >../outside/x"));

	ck_assert_int_eq(answer_all(process, SBX_ANSWER_ONCE), 1);
	assert_exited(await_result(process), 0);
}

START_TEST(the_wait_does_not_count_against_the_timeout)
{
	sbx_process *process = start_asking("limits: {timeout: 1500ms, kill_delay: 0}",
					    SHELL(": >../outside/x; " LINGER));
	const sbx_event *question = next_question(process);

	/* Init would step in a second after the timeout. */
	ck_assert(!readable_within(sbx_process_fd(process), 3000));
	answer(process, question, SBX_ANSWER_ONCE);
	ck_assert_int_eq(sbx_result_outcome(await_result(process)), SBX_OUTCOME_TIMEOUT);
	ck_assert(exists("../outside/x"));
}

START_TEST(no_answer_is_a_no_and_buys_time_only_once)
{
	for (int i = 0; i < 200; i++)
		make_dir(format("../outside/%d", i));
	sbx_process *process =
		start_asking("limits: {ask_timeout: 200ms, timeout: 1s}\naudit: ../audit.jsonl",
			     SHELL("for i in $(seq 0 199); do true >../outside/$i/x; done"));
	const sbx_result *result = await_result(process);

	ck_assert_int_eq(sbx_result_outcome(result), SBX_OUTCOME_TIMEOUT);
	assert_contains(serious_denials(result), scratch("outside/0/x"));
	ck_assert(!exists("../outside/0/x"));
	assert_contains(read_file("../audit.jsonl"), "\"answer\": \"none\"");
}

START_TEST(a_dead_host_is_a_no)
{
	const int liveness = make_liveness_fifo();
	const pid_t host = fork();

	if (host == 0) {
		next_question(start_asking("", SHELL(HOLD_LIVENESS_FIFO ": >../outside/x")));
		raise(SIGKILL);
	}
	ck_assert_int_eq(raw_status(host), SIGKILL);
	ck_assert(readable_within(liveness, PATIENCE_MS) && !exists("../outside/x"));
}

START_TEST(a_waiting_command_can_be_ended)
{
	sbx_process *process = start_asking("", ARGV("touch", "../outside/x"));
	const sbx_event *question = next_question(process);

	OK(_i ? sbx_process_signal(process, SIGINT, &err) : sbx_process_cancel(process, &err));
	ck_assert_int_eq(sbx_result_signal(await_result(process)), _i ? SIGINT : SIGTERM);
	answer(process, question, SBX_ANSWER_ONCE);
	ck_assert(!exists("../outside/x"));
}

START_TEST(a_handled_signal_does_not_fail_the_call)
{
	sbx_process *process = start_asking("", SHELL("trap 'echo handled' USR1; (" AWAIT_GO
						      "; kill -USR1 $$; : >sent) & "
						      "echo text >../outside/x"));
	const sbx_event *question = next_question(process);

	write_file("go", "");
	await_path("sent");
	ck_assert(!readable_within(sbx_process_fd(process), 300));
	answer(process, question, SBX_ANSWER_ONCE);
	assert_stdout(await_result(process), "handled\n");
	ck_assert_str_eq(read_file("../outside/x"), "text\n");
}

START_TEST(a_link_that_is_swapped_during_the_wait_gains_nothing)
{
	write_file("../outside/shown", "shown");
	write_file("../outside/other", "other");
	sbx_process *process = start_asking("", SHELL("ln -s ../outside/shown link; (" AWAIT_GO
						      "; ln -sf ../outside/other link; "
						      ": >swapped) & true >link; wait"));
	const sbx_event *question = expect_question(process, scratch("outside/shown"));

	write_file("go", "");
	await_path("swapped");
	answer(process, question, _i ? SBX_ANSWER_ALWAYS : SBX_ANSWER_ONCE);
	answer(process, expect_question(process, scratch("outside/other")), SBX_ANSWER_NO);
	await_result(process);
	ck_assert_str_eq(read_file("../outside/other"), "other");
}

/* Both names are under one grant. Only the first gets a yes, while a thread swaps them. */
static const char racer[] =
	"#include <fcntl.h>\n#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n"
	"static volatile char path[] = \"../outside/a\";\n"
	"static void *swap(void *by_link) { for (char c = 'a';; c ^= 3) {\n"
	"  char to[] = \"../outside/a\"; to[11] = c;\n"
	"  if (!by_link) path[11] = c; else if (!symlink(to, \"new\")) rename(\"new\", \"link\"); "
	"} }\n"
	"int main(int argc, char **argv) { pthread_t thread;\n"
	"  unlink(\"new\"); unlink(\"link\"); symlink(\"../outside/a\", \"link\");\n"
	"  pthread_create(&thread, NULL, swap, argv[1]); usleep(1000);\n"
	"  for (int i = 0; i < 50; i++)\n"
	"    close(open(argv[1] ? \"link\" : (char *)path, O_WRONLY | O_CREAT, 0600));\n"
	"  return 0; }\n";

/* Gives the number of calls that went through. */
static int allow_first_name(const char *const *argv)
{
	int allowed = 0;
	sbx_process *process = start_asking("", argv);

	for (const sbx_event *question; (question = next_question(process));) {
		const bool is_first = strcmp(sbx_denial_target(sbx_event_denial(question)),
					     scratch("outside/a")) == 0;

		ck_assert(!exists("../outside/b"));
		allowed += unlink("../outside/a") == 0;
		/* A no would be remembered. A grant that does not cover the call is not. */
		OK(sbx_process_answer(process, sbx_event_id(question),
				      is_first ? SBX_ANSWER_ONCE : SBX_ANSWER_ALWAYS,
				      is_first ? NULL : "write=.", &err));
	}
	await_result(process);
	ck_assert(!exists("../outside/b"));
	return allowed;
}

START_TEST(what_is_allowed_is_what_was_shown_under_a_race)
{
	const char *const *argv = _i ? ARGV("./racer", "link") : ARGV("./racer");
	int allowed = 0;

	write_file("racer.c", racer);
	assert_succeeded(run_command(UNCONFINED, "", ARGV("cc", "-pthread", "-oracer", "racer.c")));
	for (int tries = 0; tries < 100 && !exists("../outside/b"); tries++)
		run_command(UNCONFINED, "", argv);
	ck_assert(exists("../outside/b"));
	run_command(UNCONFINED, "", SHELL("rm -f ../outside/* new"));
	for (int runs = 0; runs < 100 && allowed < 50; runs++)
		allowed += allow_first_name(argv);
	ck_assert_int_gt(allowed, 0);
}

START_TEST(in_a_live_sandbox_an_answer_lasts_for_later_commands)
{
	make_dir("../outside/yes");
	make_dir("../outside/no");
	sbx_sandbox *box = start_sandbox("ask: true\naudit: ../audit.jsonl", NULL);
	const char *const *argv = SHELL("true >../outside/yes/$$; true >../outside/no/$$");
	sbx_process *process = spawn_in(box, make_spec(argv));

	answer(process, next_question(process), SBX_ANSWER_ALWAYS);
	answer(process, next_question(process), SBX_ANSWER_NO);
	await_result(process);
	process = spawn_in(box, make_spec(argv));
	ck_assert_int_eq(answer_all(process, SBX_ANSWER_ALWAYS), 0);
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL("ls ../outside/*/* | wc -l")).out,
			 "2\n");
	assert_contains(read_file("../audit.jsonl"), "\"answer\": \"always\"");
	assert_contains(read_file("../audit.jsonl"), "\"answer\": \"no\"");
}

static bool approve(void *count, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *denied)
{
	(void)spec;
	++*(int *)count;
	return !denied && strstr(grants[0], "/yes");
}

START_TEST(a_blocking_run_asks_the_approver_and_runs_once)
{
	sbx_manager *manager = make_manager("ask: true");
	sbx_result *result;
	int count = 0;

	make_dir("../outside/yes");
	make_dir("../outside/no");
	if (_i)
		OK(sbx_manager_set_approver(manager, approve, &count, &err));
	OK(sbx_run_escalating(
		manager, owned_spec(SHELL("echo >>runs; touch ../outside/yes/x ../outside/no/x")),
		&result, &err));
	ck_assert(sbx_result_denied(result) && !exists("../outside/no/x"));
	ck_assert_int_eq(exists("../outside/yes/x"), _i);
	ck_assert_int_eq(count, 2 * _i);
	ck_assert_str_eq(read_file("runs"), "\n");
	sbx_result_free(result);
	sbx_manager_free(manager);
}

TEST_MAIN(EACH(after_once_the_call_completes_as_outside, calls),
	  EACH(after_always_the_call_completes_as_outside, calls),
	  EACH(after_no_the_call_fails_as_usual, calls), TIMES(a_socket_waits, 3),
	  TIMES(a_host_waits, 3), TIMES(many_calls_under_one_grant_make_one_question, 2),
	  ONCE(once_covers_that_call_alone),
	  ONCE(a_rename_between_two_closed_folders_asks_for_each),
	  TIMES(the_host_can_give_another_grant, 2), TIMES(a_bad_answer_is_a_no, 3),
	  ONCE(stated_rules_and_routine_denials_never_ask),
	  ONCE(a_program_that_looks_before_it_writes_gets_to_ask),
	  ONCE(the_wait_does_not_count_against_the_timeout),
	  ONCE(no_answer_is_a_no_and_buys_time_only_once), ONCE(a_dead_host_is_a_no),
	  TIMES(a_waiting_command_can_be_ended, 2), ONCE(a_handled_signal_does_not_fail_the_call),
	  TIMES(a_link_that_is_swapped_during_the_wait_gains_nothing, 2),
	  TIMES(what_is_allowed_is_what_was_shown_under_a_race, 2),
	  ONCE(in_a_live_sandbox_an_answer_lasts_for_later_commands),
	  TIMES(a_blocking_run_asks_the_approver_and_runs_once, 2))
