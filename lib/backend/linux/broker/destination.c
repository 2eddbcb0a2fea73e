/* Where a socket may connect or send to. */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "backend/linux/broker/broker.h"
#include "protocol/proxy.h"
#include "supervisor/proxy.h"

enum {
	NAME_AT = offsetof(struct sockaddr_un, sun_path)
};

int sock_take(struct trap *trap, struct sock *sock)
{
	const int number = (int)trap_arg(trap, 'F');
	socklen_t size = sizeof(int);

	trap->holds_sockets = true;
	sock->fd = trap->conditions & FILTER_BLIND ? spare_take(trap, number)
						   : caller_take(trap, number);
	if (sock->fd < 0 || getsockopt(sock->fd, SOL_SOCKET, SO_DOMAIN, &sock->domain, &size) < 0)
		return errno;
	return outcome(getsockopt(sock->fd, SOL_SOCKET, SO_TYPE, &sock->type, &size));
}

int address_read(const struct trap *trap, uint64_t where, uint64_t length, struct address *address)
{
	memset(address, 0, sizeof(*address));
	address->length = (socklen_t)length;
	if (address->length >= sizeof(address->bytes))
		return EINVAL;
	return !address->length || (trap_read(trap, where, address->bytes, address->length) &&
				    trap_is_live(trap))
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

static int aim_at_file(struct trap *trap, struct address *address)
{
	struct place at;
	int error = walk(trap, AT_FDCWD, address_path(address), END_FOLLOW, &at);

	if (error || at.fd < 0)
		return error ? error : ENOENT;
	if (!S_ISSOCK(at.st.st_mode))
		return ECONNREFUSED;
	address->is_own = own_holds(&at.st);
	/* Servers tell a stale socket by this error, and then replace it. */
	if (!address->is_own && permit(trap, ACT_CONNECT, &at) != 0)
		return judge_socket_is_live(link_to(at.fd).text) ? EACCES : ECONNREFUSED;
	address->local = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->local.sun_path, sizeof(address->local.sun_path), "%s",
		 link_to(at.fd).text);
	address->length = sizeof(address->local);
	return 0;
}

static int aim_locally(struct trap *trap, const struct sock *sock, struct address *address)
{
	const struct plan *plan = &trap->run->plan;

	if (address_path(address))
		return aim_at_file(trap, address);
	if (address->any.sa_family != AF_UNIX || address->length <= NAME_AT ||
	    address->bytes[NAME_AT])
		return EINVAL;
	address->is_own = (plan->namespaces && !plan->network) || abstract_is_own(sock, address);
	return address->is_own ? 0 : ECONNREFUSED;
}

/* The proxy is on the host's loopback, and serves only the connections that it is told of. */
static int aim_at_proxy(const struct plan *plan, const struct sock *sock, struct address *address)
{
	struct address own = *address;
	struct tcp_info state = {0};

	address->ipv4.sin_port = htons((uint16_t)plan->proxy_port);
	/* Word of a connection that never comes would let another user's in. */
	getsockopt(sock->fd, SOL_TCP, TCP_INFO, &state, &(socklen_t){sizeof(state)});
	if (state.tcpi_state != TCP_CLOSE)
		return 0;
	own.ipv4.sin_port = 0;
	setsockopt(sock->fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, &(int){0}, sizeof(int));
	/* This fails if it is bound already. */
	(void)!bind(sock->fd, &own.any, own.length);
	if (getsockname(sock->fd, &own.any, &own.length) < 0 ||
	    !gate_announce(ntohs(own.ipv4.sin_port)))
		return ECONNREFUSED;
	return 0;
}

static int aim_at_loopback(const struct trap *trap, const struct sock *sock,
			   struct address *address)
{
	const struct plan *plan = &trap->run->plan;
	const unsigned int port = ntohs(address->ipv4.sin_port);
	struct in6_addr to;

	if (!plan->proxy || sock->type != SOCK_STREAM || !address_from_socket(&address->any, &to))
		return loopback_permit(sock, address, trap->call->action);
	if (port == PROXY_PORT && strcmp(destination_of(&to, 0).name, "127.0.0.1") == 0)
		return aim_at_proxy(plan, sock, address);
	return hosts_forwards(strv_items(&plan->hosts), &to, port)
		       ? 0
		       : loopback_permit(sock, address, trap->call->action);
}

int aim(struct trap *trap, const struct sock *sock, struct address *address)
{
	const bool connects = trap->call->action == DO_CONNECT;
	struct sockaddr_nl netlink;
	int error;

	/* That only disconnects. */
	if (connects && address->any.sa_family == AF_UNSPEC)
		return 0;
	if (sock->domain == AF_NETLINK) {
		memcpy(&netlink, address->bytes, sizeof(netlink));
		/* With an address it goes by our rights, and we own the sandbox's namespace. */
		if (!connects)
			address->length = 0;
		return netlink.nl_pid || netlink.nl_groups ? EPERM : 0;
	}
	if (sock->domain == AF_UNIX)
		error = aim_locally(trap, sock, address);
	else if (loopback_governs(trap, sock))
		error = aim_at_loopback(trap, sock, address);
	else
		return 0;
	/* An abstract name in a namespace of its own was not judged, and may be the host's too. */
	trap->cleared = !error && (sock->domain != AF_UNIX || address_path(address) ||
				   !trap->run->plan.namespaces);
	return error;
}
