/* Deciding on a destination, and reaching it. */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "protocol/channel.h"
#include "protocol/dns.h"
#include "proxy/proxy.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	STAGGER_MS = 250,
	CONNECT_MS = 30000,
};

static int begin_connecting(const struct in6_addr *address, unsigned int port)
{
	struct sockaddr_storage to;
	socklen_t length = address_to_socket(address, port, &to);
	int fd = fd_socket(to.ss_family, SOCK_STREAM);

	if (fd >= 0 && (!fd_set_nonblocking(fd) ||
			(connect(fd, (struct sockaddr *)&to, length) < 0 && errno != EINPROGRESS)))
		fd_close(&fd);
	return fd;
}

/* Starts on the next address while the others are still silent, since a family may be broken. */
static int connect_to_any(const struct addresses *addresses, unsigned int port)
{
	const int64_t deadline = clock_after(CONNECT_MS);
	struct pollfd tries[MOST_ADDRESSES];
	int started = 0, pending = 0, cause = ETIMEDOUT, fd = -1;

	while (fd < 0 && (pending || started < addresses->count) && clock_now() < deadline) {
		if (started < addresses->count) {
			tries[started] = (struct pollfd){
				begin_connecting(&addresses->list[started], port), POLLOUT, 0};
			if (tries[started++].fd < 0) {
				cause = errno;
				continue;
			}
			pending++;
		}
		poll(tries, (nfds_t)started,
		     started < addresses->count ? STAGGER_MS : clock_poll_timeout(deadline));
		for (int i = 0; fd < 0 && i < started; i++) {
			if (tries[i].fd < 0 || !tries[i].revents)
				continue;
			if (getsockopt(tries[i].fd, SOL_SOCKET, SO_ERROR, &cause,
				       &(socklen_t){sizeof(cause)}) == 0 &&
			    !cause)
				fd = fd_dup(tries[i].fd);
			fd_close(&tries[i].fd);
			pending--;
		}
	}
	while (started)
		fd_close(&tries[--started].fd);
	if (fd >= 0)
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	errno = cause;
	return fd;
}

/* Tells the supervisor, with the grant that `needed` would take. Gives 0 if the host allows it. */
static int refuse(struct connection *connection, const struct destination *to,
		  const struct destination *needed, const char *why)
{
	const bool suggests =
		!needed->is_literal || address_classify(&needed->address) != ADDRESS_LINK_LOCAL;
	const struct destination_text target = destination_spell(to),
				      grant = suggests ? destination_spell(needed)
						       : (struct destination_text){""};
	struct message message = {.type = MESSAGE_DENIED, .value = (int)connection->client_port};

	snprintf(connection->why, sizeof(connection->why), "%s %s%s%s", target.text, why,
		 suggests ? "; to allow it: hosts=" : "", grant.text);
	snprintf(message.text, sizeof(message.text), "%s%s%s", target.text,
		 suggests ? " hosts=" : "", grant.text);
	int ends[2] = {-1, -1};

	fd_socketpair(CHANNEL_TYPE, ends);
	AUTO_FD answer = ends[0];

	pthread_mutex_lock(&connection->proxy->channel_lock);
	channel_send_fd(CHANNEL_FD, &message, ends[1]);
	pthread_mutex_unlock(&connection->proxy->channel_lock);
	fd_close(&ends[1]);
	/* The end of the run does not wait for a connection that leads nowhere yet. */
	connection->proxy->senders -= connection->is_sending;
	const bool is_yes = answer >= 0 && channel_await(answer, &message) &&
			    message.type == MESSAGE_ALLOW &&
			    strv_add(&connection->granted, grant.text);

	connection->proxy->senders += connection->is_sending;
	return is_yes ? 0 : 403;
}

static bool is_allowed(const struct connection *connection, const struct destination *to)
{
	struct proxy *proxy = connection->proxy;

	pthread_mutex_lock(&proxy->allowed_lock);
	const bool found = hosts_find(strv_items(&proxy->allowed), to);

	pthread_mutex_unlock(&proxy->allowed_lock);
	return found || hosts_find(strv_items(&connection->granted), to);
}

/*
 * Whoever runs a name's zone could point it at this machine or its network. Drops such addresses
 * unless they are listed, and gives the first that was dropped, or one with port 0.
 */
static struct destination keep_permitted(const struct connection *connection, unsigned int port,
					 struct addresses *found)
{
	struct destination dropped = {0};
	int kept = 0;

	for (int i = 0; i < found->count; i++) {
		const struct destination address = destination_of(&found->list[i], port);

		if (address_classify(&found->list[i]) == ADDRESS_PUBLIC ||
		    is_allowed(connection, &address))
			found->list[kept++] = found->list[i];
		else if (!dropped.port)
			dropped = address;
	}
	found->count = kept;
	return dropped;
}

int route_open(struct connection *connection, const struct destination *to, bool is_connect)
{
	struct proxy *proxy = connection->proxy;
	const struct upstream *upstream = &proxy->upstreams[is_connect];
	struct addresses found;

	/* This check precedes the look-up, which would itself carry a message out. */
	if (!is_allowed(connection, to) &&
	    refuse(connection, to, to, "is not among the hosts that the sandbox may reach"))
		return 403;
	const bool may_go_upstream = upstream->at.port &&
				     !upstream_is_bypassed(proxy->bypassed, to) &&
				     !upstream_is_bypassed("localhost", to);
	/* Behind a proxy, outside names often do not resolve, or get no answer at all. */
	const char *cause =
		may_go_upstream ? look_up_briefly(proxy, to, &found) : look_up(to, &found);

	/* Inside another sandbox, only that one's proxy has the real addresses, and it checks them.
	 */
	if (may_go_upstream && !cause && upstream->at.port == PROXY_PORT &&
	    destination_is_loopback(&upstream->at) &&
	    dns_stand_in_number(&found.list[0]) < DNS_STAND_INS)
		cause = "it has only a stand-in address";
	const bool goes_upstream =
		may_go_upstream && (cause || address_classify(&found.list[0]) != ADDRESS_LOOPBACK);
	const struct destination dropped = keep_permitted(connection, to->port, &found);

	/* The host's proxy is given the name, and may pick any of the addresses. */
	if (!cause && (!found.count || (goes_upstream && dropped.port)))
		return refuse(connection, to, &dropped,
			      "is allowed, but has a loopback, private or link-local address "
			      "that is not")
			       ? 403
			       : route_open(connection, to, is_connect);
	if (goes_upstream) {
		connection->upstream = upstream;
		to = &upstream->at;
		cause = look_up(to, &found);
	}
	if (!cause && (connection->server = connect_to_any(&found, to->port)) >= 0)
		return 0;
	if (!cause)
		cause = errno == ECONNREFUSED ? "connection refused"
			: errno == ETIMEDOUT  ? "timed out"
					      : "no route, or no resources";
	snprintf(connection->why, sizeof(connection->why), "cannot reach %s%s: %s",
		 goes_upstream ? "the host's proxy " : "", destination_spell(to).text, cause);
	return 502;
}
