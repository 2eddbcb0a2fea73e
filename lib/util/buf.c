#include "util/buf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/fd.h"

char *buf_reserve(struct buf *buf, size_t extra)
{
	buf->failed |= extra > SIZE_MAX / 2 - buf->length - 1;
	if (!buf->failed && buf->length + extra >= buf->capacity) {
		const size_t capacity = MAX(buf->length + extra + 1, 2 * buf->capacity);
		char *data = realloc(buf->data, capacity);

		if (data) {
			data[buf->length] = '\0';
			buf->data = data;
			buf->capacity = capacity;
		}
		buf->failed = !data;
	}
	if (buf->failed) {
		errno = ENOMEM;
		return NULL;
	}
	return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t filled)
{
	buf->length += filled;
	buf->data[buf->length] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t length)
{
	char *space = length ? buf_reserve(buf, length) : NULL;

	if (!space)
		return;
	memcpy(space, bytes, length);
	buf_commit(buf, length);
}

void buf_vaddf(struct buf *buf, const char *format, va_list args)
{
	char *text;
	const int length = vasprintf(&text, format, args);

	if (length < 0) {
		buf->failed = true;
		return;
	}
	buf_add(buf, text, (size_t)length);
	free(text);
}

void buf_addf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vaddf(buf, format, args);
	va_end(args);
}

bool buf_add_file(struct buf *buf, const char *path, size_t limit)
{
	const size_t chunk = 4096, start = buf->length;
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return false;
	while (buf->length - start <= limit) {
		char *space = buf_reserve(buf, chunk);
		const ssize_t got = space ? fd_read(fd, space, chunk) : -1;

		if (got <= 0)
			return got == 0;
		buf_commit(buf, (size_t)got);
	}
	errno = EFBIG;
	return false;
}

const char *buf_text(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

void buf_clear(struct buf *buf)
{
	cleanup_free(&buf->data);
	*buf = (struct buf){0};
}
