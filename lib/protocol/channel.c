#include "protocol/channel.h"

#include <errno.h>
#include <poll.h>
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
	_Static_assert(sizeof(struct message) <= 2048, "a note must arrive whole");
	return fd_socketpair(SOCK_STREAM, ends);
#else
	return fd_socketpair(SOCK_SEQPACKET, ends);
#endif
}

bool channel_send(int channel, const struct message *message)
{
	return fd_send_all(channel, message, sizeof(*message));
}

bool channel_send_fd(int channel, const struct message *message, int fd)
{
	union rights rights = {0};
	struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, sizeof(*message)},
				.msg_iovlen = 1,
				.msg_control = &rights,
				.msg_controllen = sizeof(rights)};

	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	/* The filter lets this flag by: no one could answer a trap before the listener arrives. */
	if (sendmsg(channel, &header, MSG_NOSIGNAL | MSG_DONTROUTE) == sizeof(*message))
		return true;
	/* The filter of an outer libsbx refuses it. */
	return errno == EPERM && sendmsg(channel, &header, MSG_NOSIGNAL) == sizeof(*message);
}

int channel_receive(int channel, struct message *message, int *fd)
{
	union rights rights = {0};
	struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof(*message)},
				.msg_iovlen = 1,
				.msg_control = fd ? &rights : NULL,
				.msg_controllen = fd ? sizeof(rights) : 0};
	ssize_t got = recvmsg(channel, &header, MSG_DONTWAIT);

	/* A peer that left a note unread resets us once, with its own notes still queued. */
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(channel, &header, MSG_DONTWAIT);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (got != sizeof(*message)) {
		errno = got < 0 ? errno : ECONNRESET;
		return -1;
	}
	message->text[sizeof(message->text) - 1] = '\0';
	if (fd)
		*fd = -1;
	if (fd && header.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return 1;
}

bool channel_await(int channel, struct message *message)
{
	return poll(&(struct pollfd){channel, POLLIN, 0}, 1, -1) > 0 &&
	       channel_receive(channel, message, NULL) > 0;
}

void channel_fail(int channel, const sbx_error *error)
{
	struct message message = {.type = MESSAGE_FAILED, .value = errno};

	snprintf(message.text, sizeof(message.text), "%s", error->message);
	if (channel < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", message.text);
	else
		channel_send(channel, &message);
	_exit(1);
}
