/* The spawner: forks a reaper for each FRAME_REAPER. See live.h. */
#include <errno.h>
#include <stdio.h>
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

static void obey(struct spawner *spawner)
{
	int fds[WIRE_MOST_FDS];
	struct frame frame;

	/* Only FRAME_REAPER has descriptors, and the value of any other is a number. */
	if (recv(spawner->socket, &frame, sizeof(frame), MSG_PEEK) != sizeof(frame)) {
		fd_close(&spawner->socket);
	} else if (frame.type == FRAME_REAPER) {
		if (wire_receive_fds(spawner->socket, &frame, fds, NULL))
			fork_reaper(spawner, fds[0], fds[1]);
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
	platform_adopt_orphans(&run->processes);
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
