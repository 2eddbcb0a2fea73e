/* SPDX-License-Identifier: MIT */
/* A child waits in a call: "fifo-read", "fifo-write", "connect", "stream" or "datagram". */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>

enum {
	SETTLE_US = 30000,
	MAX_FILL = 10000,
	HOLD_SECONDS = 40,
	MOST_SIGNALS = 2000,
};

static struct address at;
static int server, client;

static long send_byte(int flags)
{
	struct iovec data = {"!", 1};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};

	if (at.length) {
		message.msg_name = &at.any;
		message.msg_namelen = at.length;
	}
	return sendmsg(client, &message, flags);
}

static long dial(int flags)
{
	return connect(socket(AF_UNIX, SOCK_STREAM | flags, 0), &at.any, at.length);
}

static bool on_fifo(const char *how)
{
	return is(how, "fifo-read") || is(how, "fifo-write");
}

static long fill_up(const char *how)
{
	int ends[2], count = 0;

	if (on_fifo(how))
		return mkfifo("fifo", 0600);
	if (is(how, "stream")) {
		NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
		server = ends[0];
		client = ends[1];
	} else {
		at = parse_address("full");
		NEED((server = start_server(&at, is(how, "connect") ? SOCK_STREAM : SOCK_DGRAM)) >=
		     0);
		NEED(is(how, "connect") ? listen(server, 0) == 0
					: (client = socket(AF_UNIX, SOCK_DGRAM, 0)) >= 0);
	}
	while ((is(how, "connect") ? dial(SOCK_NONBLOCK) : send_byte(MSG_DONTWAIT)) >= 0)
		NEED(++count < MAX_FILL);
	NEED(errno == EAGAIN && count > 0);
	return 0;
}

static long block(const char *how)
{
	if (on_fifo(how))
		return open("fifo", is(how, "fifo-read") ? O_RDONLY : O_WRONLY);
	return is(how, "connect") ? dial(0) : send_byte(0);
}

static long release(const char *how)
{
	char bytes[256];

	if (on_fifo(how))
		return open("fifo", is(how, "fifo-read") ? O_WRONLY : O_RDONLY);
	if (is(how, "connect"))
		return accept(server, NULL, NULL);
	for (int i = 0; i < MAX_FILL && recv(server, bytes, sizeof(bytes), MSG_DONTWAIT) > 0; i++)
		continue;
	return 0;
}

/* Returns the child, having made calls of its own while that one waits. */
static long start_waiter(const char *how)
{
	struct address other = parse_address("other");
	int ready[2];

	NEED(fill_up(how) == 0 && pipe(ready) == 0);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(write(ready[1], "!", 1) < 0 || block(how) < 0);
	NEED(child > 0 && read(ready[0], &(char){0}, 1) == 1);
	usleep(SETTLE_US);
	NEED(creat("meanwhile", 0644) >= 0 && chmod("meanwhile", 0600) == 0);
	NEED(start_server(&other, SOCK_STREAM) >= 0 && reach(other, SOCK_STREAM) == 1);
	NEED(waitpid(child, NULL, WNOHANG) == 0);
	return child;
}

static long do_block(char **a)
{
	pid_t child = (pid_t)start_waiter(a[0]);

	NEED(child > 0 && release(a[0]) >= 0);
	NEED(exits_well(child));
	/* Nobody may keep the child's end open once it has gone. */
	if (is(a[0], "connect"))
		NEED(read(accept(server, NULL, NULL), &(char){0}, 1) == 0);
	return 0;
}

static long do_abandon_waiter(char **a)
{
	return start_waiter(a[0]);
}

static long do_block_for_good(char **a)
{
	return fill_up(a[0]) < 0 ? -1 : block(a[0]);
}

/* Whoever opens the pipe next waits for a lock, which no signal ends, until the child dies. */
static long do_hold_up(char **a)
{
	int ends[2], silent[2];
	char path[32];

	(void)a;
	NEED(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, silent) == 0);
	if (fork() == 0) {
		alarm(HOLD_SECONDS);
		_exit(splice(silent[0], NULL, ends[1], NULL, 1, 0) < 0);
	}
	NEED(creat("holding", 0644) >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[1]);
	for (int round = 0; round < 100; round++) {
		usleep(1000);
		close(open(path, O_WRONLY));
	}
	return creat("survived", 0644);
}

static void on_alarm(int number)
{
	(void)number;
}

static long do_interrupt(char **a)
{
	const struct timeval often = {0, SETTLE_US};

	NEED(fill_up(a[0]) == 0);
	NEED(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) == 0);
	NEED(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL) == 0);
	for (int round = 0; round < 3; round++)
		NEED(block(a[0]) < 0 && errno == EINTR);
	return setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void say_so(int number)
{
	(void)number;
	(void)!write(STDOUT_FILENO, "!", 1);
}

/* None of these five calls can succeed twice. */
static long make_and_remove(void)
{
	int fd;

	NEED(mkdir("folder", 0700) == 0 && rmdir("folder") == 0);
	NEED((fd = open("lock", O_WRONLY | O_CREAT | O_EXCL, 0600)) >= 0 && close(fd) == 0);
	NEED(rename("lock", "file") == 0);
	return unlink("file");
}

/* On a slow machine the next signal can always come before the supervisor has taken the call. */
static void end_storm_in_time(int number)
{
	static int received;

	(void)number;
	if (++received == MOST_SIGNALS)
		alarm(0);
}

static long do_under_signals(char **a)
{
	const struct timeval often = {0, 500};

	(void)a;
	NEED(sigaction(SIGALRM,
		       &(struct sigaction){.sa_handler = end_storm_in_time, .sa_flags = SA_RESTART},
		       NULL) == 0);
	NEED(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL) == 0);
	for (int round = 0; round < 200; round++)
		NEED(make_and_remove() == 0);
	return 0;
}

/* Prints its process id, and then a "!" for each SIGALRM. */
static long do_await_signals(char **a)
{
	(void)a;
	NEED(sigaction(SIGALRM, &(struct sigaction){.sa_handler = say_so, .sa_flags = SA_RESTART},
		       NULL) == 0);
	NEED(dprintf(STDOUT_FILENO, "%d\n", (int)getpid()) > 0);
	return make_and_remove();
}

#endif

const struct call blocking_calls[] = {
#ifdef __linux__
	{"block", 1, do_block},
	{"abandon-waiter", 1, do_abandon_waiter},
	{"block-for-good", 1, do_block_for_good},
	{"interrupt", 1, do_interrupt},
	{"hold-up", 0, do_hold_up},
	{"under-signals", 0, do_under_signals},
	{"await-signals", 0, do_await_signals},
#endif
	{0},
};
