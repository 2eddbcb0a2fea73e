#include "supervisor/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "util/fd.h"

#define CUT_MARK "\n[sbx: %" PRId64 " bytes dropped]\n"

enum {
	CHUNK = 64 * 1024,
	MOST_LAST_READS = 1024, /* more than a pipe holds, so that no escaped writer can hold us */
	MOST_CONTINUATIONS = 3	/* in a UTF-8 character */
};

static bool open_terminal(struct streams *streams)
{
	struct run *run = streams->run;
	const struct buf *input = &run->input;

	if (dup2(STDIN_FILENO, STDOUT_FILENO) < 0 || dup2(STDIN_FILENO, STDERR_FILENO) < 0)
		return false;
	if (!run->command.capture)
		return true;
	/* Ctrl-D ends a terminal's input at the start of a line, and elsewhere only flushes. */
	if (input->length && input->data[input->length - 1] != '\n')
		buf_add(&run->input, "\4", 1);
	buf_add(&run->input, "\4", 1);
	for (int i = STDIN_FILENO; i <= STDOUT_FILENO; i++)
		if (run->command.capture & BIT(i))
			streams->fds[i] = WIRE_PTY_FD;
	streams->slave = fd_dup(STDIN_FILENO);
	return !input->failed && streams->slave >= 0 && fd_set_nonblocking(WIRE_PTY_FD);
}

static bool open_pipe(struct streams *streams, int stream)
{
	const int theirs = stream != STDIN_FILENO;
	int ends[2];

	if (!fd_pipe(ends))
		return false;
	AUTO_FD given = ends[theirs];

	streams->fds[stream] = ends[!theirs];
	return dup2(given, stream) >= 0 && fd_set_nonblocking(ends[!theirs]);
}

int streams_open(struct streams *streams, struct run *run, sbx_error **err)
{
	*streams = (struct streams){.run = run, .fds = {-1, -1, -1}, .slave = -1};
	bool ok = !run->command.pty || open_terminal(streams);

	for (int i = 0; ok && !run->command.pty && i < 3; i++)
		ok = !(run->command.capture & BIT(i)) || open_pipe(streams, i);
	if (ok && run->command.merge)
		ok = dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
	for (int i = 0; ok && i < 3; i++)
		ok = fstat(i, &run->given[i]) == 0 &&
		     (run->given_flags[i] = fcntl(i, F_GETFL)) >= 0;
	/* A path that starts at a folder on the host's mounts never meets the sandbox's. */
	for (int i = 0; ok && run->plan.access.namespaces && i < 3; i++)
		if (S_ISDIR(run->given[i].st_mode))
			return error_set(
				err, SBX_EUNSUPPORTED,
				"fail-closed: descriptor %d is a folder, from which any path "
				"would lead past the policy",
				i);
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
	if (streams->run->command.pty)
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
	struct buf *kept = &streams->run->report.output[which];
	const size_t limit = (size_t)streams->run->plan.setting[KEY_OUTPUT];
	const size_t head = limit / 2, tail = limit - head;
	size_t *wrap = &streams->wrap[which], step = MIN(limit - kept->length, length);

	buf_add(kept, bytes, step);
	streams->printed[which] += (int64_t)length;
	for (size_t done = step; done < length && tail && !kept->failed; done += step) {
		step = MIN(tail - *wrap, length - done);
		memcpy(kept->data + head + *wrap, bytes + done, step);
		*wrap = (*wrap + step) % tail;
	}
}

static bool collect(struct streams *streams, int stream)
{
	char bytes[CHUNK];
	ssize_t got = fd_read(streams->fds[stream], bytes, sizeof(bytes));

	if (got > 0)
		keep(streams, stream - 1, bytes, (size_t)got);
	else if (got == 0 || errno != EAGAIN)
		end_stream(streams, stream);
	return got > 0;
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

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Puts the mark between head and tail, in place of bytes of both. Gives the number dropped. */
static int64_t mark_cut(struct buf *kept, size_t wrap, int64_t printed)
{
	char mark[64];
	const size_t length = kept->length;
	size_t room = 0;

	/* The mark counts the bytes that it displaces too. */
	while (room <
	       (size_t)snprintf(NULL, 0, CUT_MARK, printed - (int64_t)length + (int64_t)room))
		room++;
	const size_t rest = length > room ? length - room : 0;
	size_t head = rest / 2, tail = rest - head;

	if (wrap) {
		char *ring = kept->data + length / 2;

		reverse(ring, ring + wrap);
		reverse(ring + wrap, kept->data + length);
		reverse(ring, kept->data + length);
	}
	/* Output that was valid UTF-8 stays so. */
	for (int i = 0; i < MOST_CONTINUATIONS; i++) {
		head -= head && continues_character(kept->data[head]);
		tail -= tail && continues_character(kept->data[length - tail]);
	}
	const int64_t dropped = printed - (int64_t)(head + tail);
	const size_t mark_length = (size_t)snprintf(mark, sizeof(mark), CUT_MARK, dropped);

	kept->length = 0;
	/* This moves nothing unless the mark is longer than the limit. */
	if (buf_reserve(kept, head + mark_length + tail)) {
		memmove(kept->data + head + mark_length, kept->data + length - tail, tail);
		memcpy(kept->data + head, mark, mark_length);
		buf_commit(kept, head + mark_length + tail);
	}
	return dropped;
}

bool streams_finish(struct streams *streams)
{
	struct report *report = &streams->run->report;
	int64_t *const dropped[] = {&report->stdout_dropped, &report->stderr_dropped};
	struct buf *kept = report->output;

	for (int i = 0; i < 2; i++) {
		for (int reads = 0; reads < MOST_LAST_READS && streams->fds[i + 1] >= 0; reads++)
			if (!collect(streams, i + 1))
				break;
		if (!kept[i].failed && streams->printed[i] > (int64_t)kept[i].length)
			*dropped[i] = mark_cut(&kept[i], streams->wrap[i], streams->printed[i]);
	}
	return !kept[0].failed && !kept[1].failed;
}
