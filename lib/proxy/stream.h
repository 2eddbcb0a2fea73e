/*
 * One end of a connection, as the HTTP side reads and writes it: a socket that does not block,
 * perhaps with TLS over it.
 */
#pragma once

#include <sys/types.h>

#include "util/buf.h"

struct stream;

/*
 * What TLS supplies. None of these blocks: one that would gives -1 with errno EAGAIN, having set
 * the stream's `wants`. Any other errno means that the connection is broken.
 */
struct stream_ops {
	/* Gives 0 at the end. It is called until EAGAIN before the socket is polled. */
	ssize_t (*read)(struct stream *stream, void *bytes, size_t most);
	/* May take a part. After EAGAIN the same bytes come again, perhaps moved, and with more. */
	ssize_t (*write)(struct stream *stream, const void *bytes, size_t length);
	/* Says that nothing more will be written, if that can be said at once. */
	void (*finish)(struct stream *stream);
	/* Frees the state, and leaves the socket open. */
	void (*free)(struct stream *stream);
};

struct stream {
	int fd;
	const struct stream_ops *ops; /* NULL for plain text */
	void *state;
	short wants;	   /* POLLIN or POLLOUT: what the last call that gave EAGAIN waits for */
	struct buf unread; /* taken too early, and what stream_read() gives next */
};

/* As those of struct stream_ops, for either kind. */
ssize_t stream_read(struct stream *stream, void *bytes, size_t most);
ssize_t stream_write(struct stream *stream, const void *bytes, size_t length);
void stream_finish(struct stream *stream);
/* Has the closing of the socket reset the connection. */
void stream_reset(const struct stream *stream);
/* Puts back the end of what was just read. False without memory. */
bool stream_unread(struct stream *stream, const void *bytes, size_t length);
/* Waits for what the last call wanted. False at the deadline. */
bool stream_await(const struct stream *stream, int64_t deadline);
bool stream_send_all(struct stream *stream, const char *bytes, size_t length);
/* Leaves the socket open. */
void stream_clear(struct stream *stream);
