/* SPDX-License-Identifier: MIT */
/* The probe's own unix sockets, and ways to pass off the test's as one of them. */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum {
	LARGE_BYTES = 6 << 20
};

/* The kernel counts the NUL after a path, so only an abstract name's length must match. */
static bool spells(struct address got, const char *text)
{
	struct address wanted = parse_address(text);

	return got.length == wanted.length + (text[0] != '@') &&
	       memcmp(&got, &wanted, wanted.length) == 0;
}

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static long send_with_descriptor(int fd, struct msghdr message, int passed)
{
	union rights rights = {.space = {0}};

	rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)),
					 .cmsg_level = SOL_SOCKET,
					 .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(&rights.header), &passed, sizeof(passed));
	message.msg_control = &rights;
	message.msg_controllen = sizeof(rights);
	return sendmsg(fd, &message, 0);
}

/* Leaves *passed alone if no descriptor came. */
static long receive(int fd, struct iovec data, int *passed)
{
	union rights rights = {.space = {0}};
	struct msghdr message = {.msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights)};
	long got = recvmsg(fd, &message, 0);

	if (got > 0 && message.msg_controllen > 0)
		memcpy(passed, CMSG_DATA(&rights.header), sizeof(*passed));
	return got;
}

static long pass_pipe(int from, int to, struct address *name)
{
	struct iovec data = {&(char){'!'}, 1};
	struct msghdr message = {.msg_name = name,
				 .msg_namelen = name ? name->length : 0,
				 .msg_iov = &data,
				 .msg_iovlen = 1};
	int ends[2], passed = -1;

	NEED(pipe(ends) == 0 && send_with_descriptor(from, message, ends[1]) == 1);
	NEED(receive(to, data, &passed) == 1 && carries(passed, ends[0]));
	/* No copy may stay behind in a broker. */
	NEED(close(passed) == 0 && close(ends[1]) == 0 && read(ends[0], &(char){0}, 1) == 0);
	return 0;
}

static long do_own_stream(char **a)
{
	struct address at = parse_address(a[0]), named = {.length = sizeof(named.local)};
	int server = start_server(&at, SOCK_STREAM), peer;
	int client = socket(AF_UNIX, SOCK_STREAM, 0);

	NEED(server >= 0 && spells(at, a[0]));
	NEED(connect(client, &at.any, at.length) == 0);
	NEED(getpeername(client, &named.any, &named.length) == 0 && spells(named, a[0]));
	NEED((peer = accept(server, NULL, NULL)) >= 0);
	NEED(carries(client, peer) && carries(peer, client));
	NEED(pass_pipe(client, peer, NULL) == 0);
	NEED(start_server(&named, SOCK_STREAM) < 0 && errno == EADDRINUSE);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(close(server) < 0 || reach(at, SOCK_STREAM) < 0);
	NEED(exits_well(child));
	return accept(server, NULL, NULL);
}

static long do_own_datagram(char **a)
{
	char name[sizeof(struct sockaddr_un)], byte;

	snprintf(name, sizeof(name), "%s2", a[0]);

	struct address at = parse_address(a[0]), own = parse_address(name);
	struct address from = {.length = sizeof(from.local)};
	int server = start_server(&at, SOCK_DGRAM), client = start_server(&own, SOCK_DGRAM);

	NEED(server >= 0 && client >= 0 && spells(at, a[0]));
	NEED(sendto(client, "!", 1, 0, &at.any, at.length) == 1);
	NEED(recvfrom(server, &byte, 1, 0, &from.any, &from.length) == 1 && spells(from, name));
	NEED(sendto(server, "?", 1, 0, &from.any, from.length) == 1);
	NEED(recv(client, &byte, 1, 0) == 1 && byte == '?');
	NEED(pass_pipe(client, server, &at) == 0);
	NEED(connect(client, &at.any, at.length) == 0 && carries(client, server));
	return 0;
}

static unsigned char large[LARGE_BYTES];

static long receive_large(int fd)
{
	static unsigned char chunk[1 << 16];
	long total = 0, got;
	int descriptors = 0, passed = -1;

	while ((got = receive(fd, (struct iovec){chunk, sizeof(chunk)}, &passed)) > 0) {
		NEED(total + got <= LARGE_BYTES && memcmp(chunk, large + total, (size_t)got) == 0);
		total += got;
		descriptors += passed >= 0;
		passed = -1;
	}
	NEED(total == LARGE_BYTES && descriptors == 1);
	return 0;
}

static long do_send_large(char **a)
{
	struct iovec parts[] = {{large, 1001}, {large, 0}, {large + 1001, LARGE_BYTES - 1001}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
	int ends[2];

	(void)a;
	/* A prime period, so that a chunk which is lost or repeated shows. */
	for (int i = 0; i < LARGE_BYTES; i++)
		large[i] = (unsigned char)(i % 251);
	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(close(ends[0]) < 0 || receive_large(ends[1]) < 0);
	NEED(close(ends[1]) == 0);
	NEED(send_with_descriptor(ends[0], message, STDOUT_FILENO) == LARGE_BYTES);
	NEED(close(ends[0]) == 0 && exits_well(child));
	return 0;
}

static long do_sigpipe(char **a)
{
	struct iovec data = {"!", 1};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
	int ends[2], status;

	(void)a;
	NEED(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && close(ends[1]) == 0);
	NEED(sendmsg(ends[0], &message, MSG_NOSIGNAL) < 0 && errno == EPIPE);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(sendmsg(ends[0], &message, 0) < 0);
	NEED(waitpid(child, &status, 0) == child);
	NEED(WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
	NEED(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
	NEED(sendmsg(ends[0], &message, 0) < 0 && errno == EPIPE);
	return 0;
}

/* Each type has abstract names of its own, so this bind succeeds beside the test's. */
static long do_shadow(char **a)
{
	struct address at = parse_address(a[1]);
	int type = parse_type(a[0]);

	start_server(&at, type == SOCK_STREAM ? SOCK_DGRAM : SOCK_STREAM);
	(void)!bind(socket(AF_UNIX, SOCK_SEQPACKET, 0), &at.any, at.length);
	return reach(parse_address(a[1]), type);
}

static long do_substitute(char **a)
{
	struct address at = parse_address("own");
	int type = parse_type(a[0]);

	NEED(start_server(&at, type) >= 0 && reach(at, type) == 1);
	if (is(a[1], "rename"))
		NEED(rename(a[2], "own") == 0);
	else
		NEED(unlink("own") == 0 && (is(a[1], "link") ? link : symlink)(a[2], "own") == 0);
	return reach(at, type);
}

/* Closes its server and names the port. It calls again only once the test says that it is there. */
static long do_vacate(char **a)
{
	struct address at = parse_address(a[1]);
	int type = parse_type(a[0]), fd = start_server(&at, type);
	char port[16];

	/* Unaccepted, the connection is reset and leaves no TIME_WAIT to hold the port. */
	NEED(fd >= 0 && reach(at, type) == 1);
	/* An accepted socket shows the name without having it, and binding it succeeds. */
	if (type == SOCK_STREAM && a[1][0] == '@')
		(void)!bind(accept(fd, NULL, NULL), &at.any, sizeof(sa_family_t));
	NEED(close(fd) == 0);
	snprintf(port, sizeof(port), "%d", ntohs(at.v4.sin_port));
	NEED(consult(port));
	return reach(at, type);
}

#endif

const struct call unix_calls[] = {
#ifdef __linux__
	{"send-large", 0, do_send_large},
	{"sigpipe", 0, do_sigpipe},
	/* ADDRESS */
	{"own-stream", 1, do_own_stream},
	{"own-datagram", 1, do_own_datagram},
	/* TYPE ADDRESS */
	{"shadow", 2, do_shadow},
	{"vacate", 2, do_vacate},
	/* TYPE rename|link|symlink PATH */
	{"substitute", 3, do_substitute},
#endif
	{0},
};
