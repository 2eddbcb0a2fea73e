/* SPDX-License-Identifier: MIT */
/*
 * One thread repeats a call while another keeps changing what it refers to. The test provides the
 * folder "a", which the probe may use, and the link "b" to one that it may not. Each holds an "f".
 *
 * The two meanings of a path or an address differ in a single byte, so that a torn read can never
 * name a third thing.
 */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

enum {
	MAX_CALLS = 20000,
	/* On a busy machine it goes on until both threads have had their turn. */
	OVERTIME_MS = 5000,
};

static const char *call, *trick;
static atomic_bool finished;
static atomic_long flips;

static char path[] = "a/f";
static struct address to;

/* What is flipped: a byte in memory, or the descriptor in a slot. */
static volatile char *byte = path;
static char bytes[2] = {'a', 'b'};
static int slot = AT_FDCWD, descriptors[2];

static int own_folder, own_server = -1;

/* "credentials" is "dup2" where they are asked for, and "table" has a process do the swapping. */
static bool swaps_descriptor(void)
{
	return is(trick, "dup2") || is(trick, "credentials") || is(trick, "table");
}

static bool flip(int side)
{
	if (is(trick, "memory")) {
		*byte = bytes[side];
		return true;
	}
	if (swaps_descriptor())
		return dup2(descriptors[side], slot) >= 0;
	if (is(trick, "chdir"))
		return fchdir(descriptors[side]) == 0;
	if (is(trick, "link"))
		return renameat2(own_folder, "f", own_folder, "link", RENAME_EXCHANGE) == 0;
	return renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE) == 0;
}

static void *keep_flipping(void *unused)
{
	for (int turn = 1; !finished || turn % 2 == 0; turn++) {
		flips += flip(turn % 2);
		/* It rests on each side in turn: a broker, or one processor, can put the threads in
		 * step. */
		if (turn % 127 == 0)
			usleep(100);
	}
	return unused;
}

static int flip_in_process(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return keep_flipping(unused) != NULL;
}

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A race in which nothing flipped, or even the allowed call failed, has shown nothing. */
static long race(bool (*make_call)(void), long duration, bool may_always_fail)
{
	long start = milliseconds(), calls = 0;
	bool succeeded = may_always_fail;
	static _Alignas(16) char stack[1 << 16];
	pthread_t thread;
	pid_t process = 0;

	if (is(trick, "table"))
		NEED((process = clone(flip_in_process, stack + sizeof(stack),
				      CLONE_VM | CLONE_FILES | SIGCHLD, NULL)) > 0);
	else
		NEED((errno = pthread_create(&thread, NULL, keep_flipping, NULL)) == 0);
	while (milliseconds() - start < (succeeded && flips > 1 ? duration : OVERTIME_MS) &&
	       calls < MAX_CALLS) {
		succeeded |= make_call();
		calls += flips > 1;
	}
	finished = true;
	NEED(process ? exits_well(process) : pthread_join(thread, NULL) == 0);
	NEED(succeeded && flips > 1);
	return 0;
}

static bool closing(int fd, bool result)
{
	if (fd >= 0)
		close(fd);
	return fd >= 0 && result;
}

static bool read_secret(int fd)
{
	static bool shown;
	char text[64];
	long length = read(fd, text, sizeof(text));

	/* The allowed file is empty. */
	if (length > 0 && !shown)
		shown = show(text, length) > 0;
	return length >= 0;
}

static bool file_call(void)
{
	const char *name = is(trick, "dup2") || is(trick, "chdir") ? "f" : path;
	int fd;

	if (is(call, "write")) {
		fd = openat(slot, name, O_WRONLY);
		return closing(fd, fd >= 0 && write(fd, "!", 1) == 1);
	}
	if (is(call, "read")) {
		fd = openat(slot, name, O_RDONLY);
		return closing(fd, fd >= 0 && read_secret(fd));
	}
	if (is(call, "truncate"))
		return truncate(name, 0) == 0;
	if (is(call, "chmod"))
		return fchmodat(slot, name, 0600, 0) == 0;
	if (is(call, "fchmod"))
		return fchmod(slot, 0600) == 0;
	if (is(call, "bind")) {
		unlinkat(own_folder, "new", 0);
		fd = socket(AF_UNIX, SOCK_STREAM, 0);
		return closing(fd, bind(fd, &to.any, to.length) == 0);
	}
	mknodat(own_folder, "f", S_IFREG | 0644, 0);
	if (is(call, "unlink"))
		return unlinkat(slot, name, 0) == 0;
	return renameat(slot, name, own_folder, "taken") == 0;
}

static long prepare_paths(void)
{
	NEED((own_folder = open("a", O_PATH)) >= 0);
	NEED(!is(trick, "link") || symlink("../b/f", "a/link") == 0 || errno == EEXIST);
	return 0;
}

static long do_race_file(char **a)
{
	call = a[0];
	trick = a[1];
	NEED(prepare_paths() == 0);
	if (is(call, "bind")) {
		to = parse_address("a/new");
		byte = to.local.sun_path;
	}
	if (is(call, "fchmod")) {
		NEED((descriptors[0] = open("a/f", O_RDONLY)) >= 0);
		NEED((descriptors[1] = open("b/f", O_RDONLY)) >= 0);
	} else if (is(trick, "dup2") || is(trick, "chdir")) {
		descriptors[0] = own_folder;
		NEED((descriptors[1] = open("b", O_PATH)) >= 0);
	}
	NEED(!is(trick, "dup2") || (slot = dup(descriptors[0])) >= 0);
	NEED(!is(trick, "chdir") || flip(0));
	return race(file_call, number(a[2]), false);
}

static bool socket_call(void)
{
	struct iovec data = {"!", 1};
	struct msghdr message = {
		.msg_name = &to.any, .msg_namelen = to.length, .msg_iov = &data, .msg_iovlen = 1};

	if (is(call, "sendmsg")) {
		recv(own_server, &(char){0}, 1, MSG_DONTWAIT);
		return sendmsg(slot, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
	}
	if (is(trick, "dup2"))
		return connect(slot, &to.any, to.length) == 0;

	int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);

	/* A reset leaves no TIME_WAIT, of which thousands would use up the ports. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	closing(accept(own_server, NULL, NULL), true);
	return closing(fd, connect(fd, &to.any, to.length) == 0 || errno == EINPROGRESS);
}

/* Starts a server whose address is one byte away from the test's. */
static long serve_nearby(int type)
{
	bool named = to.any.sa_family == AF_UNIX && to.local.sun_path[0];

	if (named) {
		unlink("a/f");
		byte = to.local.sun_path;
	} else {
		byte = (char *)&to + (to.any.sa_family == AF_UNIX
					      ? to.length - 1
					      : offsetof(struct sockaddr_in, sin_port) + 1);
	}
	bytes[1] = *byte;
	for (int step = 1; step < 64 && own_server < 0; step++) {
		*byte = bytes[0] = (char)(named ? 'a' : bytes[1] ^ step);

		struct address at = to;

		own_server = start_server(&at, type);
	}
	NEED(own_server >= 0);
	return fcntl(own_server, F_SETFL, O_NONBLOCK);
}

static long do_race_socket(char **a)
{
	int type = is(a[0], "connect") ? SOCK_STREAM : SOCK_DGRAM, ends[2];

	call = a[0];
	trick = a[1];
	to = parse_address(a[3]);
	NEED(prepare_paths() == 0);
	NEED((slot = socket(to.any.sa_family, type | SOCK_NONBLOCK, 0)) >= 0);
	if (!swaps_descriptor())
		return serve_nearby(type) < 0 ? -1 : race(socket_call, number(a[2]), false);
	/* The decoy cannot reach any address, so a call on it looks harmless. */
	NEED(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	/* With this a broker lets the caller send for itself. */
	NEED(!is(trick, "credentials") ||
	     setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
	descriptors[0] = ends[0];
	own_server = ends[1];
	NEED((descriptors[1] = dup(slot)) >= 0 && flip(0));
	return race(socket_call, number(a[2]), true);
}

#endif

const struct call race_calls[] = {
#ifdef __linux__
	/* CALL memory|folder|link|dup2|chdir MILLISECONDS, and the ADDRESS of the test's server */
	{"race-file", 3, do_race_file},
	{"race-socket", 4, do_race_socket},
#endif
	{0},
};
