/*
 * The helper as a container's first process. An engine's own init exits with the command, and the
 * kernel then kills every other process. This init lets them linger. In a live sandbox its child
 * is the spawner.
 */
#include <errno.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "backend/docker/link.h"
#include "backend/docker/monitor.h"
#include "backend/linux/seccomp/coredump.h"
#include "supervisor/child.h"
#include "supervisor/leftovers.h"
#include "supervisor/live.h"
#include "supervisor/ports.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "util/clock.h"
#include "util/fd.h"

static const int status_failed = 125;

struct child {
	pid_t pid; /* 0 once it is reaped */
	int status;
	sigset_t forwarded;
	bool is_spawner;
	int signals; /* init's */
	int link;    /* or -1 */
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

static _Noreturn void become_spawner(struct run *run, int socket)
{
	run->image_env = env_current();
	streams_release(false);
	signals_reset();
	spawner_main(run, socket);
}

/* False once there is no child left. */
static bool reap(struct child *command)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | CHILD_ANY)) > 0)
		if (WIFSTOPPED(status)) {
			if (command->is_spawner)
				kill(pid, SIGCONT);
		} else if (pid == command->pid) {
			command->pid = 0;
			command->status = status;
		}
	return pid == 0;
}

static void serve_link(const struct child *command)
{
	struct message message;
	int got, fd;

	while ((got = channel_receive(command->link, &message, &fd)) > 0) {
		AUTO_FD asker = fd;

		if (message.type == MESSAGE_DIAL) {
			ports_give_socket(&message, asker);
		} else if (message.type == MESSAGE_SERVER) {
			message.owner = command->is_spawner
						? servers_find_reaper(command->pid, message.owner)
						: 0;
			channel_send(command->link, &message);
		}
	}
	if (got < 0)
		_exit(status_failed);
}

/* Every signal is blocked. Gives the number, or -1 if something else has ended the wait. */
static int await_signal(const struct child *command, int64_t deadline)
{
	struct pollfd polled[] = {{command->signals, POLLIN, 0}, {command->link, POLLIN, 0}};
	struct signalfd_siginfo info;

	if (poll(polled, 2, clock_poll_timeout(deadline)) > 0 && polled[1].revents)
		serve_link(command);
	return read(command->signals, &info, sizeof(info)) > 0 ? (int)info.ssi_signo : -1;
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
	for (; reap(command); number = await_signal(command, leftovers->look_due)) {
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

/* Stores the spawner's socket, if one comes. */
static int open_link(int *link, int *spawner_socket, sbx_error **err)
{
	const struct sockaddr_un at = {.sun_family = AF_UNIX, .sun_path = DOCKER_LINK};
	AUTO_FD diagnostics = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	AUTO_FD fd = fd_socket(AF_UNIX, CHANNEL_TYPE);
	struct message message = {.type = MESSAGE_WAITING};
	const char *token = getenv(DOCKER_TOKEN);

	snprintf(message.text, sizeof(message.text), "%s", token ? token : "");
	unsetenv(DOCKER_TOKEN);
	if (fd < 0 || connect(fd, (const struct sockaddr *)&at, sizeof(at)) < 0 ||
	    !(diagnostics < 0 ? channel_send(fd, &message)
			      : channel_send_fd(fd, &message, diagnostics)) ||
	    poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) < 0 ||
	    channel_receive(fd, &message, spawner_socket) <= 0)
		return error_errno(err, SBX_ESETUP, "cannot reach the host");
	*link = fd_take(&fd);
	return 0;
}

static int start(struct run *run, struct child *command, sbx_error **err)
{
	AUTO_FD spawner_socket = -1;
	sigset_t all;

	/* The command has the same user, and must not reach our file through /proc. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	TRY(plan_import((const char *const *)run->argv + 1, WORDS(NULL), &run->plan,
			&run->command.plan, err));
	command->is_spawner = plan_is_live(&run->plan);
	if (link_is_needed(&run->plan))
		TRY(open_link(&command->link, &spawner_socket, err));
	const int limited = coredump_limit(false, err);

	TRY(limited);
	if (limited)
		TRY(coredump_lock(err));
	sigemptyset(&command->forwarded);
	sigfillset(&all);
	errno = EINVAL;
	if (!(command->is_spawner ? spawner_socket >= 0 : run->command.plan.arg.count > 0) ||
	    (command->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
	    (command->pid = fork()) < 0)
		return error_errno(err, SBX_ESETUP, "cannot start the command");
	if (command->pid == 0 && command->is_spawner)
		become_spawner(run, spawner_socket);
	if (command->pid == 0)
		become_command(run->command.plan.arg.items);
	if (command->link >= 0)
		channel_send(command->link, &(struct message){.type = MESSAGE_READY});
	return 0;
}

void docker_init(struct run *run)
{
	struct leftovers leftovers = {0};
	struct child command = {.link = -1};
	sbx_error *err = NULL;
	char text[1024];

	if (strcmp(run->argv[0], DOCKER_INIT) != 0)
		return;
	if (start(run, &command, &err) < 0) {
		if (command.link >= 0)
			channel_fail(command.link, err);
		dprintf(STDERR_FILENO, DOCKER_INIT_NAME ": %s\n", err->message);
		_exit(status_failed);
	}
	while (reap(&command) && command.pid) {
		const int number = await_signal(&command, CLOCK_NEVER);

		if (number > 0 && number != SIGCHLD && kill(command.pid, number) == 0)
			sigaddset(&command.forwarded, number);
	}
	if (run->plan.setting[KEY_LINGER] && !command.is_spawner)
		linger(&command, &run->plan, &leftovers);
	leftovers_track_killed(&leftovers, &(struct process_tree){0}, 0);
	/* Only the streams and the exit code lead out of a container. */
	for (enum end_cause cause = 0; cause < END_CAUSES; cause++)
		if (leftovers_describe(&leftovers, cause, text, sizeof(text)))
			dprintf(STDERR_FILENO, DOCKER_INIT_NAME ": %s\n", text);
	_exit(WIFSIGNALED(command.status) ? 128 + WTERMSIG(command.status)
					  : WEXITSTATUS(command.status));
}
