/* SPDX-License-Identifier: MIT */
/* Under `ask`, the rarer kinds of call wait too, and a yes goes only to the call that was shown. */
#include <sys/socket.h>
#include <sys/un.h>

#include "support/asking.h"
#include "support/denials.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/network.h"
#include "support/support.h"

#define PYTHON(code) "python3 -ISc 'import os, socket; " code "'"
#define PERL(code) "perl -e '" code " or die $!'"

/* A policy, a command that it refuses, and one that succeeds only after that one. */
static const char *const calls[][3] = {
	{"", PERL("truncate \"../outside/old\", 1"), "[ $(cat ../outside/old) = o ]"},
	{"", "ln inside ../outside/new", "[ inside -ef ../outside/new ]"},
	{"", "ln ../outside/old ../outside/new", "[ ../outside/old -ef ../outside/new ]"},
	{"", "mkfifo ../outside/new", "[ -p ../outside/new ]"},
	{"", "rmdir ../outside/folder", "[ ! -e ../outside/folder ]"},
	{"", PERL("open F, \"../outside/old\"; chmod 0700, *F"), "[ -x ../outside/old ]"},
	{"", PERL("open F, \"../outside/old\"; utime 7, 7, *F"),
	 "[ $(stat -c %Y ../outside/old) = 7 ]"},
	{"", PERL("utime 7, 7, \"../outside/old\""), "[ $(stat -c %Y ../outside/old) = 7 ]"},
	{"", PYTHON("os.setxattr(\"../outside/old\", \"user.a\", b\"\")"),
	 PYTHON("os.getxattr(\"../outside/old\", \"user.a\")")},
	{"", PYTHON("socket.socket(socket.AF_UNIX).bind(\"../outside/new\")"),
	 "[ -S ../outside/new ]"},
	{"",
	 PERL("0 <= syscall 437, -100, $p = \"../outside/new\", $h = pack(Q3, 65, 0600, 4), 24"),
	 "[ -f ../outside/new ]"},
	{"", "git config core.pager cat", "git config core.pager"},
	{"git: read-only", "git config user.name other", "git config user.name | grep -q other"},
	{"git: read-only",
	 "git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m asked",
	 "git log | grep -q asked"},
};

static bool succeeds(const char *script)
{
	return run_command(UNCONFINED, "", SHELL(format("(%s) >/dev/null && echo yes", script)))
		.out[0];
}

static void check_call(const char *const *call, sbx_answer reply)
{
	enter_private_network();
	set_home("home");
	write_file("../outside/old", "old\n");
	write_file("inside", "");
	make_dir("../outside/folder");
	make_repository(".");
	ck_assert(!succeeds(call[2]));
	sbx_process *process = start_asking(call[0], SHELL(call[1]));
	const int questions = answer_all(process, reply);
	const sbx_result *result = await_result(process);

	assert_stderr(result, "");
	assert_exited(result, 0);
	ck_assert_int_gt(questions, 0);
	ck_assert_msg(succeeds(call[2]), "no effect: %s", call[1]);
}

START_TEST(a_call_completes_after_once)
{
	check_call(calls[_i], SBX_ANSWER_ONCE);
}

START_TEST(a_call_completes_after_always)
{
	check_call(calls[_i], SBX_ANSWER_ALWAYS);
}

static const char changer[] =
	"#include <fcntl.h>\n#include <pthread.h>\n#include <stdint.h>\n#include <unistd.h>\n"
	"static uint64_t how[3] = {O_WRONLY | O_APPEND};\n"
	"static void *change(void *none) { while (access(\"go\", F_OK)) usleep(1000);\n"
	"  how[0] = O_WRONLY | O_TRUNC; creat(\"changed\", 0600); return none; }\n"
	"int main(void) { pthread_t thread; pthread_create(&thread, NULL, change, NULL);\n"
	"  return syscall(437, AT_FDCWD, \"../outside/old\", how, sizeof(how)) < 0; }\n";

START_TEST(flags_that_change_during_the_wait_are_asked_about_anew)
{
	write_file("../outside/old", "old");
	write_file("changer.c", changer);
	assert_succeeded(
		run_command(UNCONFINED, "", ARGV("cc", "-pthread", "-ochanger", "changer.c")));
	sbx_process *process = start_asking("", ARGV("./changer"));
	const sbx_event *question = expect_question(process, scratch("outside/old"));

	write_file("go", "");
	await_path("changed");
	answer(process, question, SBX_ANSWER_ONCE);
	answer(process, expect_question(process, scratch("outside/old")), _i);
	await_result(process);
	ck_assert_str_eq(read_file("../outside/old"), _i == SBX_ANSWER_NO ? "old" : "");
}

START_TEST(a_call_that_joined_does_not_inherit_the_yes)
{
	write_file("../outside/a", "a");
	write_file("../outside/b", "b");
	sbx_process *process =
		start_asking("", SHELL("unlink ../outside/a & " AWAIT_GO "; kill -KILL $!; wait; "
				       ": >killed; mv ../outside/a ../outside/b"));
	const sbx_event *question = expect_question(process, scratch("outside/a"));

	write_file("go", "");
	await_path("killed");
	ck_assert(!readable_within(sbx_process_fd(process), 400));
	answer(process, question, SBX_ANSWER_ONCE);
	answer(process, expect_question(process, scratch("outside/b")), SBX_ANSWER_NO);
	await_result(process);
	ck_assert_str_eq(read_file("../outside/b"), "b");
}

START_TEST(a_swapped_link_runs_no_other_hidden_program)
{
	set_home("home");
	make_dir("../home/.gnupg");
	make_dir("../home/.password-store");
	assert_succeeded(run_command(UNCONFINED, "", ARGV("cp", "/bin/true", "../home/.gnupg/a")));
	assert_succeeded(
		run_command(UNCONFINED, "", ARGV("cp", "/bin/echo", "../home/.password-store/b")));
	sbx_process *process = start_asking(
		"", SHELL("ln -s ~/.gnupg/a echo; (" AWAIT_GO
			  "; ln -sf ~/.password-store/b echo; : >swapped) & ./echo ran"));
	const sbx_event *question = expect_question(process, scratch("home/.gnupg/a"));

	write_file("go", "");
	await_path("swapped");
	answer(process, question, SBX_ANSWER_ONCE);
	answer(process, expect_question(process, scratch("home/.password-store/b")), _i);
	assert_stdout(await_result(process), _i == SBX_ANSWER_NO ? "" : "ran\n");
}

START_TEST(entering_a_hidden_folder_is_no_denial)
{
	set_home("home");
	write_file("../home/.ssh/id_ed25519", "");
	sbx_process *process = start_asking("", SHELL("cd ~/.ssh"));

	ck_assert_int_eq(answer_all(process, SBX_ANSWER_NO), 0);
	const sbx_result *result = await_result(process);

	assert_exited(result, 0);
	ck_assert_str_eq(serious_denials(result), "");
}

START_TEST(a_datagram_waits)
{
	struct sockaddr_un at = {AF_UNIX, "../outside/socket"};
	const int server = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	MUST(bind(server, (struct sockaddr *)&at, sizeof(at)) == 0);
	sbx_process *process = start_asking(
		"", SHELL(PYTHON("socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b\"x\", "
				 "\"../outside/socket\")")));

	answer(process, expect_question(process, scratch("outside/socket")), _i);
	await_result(process);
	ck_assert_int_eq(readable_within(server, 0), _i != SBX_ANSWER_NO);
}

TEST_MAIN(TIMES(a_datagram_waits, 3), ONCE(entering_a_hidden_folder_is_no_denial),
	  EACH(a_call_completes_after_once, calls), EACH(a_call_completes_after_always, calls),
	  TIMES(flags_that_change_during_the_wait_are_asked_about_anew, 2),
	  ONCE(a_call_that_joined_does_not_inherit_the_yes),
	  TIMES(a_swapped_link_runs_no_other_hidden_program, 2))
