/* The zygote: answers each FRAME_FORK from the library with the socket of a new supervisor. */
#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/zygote/zygote.h"
#include "protocol/wire.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	MOST_AHEAD = 3,
	/* While others are ready, building waits until a short command is out of the way. */
	CALM_MS = 2
};

struct zygote {
	int library;
	int signals;
	int dismissal[2]; /* a pipe whose closing ends the supervisors that have no command */
	int ahead;   /* supervisors that the library has not asked for; below 0, it is waiting */
	int wanted;  /* grows with each request, so that a manager for one run wastes little */
	int64_t due; /* of the next fork */
};

/* True in the child. If the library is sent no socket, it starts an ordinary helper. */
static bool fork_supervisor(struct zygote *zygote)
{
	int ends[2] = {-1, -1};
	pid_t pid = fd_socketpair(SOCK_STREAM, ends) ? fork() : -1;

	if (pid == 0) {
		if (dup2(ends[1], WIRE_CONTROL_FD) < 0)
			_exit(1);
		fd_close(&zygote->signals);
		fd_close(&zygote->dismissal[1]);
	} else {
		/* A user may have only so many descriptors in flight, and the library must hear. */
		if (!(pid > 0 && wire_send_fd(zygote->library, FRAME_FORKED, ends[0], NULL)) &&
		    !wire_send_fd(zygote->library, FRAME_FORKED, -1, NULL))
			shutdown(zygote->library, SHUT_RDWR);
		zygote->ahead++;
	}
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return pid == 0;
}

/* False once the library has hung up. */
static bool serve_fork_request(struct zygote *zygote)
{
	struct frame frame;

	if (!fd_read_all(zygote->library, &frame, sizeof(frame)) || frame.type != FRAME_FORK)
		return false;
	zygote->wanted += zygote->wanted < MOST_AHEAD;
	zygote->due = clock_after(--zygote->ahead == MOST_AHEAD - 1 ? CALM_MS : 0);
	return true;
}

static void reap(const struct zygote *zygote)
{
	struct signalfd_siginfo ignored;

	fd_read(zygote->signals, &ignored, sizeof(ignored));
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
}

/* True in a child. */
static bool serve(struct zygote *zygote, int host)
{
	struct pollfd polled[] = {
		{zygote->library, POLLIN, 0}, {host, POLLIN, 0}, {zygote->signals, POLLIN, 0}};

	for (;;) {
		const int64_t due = zygote->ahead < zygote->wanted ? zygote->due : CLOCK_NEVER;

		if (poll(polled, 3, clock_poll_timeout(due)) < 0 || polled[1].revents ||
		    (polled[0].revents && !serve_fork_request(zygote)))
			return false;
		if (polled[2].revents)
			reap(zygote);
		if (zygote->ahead < zygote->wanted && clock_now() >= zygote->due &&
		    fork_supervisor(zygote))
			return true;
	}
}

void zygote_main(struct supervisor *s)
{
	struct run *run = s->run;
	struct zygote zygote = {.library = run->control, .due = CLOCK_NEVER};
	sigset_t child;

	platform_shield(NULL);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	zygote.signals = signalfd(-1, &child, SFD_CLOEXEC);
	run->zygote = fd_for_process(getpid());
	if (zygote.signals < 0 || run->zygote < 0 || run->host < 0 || !fd_pipe(zygote.dismissal) ||
	    setsid() < 0)
		_exit(1);
	if (serve(&zygote, run->host)) {
		prebuild(s, zygote.dismissal[0]);
		return;
	}
	/* Runs that have begun go on. */
	shutdown(zygote.library, SHUT_RDWR);
	fd_close(&zygote.dismissal[1]);
	while (wait(NULL) > 0 || errno == EINTR)
		;
	_exit(0);
}
