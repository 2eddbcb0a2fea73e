/* The zygote: answers each wish of the library with the socket of a new supervisor. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/zygote/zygote.h"
#include "protocol/wire.h"
#include "supervisor/platform.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	MOST_SPARES = 3,
	/* While there are spares, building waits until a short command is out of the way. */
	CALM_MS = 2
};

struct zygote {
	int library;
	int signals;
	int lifeline[2];
	int ahead;  /* offers that no wish has claimed; below 0, the library is waiting */
	int wanted; /* grows with the wishes, so that a manager for one run builds little in vain */
	int64_t due; /* of the next offer */
};

static bool send_forked(const struct zygote *k, int socket)
{
	return wire_send_fds(k->library, FRAME_FORKED, 0, (const int[]){socket, -1, -1}, NULL);
}

/* An offer with no socket sends the library the ordinary way. True in the child. */
static bool offer(struct zygote *k, struct run *run)
{
	int ends[2] = {-1, -1};
	pid_t pid = fd_socketpair(SOCK_STREAM, ends) ? fork() : -1;

	if (pid == 0) {
		if (dup2(ends[1], WIRE_CONTROL_FD) < 0)
			_exit(1);
		fd_close(&k->signals);
		fd_close(&k->lifeline[1]);
	} else {
		/* A user may have only so many descriptors in flight, and the library must hear. */
		if (!(pid > 0 && send_forked(k, ends[0])) && !send_forked(k, -1))
			shutdown(k->library, SHUT_RDWR);
		k->ahead++;
	}
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	if (pid == 0)
		prebuild(run, k->lifeline[0]);
	return pid == 0;
}

/* False once the library has hung up. */
static bool serve_fork_request(struct zygote *k)
{
	struct frame frame;

	if (!fd_read_all(k->library, &frame, sizeof(frame)) || frame.type != FRAME_FORK)
		return false;
	k->wanted += k->wanted < MOST_SPARES;
	k->due = clock_after(--k->ahead == MOST_SPARES - 1 ? CALM_MS : 0);
	return true;
}

static void reap(const struct zygote *k)
{
	struct signalfd_siginfo ignored;

	fd_read(k->signals, &ignored, sizeof(ignored));
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
}

/* True in a child. */
static bool serve(struct zygote *k, struct run *run)
{
	struct pollfd polled[] = {
		{k->library, POLLIN, 0}, {run->host, POLLIN, 0}, {k->signals, POLLIN, 0}};

	for (;;) {
		const int64_t due = k->ahead < k->wanted ? k->due : CLOCK_NEVER;

		if (poll(polled, 3, clock_poll_timeout(due)) < 0 || polled[1].revents ||
		    (polled[0].revents && !serve_fork_request(k)))
			return false;
		if (polled[2].revents)
			reap(k);
		if (k->ahead < k->wanted && clock_now() >= k->due && offer(k, run))
			return true;
	}
}

void platform_reside(struct run *run)
{
	struct zygote k = {.library = run->control, .due = CLOCK_NEVER};
	sigset_t child;

	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	k.signals = signalfd(-1, &child, SFD_CLOEXEC);
	run->zygote = fd_for_process(getpid());
	if (k.signals < 0 || run->zygote < 0 || run->host < 0 || !fd_pipe(k.lifeline) ||
	    setsid() < 0)
		_exit(1);
	if (serve(&k, run))
		return;
	/* Runs that have begun go on. */
	shutdown(k.library, SHUT_RDWR);
	fd_close(&k.lifeline[1]);
	while (wait(NULL) > 0 || errno == EINTR)
		;
	_exit(0);
}
