/* SPDX-License-Identifier: MIT */
/* Calls that meet a signal, and processes that are stopped or debugged. */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
	SIGNALS = 300,
	PERIOD_US = 300,
	LARGE = 2 << 20,
	MAX_LOOKS = 20000,
};

static volatile sig_atomic_t received, misplaced, leaves_pending;
static int server, ends[2];
static struct address at;

static void count(int number, siginfo_t *info, void *context)
{
	(void)context;
	misplaced |= number == SIGRTMIN &&
		     (info->si_code != SI_QUEUE || info->si_value.sival_int != received);
	/* On a slow machine the next one could always come before the caller has moved on. */
	if (++received == SIGNALS && number == SIGALRM)
		alarm(0);
	/* It is delivered as the handler returns. */
	if (leaves_pending) {
		sigset_t all;

		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		raise(SIGWINCH);
	}
}

static bool handle(int number)
{
	return sigaction(number, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO},
			 NULL) == 0;
}

static bool blocks_nothing(void)
{
	sigset_t mask;

	sigemptyset(&mask);
	return sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask);
}

/* Waits until the task is in one of these states. */
static bool await_state(pid_t pid, const char *states)
{
	for (int look = 0; look < MAX_LOOKS; look++) {
		char text[512] = "", path[32];
		const char *name_end;
		int fd;

		snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
		fd = open(path, O_RDONLY);
		name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
		close(fd);
		if (name_end && strchr(states, name_end[2]))
			return true;
		usleep(500);
	}
	return false;
}

static long connect_once(void)
{
	int fd = socket(at.any.sa_family, SOCK_STREAM, 0), accepted;

	/* TCP waits for an instant even on the loopback, but by then it has begun to connect. */
	NEED(connect(fd, &at.any, at.length) == 0 ||
	     (errno == EINTR && at.any.sa_family != AF_UNIX));
	while (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0)
		NEED(errno == EINTR);
	NEED(getpeername(fd, &(struct sockaddr){0}, &(socklen_t){0}) == 0);
	/* A reset leaves no TIME_WAIT. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	while ((accepted = accept(server, NULL, NULL)) < 0)
		NEED(errno == EINTR);
	return close(accepted) | close(fd);
}

/* Each of these would fail if it were made twice, and none of them blocks. */
static long call_once(const char *kind)
{
	struct msghdr message = {.msg_iov = &(struct iovec){"!", 1}, .msg_iovlen = 1};
	char bytes[2];
	int fd;

	if (is(kind, "files")) {
		NEED(mkdir("folder", 0700) == 0 && rmdir("folder") == 0);
		NEED((fd = open("lock", O_WRONLY | O_CREAT | O_EXCL, 0600)) >= 0 && close(fd) == 0);
		NEED(chown("lock", getuid(), getgid()) == 0 && rename("lock", "file") == 0);
		return unlink("file");
	}
	if (is(kind, "send")) {
		NEED(sendmsg(ends[0], &message, 0) == 1);
		NEED(recv(ends[1], bytes, sizeof(bytes), MSG_DONTWAIT) == 1);
		return 0;
	}
	if (is(kind, "exec")) {
		NEED(execl("./absent", "absent", (char *)NULL) < 0 && errno == ENOENT);
		return 0;
	}
	return connect_once();
}

static long do_storm(char **a)
{
	const struct timeval often = {0, PERIOD_US};

	at = parse_address(is(a[0], "tcp") ? "4:0" : "socket");
	NEED((server = start_server(&at, SOCK_STREAM)) >= 0);
	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && handle(SIGALRM));
	NEED(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL) == 0);
	while (received < SIGNALS)
		NEED(call_once(a[0]) == 0 && blocks_nothing());
	return setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static long queue_all(pid_t to)
{
	for (int i = 0; i < SIGNALS; i++) {
		NEED(sigqueue(to, SIGRTMIN, (union sigval){.sival_int = i}) == 0);
		usleep(i % 3 ? 0 : PERIOD_US);
	}
	return 0;
}

static long do_queue_signals(char **a)
{
	const pid_t self = getpid();
	pid_t child;

	(void)a;
	NEED(handle(SIGRTMIN));
	child = fork_bounded();
	if (child == 0)
		_exit(queue_all(self) < 0);
	while (received < SIGNALS)
		NEED(call_once("files") == 0);
	NEED(!misplaced && exits_well(child));
	return 0;
}

static bool is_wait(const char *how)
{
	return is(how, "epoll") || is(how, "epoll-mask") || is(how, "sigwait") ||
	       is(how, "socket-timeout");
}

/* True if the call ends as the other side means it to. */
static bool sleep_in(const char *how, char *bytes)
{
	const struct iovec parts[] = {{bytes, 1},
				      {bytes + 1, LARGE / 2},
				      {NULL, 0},
				      {bytes + 1 + LARGE / 2, LARGE / 2 - 1}};
	struct epoll_event event = {.events = EPOLLIN};
	int set = epoll_create1(0);
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, SIGUSR2);
	sigprocmask(SIG_BLOCK, &one, NULL);
	epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
	if (is(how, "socket-timeout"))
		setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){20, 0},
			   sizeof(struct timeval));
	if (is(how, "recv"))
		memset(bytes, 0, LARGE);
	if (write(ends[0], "!", 1) != 1)
		return false;
	if (is(how, "epoll") || is(how, "epoll-mask"))
		return epoll_pwait(set, &event, 1, 20000, is(how, "epoll") ? NULL : &one) == 1;
	if (is(how, "sigwait"))
		return sigwaitinfo(&one, NULL) == SIGUSR2;
	if (is(how, "socket-timeout"))
		return read(ends[0], bytes, 1) == 1;
	if (is(how, "recv"))
		return recv(ends[0], bytes, LARGE, MSG_WAITALL) == LARGE && bytes[LARGE - 2];
	if (is(how, "sendmsg"))
		return sendmsg(ends[0],
			       &(struct msghdr){.msg_iov = (struct iovec *)parts, .msg_iovlen = 4},
			       0) == LARGE;
	return (is(how, "writev") ? writev(ends[0], parts, 4) : write(ends[0], bytes, LARGE)) ==
	       LARGE;
}

/*
 * A child sleeps in a call and gets a signal: "ignored" changes nothing, and "handled" ends it. So
 * does "both", whose handler raises an ignored one.
 */
static long do_wake(char **a)
{
	static char bytes[LARGE], copy[LARGE];
	const bool is_handled = !is(a[1], "ignored");
	pid_t child;

	leaves_pending = is(a[1], "both");
	for (size_t i = 0; i < LARGE; i++)
		bytes[i] = (char)(1 + i % 101);
	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && handle(SIGUSR1));
	child = fork_bounded();
	if (child == 0)
		_exit(sleep_in(a[0], bytes) == is_handled || received != is_handled ||
		      (is_handled && is_wait(a[0]) && errno != EINTR));
	NEED(close(ends[0]) == 0 && read(ends[1], copy, 1) == 1);
	NEED(!is(a[0], "recv") || write(ends[1], bytes, 1) == 1);
	for (int round = 0; round < 3; round++)
		NEED(await_state(child, "S") && kill(child, round ? SIGWINCH : SIGCHLD) == 0);
	NEED(await_state(child, "S"));
	if (is_handled)
		NEED(kill(child, SIGUSR1) == 0);
	else if (is(a[0], "sigwait"))
		NEED(kill(child, SIGUSR2) == 0);
	else if (is_wait(a[0]) || is(a[0], "recv"))
		NEED(write(ends[1], bytes + 1, is_wait(a[0]) ? 1 : LARGE - 1) > 0);
	else
		NEED(recv(ends[1], copy, LARGE, MSG_WAITALL) == LARGE &&
		     !memcmp(copy, bytes, LARGE));
	NEED(exits_well(child));
	return 0;
}

static long do_stop_and_continue(char **a)
{
	pid_t child;
	int status;

	(void)a;
	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	child = fork_bounded();
	if (child == 0) {
		while (recv(ends[0], &(char){0}, 1, MSG_DONTWAIT) < 0)
			if (call_once("files") < 0)
				_exit(1);
		_exit(7);
	}
	for (int round = 0; round < 20; round++) {
		NEED(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
		NEED(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP && await_state(child, "Tt"));
		NEED(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child);
		NEED(WIFCONTINUED(status));
	}
	NEED(write(ends[1], "!", 1) == 1 && waitpid(child, &status, 0) == child);
	NEED(WIFEXITED(status) && WEXITSTATUS(status) == 7);
	return 0;
}

static void *tell_id_and_wait(void *unused)
{
	const pid_t tid = gettid();

	if (write(ends[0], &tid, sizeof(tid)) > 0)
		(void)!read(ends[0], &(char){0}, 1);
	return unused;
}

/* "traceme", "attach", "seize", or "thread", which attaches to a second thread. */
static long do_debug(char **a)
{
	pid_t child, tid;
	pthread_t thread;
	int status;

	NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	child = tid = fork_bounded();
	if (child == 0 && is(a[0], "traceme"))
		_exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0);
	if (child == 0 && is(a[0], "thread"))
		_exit(pthread_create(&thread, NULL, tell_id_and_wait, NULL) ||
		      pthread_join(thread, NULL));
	if (child == 0)
		_exit(tell_id_and_wait(NULL) != NULL);
	NEED(is(a[0], "traceme") || read(ends[1], &tid, sizeof(tid)) == sizeof(tid));
	if (is(a[0], "seize"))
		NEED(ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0 &&
		     ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0);
	else if (!is(a[0], "traceme"))
		NEED(ptrace(PTRACE_ATTACH, tid, NULL, NULL) == 0);
	NEED(waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status));
	NEED(ptrace(PTRACE_PEEKDATA, tid, &ends, NULL) != -1);
	NEED(ptrace(PTRACE_DETACH, tid, NULL, NULL) == 0);
	NEED(write(ends[1], "!", 1) == 1 && exits_well(child));
	return 0;
}

#endif

const struct call signal_calls[] = {
#ifdef __linux__
	/* files|unix|tcp|send|exec */
	{"storm", 1, do_storm},
	{"queue-signals", 0, do_queue_signals},
	/* HOW ignored|handled|both */
	{"wake", 2, do_wake},
	{"stop-and-continue", 0, do_stop_and_continue},
	{"debug", 1, do_debug},
#endif
	{0},
};
