/* SPDX-License-Identifier: MIT */
/* Commands on a terminal that the host has made, and a live sandbox's on the host's own. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/owned.h"

static int master;

static const char *open_terminal(void)
{
	master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	MUST(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
	return format("%s", ptsname(master));
}

enum way {
	AS_STREAMS,
	EXPORTED,
	EXPORTED_IN_SESSION, /* as pexpect and node-pty start a program */
	WAYS
};

static pid_t start_on(const sbx_exec_env *env, const char *terminal, bool in_session)
{
	const char *const *argv, *const *envp;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, in_session ? POSIX_SPAWN_SETSID : 0);
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, terminal,
						 O_RDWR | (in_session ? 0 : O_NOCTTY), 0);
	ck_assert_int_eq(posix_spawn(&pid, argv[0], &actions, &attributes, (char *const *)argv,
				     (char *const *)envp),
			 0);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return pid;
}

/* The shell survives, so the status shows that its child got the signal too. */
START_TEST(ctrl_c_works_on_a_terminal_that_the_host_made)
{
	const enum way way = _i % WAYS;
	const char *terminal = open_terminal();
	const int slave = open(terminal, O_RDWR | O_NOCTTY | O_CLOEXEC);
	sbx_spec *spec = owned_spec(SHELL("trap : INT; sed 's/.*/&-&/'; exit $(($? - 100))"));
	sbx_process *process = NULL;
	pid_t pid = 0;

	set_home("home");
	for (int stream = 0; way == AS_STREAMS && stream <= SBX_STDERR; stream++)
		OK(sbx_spec_set_stream_fd(spec, stream, slave, &err));
	sbx_exec_env *env = _i < WAYS ? make_env("", spec) : env_in(start_sandbox("", NULL), spec);

	if (way == AS_STREAMS)
		OK(sbx_spawn(env, &process, &err));
	else
		pid = start_on(env, terminal, way == EXPORTED_IN_SESSION);
	send_text(master, "one\n");
	read_through(master, "one-one");
	/* No shell would continue it, so this must not stop it. */
	send_text(master, "\32");
	read_through(master, "^Z");
	send_text(master, "two\n");
	read_through(master, "two-two");
	send_text(master, "\3");
	ck_assert_int_eq(process ? sbx_result_status(await_result(process)) : wait_status(pid), 30);
	sbx_process_free(process);
	sbx_exec_env_free(env);
	close(slave);
}

START_TEST(a_terminal_serves_the_next_command_while_a_server_stays)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	const int slave = open(open_terminal(), O_RDWR | O_NOCTTY | O_CLOEXEC);
	const int liveness = make_liveness_fifo();
	sbx_spec *specs[] = {make_spec(SHELL(HOLD_LIVENESS_FIFO LINGER " &")),
			     make_spec(SHELL("echo ready; exec " LINGER))};

	for (int i = 0; i < 2 * 3; i++)
		OK(sbx_spec_set_stream_fd(specs[i / 3], i % 3, slave, &err));
	assert_succeeded(run_spec_in(box, specs[0]));
	sbx_process *process = spawn_in(box, specs[1]);

	read_through(master, "ready");
	send_text(master, "\3");
	ck_assert_int_eq(sbx_result_signal(await_result(process)), SIGINT);
	ck_assert(!readable_within(liveness, 0));
	close(slave);
}

/* Forks, and gives 0 in the child, whose streams are a new controlling terminal. */
static pid_t fork_on_terminal(bool leaves_session)
{
	const char *terminal = open_terminal();
	const pid_t host = fork();

	if (host > 0)
		return host;
	MUST(setsid() > 0);
	const int slave = open(terminal, O_RDWR);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		MUST(dup2(slave, fd) == fd);
	/* As under su -c. */
	if (leaves_session) {
		const pid_t child = fork();

		if (child > 0)
			_exit(wait_status(child));
		MUST(setsid() > 0);
	}
	return 0;
}

START_TEST(what_a_live_command_leaves_does_not_keep_the_hosts_terminal)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(
		SHELL("exec 3<&0; (" AWAIT_GO "; seq 100000 && : >wrote; cat <&3 >stolen) & "
		      "stty -echo; printf 'word? '; read word; echo \"got ${#word}\""));
	struct termios before, after;

	for (int stream = 0; stream <= SBX_STDERR; stream++)
		OK(sbx_spec_set_stream(spec, stream, SBX_STREAM_INHERIT, &err));
	const pid_t host = fork_on_terminal(_i);

	if (host == 0) {
		sbx_exec_env *env = env_in(box, spec);
		sbx_result *result;
		char line[16] = "";

		tcgetattr(0, &before);
		OK(sbx_run(env, &result, &err));
		tcgetattr(0, &after);
		write_file("go", "");
		await_path("wrote");
		send_text(1, "host> ");
		_exit(read(0, line, sizeof(line) - 1) != 5 || strcmp(line, "mine\n") != 0 ||
		      before.c_lflag != after.c_lflag);
	}
	/* So that the master does not read as closed before the host's last word. */
	const int slave = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);

	read_through(master, "word? ");
	send_text(master, "secret\n");
	ck_assert_str_eq(read_through(master, "host> "), "got 6\r\nhost> ");
	send_text(master, "mine\n");
	ck_assert_int_eq(raw_status(host), 0);
	close(slave);
	sbx_spec_free(spec);
}

TEST_MAIN(TIMES(ctrl_c_works_on_a_terminal_that_the_host_made, 2 * WAYS),
	  ONCE(a_terminal_serves_the_next_command_while_a_server_stays),
	  TIMES(what_a_live_command_leaves_does_not_keep_the_hosts_terminal, 2))
