/*
 * Addresses that count only while a socket of the command's is open. A copy of that socket would
 * keep it open. An epoll set holds no copy, and the kernel drops what is closed from it.
 *
 * An abstract unix name is the command's own only while the socket that has it is open.
 *
 * A UDP socket can be connected to a vacant port. It then sends unseen, and would reach a server
 * that the host starts there later. So the broker keeps that port while the socket is open, or
 * until the command binds the port.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "backend/linux/broker/net/net.h"
#include "util/clock.h"

enum {
	SWEEP_MS = 10
};

static bool watch(int *epoll, int fd, size_t tag)
{
	struct epoll_event event = {.data.u64 = tag};

	if (*epoll <= 0)
		*epoll = fd_lift(epoll_create1(EPOLL_CLOEXEC));
	return epoll_ctl(*epoll, EPOLL_CTL_ADD, fd, &event) == 0 ||
	       (errno == EEXIST && epoll_ctl(*epoll, EPOLL_CTL_MOD, fd, &event) == 0);
}

/* Marks the tags of the watched sockets that are still open. False if it cannot tell. */
static bool find_open(int epoll, bool *is_open, size_t tags)
{
	AUTO_BUF list = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", epoll);
	if (epoll > 0 && !buf_add_file(&list, path, SIZE_MAX))
		return false;
	for (const char *at = buf_text(&list); (at = strstr(at, "data:"));) {
		const size_t tag = strtoul(at += strlen("data:"), NULL, 16);

		if (tag < tags)
			is_open[tag] = true;
	}
	return true;
}

bool abstract_is_unnamed(const struct sock *sock)
{
	socklen_t length = 0;

	return sock->domain == AF_UNIX &&
	       getsockname(sock->fd, &(struct sockaddr){0}, &length) == 0 &&
	       length == sizeof(sa_family_t);
}

bool abstract_track(const struct run *run, const struct sock *sock)
{
	struct net_state *net = net_state(run);
	bool is_open[NET_MOST_NAMES] = {0};
	size_t slot = 0;

	if (abstract_is_unnamed(sock))
		return true;
	if (!find_open(net->name_epoll, is_open, NET_MOST_NAMES))
		return false;
	while (slot < NET_MOST_NAMES && is_open[slot])
		slot++;
	if (slot == NET_MOST_NAMES)
		return false;
	struct abstract_name *name = &net->names[slot];
	*name = (struct abstract_name){.type = sock->type, .length = sizeof(name->address)};
	return getsockname(sock->fd, (struct sockaddr *)&name->address, &name->length) == 0 &&
	       watch(&net->name_epoll, sock->fd, slot);
}

bool abstract_is_own(const struct run *run, const struct sock *sock, const struct address *address)
{
	const struct net_state *net = net_state(run);
	bool is_open[NET_MOST_NAMES] = {0};

	if (address->length > sizeof(address->local) ||
	    !find_open(net->name_epoll, is_open, NET_MOST_NAMES))
		return false;
	for (size_t i = 0; i < NET_MOST_NAMES; i++)
		if (is_open[i] && net->names[i].type == sock->type &&
		    net->names[i].length == address->length &&
		    memcmp(&net->names[i].address, address->bytes, address->length) == 0)
			return true;
	return false;
}

static void drop_port(struct net_state *net, size_t index)
{
	fd_close(&net->ports[index].fd);
	net->ports[index] = net->ports[--net->port_count];
}

static void drop_unused_ports(struct net_state *net)
{
	bool is_open[UINT16_MAX + 1] = {0};

	if (find_open(net->port_epoll, is_open, sizeof(is_open)))
		for (size_t i = net->port_count; i-- > 0;)
			if (!is_open[net->ports[i].at.port])
				drop_port(net, i);
	net->next_port_sweep = clock_after(SWEEP_MS);
}

void vacant_sweep(const struct run *run)
{
	if (net_state(run)->port_count && clock_now() >= net_state(run)->next_port_sweep)
		drop_unused_ports(net_state(run));
}

void vacant_release(const struct run *run, unsigned int port)
{
	for (size_t i = net_state(run)->port_count; i-- > 0;)
		if (net_state(run)->ports[i].at.port == port)
			drop_port(net_state(run), i);
}

void vacant_clear(const struct run *run)
{
	while (net_state(run)->port_count)
		drop_port(net_state(run), 0);
}

bool vacant_is_kept(const struct run *run, unsigned int port)
{
	for (size_t i = 0; i < net_state(run)->port_count; i++)
		if (net_state(run)->ports[i].at.port == port)
			return true;
	return false;
}

bool vacant_keep(const struct run *run, const struct sock *client, const struct address *address,
		 const struct endpoint *at)
{
	struct net_state *net = net_state(run);

	if (!watch(&net->port_epoll, client->fd, at->port))
		return false;
	for (size_t i = 0; i < net->port_count; i++)
		if (net->ports[i].at.port == at->port &&
		    IN6_ARE_ADDR_EQUAL(&net->ports[i].at.address, &at->address))
			return true;
	if (net->port_count == NET_MOST_PORTS)
		return false;
	/* A socket connected to itself matches no datagram, so the port still seems closed. */
	AUTO_FD fd = fd_socket(address->any.sa_family, SOCK_DGRAM);
	if (fd < 0 || bind(fd, &address->any, address->length) < 0 ||
	    connect(fd, &address->any, address->length) < 0 || loopback_track(run, fd) != 0)
		return false;
	net->ports[net->port_count++] = (struct vacant_port){fd_take(&fd), *at};
	return true;
}
