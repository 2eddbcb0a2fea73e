#include "supervisor/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/platform.h"
#include "util/fd.h"

enum {
	CHUNK = 64 * 1024
};

bool relay_open(struct relay *relay, int *stream, bool files)
{
	struct stat st;
	int ends[2];

	if (*stream < 0 || fstat(*stream, &st) < 0 ||
	    !(S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode) || (files && !isatty(*stream))))
		return true;
	if (!fd_pipe(ends))
		return false;
	*relay = (struct relay){.from = ends[0], .to = *stream, .is_socket = S_ISSOCK(st.st_mode)};
	*stream = ends[1];
	if (S_ISFIFO(st.st_mode))
		platform_reopen_nonblocking(&relay->to);
	return fd_set_nonblocking(relay->from);
}

bool relay_open_input(struct relay *relay, int *stream)
{
	struct stat given, made;
	int ends[2];

	if (*stream < 0 || isatty(*stream))
		return true;
	if (!fd_pipe(ends))
		return false;
	AUTO_FD theirs = ends[0], ours = ends[1];

	if (fstat(*stream, &given) < 0 || fstat(theirs, &made) < 0 || !fd_set_nonblocking(ours))
		return false;
	if (given.st_dev != made.st_dev) {
		*relay = (struct relay){.from = *stream, .to = fd_take(&ours)};
		*stream = fd_take(&theirs);
	}
	return true;
}

void relay_poll(struct relay *relay, struct polling *polling)
{
	if (relay->waiting.length)
		polling_add(polling, relay->to, POLLOUT, &relay->ready);
	else
		polling_add(polling, relay->from, POLLIN, &relay->ready);
}

/* O_NONBLOCK on the host's own descriptor would surprise whoever else writes to it. */
static ssize_t write_now(const struct relay *relay, const char *bytes, size_t length)
{
	if (relay->is_socket)
		return send(relay->to, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (fcntl(relay->to, F_GETFL) & O_NONBLOCK)
		return write(relay->to, bytes, length);
	errno = EAGAIN;
	return poll(&(struct pollfd){relay->to, POLLOUT, 0}, 1, 0) > 0
		       ? write(relay->to, bytes, MIN(length, PIPE_BUF))
		       : -1;
}

void relay_cut(struct relay *relay)
{
	fd_close(&relay->to);
	buf_clear(&relay->waiting);
	relay->sent = 0;
}

static void flush(struct relay *relay)
{
	struct buf *waiting = &relay->waiting;
	ssize_t written = 0;

	while (relay->sent < waiting->length &&
	       (written = write_now(relay, waiting->data + relay->sent,
				    waiting->length - relay->sent)) > 0)
		relay->sent += (size_t)written;
	if (relay->sent == waiting->length)
		relay->sent = waiting->length = 0;
	/* A command whose reader has gone gets SIGPIPE, as it would outside. */
	if (written < 0 && errno != EAGAIN && errno != EINTR) {
		relay_cut(relay);
		if (!relay->is_ending)
			fd_close(&relay->from);
	} else if (!waiting->length && (relay->is_ending || relay->from < 0)) {
		relay_cut(relay);
	}
}

static void fill(struct relay *relay, size_t most)
{
	char discarded[CHUNK];
	char *space = relay->to < 0 ? discarded : buf_reserve(&relay->waiting, most);
	const ssize_t got = space ? fd_read(relay->from, space, most) : 0;

	if (got > 0 && space != discarded)
		buf_commit(&relay->waiting, (size_t)got);
	else if (got == 0 || (got < 0 && errno != EAGAIN))
		fd_close(&relay->from);
}

void relay_serve(struct relay *relay)
{
	if (relay->ready && !relay->waiting.length && relay->from >= 0)
		fill(relay, CHUNK);
	if (relay->ready && relay->to >= 0)
		flush(relay);
}

void relay_end(struct relay *relay)
{
	int unread = 0;

	if (relay->to < 0 || relay->is_ending)
		return;
	relay->is_ending = true;
	if (relay->from >= 0 && ioctl(relay->from, FIONREAD, &unread) == 0 && unread > 0)
		fill(relay, (size_t)unread);
	flush(relay);
}

void relay_clear(struct relay *relay)
{
	relay_cut(relay);
	fd_close(&relay->from);
}
