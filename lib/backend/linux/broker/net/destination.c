/* Where a socket may connect or send to. */
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "backend/linux/broker/net/net.h"
#include "protocol/proxy.h"
#include "supervisor/proxy.h"

enum {
	NAME_AT = offsetof(struct sockaddr_un, sun_path)
};

int sock_option(int fd, int option)
{
	int value;

	return getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)}) ? -1 : value;
}

int sock_take(struct notification *notif, struct sock *sock)
{
	const int number = (int)notif_arg(notif, 'F');

	notif->close_held = wait_close;
	sock->fd = notif->conditions & FILTER_NO_GETFD ? socket_copy_take(notif, number)
						       : caller_take(notif, number);
	if (sock->fd < 0 || (sock->domain = sock_option(sock->fd, SO_DOMAIN)) < 0)
		return errno;
	return outcome(sock->type = sock_option(sock->fd, SO_TYPE));
}

int address_read(const struct notification *notif, uint64_t where, uint64_t length,
		 struct address *address)
{
	memset(address, 0, sizeof(*address));
	address->length = (socklen_t)length;
	if (address->length >= sizeof(address->bytes))
		return EINVAL;
	if (!address->length)
		return 0;
	return notif_read(notif, where, address->bytes, address->length) && notif_is_live(notif)
		       ? 0
		       : EFAULT;
}

const char *address_path(const struct address *address)
{
	return address->any.sa_family == AF_UNIX && address->bytes[NAME_AT] &&
			       address->length <= sizeof(address->local)
		       ? address->bytes + NAME_AT
		       : NULL;
}

static int redirect_to_file(struct notification *notif, struct address *address)
{
	struct place at;

	TRY_ERRNO(walk(notif, AT_FDCWD, address_path(address), END_FOLLOW, &at));
	if (at.fd < 0)
		return ENOENT;
	if (!S_ISSOCK(at.st.st_mode))
		return ECONNREFUSED;
	address->is_own = own_holds(notif->run, &at.st);
	/* Servers tell a stale socket by this error, and then replace it. */
	if (!address->is_own && permit(notif, ACT_CONNECT, &at) != 0)
		return access_socket_is_live(link_to(at.fd).text) ? EACCES : ECONNREFUSED;
	address->local = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->local.sun_path, sizeof(address->local.sun_path), "%s",
		 link_to(at.fd).text);
	address->length = sizeof(address->local);
	return 0;
}

static int permit_unix(struct notification *notif, const struct sock *sock, struct address *address)
{
	const struct sandbox_plan *plan = &notif->run->plan;

	if (address_path(address))
		return redirect_to_file(notif, address);
	if (address->any.sa_family != AF_UNIX || address->length <= NAME_AT ||
	    address->bytes[NAME_AT])
		return EINVAL;
	address->is_own = (plan->access.namespaces && !plan->network) ||
			  abstract_is_own(notif->run, sock, address);
	return address->is_own ? 0 : ECONNREFUSED;
}

static bool leads_to_proxy(const struct run *run, const struct sock *sock,
			   const struct address *address)
{
	struct in6_addr to;

	return run->plan.proxy_port && sock->type == SOCK_STREAM &&
	       address_from_socket(&address->any, &to) &&
	       ntohs(address->ipv4.sin_port) == PROXY_PORT &&
	       strcmp(destination_of(&to, 0).name, "127.0.0.1") == 0;
}

/*
 * A client of the proxy is known by its port, so it gets one now. Without namespaces the proxy is
 * on the host's loopback, and serves only the connections that it is told of.
 */
static int redirect_to_proxy(struct notification *notif, const struct sock *sock,
			     struct address *address)
{
	struct run *run = notif->run;
	struct address own = *address;
	struct tcp_info state = {0};
	struct attempt attempt;

	address->ipv4.sin_port = htons((uint16_t)run->plan.proxy_port);
	/* Announcing a connection that never comes would let another user's in. */
	getsockopt(sock->fd, SOL_TCP, TCP_INFO, &state, &(socklen_t){sizeof(state)});
	if (state.tcpi_state != TCP_CLOSE)
		return 0;
	own.ipv4.sin_port = 0;
	setsockopt(sock->fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, &(int){0}, sizeof(int));
	/* This fails if it is bound already. */
	(void)!bind(sock->fd, &own.any, own.length);
	if (getsockname(sock->fd, &own.any, &own.length) < 0)
		return ECONNREFUSED;
	const unsigned int port = ntohs(own.ipv4.sin_port);

	if (run->plan.access.grantable && notif_attempt(notif, &attempt))
		proxy_track(run, port, &attempt);
	return run->plan.access.namespaces || proxy_announce(run, port) ? 0 : ECONNREFUSED;
}

static int redirect_to_loopback(struct notification *notif, const struct sock *sock,
				struct address *address)
{
	struct in6_addr to;

	if (leads_to_proxy(notif->run, sock, address))
		return redirect_to_proxy(notif, sock, address);
	if (sock->type == SOCK_STREAM && address_from_socket(&address->any, &to) &&
	    hosts_forwards(strv_items(&notif->run->plan.hosts), &to, ntohs(address->ipv4.sin_port)))
		return 0;
	return loopback_permit(notif, sock, address);
}

int destination_permit(struct notification *notif, const struct sock *sock, struct address *address)
{
	const bool connects = notif->call->action == DO_CONNECT;
	struct sockaddr_nl netlink;
	int error;

	/* This family only disconnects. */
	if (connects && address->any.sa_family == AF_UNSPEC)
		return 0;
	if (sock->domain == AF_NETLINK) {
		memcpy(&netlink, address->bytes, sizeof(netlink));
		/* A message with an address is sent with our rights over the namespace. */
		if (!connects)
			address->length = 0;
		return netlink.nl_pid || netlink.nl_groups ? EPERM : 0;
	}
	if (sock->domain == AF_UNIX)
		error = permit_unix(notif, sock, address);
	else if (loopback_governs(notif, sock))
		error = redirect_to_loopback(notif, sock, address);
	else if (connects && notif->run->plan.access.grantable &&
		 leads_to_proxy(notif->run, sock, address))
		error = redirect_to_proxy(notif, sock, address);
	else
		return 0;
	/* An abstract name in a namespace of its own was not judged, and may be the host's too. */
	notif->cleared = !error && (sock->domain != AF_UNIX || address_path(address) ||
				    !notif->run->plan.access.namespaces);
	return error;
}
