#include "helper/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "plan/wire.h"
#include "util/fd.h"

enum {
	CHUNK = 64 * 1024
};

static bool open_terminal(struct streams *streams)
{
	struct run *run = streams->run;
	const struct buf *input = &run->input;

	if (dup2(STDIN_FILENO, STDOUT_FILENO) < 0 || dup2(STDIN_FILENO, STDERR_FILENO) < 0)
		return false;
	if (!run->plan.capture)
		return true;
	/*
	 * A terminal's input ends with Ctrl-D at the start of a line; elsewhere that only
	 * flushes.
	 */
	if (input->length && input->data[input->length - 1] != '\n')
		buf_add(&run->input, "\4", 1);
	buf_add(&run->input, "\4", 1);
	for (int i = STDIN_FILENO; i <= STDOUT_FILENO; i++)
		if (run->plan.capture & BIT(i))
			streams->fds[i] = WIRE_PTY_FD;
	streams->slave = fd_dup(STDIN_FILENO);
	return !input->failed && streams->slave >= 0 && fd_set_nonblocking(WIRE_PTY_FD);
}

static bool open_pipe(struct streams *streams, int stream)
{
	int ends[2], theirs = stream != STDIN_FILENO;
	bool ok;

	if (!fd_pipe(ends))
		return false;
	streams->fds[stream] = ends[!theirs];
	ok = dup2(ends[theirs], stream) >= 0 && fd_set_nonblocking(ends[!theirs]);
	fd_close(&ends[theirs]);
	return ok;
}

int streams_open(struct streams *streams, struct run *run, sbx_error **err)
{
	bool ok = true;

	*streams = (struct streams){.run = run, .fds = {-1, -1, -1}, .slave = -1};
	if (run->plan.pty)
		ok = open_terminal(streams);
	for (int i = 0; ok && !run->plan.pty && i < 3; i++)
		ok = !(run->plan.capture & BIT(i)) || open_pipe(streams, i);
	if (ok && run->plan.merge)
		ok = dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
	for (int i = 0; ok && i < 3; i++)
		ok = fstat(i, &run->given[i]) == 0 &&
		     (run->given_flags[i] = fcntl(i, F_GETFL)) >= 0;
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot open the command's streams");
}

void streams_release(bool keep_stderr)
{
	/* Replaced and not closed, so that nothing that is opened later takes their place. */
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd < (keep_stderr ? 2 : 3); fd++)
		if (dup2(null, fd) < 0)
			close(fd);
	fd_close(&null);
}

static void end_stream(struct streams *streams, int stream)
{
	if (streams->run->plan.pty)
		streams->fds[stream] = -1;
	else
		fd_close(&streams->fds[stream]);
}

static void feed(struct streams *streams)
{
	const struct buf *input = &streams->run->input;
	ssize_t sent =
		write(streams->fds[0], input->data + streams->fed, input->length - streams->fed);

	if (sent > 0)
		streams->fed += (size_t)sent;
	if (streams->fed == input->length || (sent < 0 && errno != EAGAIN && errno != EINTR))
		end_stream(streams, STDIN_FILENO);
}

/* Once the buffer is full, its first half stays and its second half is a ring. */
static void keep(struct streams *streams, int which, const char *bytes, size_t length)
{
	struct report *report = &streams->run->report;
	struct buf *kept = &report->output[which];
	size_t limit = (size_t)streams->run->plan.output, head = limit / 2, tail = limit - head;
	size_t *wrap = &streams->wrap[which];
	size_t step = limit - kept->length < length ? limit - kept->length : length;

	buf_add(kept, bytes, step);
	report->truncated |= step < length;
	for (size_t done = step; done < length && tail && !kept->failed; done += step) {
		step = tail - *wrap < length - done ? tail - *wrap : length - done;
		memcpy(kept->data + head + *wrap, bytes + done, step);
		*wrap = (*wrap + step) % tail;
	}
}

static bool collect(struct streams *streams, int stream)
{
	static char bytes[CHUNK];
	ssize_t got = fd_read(streams->fds[stream], bytes, sizeof(bytes));

	if (got > 0)
		keep(streams, stream - 1, bytes, (size_t)got);
	else if (got == 0 || errno != EAGAIN)
		end_stream(streams, stream);
	return got > 0;
}

void streams_want(const struct streams *streams, struct pollfd polled[3])
{
	for (int i = 0; i < 3; i++)
		polled[i] = (struct pollfd){streams->fds[i], i ? POLLIN : POLLOUT, 0};
}

void streams_serve(struct streams *streams, const struct pollfd polled[3])
{
	if (polled[0].revents)
		feed(streams);
	for (int i = 1; i < 3; i++)
		if (polled[i].revents)
			collect(streams, i);
}

static void reverse(char *from, char *to)
{
	while (from + 1 < to) {
		char byte = *from;

		*from++ = *--to;
		*to = byte;
	}
}

bool streams_finish(struct streams *streams)
{
	/* More than a pipe holds; a writer that got away must not keep us here. */
	enum {
		MOST_READS = 1024
	};
	struct buf *kept = streams->run->report.output;

	for (int i = 0; i < 2; i++) {
		char *ring;

		for (int reads = 0; reads < MOST_READS && streams->fds[i + 1] >= 0; reads++)
			if (!collect(streams, i + 1))
				break;
		if (!streams->wrap[i])
			continue;
		ring = kept[i].data + kept[i].length / 2;
		reverse(ring, ring + streams->wrap[i]);
		reverse(ring + streams->wrap[i], kept[i].data + kept[i].length);
		reverse(ring, kept[i].data + kept[i].length);
	}
	return !kept[0].failed && !kept[1].failed;
}
