#include "protocol/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "util/fd.h"

/* macOS has no packets, but never splits a write that is below a stream's low-water mark. */
_Static_assert(sizeof(struct message) <= 2048, "a message must arrive whole");

bool channel_send(int channel, const struct message *message)
{
	return fd_send_all(channel, message, sizeof(*message));
}

bool channel_send_fd(int channel, const struct message *message, int fd)
{
	struct iovec parts[2] = {{(void *)message, sizeof(*message)}};

	/*
	 * The seccomp filter allows MSG_DONTROUTE, since no one could answer a notification before
	 * the listener arrives. The filter of an outer libsbx refuses the flag.
	 */
	return wire_sendmsg(channel, parts, &fd, 1, MSG_DONTROUTE) == sizeof(*message) ||
	       (errno == EPERM && wire_sendmsg(channel, parts, &fd, 1, 0) == sizeof(*message));
}

int channel_receive(int channel, struct message *message, int *fd)
{
	const struct iovec part = {message, sizeof(*message)};
	ssize_t got = wire_recvmsg(channel, part, fd, fd != NULL, MSG_DONTWAIT);

	/* A peer that left a message unread resets us once, with its own messages still queued. */
	if (got < 0 && errno == ECONNRESET)
		got = wire_recvmsg(channel, part, fd, fd != NULL, MSG_DONTWAIT);
	if (got < 0 && errno == EAGAIN)
		return 0;
	if (got != sizeof(*message)) {
		errno = got < 0 ? errno : ECONNRESET;
		return -1;
	}
	message->text[sizeof(message->text) - 1] = '\0';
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
