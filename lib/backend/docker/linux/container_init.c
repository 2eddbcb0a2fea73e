/*
 * The helper as a container's first process. An engine's own init exits with the command, and the
 * kernel then kills every other process. This init lets them linger.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "backend/docker/monitor.h"
#include "backend/linux/seccomp/coredump.h"
#include "supervisor/child.h"
#include "supervisor/leftovers.h"
#include "supervisor/signals.h"
#include "util/clock.h"

static const int status_failed = 125;

struct child {
	pid_t pid; /* 0 once it is reaped */
	int status;
	sigset_t forwarded;
};

static _Noreturn void become_command(char *const *argv)
{
	/* The terminal's signals are to reach the command once, and not again through init. */
	if (setpgid(0, 0) == 0)
		tcsetpgrp(STDIN_FILENO, getpid());
	signals_reset();
	signals_unblock_all();
	execvp(argv[0], argv);
	const int cause = errno;
	dprintf(STDERR_FILENO, DOCKER_INIT_NAME ": exec %s: %s\n", argv[0], strerror(cause));
	_exit(cause == ENOENT ? 127 : 126);
}

/* False once there is no child left. */
static bool reap(struct child *command)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | CHILD_ANY)) > 0)
		if (pid == command->pid) {
			command->pid = 0;
			command->status = status;
		}
	return pid == 0;
}

/* Every signal is blocked. Gives the number, or -1 at the deadline. */
static int await_signal(int64_t deadline)
{
	const int milliseconds = clock_poll_timeout(deadline);
	const struct timespec wait = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
	sigset_t all;

	sigfillset(&all);
	return sigtimedwait(&all, NULL, milliseconds < 0 ? NULL : &wait);
}

static void linger(struct child *command, const struct sandbox_plan *plan,
		   struct leftovers *leftovers)
{
	int number = WIFSIGNALED(command->status) ? WTERMSIG(command->status) : 0;
	const int output_watch = platform_watch_output();
	struct process_tree processes = {0};

	if (number && sigismember(&command->forwarded, number) != 1)
		number = 0;
	leftovers_begin(leftovers, plan);
	for (; reap(command); number = await_signal(leftovers->look_due)) {
		if (leftovers_are_ended_by(number))
			leftovers_hurry(leftovers);
		if (clock_now() >= leftovers->look_due && !leftovers_look(leftovers, &processes))
			break;
		if (leftovers->asks)
			leftovers_answer(leftovers,
					 platform_waits_outside(&processes, output_watch, 0));
		leftovers->asks = false;
	}
}

void docker_init(struct run *run)
{
	struct leftovers leftovers = {0};
	struct child command = {0};
	sbx_error *err = NULL;
	char text[1024];

	if (strcmp(run->argv[0], DOCKER_INIT) != 0)
		return;
	const int limited = coredump_limit(&err);
	if (limited < 0 || (limited && coredump_lock(&err) < 0)) {
		dprintf(STDERR_FILENO, DOCKER_INIT_NAME ": %s\n", err->message);
		_exit(status_failed);
	}
	/* The command has the same user, and must not reach our file through /proc. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	sigemptyset(&command.forwarded);
	errno = EINVAL;
	if (plan_import((const char *const *)run->argv + 1, WORDS(NULL), &run->plan,
			&run->command.plan, NULL) < 0 ||
	    !run->command.plan.arg.count || (command.pid = fork()) < 0) {
		perror(DOCKER_INIT_NAME ": cannot start the command");
		_exit(status_failed);
	}
	if (command.pid == 0)
		become_command(run->command.plan.arg.items);
	while (reap(&command) && command.pid) {
		const int number = await_signal(CLOCK_NEVER);

		if (number > 0 && number != SIGCHLD && kill(command.pid, number) == 0)
			sigaddset(&command.forwarded, number);
	}
	if (run->plan.setting[KEY_LINGER])
		linger(&command, &run->plan, &leftovers);
	leftovers_track_killed(&leftovers, &(struct process_tree){0}, 0);
	/* Only the streams and the exit code lead out of a container. */
	for (enum end_cause cause = 0; cause < END_CAUSES; cause++)
		if (leftovers_describe(&leftovers, cause, text, sizeof(text)))
			dprintf(STDERR_FILENO, DOCKER_INIT_NAME ": %s\n", text);
	_exit(WIFSIGNALED(command.status) ? 128 + WTERMSIG(command.status)
					  : WEXITSTATUS(command.status));
}
