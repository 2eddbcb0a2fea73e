#include "proxy/stream.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/clock.h"

enum {
	SEND_MS = 10000
};

ssize_t stream_read(struct stream *stream, void *bytes, size_t most)
{
	struct buf *unread = &stream->unread;
	const size_t length = MIN(most, unread->length);

	stream->wants = POLLIN;
	if (!length)
		return stream->ops ? stream->ops->read(stream, bytes, most)
				   : read(stream->fd, bytes, most);
	memcpy(bytes, unread->data, length);
	unread->length -= length;
	memmove(unread->data, unread->data + length, unread->length + 1);
	return (ssize_t)length;
}

ssize_t stream_write(struct stream *stream, const void *bytes, size_t length)
{
	stream->wants = POLLOUT;
	return stream->ops ? stream->ops->write(stream, bytes, length)
			   : write(stream->fd, bytes, length);
}

void stream_finish(struct stream *stream)
{
	if (stream->ops)
		stream->ops->finish(stream);
	shutdown(stream->fd, SHUT_WR);
}

void stream_reset(const struct stream *stream)
{
	setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
		   sizeof(struct linger));
}

bool stream_unread(struct stream *stream, const void *bytes, size_t length)
{
	struct buf joined = {0};

	if (!length)
		return true;
	buf_add(&joined, bytes, length);
	buf_add(&joined, stream->unread.data, stream->unread.length);
	buf_clear(&stream->unread);
	stream->unread = joined;
	return !joined.failed;
}

bool stream_await(const struct stream *stream, int64_t deadline)
{
	struct pollfd polled = {stream->fd, stream->wants, 0};

	return clock_now() < deadline && poll(&polled, 1, clock_poll_timeout(deadline)) > 0;
}

bool stream_send_all(struct stream *stream, const char *bytes, size_t length)
{
	const int64_t deadline = clock_after(SEND_MS);

	for (size_t at = 0; at < length;) {
		const ssize_t sent = stream_write(stream, bytes + at, length - at);

		if (sent < 0 && (errno != EAGAIN || !stream_await(stream, deadline)))
			return false;
		at += sent > 0 ? (size_t)sent : 0;
	}
	return true;
}

void stream_clear(struct stream *stream)
{
	if (stream->ops)
		stream->ops->free(stream);
	buf_clear(&stream->unread);
	*stream = (struct stream){.fd = stream->fd};
}
