#include "plan/wire.h"

#include <errno.h>
#include <string.h>

#include "util/fd.h"

bool wire_send(int fd, enum frame_type type, int value, const void *bytes, size_t length)
{
	const struct frame frame = {type, value, length};

	return fd_send_all(fd, &frame, sizeof(frame)) && fd_send_all(fd, bytes, length);
}

bool wire_send_record(int fd, enum frame_type type, const struct field *fields, const void *record)
{
	struct frame frame = {.type = type};
	struct strv words = {0};
	struct buf bytes = {0};
	bool ok = record_encode(fields, record, &words);

	for (size_t i = 0; i < words.count; i++)
		frame.length += strlen(words.items[i]) + 1;
	/* One write, so that the reader wakes once. */
	buf_add(&bytes, &frame, sizeof(frame));
	for (size_t i = 0; i < words.count; i++)
		buf_add(&bytes, words.items[i], strlen(words.items[i]) + 1);
	errno = ENOMEM;
	ok = ok && !bytes.failed && fd_send_all(fd, bytes.data, bytes.length);
	strv_clear(&words);
	buf_clear(&bytes);
	return ok;
}

bool wire_receive(int fd, struct frame *frame, struct buf *bytes)
{
	enum {
		STEP = 1 << 20
	};

	buf_clear(bytes);
	if (!fd_read_all(fd, frame, sizeof(*frame)))
		return false;
	/* In steps, so that memory follows what arrives and not what a garbled header claims. */
	while (bytes->length < frame->length) {
		uint64_t left = frame->length - bytes->length;
		size_t step = left < STEP ? (size_t)left : STEP;
		char *space = buf_reserve(bytes, step);

		if (!space || !fd_read_all(fd, space, step))
			return false;
		buf_commit(bytes, step);
	}
	return true;
}

int wire_decode_record(const struct buf *bytes, const struct field *fields, void *record,
		       sbx_error **err)
{
	int rc = 0;

	for (size_t at = 0; rc == 0 && at < bytes->length; at += strlen(bytes->data + at) + 1)
		rc = record_decode(fields, (const char *const[]){bytes->data + at, NULL}, record,
				   err);
	return rc;
}
