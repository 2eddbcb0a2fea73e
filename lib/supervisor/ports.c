#include "supervisor/ports.h"

#include <errno.h>
#include <sys/socket.h>

#include "access/hosts.h"
#include "supervisor/backend_ops.h"
#include "util/fd.h"

enum {
	MOST_PICKS = 64
};

/* Stores the port that the kernel picks for 0. */
static int listen_on(const char *host, unsigned int *port)
{
	struct sockaddr_storage at;
	struct in6_addr address;

	address_parse(host, &address);
	socklen_t length = address_to_socket(&address, *port, &at);
	AUTO_FD fd = fd_socket(at.ss_family, SOCK_STREAM);

	/* The closed connections of an earlier run must not keep the port. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&at, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&at, &length) < 0)
		return -1;
	*port = ntohs(((struct sockaddr_in *)&at)->sin_port);
	return fd_take(&fd);
}

static bool publish(const struct run *run, struct published_port *port)
{
	const struct message message = {.type = MESSAGE_PUBLISHED, .value = (int)port->sandbox};
	unsigned int number = port->host;
	AUTO_FD ipv4 = listen_on("127.0.0.1", &number);
	AUTO_FD ipv6 = ipv4 < 0 ? -1 : listen_on("::1", &number);

	/* A host may lack IPv6. */
	if (ipv4 < 0 || (ipv6 < 0 && errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT))
		return false;
	port->host = number;
	return channel_send_fd(run->proxy.socket, &message, ipv4) &&
	       (ipv6 < 0 || channel_send_fd(run->proxy.socket, &message, ipv6));
}

int ports_open(struct run *run, sbx_error **err)
{
	const struct strv *entries = &run->plan.ports;

	for (; run->port_count < entries->count; run->port_count++)
		if (run->port_count == MOST_PUBLISHED ||
		    !published_port_parse(entries->items[run->port_count],
					  &run->ports[run->port_count]))
			return error_set(err, SBX_ESETUP, "ports: the plan's list is garbled");
	/* The stated ports come first, so that none of them is picked for another entry. */
	for (size_t i = 0; i < run->port_count; i++)
		if (run->ports[i].host && !publish(run, &run->ports[i]))
			return error_errno(err, SBX_ESETUP,
					   "ports: cannot listen on port %u of the host",
					   run->ports[i].host);
	/* A port that is free for IPv4 may be taken for IPv6. */
	for (size_t i = 0; i < run->port_count; i++)
		for (int left = MOST_PICKS; !run->ports[i].host && !publish(run, &run->ports[i]);)
			if (errno != EADDRINUSE || !--left)
				return error_errno(err, SBX_ESETUP,
						   "ports: cannot pick a port of the host for %u",
						   run->ports[i].sandbox);
	return 0;
}

bool ports_is_published(const struct run *run, unsigned int port)
{
	for (size_t i = 0; i < run->port_count; i++)
		if (run->ports[i].sandbox == port)
			return true;
	return false;
}

void ports_announce(const struct run *run, struct command *command, unsigned int port)
{
	for (size_t i = 0; i < run->port_count; i++)
		if (run->ports[i].sandbox == port)
			run_event_listen(command, port, run->ports[i].host);
	if (!ports_is_published(run, port))
		run_event_listen(command, port, run->plan.network ? port : 0);
}

void ports_serve_dial(const struct run *run, const struct message *request, int asker)
{
	struct message answer = *request;

	if (!ports_is_published(run, (unsigned int)request->value))
		return;
	if (run->plan.access.namespaces)
		channel_send_fd(run->command.channel, request, asker);
	else if (run->ops->find_server &&
		 (answer.value = (int)run->ops->find_server(run, (unsigned int)request->value)))
		ports_give_socket(&answer, asker);
}

void ports_give_socket(const struct message *request, int asker)
{
	AUTO_FD fd = fd_socket(request->family == AF_INET6 ? AF_INET6 : AF_INET, SOCK_STREAM);

	if (fd >= 0)
		channel_send_fd(asker, request, fd);
}
