/* The spawner: forks a reaper for each FRAME_REAPER, and makes terminals. See live.h. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "supervisor/child.h"
#include "supervisor/live.h"
#include "supervisor/signals.h"
#include "util/fd.h"

struct spawner {
	struct run *run;
	int socket;
	bool knows_reapers; /* so that any other child is an orphan of one that was killed */
};

static void fork_reaper(struct spawner *spawner, int channel, int request)
{
	struct message failure = {.type = MESSAGE_FAILED};
	const pid_t pid = fork();

	if (pid == 0)
		reaper_main(spawner->run, channel, request);
	if (pid > 0) {
		spawner->knows_reapers &= platform_disown(&spawner->run->processes, pid, true);
		return;
	}
	failure.value = errno;
	snprintf(failure.text, sizeof(failure.text), "cannot start a process: %s", strerror(errno));
	channel_send(channel, &failure);
}

/* The supervisor opens nothing in the sandbox, where a command might have changed the path. */
static void send_terminal(int socket)
{
	AUTO_FD master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	if (master >= 0 && unlockpt(master) == 0)
		wire_send_fd(socket, FRAME_TERMINAL, master, NULL);
}

static void obey(struct spawner *spawner)
{
	int fds[WIRE_MOST_FDS];
	struct frame frame;

	/* The value of a FRAME_SIGNAL is a number, and the others have descriptors. */
	if (recv(spawner->socket, &frame, sizeof(frame), MSG_PEEK) != sizeof(frame)) {
		fd_close(&spawner->socket);
	} else if (frame.type != FRAME_SIGNAL) {
		const bool received = wire_receive_fds(spawner->socket, &frame, fds, NULL);

		if (received && frame.type == FRAME_REAPER)
			fork_reaper(spawner, fds[0], fds[1]);
		else if (received)
			send_terminal(fds[0]);
		for (int i = 0; i < WIRE_MOST_FDS; i++)
			fd_close(&fds[i]);
	} else if (fd_read_all(spawner->socket, &frame, sizeof(frame)) && frame.value > 0 &&
		   waitid(P_PID, (id_t)frame.value, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) ==
			   0) {
		kill(frame.value, SIGKILL);
	}
}

/* False once there is no child left. */
static bool reap(struct spawner *spawner)
{
	struct process_tree *processes = &spawner->run->processes;
	bool has_orphans = false;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | CHILD_ANY)) > 0)
		if (WIFSTOPPED(status))
			kill(pid, SIGCONT);
		else
			has_orphans |= !platform_disown(processes, pid, false) || status != 0;
	/* Each one that dies brings us here again, for any that it has started meanwhile. */
	if (pid == 0 && has_orphans && spawner->knows_reapers)
		platform_signal_all(processes, SIGKILL);
	return pid == 0;
}

void spawner_main(struct run *run, int socket)
{
	struct spawner spawner = {run, socket, .knows_reapers = true};
	const int signals = child_keep_only(&spawner.socket, 1) ? signals_watch_children() : -1;

	if (signals < 0)
		_exit(1);
	run->processes = (struct process_tree){0};
	if (!platform_adopt_orphans(&run->processes))
		_exit(1);
	while (reap(&spawner) || spawner.socket >= 0) {
		struct pollfd polled[] = {{spawner.socket, POLLIN, 0}, {signals, POLLIN, 0}};

		if (poll(polled, 2, -1) < 0 && errno != EINTR)
			_exit(1);
		if (polled[0].revents)
			obey(&spawner);
		signals_drain(signals);
	}
	_exit(0);
}
