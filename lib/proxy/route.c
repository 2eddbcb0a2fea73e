/* Deciding on a destination, and reaching it. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "proxy/proxy.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	MOST_ADDRESSES = 16,
	STAGGER_MS = 250,
	CONNECT_MS = 30000,
};

struct addresses {
	struct in6_addr list[MOST_ADDRESSES];
	int count;
};

static const char *const *allowed;
static struct upstream upstreams[2]; /* for plain requests, and for CONNECT */
static const char *bypassed;

bool route_start(const char *const *entries)
{
	const char *const urls[] = {getenv("http_proxy"), getenv("https_proxy")};

	allowed = entries;
	bypassed = getenv("no_proxy");
	return (!urls[0] || upstream_parse(urls[0], &upstreams[0])) &&
	       (!urls[1] || upstream_parse(urls[1], &upstreams[1]));
}

/* Gives NULL, or why there is no address. */
static const char *look_up(const struct destination *to, struct addresses *found)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *answers;
	int rc;

	found->count = destination_addresses(to, found->list);
	if (found->count)
		return NULL;
	rc = getaddrinfo(to->name, NULL, &hints, &answers);
	if (rc != 0)
		return gai_strerror(rc);
	for (const struct addrinfo *at = answers; at && found->count < MOST_ADDRESSES;
	     at = at->ai_next)
		found->count += address_from_socket(at->ai_addr, &found->list[found->count]);
	freeaddrinfo(answers);
	return found->count ? NULL : "it has no address";
}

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

static int refuse(const struct destination *to, const struct destination *needed, const char *why,
		  struct route *route)
{
	bool is_fit =
		!needed->is_literal || address_classify(&needed->address) != ADDRESS_LINK_LOCAL;

	snprintf(route->why, sizeof(route->why), "%s %s%s%s", destination_spell(to).text, why,
		 is_fit ? "; to allow it: hosts=" : "",
		 is_fit ? destination_spell(needed).text : "");
	report_denial(to, is_fit ? needed : NULL);
	return 403;
}

/* Whoever runs a name's zone could point it at this machine or its network. */
static int keep_permitted(const struct destination *to, struct addresses *found, bool needs_all,
			  struct route *route)
{
	struct destination refused = {0};
	int kept = 0;

	for (int i = 0; i < found->count; i++) {
		const struct destination address = destination_of(&found->list[i], to->port);

		if (address_classify(&found->list[i]) == ADDRESS_PUBLIC ||
		    hosts_find(allowed, &address))
			found->list[kept++] = found->list[i];
		else if (!refused.port)
			refused = address;
	}
	found->count = kept;
	return kept && !(needs_all && refused.port) ? 0
						    : refuse(to, &refused,
							     "is allowed, but has a loopback, "
							     "private or link-local address that "
							     "is not",
							     route);
}

static int fail(const struct destination *to, const char *cause, struct route *route)
{
	snprintf(route->why, sizeof(route->why), "cannot reach %s%s: %s",
		 route->upstream ? "the host's proxy " : "", destination_spell(to).text, cause);
	return 502;
}

int route_open(const struct destination *to, bool is_connect, struct route *route)
{
	const struct upstream *upstream = &upstreams[is_connect];
	struct addresses found;
	const char *cause;
	bool goes_upstream;
	int status;

	*route = (struct route){.fd = -1};
	/* Before any look-up, which would itself carry a message out. */
	if (!hosts_find(allowed, to))
		return refuse(to, to, "is not among the hosts that the sandbox may reach", route);
	cause = look_up(to, &found);
	/* Behind a proxy, outside names often do not resolve. */
	goes_upstream = upstream->at.port && !upstream_is_bypassed(bypassed, to) &&
			!upstream_is_bypassed("localhost", to) &&
			(cause || address_classify(&found.list[0]) != ADDRESS_LOOPBACK);
	/* It is given the name, and may pick any of the addresses. */
	if (!cause && (status = keep_permitted(to, &found, goes_upstream, route)))
		return status;
	if (goes_upstream) {
		route->upstream = upstream;
		to = &upstream->at;
		cause = look_up(to, &found);
	}
	if (!cause && (route->fd = connect_to_any(&found, to->port)) < 0)
		cause = errno == ECONNREFUSED ? "connection refused"
			: errno == ETIMEDOUT  ? "timed out"
					      : "no route, or no resources";
	return cause ? fail(to, cause, route) : 0;
}
