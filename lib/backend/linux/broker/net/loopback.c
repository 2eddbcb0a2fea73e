/*
 * A private loopback, made out of the host's. Sockets are tied to that interface, and reach a port
 * only if none but the command's sockets have it.
 */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>

#include "backend/linux/broker/net/net.h"

enum {
	LOOPBACK_INDEX = 1,
	ONE_PART = 8 /* sockets that surely fit */
};

/* Who has a port. */
enum {
	COMMAND = 1 << 0,
	HOST = 1 << 1,
	UNKNOWN = 1 << 2
};

static const uint8_t families[] = {AF_INET, AF_INET6};

typedef void socket_visitor(const struct inet_diag_msg *socket, void *context);

/* False if the list could not be read to its end. */
static bool list_sockets(int diag, const struct inet_diag_req_v2 *wanted, socket_visitor *visit,
			 void *context)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
		     *wanted};
	_Alignas(struct nlmsghdr) char reply[32768];
	ssize_t left;
	int error;

	if (!fd_send_all(diag, &request, sizeof(request)))
		return false;
	while ((left = fd_read(diag, reply, sizeof(reply))) > 0) {
		for (struct nlmsghdr *part = (void *)reply; NLMSG_OK(part, (size_t)left);
		     part = NLMSG_NEXT(part, left)) {
			if (part->nlmsg_type == SOCK_DIAG_BY_FAMILY) {
				visit(NLMSG_DATA(part), context);
				continue;
			}
			memcpy(&error, NLMSG_DATA(part), sizeof(error));
			return part->nlmsg_type == NLMSG_DONE && !error;
		}
	}
	return false;
}

struct census {
	const struct run *run;
	int holders, count;
};

static void count_holder(const struct inet_diag_msg *socket, void *context)
{
	const uint32_t *halves = socket->id.idiag_cookie;
	const uint64_t cookie = halves[0] | (uint64_t)halves[1] << 32;
	struct census *census = context;

	census->holders |= own_has(census->run, OWN_SOCKET, cookie) ? COMMAND : HOST;
	census->count++;
}

/* Asks about every address and both families, since the kernel's choice of socket is intricate. */
static int holders_of(const struct run *run, unsigned int port, bool datagram)
{
	AUTO_FD diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	struct inet_diag_req_v2 wanted = {.sdiag_protocol = datagram ? IPPROTO_UDP : IPPROTO_TCP,
					  .idiag_states = datagram ? ~0U : 1U << TCP_LISTEN,
					  .id.idiag_sport = htons((uint16_t)port)};
	struct census census = {.run = run};

	for (size_t i = 0; i < sizeof(families); i++) {
		int before;

		wanted.sdiag_family = families[i];
		census.count = 0;
		/* A long list comes in parts, and skips sockets if others close meanwhile. */
		do {
			before = census.count;
			census.count = 0;
			if (!list_sockets(diag, &wanted, count_holder, &census))
				return UNKNOWN;
		} while (census.holders == COMMAND && census.count != before &&
			 (before || census.count > ONE_PART));
	}
	return census.holders;
}

static void keep_if_same(const struct inet_diag_msg *socket, void *context)
{
	struct inet_diag_msg *found = context;

	if (socket->idiag_inode == found->idiag_inode)
		*found = *socket;
}

bool loopback_find_name(ino_t inode, bool of_peer, struct address *name)
{
	/* Listeners are listed quickly, and the others only by a walk over a large table. */
	static const uint32_t states[] = {1U << TCP_LISTEN,
					  ~(1U << TCP_LISTEN | 1U << TCP_TIME_WAIT)};
	AUTO_FD diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	struct inet_diag_msg found = {.idiag_inode = (uint32_t)inode};

	for (size_t i = 0; i < 4 && !found.idiag_family; i++)
		list_sockets(diag,
			     &(struct inet_diag_req_v2){.sdiag_family = families[i % 2],
							.sdiag_protocol = IPPROTO_TCP,
							.idiag_states = states[i / 2]},
			     keep_if_same, &found);
	const uint32_t *address = of_peer ? found.id.idiag_dst : found.id.idiag_src;

	memset(name, 0, sizeof(*name));
	name->any.sa_family = found.idiag_family;
	name->ipv4.sin_port = of_peer ? found.id.idiag_dport : found.id.idiag_sport;
	name->length = found.idiag_family == AF_INET ? sizeof(name->ipv4) : sizeof(name->ipv6);
	if (found.idiag_family == AF_INET)
		memcpy(&name->ipv4.sin_addr, address, sizeof(name->ipv4.sin_addr));
	else
		memcpy(&name->ipv6.sin6_addr, address, sizeof(name->ipv6.sin6_addr));
	return found.idiag_family != 0;
}

bool loopback_can_tell(const struct run *run)
{
	AUTO_FD fd = fd_socket(AF_INET, SOCK_STREAM);

	return loopback_tie(fd) &&
	       !((holders_of(run, 1, false) | holders_of(run, 1, true)) & UNKNOWN);
}

bool loopback_tie(int fd)
{
	const int index = LOOPBACK_INDEX;

	return sock_option(fd, SO_BINDTOIFINDEX) == index ||
	       setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &index, sizeof(index)) == 0;
}

bool loopback_governs(const struct notification *notif, const struct sock *sock)
{
	return (notif->conditions & FILTER_LOOPBACK) &&
	       (sock->domain == AF_INET || sock->domain == AF_INET6);
}

int loopback_track(const struct run *run, int fd)
{
	uint64_t cookie;

	if (getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)}) < 0)
		return errno;
	return own_add(run, OWN_SOCKET, cookie) ? 0 : ENOBUFS;
}

bool loopback_is_own(const struct run *run, const struct endpoint *endpoint)
{
	/* A container's resolver is reached by address translation, whoever has the port. */
	return endpoint->port && endpoint->port != DNS_PORT &&
	       holders_of(run, endpoint->port, endpoint->datagram) == COMMAND;
}

bool loopback_is_taken(const struct run *run, unsigned int port)
{
	return holders_of(run, port, false) & HOST;
}

bool loopback_count_as_server(const struct run *run, int fd)
{
	return loopback_track(run, fd) == 0;
}

unsigned int loopback_find_server(const struct run *run, unsigned int port)
{
	const struct endpoint real = {.port = renumber_to_real(run, port)};

	return loopback_is_own(run, &real) ? real.port : 0;
}

static int permit_datagrams(const struct run *run, const struct sock *sock, struct address *address,
			    const struct endpoint *to, enum action action)
{
	const bool is_kept = vacant_is_kept(run, to->port);

	/* Connecting to port 0 only asks for a route, and sending there fails. */
	if (!to->port || (!is_kept && loopback_is_own(run, to)))
		return 0;
	if (to->port == DNS_PORT || (!is_kept && holders_of(run, to->port, true)))
		return ECONNREFUSED;
	/* Port 0 is closed for good, so it can stand in for one that we may not bind. */
	if (action == DO_CONNECT && !vacant_keep(run, sock, address, to))
		address->ipv4.sin_port = 0;
	address->is_closed = action == DO_SEND;
	return 0;
}

/* The errors are those that a network namespace gives. */
int loopback_permit(const struct notification *notif, const struct sock *sock,
		    struct address *address)
{
	const struct run *run = notif->run;
	struct endpoint to = {address->ipv6.sin6_addr, ntohs(address->ipv4.sin_port),
			      sock->type == SOCK_DGRAM};
	const bool binds = notif->call->action == DO_BIND;

	if (address->any.sa_family == AF_INET)
		to.address = address_of_ipv4(&address->ipv4.sin_addr);
	else if (address->any.sa_family != AF_INET6)
		return EAFNOSUPPORT;
	if (!address_is_local(&to.address))
		return binds ? EADDRNOTAVAIL : ENETUNREACH;
	if (!to.datagram && binds)
		renumber_add(notif->run, to.port);
	if (!to.datagram) {
		to.port = renumber_to_real(run, to.port);
		address->ipv4.sin_port = htons((uint16_t)to.port);
	}
	/* While the host's service is down, the proxy would bring its credential to the command. */
	if (binds && !to.datagram && run->plan.has_credentials &&
	    hosts_forwards_port(strv_items(&run->plan.hosts), to.port))
		return EADDRINUSE;
	/* With SO_REUSEPORT the command could take over the host's clients. */
	if (binds && to.port && (holders_of(run, to.port, to.datagram) & ~COMMAND))
		return EADDRINUSE;
	if (!to.datagram)
		return binds || loopback_is_own(run, &to) ? 0 : ECONNREFUSED;
	if (binds)
		vacant_release(run, to.port);
	else
		TRY_ERRNO(permit_datagrams(run, sock, address, &to, notif->call->action));
	/* A datagram's sender gets a port too, and answers go there. */
	return loopback_track(run, sock->fd);
}
