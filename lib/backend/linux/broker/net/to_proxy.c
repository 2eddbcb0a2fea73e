/*
 * Leading a TCP connection to the proxy: one to the proxy's own port, or one to a listed host from
 * a client that knows of no proxy. The proxy is told where that was headed, and judges it again.
 */
#include <netinet/tcp.h>

#include "backend/linux/broker/net/net.h"
#include "protocol/proxy.h"
#include "supervisor/ports.h"
#include "supervisor/proxy.h"

/* `hosts: localhost` lends the command those of the host's ports that it has no server at. */
static bool is_hosts_service(const struct notification *notif, const struct sock *sock,
			     const struct destination *to)
{
	const struct run *run = notif->run;
	const char *const *entries = strv_items(&run->plan.hosts);
	const struct endpoint at = {to->address, .port = to->port};

	/* Where the host has no server either, the client is to be refused and not reset. */
	return destination_is_loopback(to) && hosts_find(entries, to) &&
	       !hosts_forwards(entries, &to->address, to->port) &&
	       !ports_is_published(run, to->port) &&
	       !(loopback_governs(notif, sock)
			 ? loopback_find_server(run, to->port)
			 : endpoint_is_served(&at,
					      task_path((pid_t)notif->request.pid, "net").text)) &&
	       endpoint_is_served(&at, "/proc/net");
}

bool to_proxy_applies(const struct notification *notif, const struct sock *sock,
		      const struct address *address, struct destination *to)
{
	const struct run *run = notif->run;
	const unsigned int port = ntohs(address->ipv4.sin_port);
	struct in6_addr asked;

	if (!(notif->conditions & FILTER_PROXY) || sock->type != SOCK_STREAM || !port ||
	    sock->domain != address->any.sa_family || !address_from_socket(&address->any, &asked))
		return false;
	*to = stand_in_destination(run, &asked, port);
	if (port == PROXY_PORT && strcmp(to->name, "127.0.0.1") == 0) {
		to->port = 0;
		return true;
	}
	if (address_is_local(&asked))
		return is_hosts_service(notif, sock, to);
	/* It is the proxy that keeps a connection waiting for the host's answer. */
	return hosts_find(strv_items(&run->plan.hosts), to) ||
	       (plan_asks(&run->plan) && address_classify(&asked) != ADDRESS_LINK_LOCAL);
}

/*
 * A client of the proxy is known by its port, so it gets one now. Without namespaces the proxy is
 * on the host's loopback, and serves only the connections that it is told of.
 */
int to_proxy_redirect(struct notification *notif, const struct sock *sock, struct address *address,
		      const struct destination *to)
{
	const struct in6_addr proxy = address_of_ipv4(&(uint32_t){htonl(INADDR_LOOPBACK)});
	const struct address asked = *address;
	struct run *run = notif->run;
	struct tcp_info state = {0};
	struct attempt attempt;

	address->ipv4.sin_port = htons((uint16_t)run->plan.proxy_port);
	if (sock->domain == AF_INET) {
		address->ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	} else {
		address->ipv6.sin6_addr = proxy;
		setsockopt(sock->fd, SOL_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	}
	/* Announcing a connection that never comes would let another user's in. */
	getsockopt(sock->fd, SOL_TCP, TCP_INFO, &state, &(socklen_t){sizeof(state)});
	if (state.tcpi_state != TCP_CLOSE)
		return 0;
	struct address own = *address;

	own.ipv4.sin_port = 0;
	setsockopt(sock->fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, &(int){0}, sizeof(int));
	/* This fails if it is bound already. */
	(void)!bind(sock->fd, &own.any, own.length);
	if (getsockname(sock->fd, &own.any, &own.length) < 0 || !own.ipv4.sin_port)
		return ECONNREFUSED;
	const unsigned int port = ntohs(own.ipv4.sin_port);

	if (notif_attempt(notif, &attempt))
		proxy_track(run, port, &attempt);
	if (to->port)
		apparent_track(run, sock->fd, &asked, false);
	return proxy_announce(run, port, to->port ? destination_spell(to).text : "") ? 0
										     : ECONNREFUSED;
}
