/* SPDX-License-Identifier: MIT */
/* Who a process is: to the other end of a unix socket, and when it asks to be someone else. */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	MESSAGES = 200,
	MESSAGE_SIZE = 8192, /* so that they do not all fit */
	OTHER_ID = 4242,
	PEER_PIDFD = 77,
};

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct ucred))];
};

static int ends[2];
static bool is_explicit;

static bool names(struct ucred who, pid_t process)
{
	return who.pid == process && who.uid == getuid() && who.gid == getgid();
}

static void *send_all(void *failure)
{
	static char bytes[MESSAGE_SIZE];
	union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof(struct ucred)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_CREDENTIALS}};
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof(bytes)},
				 .msg_iovlen = 1,
				 .msg_control = is_explicit ? &control : NULL,
				 .msg_controllen = is_explicit ? sizeof(control) : 0};

	memcpy(CMSG_DATA(&control.header), &(struct ucred){getpid(), getuid(), getgid()},
	       sizeof(struct ucred));
	for (int i = 0; i < MESSAGES; i++)
		if (sendmsg(ends[1], &message, 0) != sizeof(bytes))
			return failure;
	return NULL;
}

static long receive_all(pid_t sender, size_t senders)
{
	static char bytes[MESSAGE_SIZE];

	for (size_t left = senders * MESSAGES * MESSAGE_SIZE; left;) {
		union control control = {0};
		struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof(bytes)},
					 .msg_iovlen = 1,
					 .msg_control = &control,
					 .msg_controllen = sizeof(control)};
		const ssize_t got = recvmsg(ends[0], &message, 0);
		struct ucred who;

		NEED(got > 0 && control.header.cmsg_type == SCM_CREDENTIALS);
		memcpy(&who, CMSG_DATA(&control.header), sizeof(who));
		NEED(names(who, sender));
		left -= (size_t)got;
	}
	return 0;
}

/* The sender is a "child", or two "threads" whose receiver is a third. */
static long do_sender(char **a)
{
	pthread_t threads[2];
	void *failure;
	pid_t child;

	is_explicit = is(a[1], "explicit");
	NEED(socketpair(AF_UNIX, is(a[0], "packet") ? SOCK_SEQPACKET : parse_type(a[0]), 0, ends) ==
	     0);
	NEED(setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
	if (is(a[2], "child")) {
		child = fork_bounded();
		if (child == 0)
			_exit(send_all(ends) != NULL);
		NEED(receive_all(child, 1) == 0 && exits_well(child));
		return 0;
	}
	for (int i = 0; i < 2; i++)
		NEED(pthread_create(&threads[i], NULL, send_all, ends) == 0);
	NEED(receive_all(getpid(), 2) == 0);
	for (int i = 0; i < 2; i++)
		NEED(pthread_join(threads[i], &failure) == 0 && !failure);
	return 0;
}

static bool peer_is(int fd, pid_t process)
{
	struct ucred who[2];
	socklen_t length = sizeof(who);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, who, &length) == 0 &&
	       length == sizeof(*who) && names(*who, process);
}

/* True also on a kernel that has no such option. */
static bool peer_pidfd_is(int fd, pid_t process)
{
	char path[48], text[512] = "", line[32];
	int pidfd;

	if (getsockopt(fd, SOL_SOCKET, PEER_PIDFD, &pidfd, &(socklen_t){sizeof(pidfd)}) < 0)
		return errno == ENOPROTOOPT;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	snprintf(line, sizeof(line), "\nPid:\t%d\n", (int)process);
	return read(open(path, O_RDONLY), text, sizeof(text) - 1) > 0 && strstr(text, line);
}

/* There is room for one client, so the others wait in connect().
 */
static long do_peer(char **a)
{
	struct address at = parse_address(a[0]);
	const int server = start_server(&at, SOCK_STREAM);
	const pid_t self = getpid();
	pid_t children[3], client;

	NEED(server >= 0 && listen(server, 0) == 0);
	for (int i = 0; i < 3; i++) {
		if ((children[i] = fork_bounded()) != 0)
			continue;

		const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

		client = getpid();
		_exit(connect(fd, &at.any, at.length) < 0 || !peer_is(fd, self) ||
		      write(fd, &client, sizeof(client)) < 0 || read(fd, &client, 1) != 0);
	}
	usleep(30000);
	for (int i = 0; i < 3; i++) {
		const int fd = accept(server, NULL, NULL);

		NEED(read(fd, &client, sizeof(client)) == sizeof(client) && peer_is(fd, client));
		NEED(peer_pidfd_is(fd, client) && close(fd) == 0);
	}
	for (int i = 0; i < 3; i++)
		NEED(exits_well(children[i]));
	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && peer_is(ends[0], self));
	return 0;
}

/* Each call takes the ids that the process has, and refuses another in any place. */
static long do_change_ids(char **a)
{
	static const long calls[][2] = {{SYS_setuid, SYS_setgid},
					{SYS_setreuid, SYS_setregid},
					{SYS_setresuid, SYS_setresgid}};

	(void)a;
	for (int last = 0; last < 3; last++) {
		for (int group = 0; group < 2; group++) {
			const long own = group ? getgid() : getuid(), call = calls[last][group];

			NEED(syscall(call, own, -1L, own) == 0);
			for (int place = 0; place <= last; place++) {
				long ids[] = {own, own, own};

				ids[place] = OTHER_ID;
				NEED(syscall(call, ids[0], ids[1], ids[2]) < 0 && errno == EPERM);
			}
		}
	}
	NEED(syscall(SYS_setgroups, 1, &(gid_t){OTHER_ID}) < 0 && errno == EPERM);
	for (int round = 0; round < 2; round++)
		NEED(syscall(SYS_setfsuid, OTHER_ID) == (long)getuid() &&
		     syscall(SYS_setfsgid, OTHER_ID) == (long)getgid());
	return 0;
}

#endif

const struct call credential_calls[] = {
#ifdef __linux__
	/* stream|packet implicit|explicit child|threads */
	{"sender", 3, do_sender},
	{"peer", 1, do_peer},
	{"change-ids", 0, do_change_ids},
#endif
	{0},
};
