/*
 * Noticing a container's TCP servers. No broker sees listen() there, so the monitor asks the kernel
 * now and then. Init does not, since its work would count against limits.cpu_time.
 */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "backend/docker/link.h"
#include "supervisor/linux/proc.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/folder.h"

enum {
	LOOK_MS = 100,
	MOST_SERVERS = 1024,
	MOST_ANCESTORS = 1024
};

static bool has_port(const struct server *servers, size_t count, unsigned int port)
{
	for (size_t i = 0; i < count; i++)
		if (servers[i].port == port)
			return true;
	return false;
}

/* Appends those of one family, with each port once. */
static bool list_servers(int diagnostics, uint8_t family, struct server **servers, size_t *count)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
		{family, IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN}};
	struct nlmsghdr answer[8192 / sizeof(struct nlmsghdr)];
	struct server *grown;
	ssize_t left;

	if (send(diagnostics, &request, sizeof(request), 0) < 0)
		return false;
	while ((left = recv(diagnostics, answer, sizeof(answer), MSG_DONTWAIT)) > 0)
		for (const struct nlmsghdr *at = answer; NLMSG_OK(at, left);
		     at = NLMSG_NEXT(at, left)) {
			const struct inet_diag_msg *found = NLMSG_DATA(at);

			if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return at->nlmsg_type == NLMSG_DONE;
			const struct server server = {ntohs(found->id.idiag_sport),
						      found->idiag_inode};

			if (*count < MOST_SERVERS && !has_port(*servers, *count, server.port) &&
			    (grown = array_grow(*servers, *count, sizeof(*grown))))
				(*servers = grown)[(*count)++] = server;
		}
	return false;
}

/* A server that has started again has the same port, and another socket. */
static bool is_known(const struct link *link, const struct server *server)
{
	for (size_t i = 0; i < link->server_count; i++)
		if (link->servers[i].inode == server->inode)
			return true;
	return false;
}

void servers_look(struct link *link)
{
	struct server *servers = NULL;
	size_t count = 0;

	link->look_due = CLOCK_NEVER;
	if (link->channel < 0 || !list_servers(link->diagnostics, AF_INET, &servers, &count)) {
		free(servers);
		return;
	}
	/* A kernel may lack IPv6. */
	list_servers(link->diagnostics, AF_INET6, &servers, &count);
	for (size_t i = 0; i < count; i++)
		if (!is_known(link, &servers[i]))
			channel_send(link->channel,
				     &(struct message){MESSAGE_SERVER, (int)servers[i].port,
						       .owner = servers[i].inode});
	free(link->servers);
	link->servers = servers;
	link->server_count = count;
	link->look_due = clock_after(LOOK_MS);
}

static bool holds_socket(pid_t pid, int64_t inode)
{
	AUTO_STRV names = {0};
	struct stat st;

	folder_list(AT_FDCWD, task_path(pid, "fd").text, &names);
	for (size_t i = 0; i < names.count; i++)
		if (stat(task_fd_path(pid, (int)strtol(names.items[i], NULL, 10)).text, &st) == 0 &&
		    S_ISSOCK(st.st_mode) && (int64_t)st.st_ino == inode)
			return true;
	return false;
}

pid_t servers_find_reaper(pid_t spawner, int64_t inode)
{
	struct process *members, process = {0};
	const size_t count = proc_list_tree(&(struct process_tree){0}, &members);

	for (size_t i = 0; !process.pid && i < count; i++)
		if (holds_socket(members[i].pid, inode))
			process = members[i];
	free(members);
	for (int i = 0; i < MOST_ANCESTORS && process.parent && process.parent != spawner; i++)
		proc_read(process.parent, &process);
	return process.parent == spawner ? process.pid : 0;
}
