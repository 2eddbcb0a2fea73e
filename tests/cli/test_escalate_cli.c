/* SPDX-License-Identifier: MIT */
/* What `sbx run` does after a denial: the question with --ask, and the note without. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"

#define QUESTION "[y/N] "
#define TOUCH "touch ../outside/file"

static int terminal;

/* The arguments are shell text. */
static const char *sbx_run_line(const char *arguments)
{
	need_default_policy();
	return format("exec '%s' run %s", built("bin/sbx"), arguments);
}

static struct ran run_plainly(const char *arguments)
{
	return run_command(UNCONFINED, "", ARGV("bash", "-c", sbx_run_line(arguments)));
}

/* When the test ends the terminal hangs up, which ends whatever is still on it. */
static pid_t run_asking(const char *arguments)
{
	terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	MUST(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
	return start_session(SHELL(sbx_run_line(format("--ask %s", arguments))), ptsname(terminal));
}

static const struct {
	const char *keys;
	bool yes;
} answers[] = {
	{"y\n", true}, {"YES\n", true},	 {"n\n", false},
	{"\n", false}, {"yet\n", false}, {"\004", false},
};

START_TEST(only_yes_allows_it)
{
	pid_t pid = run_asking("-- " TOUCH);
	const char *question = read_through(terminal, QUESTION);

	assert_contains(question, format("blocked: write %s", scratch("outside/file")));
	assert_contains(question, format("--set write=%s?", scratch("outside/")));
	ck_assert(!exists("../outside/file"));
	send_text(terminal, answers[_i].keys);
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(!answers[_i].yes, 0));
	ck_assert_int_eq(exists("../outside/file"), answers[_i].yes);
}
END_TEST

START_TEST(ctrl_c_at_the_question_ends_it)
{
	pid_t pid = run_asking("-- " TOUCH);

	read_through(terminal, QUESTION);
	send_text(terminal, "\003");
	ck_assert_int_ne(raw_status(pid), 0);
	ck_assert(!exists("../outside/file"));
}
END_TEST

START_TEST(each_new_denial_is_a_new_question)
{
	make_dir("../second");

	pid_t pid = run_asking("-- sh -c '" TOUCH " && touch ../second/file'");

	read_through(terminal, QUESTION);
	send_text(terminal, "y\n");
	assert_contains(read_through(terminal, QUESTION), format("write=%s?", scratch("second/")));
	send_text(terminal, "n\n");
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(1, 0));
	ck_assert(exists("../outside/file") && !exists("../second/file"));
}
END_TEST

START_TEST(only_the_terminal_answers_and_only_once_asked)
{
	write_file("in", "y\ny\n");

	pid_t pid = run_asking("-- sh -c ': >ready; " AWAIT_GO "; " TOUCH "' <in");

	await_path("ready");
	send_text(terminal, "y\n");
	read_through(terminal, "y\r\n");
	write_file("go", "");
	read_through(terminal, QUESTION);
	send_text(terminal, "n\n");
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(1, 0));
	ck_assert(!exists("../outside/file"));
}
END_TEST

START_TEST(what_deny_refused_is_no_question)
{
	pid_t pid = run_asking("--deny ../outside -- " TOUCH);

	assert_lacks(read_through(terminal, "no flag"), QUESTION);
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(1, 0));
}
END_TEST

START_TEST(asking_needs_a_terminal)
{
	pid_t pid = start_session(SHELL(sbx_run_line("--ask -- touch ran 2>err")), NULL);

	ck_assert_int_eq(raw_status(pid), W_EXITCODE(125, 0));
	assert_contains(read_file("err"), "terminal");
	ck_assert(!exists("ran"));
}
END_TEST

static const char *const folders[] = {"plain", "a b", "it's $HOME", "line\nbreak\033[2J", "a*[b]"};

START_TEST(the_notes_flag_allows_it)
{
	static const char label[] = "sbx: to allow it: ";
	const char *command = "-- sh -c 'touch \"$FOLDER/file\" 2>/dev/null'";
	const char *folder = format("../outside/%s", folders[_i]);

	make_dir(folder);
	MUST(setenv("FOLDER", folder, 1) == 0);

	struct ran ran = run_plainly(command);

	ck_assert_int_eq(ran.status, 1);
	ck_assert_str_eq(ran.out, "");
	assert_contains(ran.err, format("sbx: blocked: write %s", scratch("outside/")));
	assert_lacks(ran.err, "\033");
	assert_contains(ran.err, label);

	const char *flags = strstr(ran.err, label) + strlen(label);

	ran = run_plainly(format("%.*s %s", (int)strcspn(flags, "\n"), flags, command));
	assert_succeeded(ran);
	ck_assert_str_eq(ran.err, "");
	ck_assert(exists(format("%s/file", folder)));
}
END_TEST

static const char *const sequels[] = {"; true", "| cat"};

START_TEST(every_denial_is_noted_though_the_command_succeeds)
{
	enum {
		FOLDERS = 9
	};

	for (int i = 1; i <= FOLDERS; i++)
		make_dir(format("../outside/%d", i));

	struct ran ran = run_plainly(format(
		"-- sh -c 'for i in $(seq %d); do touch ../outside/$i/file; done 2>/dev/null %s'",
		FOLDERS, sequels[_i]));

	assert_succeeded(ran);
	for (int i = 1; i <= FOLDERS; i++) {
		assert_contains(ran.err,
				format("blocked: write %s/%d/file", scratch("outside"), i));
		assert_contains(ran.err, format("--set write=%s/%d/", scratch("outside"), i));
	}
}
END_TEST

static const char *const unremarkable[] = {
	"-- false", "-- sh -c 'mkdir ../outside/__pycache__ 2>/dev/null'", ("--json -- " TOUCH)};

START_TEST(there_is_no_note_otherwise)
{
	ck_assert_str_eq(run_plainly(unremarkable[_i]).err, "");
}
END_TEST

TEST_MAIN(EACH(every_denial_is_noted_though_the_command_succeeds, sequels),
	  EACH(only_yes_allows_it, answers), ONCE(ctrl_c_at_the_question_ends_it),
	  ONCE(each_new_denial_is_a_new_question),
	  ONCE(only_the_terminal_answers_and_only_once_asked),
	  ONCE(what_deny_refused_is_no_question), ONCE(asking_needs_a_terminal),
	  EACH(the_notes_flag_allows_it, folders), EACH(there_is_no_note_otherwise, unremarkable))
