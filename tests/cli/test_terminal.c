/* SPDX-License-Identifier: MIT */
/*
 * `sbx run` and `sbx exec` on a terminal and in pipelines. Each test runs through every back end,
 * in a live sandbox, and once more without sbx, which shows that what it expects is what the bare
 * command does.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/owned.h"

#define CTRL_C "\003"
#define CTRL_D "\004"
#define CTRL_Z "\032"
#define PROMPT "outer> "
#define BASH "bash --norc --noediting +o history -i"

enum {
	BARE = BACKENDS,
	LIVE,
	WAYS
};

static int terminal;

/* Shell text says $RUN where sbx would go. */
static void choose_way(int way)
{
	const char *run = way == BARE ? "env" : "sbx exec dev --";

	if (way < BACKENDS) {
		/* This skips where the back end is not to be had. */
		owned_env(on_backend(way, ""), owned_spec(ARGV("true")));
		run = format("sbx run --backend %s --", sbx_backend_name(way));
	}
	MUST(setenv("PATH", format("%s:/usr/bin:/bin", built("bin")), 1) == 0);
	MUST(setenv("RUN", run, 1) == 0);
	MUST(setenv("LC_ALL", "C", 1) == 0 && setenv("TERM", "dumb", 1) == 0);
	MUST(setenv("HOME", scratch("outside"), 1) == 0 && unsetenv("ENV") == 0 &&
	     unsetenv("PROMPT_COMMAND") == 0);
	if (way == LIVE) {
		MUST(setenv("XDG_STATE_HOME", scratch("state"), 1) == 0);
		start_sandbox("", "dev");
	}
}

/* When the test ends the terminal hangs up, which ends whatever is still on it. */
static pid_t start_on_terminal(int way, const char *script)
{
	choose_way(way);
	terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	MUST(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
	return start_session(SHELL(script), ptsname(terminal));
}

static void type(const char *keys)
{
	send_text(terminal, keys);
}

static const char *see(const char *text)
{
	return read_through(terminal, text);
}

static pid_t start_outer_shell(int way)
{
	pid_t shell = start_on_terminal(way, "PS1='" PROMPT "' exec " BASH);

	see(PROMPT);
	return shell;
}

/* At the outer prompt: the last status is as given, and the shell still obeys. */
static void leave_outer_shell(pid_t shell, int status)
{
	type("exit $?\n");
	ck_assert_int_eq(raw_status(shell), W_EXITCODE(status, 0));
}

/* Its answer differs from the terminal's echo of the question. */
#define PARROT "sed 's/.*/&-&/'"

static void talk_to_parrot(const char *word)
{
	type(format("%s\n", word));
	see(format("%s-%s", word, word));
}

START_TEST(ctrl_c_kills_with_sigint)
{
	pid_t pid = start_on_terminal(_i, "exec $RUN " PARROT);

	talk_to_parrot("hello");
	type(CTRL_C);
	/* A shell abandons its script only if the child died of the signal. */
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(0, SIGINT));
}
END_TEST

START_TEST(ctrl_c_arrives_once_and_may_be_caught)
{
	write_file("script", "n=0; trap 'n=$((n + 1)); echo caught' INT; echo ready; " AWAIT_GO
			     "; sleep 0.1; exit $((40 + n))");

	pid_t pid = start_on_terminal(_i, "exec $RUN sh script");

	see("ready");
	type(CTRL_C);
	see("caught");
	write_file("go", "");
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(41, 0));
}
END_TEST

START_TEST(ctrl_c_reaches_the_commands_children)
{
	write_file("script", "trap : INT; " PARROT "; exit $(($? - 100))");

	pid_t pid = start_on_terminal(_i, "exec $RUN sh script");

	talk_to_parrot("hello");
	type(CTRL_C);
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(30, 0));
}
END_TEST

START_TEST(a_background_job_that_handles_sigttou_cannot_take_the_terminal)
{
	write_file("script", "use POSIX; $SIG{TTOU} = sub {};\n"
			     "wait, exit $? >> 8 if fork;\n"
			     "setpgid(0, 0); exit(!tcsetpgrp(0, $$) && $! == EINTR ? 7 : 1);\n");
	ck_assert_int_eq(raw_status(start_on_terminal(_i, "exec $RUN perl script")),
			 W_EXITCODE(7, 0));
}
END_TEST

START_TEST(ctrl_z_stops_and_fg_resumes)
{
	pid_t shell = start_outer_shell(_i);

	type("$RUN " PARROT "\n");
	/*
	 * If the prompt can come before the command has stopped, some round loses its line to
	 * it.
	 */
	for (int i = 0; i < 50; i++) {
		talk_to_parrot("hello");
		type(CTRL_Z);
		see("Stopped");
		see(PROMPT);
		type("echo $((6 * 7))\n");
		see("42\r\n" PROMPT);
		type("fg\n");
	}
	talk_to_parrot("again");
	type(CTRL_D);
	see(PROMPT);
	leave_outer_shell(shell, 0);
}
END_TEST

START_TEST(ctrl_z_may_be_ignored)
{
	pid_t shell = start_outer_shell(_i);

	write_file("script", "trap '' TSTP; exec " PARROT);
	type("$RUN sh script\n");
	talk_to_parrot("hello");
	type(CTRL_Z);
	see("^Z");
	if (readable_within(terminal, 200))
		ck_abort_msg("the shell took over: %s", see(PROMPT));
	talk_to_parrot("again");
	type(CTRL_D);
	see(PROMPT);
	leave_outer_shell(shell, 0);
}
END_TEST

START_TEST(a_stopped_job_makes_no_progress_until_bg)
{
	pid_t shell = start_outer_shell(_i);

	/* Not dash, which cannot be stopped while it is in vfork(). */
	write_file("script", "echo ready; " AWAIT_GO "; : >moved; exit 7");
	type("$RUN bash script\n");
	see("ready");
	type(CTRL_Z);
	see("Stopped");
	write_file("go", "");
	usleep(200000);
	ck_assert(!exists("moved"));
	type("bg; wait $!\n");
	await_path("moved");
	leave_outer_shell(shell, 7);
}
END_TEST

START_TEST(a_background_job_stops_when_it_reads)
{
	pid_t shell = start_outer_shell(_i);

	type("set -b; $RUN " PARROT " &\n");
	see("Stopped");
	type("fg\n");
	talk_to_parrot("hello");
	type(CTRL_C);
	see(PROMPT);
	leave_outer_shell(shell, 128 + SIGINT);
}
END_TEST

START_TEST(the_window_size_passes_through)
{
	write_file("script", "trap 'stty size; exit 7' WINCH; echo ready; " AWAIT_GO);

	pid_t pid = start_on_terminal(_i, "exec $RUN sh script");

	see("ready");
	MUST(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 50, .ws_col = 132}) == 0);
	see("50 132");
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(7, 0));
}
END_TEST

START_TEST(a_hangup_ends_the_command)
{
	int liveness = make_liveness_fifo();
	pid_t pid = start_on_terminal(_i, "exec $RUN sh -c '" HOLD_LIVENESS_FIFO
					  "echo ready; exec " LINGER "'");

	see("ready");
	close(terminal);
	ck_assert(readable_within(liveness, PATIENCE_MS));
	ck_assert_int_eq(wait_status(pid), 128 + SIGHUP);
}
END_TEST

/* TIMES(test, 2 * WAYS) tries each way with bash, then with dash. */
static const char *inner_shell(int round)
{
	const char *shell = round < WAYS ? BASH : "dash -i";

	if (round >= WAYS && run_command(UNCONFINED, "", SHELL("command -v dash")).status != 0)
		skip("dash is not installed");
	return format("$RUN env PS1=\"$(echo inner)> \" %s", shell);
}

static void use_inner_shell(void)
{
	const char *greeting = see("inner> ");

	assert_lacks(greeting, "job control");
	assert_lacks(greeting, "process group");
	type(PARROT "\n");
	talk_to_parrot("hello");
	type(CTRL_Z);
	see("Stopped");
	see("inner> ");
	type("fg\n");
	talk_to_parrot("again");
	type(CTRL_C);
	see("inner> ");
	type("exit $(($? - 100))\n");
}

START_TEST(an_interactive_shell_has_job_control)
{
	const char *command = inner_shell(_i);
	pid_t shell = start_outer_shell(_i % WAYS);

	type(format("%s\n", command));
	use_inner_shell();
	assert_lacks(see(PROMPT), "process group");
	leave_outer_shell(shell, 30);
}
END_TEST

/* A script, unlike a shell with job control, does not take the terminal back by itself. */
START_TEST(a_script_gets_its_terminal_back)
{
	pid_t pid = start_on_terminal(_i % WAYS,
				      format("before=$(stty -g); %s; echo \"status $?.\"; " PARROT
					     " && [ $(stty -g) = $before ]",
					     inner_shell(_i)));

	use_inner_shell();
	assert_lacks(see("status 30."), "process group");
	talk_to_parrot("after");
	type(CTRL_D);
	ck_assert_int_eq(raw_status(pid), 0);
}
END_TEST

START_TEST(a_pager_beside_it_keeps_the_terminal)
{
	pid_t shell = start_outer_shell(_i);

	write_file("script", "echo text; " AWAIT_GO);
	type("$RUN sh script | { read text; " PARROT " </dev/tty; : >go; }\n");
	talk_to_parrot("hello");
	type(CTRL_D);
	see(PROMPT);
	leave_outer_shell(shell, 0);
}
END_TEST

START_TEST(typed_lines_are_shown_once_and_output_is_unchanged)
{
	pid_t pid = start_on_terminal(_i, "$RUN sh -c 'echo ready; exec cat >typed'; echo over");

	see("ready\r\n");
	type("one\ntwo" CTRL_D CTRL_D);
	ck_assert_str_eq(see("over\r\n"), "one\r\ntwoover\r\n");
	ck_assert_int_eq(raw_status(pid), 0);
	ck_assert_str_eq(read_file("typed"), "one\ntwo");
}
END_TEST

START_TEST(a_command_that_polls_gets_its_line)
{
	write_file("script",
		   "vec($in, 0, 1) = 1; select($in, undef, undef, undef); print uc <STDIN>");
	start_on_terminal(_i, "$RUN perl script | cat");
	type("hello\n");
	see("HELLO");
}
END_TEST

START_TEST(a_redirected_stream_gets_plain_bytes)
{
	pid_t pid = start_on_terminal(
		_i,
		"echo in | $RUN sh -c 'cat; test -t 2 && read word </dev/tty; echo $word' >out");

	type("typed\n");
	ck_assert_int_eq(raw_status(pid), 0);
	ck_assert_str_eq(read_file("out"), "in\ntyped\n");
}
END_TEST

START_TEST(the_keys_work_while_no_stream_is_the_terminal)
{
	pid_t shell = start_outer_shell(_i);

	write_file("script", "trap : INT; sh -c ': >ready; exec " LINGER "'; exit $(($? - 100))");
	type("$RUN bash script </dev/null >out 2>&1\n");
	await_path("ready");
	type(CTRL_Z);
	see("Stopped");
	see(PROMPT);
	type("fg\n");
	see("2>&1\r\n");
	while (tcgetpgrp(terminal) == shell)
		usleep(1000);
	type(CTRL_C);
	see(PROMPT);
	leave_outer_shell(shell, 30);
}
END_TEST

START_TEST(a_raw_command_gets_each_key)
{
	pid_t pid = start_on_terminal(
		_i,
		"$RUN sh -c 'm=$(stty -g); stty raw -echo; echo ready; head -c 3 >keys; stty $m'");

	see("ready\n");
	type("a" CTRL_C "\r");
	ck_assert_int_eq(raw_status(pid), 0);
	ck_assert_str_eq(read_file("keys"), "a" CTRL_C "\r");
}
END_TEST

static const char *const pipelines[][2] = {
	{"$RUN seq 100000000 | head -n 1", "1\n141 0\n"},
	{"seq 100000000 | $RUN head -n 1", "1\n141 0\n"},
	{"$RUN seq 100000000 | $RUN tr 1 x | $RUN head -n 1", "x\n141 141 0\n"},
	{"seq 200000 | $RUN cat | wc -l", "200000\n0 0 0\n"},
	{"echo a b | { $RUN true; cat; }", "a b\n0 0\n"},
};

START_TEST(a_pipeline_ends_as_usual)
{
	choose_way(_i);
	MUST(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	for (size_t i = 0; i < COUNT(pipelines); i++) {
		struct ran ran = run_command(
			UNCONFINED, "",
			ARGV("bash", "-c", format("%s; echo ${PIPESTATUS[*]}", pipelines[i][0])));

		ck_assert_str_eq(ran.out, pipelines[i][1]);
		ck_assert_str_eq(ran.err, "");
	}
}
END_TEST

TEST_MAIN(TIMES(ctrl_c_kills_with_sigint, WAYS), TIMES(ctrl_c_arrives_once_and_may_be_caught, WAYS),
	  TIMES(ctrl_c_reaches_the_commands_children, WAYS),
	  TIMES(ctrl_z_stops_and_fg_resumes, WAYS), TIMES(ctrl_z_may_be_ignored, WAYS),
	  TIMES(a_stopped_job_makes_no_progress_until_bg, WAYS),
	  TIMES(a_background_job_that_handles_sigttou_cannot_take_the_terminal, WAYS),
	  TIMES(a_background_job_stops_when_it_reads, WAYS),
	  TIMES(the_window_size_passes_through, WAYS), TIMES(a_hangup_ends_the_command, WAYS),
	  TIMES(an_interactive_shell_has_job_control, 2 * WAYS),
	  TIMES(a_script_gets_its_terminal_back, 2 * WAYS),
	  TIMES(a_pager_beside_it_keeps_the_terminal, WAYS),
	  TIMES(typed_lines_are_shown_once_and_output_is_unchanged, WAYS),
	  TIMES(a_command_that_polls_gets_its_line, WAYS),
	  TIMES(a_redirected_stream_gets_plain_bytes, WAYS),
	  TIMES(the_keys_work_while_no_stream_is_the_terminal, WAYS),
	  TIMES(a_raw_command_gets_each_key, WAYS), TIMES(a_pipeline_ends_as_usual, WAYS))
