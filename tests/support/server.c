/* SPDX-License-Identifier: MIT */
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "effects.h"
#include "live.h"

enum {
	SILENCE_MS = 20
};

static int serve(const struct sockaddr *address, size_t length, int type)
{
	int fd = socket(address->sa_family, type, 0);

	if (fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ||
	    bind(fd, address, (socklen_t)length) < 0)
		return -1;
	MUST(type == SOCK_DGRAM || listen(fd, 4) == 0);
	return fd;
}

struct server loopback_server(int family, int type)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = {.v6 = {.sin6_family = (sa_family_t)family}};
	socklen_t length = family == AF_INET ? sizeof(address.v4) : sizeof(address.v6);

	if (family == AF_INET)
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		address.v6.sin6_addr = in6addr_loopback;

	int fd = serve(&address.any, length, type);

	if (fd < 0 && family == AF_INET6)
		skip("this host has no IPv6 loopback: %s", strerror(errno));
	MUST(fd >= 0 && getsockname(fd, &address.any, &length) == 0);
	/* Both families keep the port in the same place. */
	return (struct server){
		fd, format("%d:%d", family == AF_INET ? 4 : 6, ntohs(address.v4.sin_port))};
}

struct server unix_server(const char *name, int type)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", name);
	if (name[0] == '@') {
		skip_on_macos("macOS has no abstract sockets");
		address.sun_path[0] = '\0';
	}

	int fd = serve((struct sockaddr *)&address,
		       offsetof(struct sockaddr_un, sun_path) + strlen(name), type);

	MUST(fd >= 0);
	return (struct server){fd, name};
}

void assert_unreachable(enum route route, const char *policy, const char *call,
			struct server server)
{
	/* Its result says nothing: a datagram may be sent, and lost inside the sandbox. */
	attempt(route, policy, ARGV(call, server.address));
	ck_assert_msg(!readable_within(server.fd, SILENCE_MS), "{%s} %s reached %s", policy, call,
		      server.address);
	control(ARGV(call, server.address));
	ck_assert_msg(readable_within(server.fd, PATIENCE_MS), "control: %s did not arrive", call);
}

void assert_reachable(enum route route, const char *policy, const char *call, struct server server)
{
	int error = attempt(route, policy, ARGV(call, server.address));

	ck_assert_msg(error == 0 && readable_within(server.fd, PATIENCE_MS), "{%s} %s %s: %s",
		      policy, call, server.address, strerror(error));
}
