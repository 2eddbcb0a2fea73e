/* Where a socket may connect or send to. */
#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>

#include "backend/linux/broker/net/net.h"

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

static int redirect_to_loopback(struct notification *notif, const struct sock *sock,
				struct address *address)
{
	struct in6_addr to;

	if (sock->type == SOCK_STREAM && address_from_socket(&address->any, &to) &&
	    hosts_forwards(strv_items(&notif->run->plan.hosts), &to, ntohs(address->ipv4.sin_port)))
		return 0;
	return loopback_permit(notif, sock, address);
}

int destination_permit(struct notification *notif, const struct sock *sock, struct address *address)
{
	const bool connects = notif->call->action == DO_CONNECT;
	struct sockaddr_nl netlink;
	struct destination to;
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
	else if (to_proxy_applies(notif, sock, address, &to))
		error = to_proxy_redirect(notif, sock, address, &to);
	else if (loopback_governs(notif, sock))
		error = redirect_to_loopback(notif, sock, address);
	else
		return 0;
	/* An abstract name in a namespace of its own was not judged, and may be the host's too. */
	notif->cleared = !error && (sock->domain != AF_UNIX || address_path(address) ||
				    !notif->run->plan.access.namespaces);
	return error;
}
