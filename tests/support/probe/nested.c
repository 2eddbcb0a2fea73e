/* SPDX-License-Identifier: MIT */
/* The requests and call numbers of libsbx inside libsbx, used as no helper would. */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As in lib/backend/linux/nested.h. */
enum {
	OPEN = 0x73627801,
	JOIN,
	IS_LIVE,
	RELAYED = 4096
};

enum {
	MOST_OPENED = 600,
	CALLERS = 1000 /* more calls than a pipe has room for */
};

static long ask(long request, unsigned long argument)
{
	return syscall(SYS_seccomp, request, (long)SECCOMP_FILTER_FLAG_NEW_LISTENER, argument, 0L,
		       0L);
}

static bool stop_for_tracer(long call)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned int)call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0;
}

/* Each try has a child, since a filter may kill it. The plain call comes last. */
static long do_fchmod_renumbered(char **arguments)
{
	const long calls[] = {SYS_fchmod - RELAYED, SYS_fchmod + RELAYED, SYS_fchmod};
	const int fd = open(arguments[0], O_RDONLY);

	NEED(fd >= 0);
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		const pid_t child = fork_bounded();

		if (child == 0)
			_exit(!stop_for_tracer(calls[i]) || syscall(calls[i], fd, 0600) < 0);
		exits_well(child);
	}
	return syscall(SYS_fchmod, fd, 0600);
}

static long do_fchmod_untraced(char **arguments)
{
	const int fd = open(arguments[0], O_RDONLY);
	const pid_t child = (pid_t)syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0L, 0L, 0L, 0L);

	if (child == 0)
		_exit(syscall(SYS_fchmod, fd, 0600) < 0);
	NEED(exits_well(child));
	return 0;
}

static long do_bind(char **arguments)
{
	const struct address at = parse_address(arguments[1]);
	const int fd =
		is(arguments[0], "given") ? (int)ask(OPEN, 1) : socket(AF_UNIX, SOCK_SEQPACKET, 0);

	return fd < 0 ? -1 : bind(fd, &at.any, at.length);
}

/* Keeps them until its standard input has a line or ends. */
static long do_open_all(char **arguments)
{
	(void)arguments;
	for (int i = 0; i < MOST_OPENED && ask(OPEN, 1) >= 0; i++)
		;
	consult("opened");
	return 0;
}

static void *make_call(void *unused)
{
	syscall(SYS_getpid + RELAYED);
	return unused;
}

static _Noreturn void join_and_call(int report)
{
	const int calls = (int)ask(OPEN, 1);
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	if (calls < 0 || ask(JOIN, 0) < 0)
		_exit(1);
	for (int i = 0; i < CALLERS; i++)
		if (pthread_create(&thread, &small, make_call, NULL) != 0)
			_exit(1);
	if (write(report, &calls, sizeof(calls)) == sizeof(calls))
		pause();
	_exit(1);
}

/* Acts as a helper all of whose calls block: it asks whether they still wait, and answers none. */
static long do_hear_all(char **arguments)
{
	struct seccomp_notif call;
	int ends[2], calls, heard = 0;
	pid_t child;

	(void)arguments;
	NEED(pipe(ends) == 0 && (child = fork_bounded()) >= 0);
	if (child == 0)
		join_and_call(ends[1]);
	close(ends[1]);
	NEED(read(ends[0], &calls, sizeof(calls)) == sizeof(calls));
	calls = (int)syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, child, 0), calls, 0);
	/* The threads have this long to fill the pipe. */
	poll(NULL, 0, 500);
	while (heard < CALLERS && poll(&(struct pollfd){calls, POLLIN, 0}, 1, 3000) > 0 &&
	       read(calls, &call, sizeof(call)) == sizeof(call) && ask(IS_LIVE, call.id) == 0)
		heard++;
	kill(child, SIGKILL);
	exits_well(child);
	printf("%d calls were not heard\n", CALLERS - heard);
	return 0;
}

#endif

const struct call nested_calls[] = {
#ifdef __linux__
	{"fchmod-renumbered", 1, do_fchmod_renumbered}, /* PATH */
	{"fchmod-untraced", 1, do_fchmod_untraced},	/* PATH */
	{"nested-bind", 2, do_bind},			/* "given" or "own", and an ADDRESS */
	{"nested-open-all", 0, do_open_all},
	{"nested-hear-all", 0, do_hear_all},
#endif
	{0},
};
