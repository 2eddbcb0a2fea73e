#include "protocol/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "util/fd.h"

/* macOS lacks it, and the library receives no descriptor. */
#ifndef MSG_CMSG_CLOEXEC
#define MSG_CMSG_CLOEXEC 0
#endif

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(WIRE_MOST_FDS * sizeof(int))];
};

ssize_t wire_sendmsg(int socket, struct iovec parts[2], const int *fds, size_t count, int flags)
{
	union rights rights = {.space = {0}};
	const struct msghdr message = {.msg_iov = parts,
				       .msg_iovlen = 2,
				       .msg_control = count ? &rights : NULL,
				       .msg_controllen =
					       count ? CMSG_SPACE(count * sizeof(int)) : 0};
	ssize_t sent;

	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	memcpy(CMSG_DATA(&rights.header), fds, count * sizeof(int));
	while ((sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 && errno == EINTR)
		;
	return sent;
}

ssize_t wire_recvmsg(int socket, struct iovec part, int *fds, size_t count, int flags)
{
	union rights rights = {.space = {0}};
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = count ? &rights : NULL,
				 .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0};
	ssize_t got;

	while ((got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
		;
	for (size_t i = 0; i < count; i++) {
		fds[i] = -1;
		if (rights.header.cmsg_type == SCM_RIGHTS &&
		    rights.header.cmsg_len >= CMSG_LEN((i + 1) * sizeof(int)))
			memcpy(&fds[i], CMSG_DATA(&rights.header) + i * sizeof(int), sizeof(int));
	}
	return got;
}

bool wire_send(int fd, enum frame_type type, int value, const void *bytes, size_t length)
{
	return wire_send_fds(fd, type, value, NULL,
			     &(struct buf){.data = (char *)bytes, .length = length});
}

bool wire_send_fd(int fd, enum frame_type type, int sent, const struct buf *bytes)
{
	return wire_send_fds(fd, type, 0, (const int[]){sent, -1, -1}, bytes);
}

bool wire_send_fds(int fd, enum frame_type type, int value, const int *fds, const struct buf *bytes)
{
	struct frame frame = {type, value, bytes ? bytes->length : 0};
	/* One write, so that the reader wakes once. */
	struct iovec parts[] = {{&frame, sizeof(frame)},
				{bytes ? bytes->data : NULL, frame.length}};
	int present[WIRE_MOST_FDS];
	size_t count = 0;

	for (int i = 0; fds && i < WIRE_MOST_FDS; i++)
		if (fds[i] >= 0) {
			frame.value |= 1 << i;
			present[count++] = fds[i];
		}
	/* A socket never splits anything as small as the header. */
	const ssize_t sent = wire_sendmsg(fd, parts, present, count, 0) - (ssize_t)sizeof(frame);
	if (sent < 0)
		return false;
	return !bytes || !frame.length ||
	       fd_send_all(fd, bytes->data + sent, bytes->length - (size_t)sent);
}

static bool receive_bytes(int fd, const struct frame *frame, struct buf *bytes)
{
	/* In steps, so that memory follows what arrives and not what a garbled header claims. */
	while (bytes->length < frame->length) {
		const size_t step = (size_t)MIN(frame->length - bytes->length, 1 << 20);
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

static bool receive_header(int fd, struct frame *frame, int fds[WIRE_MOST_FDS], int flags)
{
	int present[WIRE_MOST_FDS], *next = present;

	*frame = (struct frame){0};
	const ssize_t got = wire_recvmsg(fd, (struct iovec){frame, sizeof(*frame)}, present,
					 WIRE_MOST_FDS, flags);
	bool ok = got == sizeof(*frame);

	if (!ok && got >= 0)
		errno = ECONNRESET;
	for (int i = 0; i < WIRE_MOST_FDS; i++) {
		fds[i] = -1;
		if (frame->value & 1 << i)
			ok &= (fds[i] = fd_lift(*next++)) >= 0;
	}
	return ok;
}

bool wire_receive_fds(int fd, struct frame *frame, int fds[WIRE_MOST_FDS], struct buf *bytes)
{
	return receive_header(fd, frame, fds, 0) &&
	       (bytes ? receive_bytes(fd, frame, bytes) : !frame->length);
}

int wire_receive_part(int fd, struct incoming *incoming)
{
	struct frame *frame = &incoming->frame;
	struct buf *bytes = &incoming->bytes;

	if (!frame->type && !receive_header(fd, frame, incoming->fds, MSG_DONTWAIT))
		return !frame->type && (errno == EAGAIN || errno == ENOMEM) ? 0 : -1;
	if (bytes->length == frame->length)
		return 1;
	const size_t step = (size_t)MIN(frame->length - bytes->length, 1 << 20);
	char *space = buf_reserve(bytes, step);
	const ssize_t got = space ? recv(fd, space, step, MSG_DONTWAIT) : 0;

	if (got <= 0)
		return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
	buf_commit(bytes, (size_t)got);
	return bytes->length == frame->length;
}

void incoming_clear(struct incoming *incoming)
{
	for (int i = 0; incoming->frame.type && i < WIRE_MOST_FDS; i++)
		fd_close(&incoming->fds[i]);
	buf_clear(&incoming->bytes);
	incoming->frame = (struct frame){0};
}

int wire_send_part(int fd, struct outgoing *outgoing)
{
	struct buf *bytes = &outgoing->bytes;
	const ssize_t sent =
		bytes->failed ? 0
			      : send(fd, bytes->data + outgoing->sent,
				     bytes->length - outgoing->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

	outgoing->sent += (size_t)MAX(sent, 0);
	if (sent > 0 ? outgoing->sent < bytes->length
		     : sent < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	buf_clear(bytes);
	outgoing->sent = 0;
	return sent > 0 ? 1 : -1;
}

bool wire_encode_fields(const struct field *fields, const void *object, struct buf *bytes)
{
	AUTO_STRV words = {0};
	const bool ok = fields_encode(fields, object, &words);

	for (size_t i = 0; i < words.count; i++)
		buf_add(bytes, words.items[i], strlen(words.items[i]) + 1);
	errno = ENOMEM;
	return ok && !bytes->failed;
}

int wire_decode_fields(const struct buf *bytes, const struct field *fields, void *object,
		       sbx_error **err)
{
	for (size_t at = 0; at < bytes->length; at += strlen(bytes->data + at) + 1)
		TRY(fields_decode_word(fields, bytes->data + at, object, err));
	return 0;
}
