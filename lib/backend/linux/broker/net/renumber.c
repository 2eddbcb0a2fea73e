/*
 * The sandbox's own TCP port numbers, on the host's loopback. If the command binds a port that is
 * published or that someone else has, it stands for a real one above those that Linux hands out.
 * The calls that take or give an address translate between the two. Nothing is allowed by this:
 * loopback.c judges the real port.
 */
#include <stdio.h>

#include "backend/linux/broker/net/net.h"
#include "protocol/proxy.h"
#include "supervisor/ports.h"

enum {
	/* From here on a number may have come from binding port 0, and then it is a real one. */
	FIRST_EPHEMERAL = 32768,
	FIRST_REAL = PROXY_PORT + 1,
	REAL_PORTS = UINT16_MAX + 1 - FIRST_REAL
};

unsigned int renumber_to_real(const struct run *run, unsigned int port)
{
	const struct net_state *net = net_state(run);

	for (size_t i = 0; i < net->renumbered_count; i++)
		if (net->renumbered[i].own == port)
			return net->renumbered[i].real;
	return port;
}

static unsigned int to_own(const struct net_state *net, unsigned int port)
{
	for (size_t i = 0; i < net->renumbered_count; i++)
		if (net->renumbered[i].real == port)
			return net->renumbered[i].own;
	return port;
}

static bool is_taken(const struct in6_addr *wildcard, unsigned int port)
{
	struct sockaddr_storage at;
	const socklen_t length = address_to_socket(wildcard, port, &at);
	AUTO_FD fd = fd_socket(at.ss_family, SOCK_STREAM);

	/* The closed connections of an earlier run do not count. */
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	return fd >= 0 && bind(fd, (struct sockaddr *)&at, length) < 0;
}

/* An abstract name keeps other sandboxes off the port, also while the command's server restarts. */
static int reserve(unsigned int port)
{
	const struct in6_addr any_ipv4 = address_of_ipv4(&(struct in_addr){INADDR_ANY});
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	const size_t length =
		offsetof(struct sockaddr_un, sun_path) + 1 +
		(size_t)snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "sbx-port-%u", port);
	AUTO_FD fd = fd_socket(AF_UNIX, SOCK_STREAM);

	if (fd < 0 || bind(fd, (struct sockaddr *)&name, (socklen_t)length) < 0 ||
	    is_taken(&any_ipv4, port) || is_taken(&in6addr_any, port))
		return -1;
	return fd_take(&fd);
}

static bool keeps_number(const struct run *run, unsigned int port)
{
	/* The last places in the table are kept for the published ports. */
	if (ports_is_published(run, port))
		return false;
	return !port || port >= FIRST_EPHEMERAL ||
	       net_state(run)->renumbered_count >= NET_MOST_RENUMBERED ||
	       hosts_forwards_port(strv_items(&run->plan.hosts), port);
}

/* A port that stood for itself needs another number once it is published, or the host has it. */
static bool has_number(const struct run *run, unsigned int port)
{
	struct net_state *net = net_state(run);
	struct renumbered_port *entry = net->renumbered, *end = entry + net->renumbered_count;

	while (entry < end && entry->own != port)
		entry++;
	if (entry == end || entry->real != port || !loopback_is_taken(run, port))
		return entry < end;
	fd_close(&entry->reservation);
	*entry = net->renumbered[--net->renumbered_count];
	return false;
}

void renumber_add(struct run *run, unsigned int port)
{
	struct net_state *net = net_state(run);
	/* Sandboxes start at different places, so that few have to search. */
	const unsigned int start = (unsigned int)getpid() * NET_MOST_RENUMBERED + port;

	ports_take_over(run, port);
	if (has_number(run, port) || keeps_number(run, port) ||
	    loopback_is_own(run, &(struct endpoint){.port = port}))
		return;
	/* A free port stays itself, since accept() and /proc/net can only show the real one. */
	unsigned int real = port;
	int fd = ports_is_published(run, port) ? -1 : reserve(port);

	for (unsigned int i = 0; fd < 0 && i < REAL_PORTS; i++) {
		real = FIRST_REAL + (start + i) % REAL_PORTS;
		fd = real == port ? -1 : reserve(real);
	}
	if (fd >= 0) {
		net->renumbered[net->renumbered_count++] = (struct renumbered_port){port, real, fd};
		net->translates |= real != port;
	}
}

void renumber_clear(const struct run *run)
{
	for (struct net_state *net = net_state(run); net->renumbered_count;)
		fd_close(&net->renumbered[--net->renumbered_count].reservation);
}

unsigned int renumber_own_port(const struct run *run, int fd)
{
	struct address own = {.length = sizeof(own.ipv6)};

	if (getsockname(fd, &own.any, &own.length) < 0)
		return 0;
	return to_own(net_state(run), ntohs(own.ipv4.sin_port));
}

static bool read_name(struct notification *notif, bool of_peer, struct address *name)
{
	const int number = (int)notif_arg(notif, 'F');
	struct sock sock;
	struct stat st;

	name->length = sizeof(name->ipv6);
	if (!task_has_socket((pid_t)notif->request.pid, number, "TCP"))
		return false;
	/* Another thread may have put a different socket under that number since. */
	if (sock_take(notif, &sock) == 0)
		return loopback_governs(notif, &sock) && sock.type == SOCK_STREAM &&
		       (of_peer ? getpeername(sock.fd, &name->any, &name->length)
				: getsockname(sock.fd, &name->any, &name->length)) == 0;
	/* We have no copy of a socket that listens or is connected, but the kernel lists it. */
	return (notif->conditions & FILTER_NO_GETFD) &&
	       fstat(caller_file(notif, number), &st) == 0 &&
	       loopback_find_name(st.st_ino, of_peer, name);
}

int renumber_name(struct notification *notif)
{
	const struct net_state *net = net_state(notif->run);
	struct address name;
	int room;

	/* The kernel has the right answer for every other socket, and for bad arguments. */
	if (!net->translates || !read_name(notif, notif->call->action == DO_PEER_NAME, &name))
		return ANSWER_CONTINUE;
	const unsigned int real = ntohs(name.ipv4.sin_port), own = to_own(net, real);

	if (own == real || !notif_read(notif, notif_arg(notif, 'l'), &room, sizeof(room)) ||
	    room < 0)
		return ANSWER_CONTINUE;
	name.ipv4.sin_port = htons((uint16_t)own);
	TRY_ERRNO(caller_write(notif, notif_arg(notif, 'a'), name.bytes,
			       (socklen_t)room < name.length ? (socklen_t)room : name.length));
	return caller_write(notif, notif_arg(notif, 'l'), &name.length, sizeof(name.length));
}
