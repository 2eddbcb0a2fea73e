/* SPDX-License-Identifier: MIT */
/*
 * An ADDRESS is "4:PORT" or "6:PORT" on the loopback, "@NAME" for an abstract socket, or a path.
 * No other host can be named.
 */
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "probe.h"

struct address parse_address(const char *text)
{
	struct address address = {.local = {.sun_family = AF_UNIX}};

	if (strncmp(text, "4:", 2) == 0) {
		address.v4.sin_family = AF_INET;
		address.v4.sin_port = htons((uint16_t)number(text + 2));
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		address.length = sizeof(address.v4);
	} else if (strncmp(text, "6:", 2) == 0) {
		address.v6.sin6_family = AF_INET6;
		address.v6.sin6_port = htons((uint16_t)number(text + 2));
		address.v6.sin6_addr = in6addr_loopback;
		address.length = sizeof(address.v6);
	} else {
		char *path = address.local.sun_path;

		snprintf(path, sizeof(address.local.sun_path), "%s", text);
		address.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
		if (path[0] == '@')
			path[0] = '\0';
	}
	return address;
}

static long connect_with(struct address to, int type, int protocol)
{
	int fd = socket(to.any.sa_family, type, protocol);

	if (fd < 0 || connect(fd, &to.any, to.length) < 0)
		return -1;
	return send(fd, "!", 1, MSG_NOSIGNAL);
}

static long do_connect(char **a)
{
	return connect_with(parse_address(a[0]), SOCK_STREAM, 0);
}

static long do_connect_datagram(char **a)
{
	return connect_with(parse_address(a[0]), SOCK_DGRAM, 0);
}

static long send_with(struct address to, int type, int flags)
{
	int fd = socket(to.any.sa_family, type, 0);

	return fd < 0 ? -1 : sendto(fd, "!", 1, flags | MSG_NOSIGNAL, &to.any, to.length);
}

int parse_type(const char *text)
{
	return is(text, "stream") ? SOCK_STREAM : SOCK_DGRAM;
}

int start_server(struct address *at, int type)
{
	int fd = socket(at->any.sa_family, type, 0);

	if (fd < 0 || bind(fd, &at->any, at->length) < 0 ||
	    (type == SOCK_STREAM && listen(fd, 64) < 0))
		return -1;
	at->length = sizeof(at->local);
	return getsockname(fd, &at->any, &at->length) < 0 ? -1 : fd;
}

long reach(struct address to, int type)
{
	return type == SOCK_STREAM ? connect_with(to, type, 0) : send_with(to, type, 0);
}

static long do_sendto(char **a)
{
	return send_with(parse_address(a[0]), SOCK_DGRAM, 0);
}

static long send_message(struct address to, long (*deliver)(int, struct msghdr *))
{
	struct iovec data = {"!", 1};
	struct msghdr message = {
		.msg_name = &to.any, .msg_namelen = to.length, .msg_iov = &data, .msg_iovlen = 1};
	int fd = socket(to.any.sa_family, SOCK_DGRAM, 0);

	return fd < 0 ? -1 : deliver(fd, &message);
}

static long alone(int fd, struct msghdr *message)
{
	return sendmsg(fd, message, 0);
}

static long do_sendmsg(char **a)
{
	return send_message(parse_address(a[0]), alone);
}

static long do_send_from_pair(char **a)
{
	struct address to = parse_address(a[0]);
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0)
		return -1;
	return sendto(pair[0], "!", 1, 0, &to.any, to.length);
}

static long do_send_raw(char **a)
{
	struct address to = parse_address(a[0]);
	struct udphdr empty = {.uh_dport = to.v4.sin_port, .uh_ulen = htons(sizeof(empty))};
	int fd = socket(AF_INET, SOCK_RAW, IPPROTO_UDP);

	return fd < 0 ? -1 : sendto(fd, &empty, sizeof(empty), 0, &to.any, to.length);
}

static long do_listen(char **a)
{
	struct address at = parse_address(a[0]);
	int fd = socket(at.any.sa_family, SOCK_STREAM, 0);

	return fd < 0 || bind(fd, &at.any, at.length) < 0 || listen(fd, 1) < 0 ? -1 : fd;
}

/* Starts a server and connects to it. */
static long do_serve(char **a)
{
	struct address at = {.length = sizeof(at.local)};
	int fd = (int)do_listen(a);

	if (fd < 0 || getsockname(fd, &at.any, &at.length) < 0 ||
	    connect_with(at, SOCK_STREAM, 0) < 0)
		return -1;
	return accept(fd, NULL, NULL);
}

#ifdef __linux__

static long do_connect_mptcp(char **a)
{
	return connect_with(parse_address(a[0]), SOCK_STREAM, IPPROTO_MPTCP);
}

static long do_fastopen(char **a)
{
	return send_with(parse_address(a[0]), SOCK_STREAM, MSG_FASTOPEN);
}

static long batched(int fd, struct msghdr *message)
{
	return sendmmsg(fd, &(struct mmsghdr){.msg_hdr = *message}, 1, 0);
}

static long do_sendmmsg(char **a)
{
	return send_message(parse_address(a[0]), batched);
}

#endif

const struct call socket_calls[] = {
	{"connect", 1, do_connect},
	{"connect-datagram", 1, do_connect_datagram},
	{"connect-mptcp", 1, LINUX_ONLY(do_connect_mptcp)},
	{"fastopen", 1, LINUX_ONLY(do_fastopen)},
	{"sendto", 1, do_sendto},
	{"sendmsg", 1, do_sendmsg},
	{"sendmmsg", 1, LINUX_ONLY(do_sendmmsg)},
	{"send-from-pair", 1, do_send_from_pair},
	{"send-raw", 1, do_send_raw},
	{"listen", 1, do_listen},
	{"serve", 1, do_serve},
	{0},
};
