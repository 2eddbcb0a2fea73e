/*
 * Noticing a container's TCP servers. No broker sees listen() there, so the monitor asks the kernel
 * now and then. Init does not, since its work would count against limits.cpu_time.
 */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "backend/docker/link.h"
#include "backend/docker/monitor.h"
#include "supervisor/linux/proc.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/folder.h"

enum {
	LOOK_MS = 100,
	SLOW_LOOK_MS = 500, /* /proc goes through every connection of the machine */
	MOST_SERVERS = 1024,
	MOST_ANCESTORS = 1024
};

/* Each port is listed once. */
static void add(struct server server, struct server **servers, size_t *count)
{
	struct server *grown;

	for (size_t i = 0; i < *count; i++)
		if ((*servers)[i].port == server.port)
			return;
	if (*count < MOST_SERVERS && (grown = array_grow(*servers, *count, sizeof(*grown))))
		(*servers = grown)[(*count)++] = server;
}

/* Appends those of one family. */
static void list_servers(int diagnostics, uint8_t family, struct server **servers, size_t *count)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
		{family, IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN}};
	struct nlmsghdr answer[8192 / sizeof(struct nlmsghdr)];
	ssize_t left;

	if (send(diagnostics, &request, sizeof(request), 0) < 0)
		return;
	while ((left = recv(diagnostics, answer, sizeof(answer), MSG_DONTWAIT)) > 0)
		for (const struct nlmsghdr *at = answer; NLMSG_OK(at, left);
		     at = NLMSG_NEXT(at, left)) {
			const struct inet_diag_msg *found = NLMSG_DATA(at);

			if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return;
			add((struct server){ntohs(found->id.idiag_sport), found->idiag_inode},
			    servers, count);
		}
}

/* The same without a link. Until init runs, the process may be in the engine's network. */
static void read_servers(pid_t init, const char *file, struct server **servers, size_t *count)
{
	char port[5], state[3], inode[11];
	AUTO_BUF text = {0};
	struct process process;

	if (!init || !proc_read(init, &process) || strcmp(process.name, DOCKER_INIT_NAME) != 0 ||
	    !proc_read_file(init, file, &text))
		return;
	/* Listening sockets come first. */
	for (const char *line = strchr(buf_text(&text), '\n');
	     line &&
	     sscanf(line, " %*s %*[^:]:%4s %*s %2s %*s %*s %*s %*s %*s %10s", port, state, inode) ==
		     3 &&
	     strtol(state, NULL, 16) == TCP_LISTEN;
	     line = strchr(line + 1, '\n'))
		add((struct server){(unsigned int)strtoul(port, NULL, 16),
				    (uint32_t)strtoul(inode, NULL, 10)},
		    servers, count);
}

/* A server that has started again has the same port, and another socket. */
static bool is_known(const struct link *link, const struct server *server)
{
	for (size_t i = 0; i < link->server_count; i++)
		if (link->servers[i].inode == server->inode)
			return true;
	return false;
}

void servers_look(struct link *link, int supervisor, const char *container_id)
{
	struct server *servers = NULL;
	size_t count = 0;

	if (link->is_up) {
		list_servers(link->diagnostics, AF_INET, &servers, &count);
		list_servers(link->diagnostics, AF_INET6, &servers, &count);
	} else {
		const pid_t init = docker_find_process(container_id);

		read_servers(init, "net/tcp", &servers, &count);
		read_servers(init, "net/tcp6", &servers, &count);
	}
	for (size_t i = 0; i < count; i++)
		if (!is_known(link, &servers[i]))
			channel_send(
				link->is_up ? link->channel : supervisor,
				&(struct message){MESSAGE_SERVER, (int)servers[i].port,
						  .owner = link->is_up ? servers[i].inode : 0});
	free(link->servers);
	link->servers = servers;
	link->server_count = count;
	link->look_due = clock_after(link->is_up ? LOOK_MS : SLOW_LOOK_MS);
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
