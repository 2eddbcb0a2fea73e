#include "protocol/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "util/fd.h"

/* macOS lacks it, and has no resident helper to get a descriptor from. */
#ifndef MSG_CMSG_CLOEXEC
#define MSG_CMSG_CLOEXEC 0
#endif

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(WIRE_MOST_FDS * sizeof(int))];
};

bool wire_send(int fd, enum frame_type type, int value, const void *bytes, size_t length)
{
	const struct frame frame = {type, value, length};

	return fd_send_all(fd, &frame, sizeof(frame)) && fd_send_all(fd, bytes, length);
}

bool wire_encode_fields(const struct field *fields, const void *record, struct buf *bytes)
{
	struct strv words = {0};
	bool ok = fields_encode(fields, record, &words);

	for (size_t i = 0; i < words.count; i++)
		buf_add(bytes, words.items[i], strlen(words.items[i]) + 1);
	strv_clear(&words);
	errno = ENOMEM;
	return ok && !bytes->failed;
}

bool wire_send_fields(int fd, enum frame_type type, const struct field *fields, const void *record)
{
	struct buf bytes = {0};
	bool ok = wire_encode_fields(fields, record, &bytes) &&
		  wire_send_fds(fd, type, 0, (const int[]){-1, -1, -1}, &bytes);

	buf_clear(&bytes);
	return ok;
}

bool wire_send_fds(int fd, enum frame_type type, int value, const int fds[WIRE_MOST_FDS],
		   const struct buf *bytes)
{
	struct frame frame = {type, value, bytes ? bytes->length : 0};
	/* One write, so that the reader wakes once. */
	struct iovec parts[] = {{&frame, sizeof(frame)},
				{bytes ? bytes->data : NULL, frame.length}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
	union rights rights = {.header = {.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
	size_t size = 0;
	ssize_t sent;

	for (int i = 0; i < WIRE_MOST_FDS; i++) {
		if (fds[i] < 0)
			continue;
		frame.value |= 1 << i;
		memcpy(CMSG_DATA(&rights.header) + size, &fds[i], sizeof(int));
		size += sizeof(int);
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(size);
		rights.header.cmsg_len = CMSG_LEN(size);
	}
	while ((sent = sendmsg(fd, &message, MSG_NOSIGNAL)) < 0 && errno == EINTR)
		;
	/* A socket never splits anything as small as the header. */
	if (sent < (ssize_t)sizeof(frame))
		return false;
	size = (size_t)sent - sizeof(frame);
	return !bytes || size == bytes->length ||
	       fd_send_all(fd, bytes->data + size, bytes->length - size);
}

static bool receive_bytes(int fd, const struct frame *frame, struct buf *bytes)
{
	enum {
		STEP = 1 << 20
	};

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

bool wire_receive(int fd, struct frame *frame, struct buf *bytes)
{
	buf_clear(bytes);
	return fd_read_all(fd, frame, sizeof(*frame)) && receive_bytes(fd, frame, bytes);
}

bool wire_receive_fds(int fd, struct frame *frame, int fds[WIRE_MOST_FDS], struct buf *bytes)
{
	union rights rights = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){frame, sizeof(*frame)},
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights)};
	size_t size = 0;
	ssize_t got;
	bool ok;

	*frame = (struct frame){0};
	while ((got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
		;
	ok = got == sizeof(*frame);
	for (int i = 0; i < WIRE_MOST_FDS; i++) {
		fds[i] = -1;
		if (!(frame->value & 1 << i))
			continue;
		/* The kernel drops those that we have no room for. */
		if (rights.header.cmsg_type == SCM_RIGHTS &&
		    rights.header.cmsg_len >= CMSG_LEN(size + sizeof(int)))
			memcpy(&fds[i], CMSG_DATA(&rights.header) + size, sizeof(int));
		size += sizeof(int);
		ok &= (fds[i] = fd_lift(fds[i])) >= 0;
	}
	return ok && (bytes ? receive_bytes(fd, frame, bytes) : !frame->length);
}

int wire_decode_fields(const struct buf *bytes, const struct field *fields, void *record,
		       sbx_error **err)
{
	int rc = 0;

	for (size_t at = 0; rc == 0 && at < bytes->length; at += strlen(bytes->data + at) + 1)
		rc = fields_decode_word(fields, bytes->data + at, record, err);
	return rc;
}
