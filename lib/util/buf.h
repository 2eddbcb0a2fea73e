/* Growing bytes, always followed by a NUL. A failure sticks, so check once after the last write. */
#pragma once

#include <stdarg.h>

#include "util/error.h"

struct buf {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

/* Gives room for that many more bytes, or NULL. buf_commit() counts the bytes that were filled. */
char *buf_reserve(struct buf *buf, size_t extra);
void buf_commit(struct buf *buf, size_t filled);
void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_addf(struct buf *buf, const char *format, ...) PRINTF(2);
__attribute__((format(printf, 2, 0))) void buf_vaddf(struct buf *buf, const char *format,
						     va_list args);
/* Appends a file of at most limit bytes. On failure errno says why. */
bool buf_add_file(struct buf *buf, const char *path, size_t limit);
/* Never NULL. */
const char *buf_text(const struct buf *buf);
void buf_clear(struct buf *buf);
#define AUTO_BUF CLEANUP(buf_clear) struct buf
