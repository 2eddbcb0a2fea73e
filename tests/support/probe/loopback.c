/* SPDX-License-Identifier: MIT */
/*
 * The probe's own TCP and UDP servers. Each is AT "4" or "6" (the loopback), "any4", "any6" (both
 * families) or "unbound". Clients go TO the loopback alone, as "4", "6" or "mapped".
 */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <poll.h>
#include <stdio.h>

/* Both families keep the port in the same place. */
static struct address place(const char *name, in_port_t port)
{
	bool six = is(name, "6") || is(name, "any6") || is(name, "mapped");
	struct address address = parse_address(six ? "6:0" : "4:0");

	if (is(name, "any4"))
		address.v4.sin_addr.s_addr = htonl(INADDR_ANY);
	if (is(name, "any6"))
		address.v6.sin6_addr = in6addr_any;
	if (is(name, "mapped"))
		address.v6.sin6_addr =
			(struct in6_addr){.s6_addr = {[10] = 255, 255, 127, 0, 0, 1}};
	address.v4.sin_port = port;
	return address;
}

static int open_socket(struct address address, int type)
{
	int fd = socket(address.any.sa_family, type, 0);

	if (address.any.sa_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	return fd;
}

static long serve(const char *name, int type, in_port_t *port)
{
	struct address at = place(name, 0);
	int fd = open_socket(at, type);

	NEED(fd >= 0);
	NEED(is(name, "unbound") || bind(fd, &at.any, at.length) == 0);
	NEED(type == SOCK_DGRAM || listen(fd, 4) == 0);
	NEED(getsockname(fd, &at.any, &at.length) == 0 && at.v4.sin_port != 0);
	*port = at.v4.sin_port;
	return fd;
}

static long do_own_tcp(char **a)
{
	in_port_t port = 0;
	int server = (int)serve(a[0], SOCK_STREAM, &port);
	struct address to = place(a[1], port);
	int client = open_socket(to, SOCK_STREAM), peer;

	NEED(server >= 0 && connect(client, &to.any, to.length) == 0);
	NEED((peer = accept(server, NULL, NULL)) >= 0);
	NEED(carries(client, peer) && carries(peer, client));

	/* As an event loop does it. */
	client = open_socket(to, SOCK_STREAM | SOCK_NONBLOCK);
	NEED(connect(client, &to.any, to.length) == 0 || errno == EINPROGRESS);
	NEED(poll(&(struct pollfd){client, POLLOUT, 0}, 1, -1) == 1);
	NEED(carries(client, accept(server, NULL, NULL)));

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(close(server) < 0 ||
		      connect(open_socket(to, SOCK_STREAM), &to.any, to.length) < 0);
	NEED(exits_well(child));
	return accept(server, NULL, NULL);
}

static long reply(int server, int client)
{
	struct address from = {.length = sizeof(from.v6)};
	char byte;

	NEED(recvfrom(server, &byte, 1, 0, &from.any, &from.length) == 1);
	NEED(sendto(server, "?", 1, 0, &from.any, from.length) == 1);
	NEED(recv(client, &byte, 1, 0) == 1 && byte == '?');
	return 0;
}

static long do_own_udp(char **a)
{
	in_port_t port = 0;
	int server = (int)serve(a[0], SOCK_DGRAM, &port);
	struct address to = place(a[1], port);
	struct iovec data = {"!", 1};
	struct mmsghdr batch = {.msg_hdr = {.msg_name = &to.any,
					    .msg_namelen = to.length,
					    .msg_iov = &data,
					    .msg_iovlen = 1}};
	int client = open_socket(to, SOCK_DGRAM);

	NEED(server >= 0 && sendto(client, "!", 1, 0, &to.any, to.length) == 1);
	NEED(reply(server, client) == 0);
	NEED(sendmsg(client, &batch.msg_hdr, 0) == 1 && reply(server, client) == 0);
	NEED(sendmmsg(client, &batch, 1, 0) == 1 && batch.msg_len == 1);
	NEED(reply(server, client) == 0);
	client = open_socket(to, SOCK_DGRAM);
	NEED(connect(client, &to.any, to.length) == 0 && send(client, "!", 1, 0) == 1);
	return reply(server, client);
}

static bool is_ready(int fd)
{
	return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 10000) == 1;
}

/* Sends and connects to a UDP port that was just closed, and then serves there again. */
static long do_closed_port(char **a)
{
	in_port_t port = 0;
	int server = (int)serve(a[0], SOCK_DGRAM, &port), client;
	struct address to = place(a[1], port), at = place(a[0], port), seen = to;

	NEED(server >= 0 && close(server) == 0 && (client = open_socket(to, SOCK_DGRAM)) >= 0);
	for (int round = 0; round < 2; round++)
		NEED(sendto(client, "!", 1, 0, &to.any, to.length) == 1);
	NEED(getsockname(client, &seen.any, &seen.length) == 0 && seen.v4.sin_port);
	NEED(connect(client, &to.any, to.length) == 0);
	NEED(getpeername(client, &seen.any, &seen.length) == 0 && seen.v4.sin_port == port);
	NEED(send(client, "!", 1, 0) == 1 && is_ready(client));
	NEED(recv(client, &(char){0}, 1, 0) < 0 && errno == ECONNREFUSED);
	NEED((server = open_socket(at, SOCK_DGRAM)) >= 0 && bind(server, &at.any, at.length) == 0);
	NEED(send(client, "!", 1, 0) == 1);
	return reply(server, client);
}

/* Connects to a closed UDP port, and sends once the test has had its chance to serve there. */
static long do_connect_early(char **a)
{
	struct address to = parse_address(a[0]);
	int client = open_socket(to, SOCK_DGRAM);

	NEED(connect(client, &to.any, to.length) == 0 && consult("connected"));
	return write(client, "!", 1);
}

/* Serves on the port of the test's server, and then calls what looks like its own. */
static long do_share_port(char **a)
{
	struct address to = parse_address(a[2]), at = place(a[1], to.v4.sin_port);
	int type = parse_type(a[0]);
	int fd = open_socket(at, type);

	setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
	if (bind(fd, &at.any, at.length) == 0 && type == SOCK_STREAM)
		listen(fd, 64);
	/* The kernel picks among equal servers by the client's port. */
	for (int i = 0; i < 32; i++)
		reach(to, type);
	return 0;
}

#endif

const struct call loopback_calls[] = {
#ifdef __linux__
	/* AT TO */
	{"own-tcp", 2, do_own_tcp},
	{"own-udp", 2, do_own_udp},
	{"closed-port", 2, do_closed_port},
	/* ADDRESS */
	{"connect-early", 1, do_connect_early},
	/* TYPE AT ADDRESS */
	{"share-port", 3, do_share_port},
#endif
	{0},
};
