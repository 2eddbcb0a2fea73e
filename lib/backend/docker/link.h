/*
 * The link is a channel between the monitor and the container's init, for what an engine cannot
 * carry: the spawner's socket inwards, and sockets of the container's network outwards.
 *
 * The monitor mounts a listening socket into the container, and accepts one connection. Init sends
 * MESSAGE_WAITING with a token that only the container was given, and starts nothing before the
 * answer, MESSAGE_GO. It exits when the link closes.
 */
#pragma once

#include "supervisor/run.h"

#define DOCKER_LINK_NAME "link" /* in the folder of the masks */

/* Each descriptor may be -1. */
struct link {
	int listener, channel;
	bool is_up; /* init has shown the token */
	char token[33];
	/* servers.c */
	int diagnostics; /* a NETLINK_SOCK_DIAG socket of the container's network */
	int64_t look_due;
	struct server {
		unsigned int port;
		uint32_t inode;
	} * servers;
	size_t server_count;
};

static inline bool link_is_needed(const struct sandbox_plan *plan)
{
	return plan_is_live(plan) || plan->ports.count;
}

/* link.c, in the monitor. */

/* Makes the socket in the working directory. */
int link_listen(struct link *link, sbx_error **err);
/* What to poll before link_serve(), or -1. */
int link_fd(const struct link *link);
/* False if some other process has connected. */
bool link_serve(struct link *link, struct run *run, const char *container_id);
/* Refuses the run, for which no link can be had because of `cause`. */
int link_refuse(const struct sandbox_plan *plan, const char *cause, sbx_error **err);

/* linux/servers.c */

/*
 * In the monitor: sends a MESSAGE_SERVER for each new one, and sets link->look_due. That goes by
 * way of init if the link is up.
 */
void servers_look(struct link *link, int supervisor, const char *container_id);
/* In init: the child of the spawner that is above a holder of that socket, or 0. */
pid_t servers_find_reaper(pid_t spawner, int64_t inode);
