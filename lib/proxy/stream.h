/*
 * One end of a connection, as the HTTP side reads and writes it: a socket that does not block,
 * perhaps with TLS over it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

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
	short wants; /* POLLIN or POLLOUT: what the last call that gave EAGAIN waits for */
};
