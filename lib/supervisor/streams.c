#include "supervisor/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "supervisor/backend_ops.h"
#include "util/fd.h"

#define CUT_MARK "\n[sbx: %" PRId64 " bytes dropped]\n"

enum {
	CHUNK = 64 * 1024,
	MOST_LAST_READS = 1024, /* more than a pipe holds, so that no escaped writer can hold us */
	MOST_CONTINUATIONS = 3	/* in a UTF-8 character */
};

/* Takes the descriptor, and fails if it is -1. */
static bool replace(struct command *command, int stream, int fd)
{
	if (command->standard[stream] > STDERR_FILENO)
		fd_close(&command->standard[stream]);
	return (command->standard[stream] = fd) >= 0;
}

static bool open_terminal(struct command *command)
{
	struct streams *streams = &command->streams;
	const int slave = command->standard[STDIN_FILENO];
	struct buf *input = &command->input;

	if (!replace(command, STDOUT_FILENO, fd_dup(slave)) ||
	    !replace(command, STDERR_FILENO, fd_dup(slave)))
		return false;
	if (!command->plan.capture)
		return true;
	/* Ctrl-D ends a terminal's input at the start of a line, and elsewhere only flushes. */
	if (input->length && input->data[input->length - 1] != '\n')
		buf_add(input, "\4", 1);
	buf_add(input, "\4", 1);
	for (int i = STDIN_FILENO; i <= STDOUT_FILENO; i++)
		if (command->plan.capture & BIT(i))
			streams->fds[i] = streams->master;
	streams->slave = fd_dup(slave);
	return !input->failed && streams->slave >= 0 && fd_set_nonblocking(streams->master);
}

static bool open_pipe(struct command *command, int stream)
{
	const int theirs = stream != STDIN_FILENO;
	int ends[2];

	if (!fd_pipe(ends))
		return false;
	command->streams.fds[stream] = ends[!theirs];
	return replace(command, stream, ends[theirs]) && fd_set_nonblocking(ends[!theirs]);
}

static bool is_one_file(int a, int b)
{
	struct stat first, second;

	return a >= 0 && b >= 0 && fstat(a, &first) == 0 && fstat(b, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool open_pipes(struct command *command, bool in_container)
{
	int *standard = command->standard;
	const bool is_relayed = command->serial;
	/* Two relays to one place would change the order of what the command writes. */
	const bool is_shared = is_relayed && is_one_file(standard[1], standard[2]);

	for (int i = 0; i < STANDARD_STREAMS; i++) {
		if (command->plan.capture & BIT(i)) {
			if (!open_pipe(command, i))
				return false;
		} else if (i == STDERR_FILENO &&
			   (command->plan.merge ||
			    (is_shared && command->streams.relays[0].to >= 0))) {
			return replace(command, i, standard[1] < 0 ? -1 : fd_dup(standard[1])) ||
			       standard[1] < 0;
		} else if (i && is_relayed &&
			   !relay_open(&command->streams.relays[i - 1], &standard[i],
				       in_container)) {
			return false;
		} else if (!i && is_relayed && in_container) {
			if (!relay_open_input(&command->streams.input_relay, &standard[i]))
				return false;
		}
	}
	return true;
}

int streams_open(const struct run *run, struct command *command, sbx_error **err)
{
	bool ok =
		command->plan.pty ? open_terminal(command) : open_pipes(command, run->ops->monitor);

	command->streams.limit = (size_t)run->plan.setting[KEY_OUTPUT];
	for (int i = 0; ok && i < STANDARD_STREAMS; i++)
		ok = command->standard[i] < 0 ||
		     (fstat(command->standard[i], &command->given[i]) == 0 &&
		      (command->given_flags[i] = fcntl(command->standard[i], F_GETFL)) >= 0);
	/* A path that starts at a folder on the host's mounts never meets the sandbox's. */
	for (int i = 0; ok && run->plan.access.namespaces && i < STANDARD_STREAMS; i++)
		if (S_ISDIR(command->given[i].st_mode))
			return error_set(
				err, SBX_EUNSUPPORTED,
				"fail-closed: descriptor %d is a folder, from which any path "
				"would lead past the policy",
				i);
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot open the command's streams");
}

bool streams_place(struct command *command)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		if (command->standard[i] > STDERR_FILENO && dup2(command->standard[i], i) < 0)
			return false;
	for (int i = 0; i < STANDARD_STREAMS; i++)
		replace(command, i, i);
	return true;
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
	if (streams->fds[stream] == streams->master)
		streams->fds[stream] = -1;
	else
		fd_close(&streams->fds[stream]);
}

static void feed(struct streams *streams, const struct buf *input)
{
	ssize_t sent =
		write(streams->fds[0], input->data + streams->fed, input->length - streams->fed);

	if (sent > 0)
		streams->fed += (size_t)sent;
	if (streams->fed == input->length || (sent < 0 && errno != EAGAIN && errno != EINTR))
		end_stream(streams, STDIN_FILENO);
}

/* Once the buffer is full, its first half stays and its second half is a ring. */
static void keep(struct command *command, int which, const char *bytes, size_t length)
{
	struct streams *streams = &command->streams;
	struct buf *kept = &command->report.output[which];
	const size_t limit = streams->limit, head = limit / 2, tail = limit - head;
	size_t *wrap = &streams->wrap[which], step = MIN(limit - kept->length, length);

	buf_add(kept, bytes, step);
	streams->printed[which] += (int64_t)length;
	for (size_t done = step; done < length && tail && !kept->failed; done += step) {
		step = MIN(tail - *wrap, length - done);
		memcpy(kept->data + head + *wrap, bytes + done, step);
		*wrap = (*wrap + step) % tail;
	}
}

static bool collect(struct command *command, int stream)
{
	char bytes[CHUNK];
	ssize_t got = fd_read(command->streams.fds[stream], bytes, sizeof(bytes));

	if (got > 0)
		keep(command, stream - 1, bytes, (size_t)got);
	else if (got == 0 || errno != EAGAIN)
		end_stream(&command->streams, stream);
	return got > 0;
}

void streams_poll(struct command *command, struct polling *polling)
{
	struct streams *streams = &command->streams;

	for (int i = 0; i < STANDARD_STREAMS; i++)
		polling_add(polling, command->concluded ? -1 : streams->fds[i],
			    i ? POLLIN : POLLOUT, &streams->ready[i]);
	for (int i = 0; i < 2; i++)
		relay_poll(&streams->relays[i], polling);
	relay_poll(&streams->input_relay, polling);
}

void streams_serve(struct command *command)
{
	struct streams *streams = &command->streams;

	if (streams->ready[0])
		feed(streams, &command->input);
	relay_serve(&streams->input_relay);
	for (int i = 1; i < STANDARD_STREAMS; i++) {
		if (streams->ready[i])
			collect(command, i);
		relay_serve(&streams->relays[i - 1]);
	}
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

bool streams_finish(struct command *command)
{
	struct streams *streams = &command->streams;
	struct report *report = &command->report;
	int64_t *const dropped[] = {&report->stdout_dropped, &report->stderr_dropped};
	struct buf *kept = report->output;

	for (int i = 0; i < 2; i++) {
		for (int reads = 0; reads < MOST_LAST_READS && streams->fds[i + 1] >= 0; reads++)
			if (!collect(command, i + 1))
				break;
		if (!kept[i].failed && streams->printed[i] > (int64_t)kept[i].length)
			*dropped[i] = mark_cut(&kept[i], streams->wrap[i], streams->printed[i]);
	}
	return !kept[0].failed && !kept[1].failed;
}

void streams_drain(struct command *command)
{
	struct streams *streams = &command->streams;

	end_stream(streams, STDIN_FILENO);
	relay_clear(&streams->input_relay);
	fd_close(&streams->slave);
	for (int i = 1; i < STANDARD_STREAMS; i++)
		if (streams->fds[i] == streams->master)
			streams->fds[i] = -1;
		else if (streams->fds[i] >= 0)
			streams->relays[i - 1].from = fd_take(&streams->fds[i]);
	/* The host may go on reading its terminal for as long as it has the process. */
	if (streams->master >= 0 && command->event_requests < 0 && streams->relays[0].from < 0 &&
	    fd_set_nonblocking(streams->master))
		streams->relays[0].from = fd_take(&streams->master);
}
