#include "backend/docker/link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "supervisor/descriptors.h"
#include "util/clock.h"
#include "util/fd.h"

int link_listen(struct link *link, sbx_error **err)
{
	const struct sockaddr_un at = {.sun_family = AF_UNIX, .sun_path = DOCKER_LINK_NAME};
	unsigned char bytes[sizeof(link->token) / 2];

	if (getentropy(bytes, sizeof(bytes)) < 0 ||
	    (link->listener = fd_socket(AF_UNIX, CHANNEL_TYPE)) < 0 ||
	    bind(link->listener, (const struct sockaddr *)&at, sizeof(at)) < 0 ||
	    chmod(at.sun_path, S_IRUSR | S_IWUSR) < 0 || listen(link->listener, 1) < 0 ||
	    !fd_set_nonblocking(link->listener))
		return error_errno(err, SBX_ESETUP, "cannot make a socket for the container");
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(link->token + 2 * i, 3, "%02x", bytes[i]);
	return 0;
}

int link_fd(const struct link *link)
{
	return link->listener >= 0 ? link->listener : link->channel;
}

static bool admit(struct link *link)
{
	link->channel = accept(link->listener, NULL, NULL);
	if (link->channel < 0)
		return errno == EAGAIN || errno == EINTR;
	fd_close(&link->listener);
	return fcntl(link->channel, F_SETFD, FD_CLOEXEC) == 0 && fd_set_nonblocking(link->channel);
}

/* A live sandbox's one passed descriptor is the spawner's socket. */
static bool release_init(const struct link *link, struct command *first)
{
	const struct message go = {.type = MESSAGE_GO};
	const bool sent = first->passed_count
				  ? channel_send_fd(link->channel, &go, first->passed[0].fd)
				  : channel_send(link->channel, &go);

	descriptors_release(first);
	return sent;
}

bool link_serve(struct link *link, struct run *run, const char *container_id)
{
	struct message message;
	int got = 0, fd;

	if (link->listener >= 0 && !admit(link))
		return false;
	while (link->channel >= 0 && (got = channel_receive(link->channel, &message, &fd)) > 0) {
		AUTO_FD received = fd;

		if (!link->is_up) {
			if (strcmp(message.text, link->token) != 0 ||
			    !release_init(link, &run->command))
				return false;
			link->is_up = true;
			link->diagnostics = fd_take(&received);
			link->look_due = clock_now();
		} else if (message.type == MESSAGE_READY) {
			snprintf(message.text, sizeof(message.text), "%s", container_id);
			channel_send(run->command.channel, &message);
		} else if (message.type == MESSAGE_FAILED || message.type == MESSAGE_SERVER) {
			channel_send(run->command.channel, &message);
		}
	}
	if (got < 0)
		fd_close(&link->channel);
#ifdef __linux__
	if (clock_now() >= link->look_due)
		servers_look(link, run->command.channel, container_id);
#endif
	return true;
}

int link_refuse(const struct sandbox_plan *plan, const char *cause, sbx_error **err)
{
	return error_set(err, SBX_EUNSUPPORTED, "fail-closed: docker cannot %s here: %s",
			 plan_is_live(plan) ? "keep a live sandbox" : "publish ports", cause);
}
