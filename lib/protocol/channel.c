#include "protocol/channel.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/fd.h"

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

bool channel_open(int ends[2])
{
#ifdef __APPLE__
	/* It has no packets, but never splits a write that is below a stream's low-water mark. */
	_Static_assert(sizeof(struct note) <= 2048, "a note must arrive whole");
	return fd_socketpair(SOCK_STREAM, ends);
#else
	return fd_socketpair(SOCK_SEQPACKET, ends);
#endif
}

bool channel_send(int channel, const struct note *note)
{
	return fd_send_all(channel, note, sizeof(*note));
}

bool channel_send_fd(int channel, const struct note *note, int fd)
{
	union rights rights = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)note, sizeof(*note)},
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights)};

	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	/* The filter lets this flag by: no one could answer a trap before the listener arrives. */
	return sendmsg(channel, &message, MSG_NOSIGNAL | MSG_DONTROUTE) == sizeof(*note);
}

int channel_receive(int channel, struct note *note, int *fd)
{
	union rights rights = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){note, sizeof(*note)},
				 .msg_iovlen = 1,
				 .msg_control = fd ? &rights : NULL,
				 .msg_controllen = fd ? sizeof(rights) : 0};
	ssize_t got = recvmsg(channel, &message, MSG_DONTWAIT);

	/* A peer that left a note unread resets us once, with its own notes still queued. */
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(channel, &message, MSG_DONTWAIT);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (got != sizeof(*note)) {
		errno = got < 0 ? errno : ECONNRESET;
		return -1;
	}
	note->text[sizeof(note->text) - 1] = '\0';
	if (fd)
		*fd = -1;
	if (fd && message.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return 1;
}

void channel_fail(int channel, const sbx_error *error)
{
	struct note note = {.type = NOTE_FAILED, .value = errno};

	snprintf(note.text, sizeof(note.text), "%s", error->message);
	if (channel < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", note.text);
	else
		channel_send(channel, &note);
	_exit(1);
}
