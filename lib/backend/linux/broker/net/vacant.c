/*
 * A UDP socket can be connected to a port that no one has. It then sends unseen, and would reach a
 * server that the host starts there later. So the broker keeps that port for as long as the socket
 * lives, or until the command binds it. As in abstract.c, an epoll set tells which sockets live.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "backend/linux/broker/net/net.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	MOST_PORTS = 256,
	SWEEP_MS = 10
};

static struct port {
	int fd;
	struct endpoint at;
	bool wanted;
} ports[MOST_PORTS];
static size_t count;
static int clients = -1;

static void drop(struct port *port)
{
	fd_close(&port->fd);
	*port = ports[--count];
}

static void sweep(void)
{
	char line[256];
	FILE *list;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", clients);
	list = count ? fopen(line, "re") : NULL;
	if (!list)
		return;
	for (size_t i = 0; i < count; i++)
		ports[i].wanted = false;
	while (fgets(line, sizeof(line), list)) {
		const char *data = strstr(line, "data:");
		const unsigned long number = data ? strtoul(data + strlen("data:"), NULL, 16) : 0;

		for (size_t i = 0; i < count; i++)
			ports[i].wanted |= ports[i].at.port == number;
	}
	for (size_t i = count; !ferror(list) && i-- > 0;)
		if (!ports[i].wanted)
			drop(&ports[i]);
	fclose(list);
}

void vacant_sweep(void)
{
	static int64_t due;

	if (count && clock_now() >= due) {
		sweep();
		due = clock_after(SWEEP_MS);
	}
}

void vacant_release(unsigned int number)
{
	for (size_t i = count; i-- > 0;)
		if (ports[i].at.port == number)
			drop(&ports[i]);
}

void vacant_clear(void)
{
	while (count)
		drop(ports);
}

bool vacant_is_kept(unsigned int number)
{
	for (size_t i = 0; i < count; i++)
		if (ports[i].at.port == number)
			return true;
	return false;
}

/* Connected to itself, it matches no datagram, so the kernel answers as for a closed port. */
static bool occupy(const struct address *address, const struct endpoint *at)
{
	struct sock sock = {-1, address->any.sa_family, SOCK_DGRAM};

	for (size_t i = 0; i < count; i++)
		if (ports[i].at.port == at->port &&
		    IN6_ARE_ADDR_EQUAL(&ports[i].at.address, &at->address))
			return true;
	sock.fd = count < MOST_PORTS ? fd_socket(sock.domain, SOCK_DGRAM) : -1;
	if (sock.fd < 0 || bind(sock.fd, &address->any, address->length) < 0 ||
	    connect(sock.fd, &address->any, address->length) < 0 || loopback_track(&sock) != 0) {
		fd_close(&sock.fd);
		return false;
	}
	ports[count++] = (struct port){.fd = sock.fd, .at = *at};
	return true;
}

bool vacant_keep(const struct sock *client, const struct address *address,
		 const struct endpoint *at)
{
	struct epoll_event event = {.data.u64 = at->port};

	if (clients < 0)
		clients = epoll_create1(EPOLL_CLOEXEC);
	return (epoll_ctl(clients, EPOLL_CTL_ADD, client->fd, &event) == 0 ||
		(errno == EEXIST && epoll_ctl(clients, EPOLL_CTL_MOD, client->fd, &event) == 0)) &&
	       occupy(address, at);
}
