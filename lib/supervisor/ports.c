#include "supervisor/ports.h"

#include <errno.h>
#include <sys/socket.h>

#include "access/hosts.h"
#include "supervisor/backend_ops.h"
#include "util/fd.h"

enum {
	MOST_PICKS = 64
};

enum {
	IPV4,
	IPV6,
	FAMILIES
};

int listener_open(int unbound, const struct in6_addr *address, unsigned int *port)
{
	struct sockaddr_storage at;
	socklen_t length = address_to_socket(address, *port, &at);
	AUTO_FD fd = unbound >= 0 ? unbound : fd_socket(at.ss_family, SOCK_STREAM);

	/* The closed connections of an earlier server must not keep the port. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&at, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&at, &length) < 0)
		return -1;
	*port = ntohs(((struct sockaddr_in *)&at)->sin_port);
	return fd_take(&fd);
}

void listeners_close(struct listeners *listeners)
{
	fd_close(&listeners->fd[IPV4]);
	fd_close(&listeners->fd[IPV6]);
}

/* Listens in a set of families, and gives those in which the port is in use, or -1. */
static int listen_in(unsigned int families, unsigned int *port, struct listeners *made)
{
	int in_use = 0;

	for (int i = 0; i < FAMILIES; i++) {
		struct in6_addr address;

		address_parse(i == IPV4 ? "127.0.0.1" : "::1", &address);
		if (!(families & BIT(i)) || (made->fd[i] = listener_open(-1, &address, port)) >= 0)
			continue;
		if (errno == EADDRINUSE)
			in_use |= (int)BIT(i);
		/* A host may lack IPv6. */
		else if (i == IPV4 || (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT))
			return -1;
	}
	errno = EADDRINUSE;
	return in_use;
}

bool ports_hand_over(const struct run *run, const struct published_port *port,
		     const struct listeners *listeners)
{
	const struct message message = {.type = MESSAGE_PUBLISHED, .value = (int)port->sandbox};

	for (const int *fd = listeners->fd; fd < listeners->fd + FAMILIES; fd++)
		if (*fd >= 0 && ((port->direct && !run->ops->count_as_server(run, *fd)) ||
				 !channel_send_fd(run->proxy.socket, &message, *fd)))
			return false;
	return true;
}

/* Without namespaces, a server that was there before its grant may have the host's port itself. */
static bool server_has_host_port(const struct run *run, const struct published_port *port)
{
	return run->command.started && !run->plan.access.namespaces &&
	       port->host == port->sandbox && run->ops->find_server &&
	       run->ops->find_server(run, port->sandbox) == port->host;
}

int ports_listen(const struct run *run, struct published_port *port, struct listeners *made,
		 sbx_error **err)
{
	const bool is_direct = server_has_host_port(run, port);

	/* A picked port that is free for IPv4 may be taken for IPv6. */
	for (int left = port->host ? 1 : MOST_PICKS; left-- > 0; listeners_close(made)) {
		unsigned int number = port->host;
		const int in_use = listen_in(BIT(IPV4) | BIT(IPV6), &number, made);

		if (in_use < 0)
			break;
		/* A server at another address, such as 127.0.0.2, would be lost behind ours. */
		if (is_direct == (in_use > 0)) {
			port->host = number;
			port->direct = (unsigned int)in_use;
			return 0;
		}
	}
	if (port->host)
		return error_errno(err, SBX_ESETUP, "ports: cannot listen on port %u of the host",
				   port->host);
	return error_errno(err, SBX_ESETUP, "ports: cannot pick a port of the host for %u",
			   port->sandbox);
}

static int publish(const struct run *run, struct published_port *port, sbx_error **err)
{
	AUTO_LISTENERS(listeners);

	TRY(ports_listen(run, port, &listeners, err));
	if (!ports_hand_over(run, port, &listeners))
		return error_errno(err, SBX_ESETUP, "ports: lost port %u of the host", port->host);
	return 0;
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
		if (run->ports[i].host)
			TRY(publish(run, &run->ports[i], err));
	for (size_t i = 0; i < run->port_count; i++)
		if (!run->ports[i].host)
			TRY(publish(run, &run->ports[i], err));
	return 0;
}

void ports_take_over(struct run *run, unsigned int number)
{
	for (struct published_port *port = run->ports; port < run->ports + run->port_count;
	     port++) {
		AUTO_LISTENERS(listeners);

		if (port->direct && port->sandbox == number &&
		    listen_in(port->direct, &number, &listeners) == 0) {
			port->direct = 0;
			ports_hand_over(run, port, &listeners);
		}
	}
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
		run_event_listen(command, port, run->plan.network && !run->ops->monitor ? port : 0);
}

/* Whether what listens there is the proxy, beside a server that has the other family. */
static bool leads_back(const struct run *run, const struct message *dial)
{
	for (size_t i = 0; i < run->port_count; i++)
		if (run->ports[i].host == (unsigned int)dial->value)
			return !(run->ports[i].direct &
				 BIT(dial->family == AF_INET6 ? IPV6 : IPV4));
	return false;
}

void ports_serve_dial(const struct run *run, const struct message *request, int asker)
{
	struct message answer = *request;

	if (!ports_is_published(run, (unsigned int)request->value))
		return;
	if (run->plan.access.namespaces || run->ops->monitor)
		channel_send_fd(run->command.channel, request, asker);
	else if (run->ops->find_server &&
		 (answer.value = (int)run->ops->find_server(run, (unsigned int)request->value)) &&
		 !leads_back(run, &answer))
		ports_give_socket(&answer, asker);
}

void ports_give_socket(const struct message *request, int asker)
{
	AUTO_FD fd = fd_socket(request->family == AF_INET6 ? AF_INET6 : AF_INET, SOCK_STREAM);

	if (fd >= 0)
		channel_send_fd(asker, request, fd);
}
