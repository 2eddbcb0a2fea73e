#include "util/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/event.h>
/* macOS cannot make a pipe or socket that closes on exec, so each is replaced by such a copy. */
#define pipe2(ends, flags) pipe(ends)
#undef SOCK_CLOEXEC
#define SOCK_CLOEXEC 0
#define FIRST_UNLIFTED INT_MAX
#else
#include <sys/syscall.h>
#define FIRST_UNLIFTED FD_FIRST_FREE
#endif

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int fd_take(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

int fd_dup(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, FD_FIRST_FREE);
}

int fd_lift(int fd)
{
	if (fd < 0 || fd >= FIRST_UNLIFTED)
		return fd;
	AUTO_FD low = fd;
	return fd_dup(low);
}

static bool lift_pair(const int made[2], int ends[2])
{
	ends[0] = fd_lift(made[0]);
	ends[1] = fd_lift(made[1]);
	if (ends[0] >= 0 && ends[1] >= 0)
		return true;
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return false;
}

bool fd_pipe(int ends[2])
{
	int made[2];

	return pipe2(made, O_CLOEXEC) == 0 && lift_pair(made, ends);
}

int fd_socket(int family, int type)
{
	return fd_lift(socket(family, type | SOCK_CLOEXEC, 0));
}

bool fd_socketpair(int type, int ends[2])
{
	int made[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, made) < 0)
		return false;
#ifdef SO_NOSIGPIPE
	/* Older releases of macOS ignore MSG_NOSIGNAL. */
	for (int i = 0; i < 2; i++)
		setsockopt(made[i], SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
#endif
	return lift_pair(made, ends);
}

bool fd_pty(unsigned int rows, unsigned int columns, int ends[2])
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
	int made[2] = {posix_openpt(flags), -1};
	char name[128];

	if (made[0] >= 0 && grantpt(made[0]) == 0 && unlockpt(made[0]) == 0 &&
	    ptsname_r(made[0], name, sizeof(name)) == 0)
		made[1] = open(name, flags);
	if (made[1] >= 0 && !fd_pty_resize(made[0], rows, columns))
		fd_close(&made[1]);
	return lift_pair(made, ends);
}

bool fd_pty_resize(int master, unsigned int rows, unsigned int columns)
{
	struct winsize size = {.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};

	return ioctl(master, TIOCSWINSZ, &size) == 0;
}

bool fd_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

int fd_for_process(pid_t pid)
{
#ifdef SYS_pidfd_open
	return fd_lift((int)syscall(SYS_pidfd_open, pid, 0));
#elif defined(__APPLE__)
	const struct kevent ending = {.ident = (uintptr_t)pid,
				      .filter = EVFILT_PROC,
				      .flags = EV_ADD,
				      .fflags = NOTE_EXIT};
	int queue = fd_lift(kqueue());

	if (queue >= 0 && kevent(queue, &ending, 1, NULL, 0, NULL) < 0)
		fd_close(&queue);
	return queue;
#else
	(void)pid;
	errno = ENOSYS;
	return -1;
#endif
}

ssize_t fd_read(int fd, void *bytes, size_t length)
{
	ssize_t got;

	do
		got = read(fd, bytes, length);
	while (got < 0 && errno == EINTR);
	return got;
}

bool fd_read_all(int fd, void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = fd_read(fd, (char *)bytes + done, length - done);

		if (got == 0)
			errno = ECONNRESET;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool fd_send_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t sent = send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return false;
		if (sent > 0)
			done += (size_t)sent;
	}
	return true;
}
