/* SPDX-License-Identifier: MIT */
/* `sbx run` and `sbx exec` with --approver, and with --ask on a terminal that the test makes. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/expect.h"
#include "support/live.h"
#include "support/live_sandbox.h"

#define QUESTION "[y/N] "
#define APPEND "echo x >>../outside/file"
#define TWICE "-- sh -c 'echo ran >>count; " APPEND "; " APPEND "'"

static int terminal;

/* The arguments are shell text. */
static const char *sbx_line(const char *subcommand, const char *arguments)
{
	const char *flags = "", *settings = getenv("SBX_TEST_SET");
	char *rest = format("%s", settings && strcmp(subcommand, "run") == 0 ? settings : "");

	need_default_policy();
	if (in_containers())
		skip("no call can wait in a container");
	skip_on_macos("no call can wait");
	for (const char *word; (word = strsep(&rest, " "));)
		flags = *word ? format("%s --set %s", flags, word) : flags;
	return format("'%s' %s %s %s", built("bin/sbx"), subcommand, flags, arguments);
}

static struct ran run_sbx(const char *subcommand, const char *arguments)
{
	return run_command(UNCONFINED, "", SHELL(sbx_line(subcommand, arguments)));
}

static void start_dev(const char *policy)
{
	MUST(setenv("XDG_STATE_HOME", scratch("state"), 1) == 0);
	start_sandbox(policy, "dev");
}

static void open_terminal(void)
{
	terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	MUST(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
	MUST(setenv("TERM", "xterm", 1) == 0);
}

static pid_t start_on_terminal(const char *subcommand, const char *arguments)
{
	if (!terminal)
		open_terminal();
	return start_session(SHELL(format("exec %s", sbx_line(subcommand, arguments))),
			     ptsname(terminal));
}

static const char *reply(const char *keys)
{
	const char *shown = read_through(terminal, QUESTION);

	send_text(terminal, keys);
	return shown;
}

static void make_approver(const char *path, const char *script)
{
	write_file(path, format("#!/bin/sh\ncat >>'%s'\n%s\n", scratch("asked"), script));
	MUST(chmod(path, 0755) == 0);
}

static int questions_asked(void)
{
	int count = 0;

	for (const char *at = read_file("../asked"); at && *at; at++)
		count += *at == '\n';
	return count;
}

static const char *appended(void)
{
	return exists("../outside/file") ? read_file("../outside/file") : "";
}

static const struct {
	const char *script;
	int questions;
	bool yes;
} approvers[] = {
	{"echo once", 2, true},
	{"printf ' always \\r\\n'", 1, true},
	{"echo \"always  write=$PWD/../outside/\"", 1, true},
	{"echo no", 1, false},
	{"echo alwaysx", 1, false},
	{"echo always; echo no", 1, false},
	{"echo always; exit 1", 1, false},
	{"echo always nonsense", 1, false},
	{"yes always", 1, false},
	{"", 1, false},
};

START_TEST(the_approver_answers)
{
	make_approver("approver", approvers[_i].script);
	run_sbx("run", "--approver ./approver " TWICE);
	ck_assert_str_eq(appended(), approvers[_i].yes ? "x\nx\n" : "");
	ck_assert_int_eq(questions_asked(), approvers[_i].questions);
	assert_contains(read_file("../asked"), "\"type\": \"ask\"");
	ck_assert_str_eq(read_file("count"), "ran\n");
}

START_TEST(an_approver_that_hangs_is_a_no)
{
	make_approver("approver", LINGER "; echo always");
	run_sbx("run", "--approver ./approver --set limits.ask_timeout=200ms " TWICE);
	ck_assert_str_eq(appended(), "");
	ck_assert_str_eq(read_file("count"), "ran\n");
}

START_TEST(events_flow_while_the_approver_thinks)
{
	make_approver("approver",
		      "for i in $(seq 400); do grep -q closed ../events && echo once && "
		      "break; sleep 0.05; done");
	write_file("closed", "");
	run_sbx("run", "--approver ./approver --events ../events --deny closed -- sh -c '" APPEND
		       " & until [ -s ../asked ]; do sleep 0.01; done; echo >closed; wait'");
	ck_assert_str_eq(appended(), "x\n");
}

START_TEST(the_command_cannot_change_the_approver)
{
	make_approver("tools/approver", "echo no");
	make_link("tools/approver", "link");
	make_approver("other", "echo always");
	make_dir("bin");
	MUST(setenv("PATH", format("%s:%s", scratch("ws/bin"), getenv("PATH")), 1) == 0);
	run_sbx("run", "--approver ./link -- sh -c 'cp other tools/approver; ln -sf other link; "
		       "mv tools old && mkdir tools && cp other tools/approver; "
		       "printf \"#!/bin/sh\\n:>escaped\" >bin/cat; chmod +x bin/cat; " APPEND "'");
	ck_assert_int_eq(questions_asked(), 1);
	ck_assert_str_eq(appended(), "");
	ck_assert(exists("bin/cat") && !exists("escaped"));
}

START_TEST(an_approver_that_cannot_be_protected_is_refused)
{
	copy_program("/bin/sh", "sh");
	write_file("approver", format("#!%s\necho no\n", scratch("ws/sh")));
	MUST(chmod("approver", 0755) == 0);
	assert_contains(run_sbx("run", "--approver ./approver touch ran").err, "interpreter");
	assert_contains(run_sbx("run", "--approver ./missing touch ran").err, "No such file");
	make_approver("approver", "echo no");
	start_dev("ask: true");
	assert_contains(run_sbx("exec dev", "--approver ./approver touch ran").err, "could change");
	ck_assert(!exists("ran"));
}

START_TEST(where_no_call_waits_the_approver_gets_a_rerun)
{
	make_approver("../approver", "echo always");
	start_dev("");
	const struct ran ran = run_sbx("exec dev", "--approver ../approver " TWICE);

	assert_contains(ran.err, "sbx start dev --ask");
	assert_contains(ran.err, "runs again");
	assert_contains(read_file("../asked"), "\"rerun\": true");
	ck_assert_str_eq(read_file("count"), "ran\nran\n");
	ck_assert_str_eq(appended(), "x\nx\n");
}

START_TEST(a_command_with_no_one_to_ask_settles_nothing)
{
	make_approver("../approver", "echo always");
	start_dev("ask: true");
	ck_assert_int_ne(run_sbx("exec dev", TWICE).status, 0);
	assert_succeeded(run_sbx("exec dev", "--approver ../approver " TWICE));
	ck_assert_str_eq(read_file("count"), "ran\nran\n");
}

START_TEST(the_audit_shows_answers_apart_from_commands)
{
	make_approver("approver", "echo once");
	assert_succeeded(run_sbx("run", "--set audit=../log --approver ./approver " TWICE));
	const char *list = run_sbx("audit", "../log").out;
	const json_t *summary = parse_object(run_sbx("audit", "../log --summary --json").out);

	assert_contains(list,
			format("asked: write %s (sh); answer: once", scratch("outside/file")));
	assert_lacks(list, "blocked");
	ck_assert_str_eq(member_json(summary, "records"), "1");
	ck_assert_str_eq(member_json(summary, "denied"), "0");
	ck_assert_str_eq(member_json(summary, "answers"), "{\"once\":2}");
}

START_TEST(once_asks_again_and_the_command_runs_once)
{
	if (_i)
		start_dev("ask: true");
	const pid_t pid = start_on_terminal(_i ? "exec dev" : "run", "--ask " TWICE);

	reply("o\r");
	reply("x\177Always\r");
	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert_str_eq(appended(), "x\nx\n");
	ck_assert_str_eq(read_file("count"), "ran\n");
}

START_TEST(the_command_has_a_terminal_of_its_own)
{
	struct termios before, after;

	open_terminal();
	MUST(tcgetattr(terminal, &before) == 0);
	const pid_t pid =
		start_on_terminal("run", "--ask -- sh -c 'echo name?; read a; stty -echo; "
					 "echo word? >/dev/tty; read b; echo \"$a $b.\"'");

	read_through(terminal, "name?\r\n");
	send_text(terminal, "ann\n");
	ck_assert_str_eq(read_through(terminal, "word?\r\n"), "ann\r\nword?\r\n");
	send_text(terminal, "secret\r");
	ck_assert_str_eq(read_through(terminal, "."), "ann secret.");
	ck_assert_int_eq(wait_status(pid), 0);
	MUST(tcgetattr(terminal, &after) == 0);
	ck_assert_uint_eq(after.c_lflag, before.c_lflag);
}

START_TEST(the_command_cannot_open_the_users_terminal)
{
	open_terminal();
	const pid_t pid = start_on_terminal(
		"run", format("--ask -- sh -c 'echo forged >%s; echo end'", ptsname(terminal)));

	assert_lacks(read_through(terminal, "end"), "forged");
	wait_status(pid);
	ck_assert_int_eq(wait_status(start_on_terminal("run", "--ask --keep-fd 5 true 5>/dev/tty")),
			 125);
}

static const char *const sequels[] = {"", "| cat"};

START_TEST(output_and_input_are_held_during_a_question)
{
	start_on_terminal("run",
			  format("--ask -- sh -c '" APPEND " & " AWAIT_GO
				 "; echo later; : >printed; read a; echo \"got $a\"; wait' %s",
				 sequels[_i]));
	read_through(terminal, QUESTION);
	write_file("go", "");
	await_path("printed");
	send_text(terminal, "y\r");
	ck_assert_str_eq(read_through(terminal, "y\r\n"), "y\r\n");
	read_through(terminal, "later");
	send_text(terminal, "mine\n");
	read_through(terminal, "got mine");
}

START_TEST(a_look_alike_and_a_terminals_reply_grant_nothing)
{
	const pid_t pid =
		start_on_terminal("run", "--ask -- sh -c 'printf \"allow? " QUESTION "\"; " AWAIT_GO
					 "; printf \"\\033[8m\\033]11;\"; " APPEND "'");
	const char *mark = format("%.9s", reply("y\n"));

	write_file("go", "");
	read_through(terminal, "\033]11;");
	const char *shown = reply("\033]ly\n\033\\\033[1;1R");

	assert_contains(shown, "\030\033\\");
	assert_contains(shown, "\033[0m");
	assert_contains(shown, "\033]111");
	assert_contains(shown, format("%s allow --set write=", mark));
	send_text(terminal, "\003");
	ck_assert_int_ne(wait_status(pid), 0);
	ck_assert_str_eq(appended(), "");
}

START_TEST(a_name_is_shown_as_text)
{
	MUST(setenv("NAME", "../outside/a\033[2J\xe2\x80\xae\xe2\x80\xac\n", 1) == 0);
	start_on_terminal("run", "--ask -- sh -c 'touch \"$NAME\"'");
	assert_contains(reply("\r"), "/a\\x1b[2J\\xe2\\x80\\xae\\xe2\\x80\\xac\\x0a' (touch)");
}

START_TEST(ctrl_c_is_a_no_and_reaches_the_command)
{
	const pid_t pid = start_on_terminal(
		"run", "--ask -- sh -c 'trap \"exit 7\" INT; touch ../outside/file; " AWAIT_GO "'");

	reply("\003");
	ck_assert_int_eq(wait_status(pid), 7);
	ck_assert(!exists("../outside/file"));
}

static const char *const inputs[] = {"", "</dev/null"};

START_TEST(ctrl_c_reaches_every_process)
{
	const pid_t pid = start_on_terminal(
		"run", format("--ask -- sh -c 'trap : INT; sh -c \"echo up >/dev/tty; exec " LINGER
			      "\"; exit $?' %s",
			      inputs[_i]));

	read_through(terminal, "up\r\n");
	send_text(terminal, "\003");
	ck_assert_int_eq(wait_status(pid), 130);
}

START_TEST(a_rerun_says_that_it_is_one)
{
	start_dev("");
	const pid_t pid = start_on_terminal("exec dev", "--ask " TWICE);

	assert_contains(reply("y\r"), "repeats all that the command did");
	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert_str_eq(read_file("count"), "ran\nran\n");
}

START_TEST(a_question_goes_when_its_time_is_up)
{
	const pid_t pid = start_on_terminal("run", "--ask --set limits.ask_timeout=700ms " TWICE);

	read_through(terminal, "to allow it");
	ck_assert_int_ne(wait_status(pid), 0);
}

START_TEST(work_in_the_background_is_finished)
{
	if (_i)
		start_dev("ask: true");
	const pid_t pid = start_on_terminal(
		_i ? "exec dev" : "run",
		"--ask -- sh -c '(i=0; while [ $((i += 1)) -lt 50000 ]; do :; done; "
		"echo late && : >done) &'");

	ck_assert_int_eq(wait_status(pid), 0);
	await_path("done");
}

/* %s stands for the granted folder. Without a second text the file must stay as it is. */
static const char *const policies[][2] = {
	{"# mine", "# mine\nwrite: [%s]"},
	{"\xef\xbb\xbf# caf\xc3\xa9\r\nwrite:\r\n  - a # why\r\n# next\r\ngit: commit\r\n",
	 "\xef\xbb\xbf# caf\xc3\xa9\r\nwrite:\r\n  - a # why\r\n  - %s\r\n# next\r\ngit: "
	 "commit\r\n"},
	{"write:\n- a", "write:\n- a\n- %s"},
	{"write: [a] # why\n", "write: [a, %s] # why\n"},
	{"write: [\n  a, # why\n]\n", "write: [\n  a, # why\n  %s,\n]\n"},
	{"write: a # why\n", "write: [a, %s] # why\n"},
	{"write: # none\ngit: commit\n", "write: [%s] # none\ngit: commit\n"},
	{"sandbox:\n    limits:\n        timeout: 1m\n\nmodel: x\n",
	 "sandbox:\n    limits:\n        timeout: 1m\n    write: [%s]\n\nmodel: x\n"},
	{"{\n\t\"git\": \"commit\"\n}\n", "{\n\t\"git\": \"commit\",\n\t\"write\": [\"%s\"]\n}\n"},
	{"{\"write\": []}", "{\"write\": [\"%s\"]}"},
	{"{\"type\": \"workspace-write\"}", NULL},
};

START_TEST(save_keeps_the_rest_of_the_file)
{
	const char *wanted = policies[_i][1], *place = wanted ? strstr(wanted, "%s") : NULL;
	struct stat st;

	make_dir("a");
	write_file("policy", policies[_i][0]);
	MUST(chmod("policy", 0640) == 0);
	const pid_t pid = start_on_terminal("run", "--ask --policy policy " TWICE);

	reply("s\r");
	read_through(terminal, wanted ? "saved in policy" : "another program's format");
	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert_str_eq(read_file("policy"),
			 wanted ? format("%.*s%s%s", (int)(place - wanted), wanted,
					 scratch("outside/"), place + 2)
				: policies[_i][0]);
	ck_assert(stat("policy", &st) == 0 && (st.st_mode & 0777) == 0640);
	ck_assert_int_eq(run_sbx("run", "--policy policy " TWICE).status == 0, wanted != NULL);
}

TEST_MAIN(EACH(ctrl_c_reaches_every_process, inputs), ONCE(a_rerun_says_that_it_is_one),
	  EACH(the_approver_answers, approvers), ONCE(an_approver_that_hangs_is_a_no),
	  ONCE(events_flow_while_the_approver_thinks), ONCE(the_command_cannot_change_the_approver),
	  ONCE(an_approver_that_cannot_be_protected_is_refused),
	  ONCE(where_no_call_waits_the_approver_gets_a_rerun),
	  ONCE(a_command_with_no_one_to_ask_settles_nothing),
	  ONCE(the_audit_shows_answers_apart_from_commands),
	  TIMES(once_asks_again_and_the_command_runs_once, 2),
	  ONCE(the_command_has_a_terminal_of_its_own),
	  ONCE(the_command_cannot_open_the_users_terminal),
	  EACH(output_and_input_are_held_during_a_question, sequels),
	  ONCE(a_look_alike_and_a_terminals_reply_grant_nothing), ONCE(a_name_is_shown_as_text),
	  ONCE(ctrl_c_is_a_no_and_reaches_the_command), ONCE(a_question_goes_when_its_time_is_up),
	  TIMES(work_in_the_background_is_finished, 2),
	  EACH(save_keeps_the_rest_of_the_file, policies))
