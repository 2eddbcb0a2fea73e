/* SPDX-License-Identifier: MIT */
/* Calls on the probe's own children, and on the processes that its run put above it. */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	QUEUED_VALUE = 42,
	HOPS = 1000,
	HOPS_BEFORE_EXIT = 10,
};

static long send_signal(const char *how, pid_t pid, int signal_number)
{
	int ends[2];

	if (is(how, "tgkill"))
		return tgkill(pid, pid, signal_number);
	if (is(how, "tkill"))
		return syscall(SYS_tkill, pid, signal_number);
	if (is(how, "sigqueue"))
		return sigqueue(pid, signal_number, (union sigval){.sival_int = QUEUED_VALUE});
	if (is(how, "pidfd"))
		return syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, pid, 0),
			       signal_number, NULL, 0);
	if (!is(how, "sigio"))
		return kill(pid, signal_number);
	if (pipe(ends) < 0 || fcntl(ends[0], F_SETOWN, pid) < 0 ||
	    fcntl(ends[0], F_SETSIG, signal_number) < 0 || fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
		return -1;
	return write(ends[1], "!", 1);
}

static long await_signal(const char *how, const sigset_t *awaited, int report)
{
	siginfo_t info;

	if (is(how, "group"))
		NEED(setpgid(0, 0) == 0);
	if (is(how, "orphan")) {
		NEED(setsid() >= 0);
		if (fork_bounded() != 0)
			return 0;
	}
	NEED(write(report, &(pid_t){getpid()}, sizeof(pid_t)) > 0);
	NEED(sigwaitinfo(awaited, &info) == SIGUSR1);
	NEED(!is(how, "sigqueue") || info.si_value.sival_int == QUEUED_VALUE);
	return write(report, "!", 1);
}

static long do_signal_child(char **a)
{
	sigset_t awaited;
	int report[2];
	pid_t pid;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGUSR1);
	NEED(sigprocmask(SIG_BLOCK, &awaited, NULL) == 0 && pipe(report) == 0);
	/* In a group of its own, so that the signal reaches nobody else even unconfined. */
	NEED(!is(a[0], "own-group") || getpgrp() == getpid() || setpgid(0, 0) == 0);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(await_signal(a[0], &awaited, report[1]) < 0);
	NEED(close(report[1]) == 0 && read(report[0], &pid, sizeof(pid)) > 0 && pid > 1);
	NEED(pid == child || exits_well(child));
	NEED(kill(pid, 0) == 0);
	NEED(send_signal(a[0],
			 is(a[0], "group")	 ? -pid
			 : is(a[0], "own-group") ? 0
						 : pid,
			 SIGUSR1) >= 0);
	NEED(read(report[0], &(char){0}, 1) == 1);
	NEED(pid != child || exits_well(child));
	return 0;
}

static long open_in_proc(pid_t pid, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

static long take_descriptor(pid_t pid, bool by_pidfd)
{
	int pidfd = by_pidfd ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
	char name[16];

	for (int fd = 0; fd < 16; fd++) {
		snprintf(name, sizeof(name), "fd/%d", fd);
		if ((by_pidfd ? syscall(SYS_pidfd_getfd, pidfd, fd, 0) : open_in_proc(pid, name)) >=
		    0)
			return 0;
	}
	return -1;
}

static long meddle(const char *how, pid_t pid)
{
	char name[32];

	if (is(how, "ptrace"))
		return ptrace(PTRACE_SEIZE, pid, NULL, NULL);
	if (is(how, "prlimit"))
		return prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){0, 0}, NULL);
	if (is(how, "fd") || is(how, "getfd"))
		return take_descriptor(pid, is(how, "getfd"));
	if (is(how, "mem") || is(how, "environ"))
		return open_in_proc(pid, how);
	snprintf(name, sizeof(name), "task/%d/environ", pid);
	return is(how, "task") ? open_in_proc(pid, name) : send_signal(how, pid, SIGKILL);
}

/*
 * Names its parent, and acts on the process that the test answers with. It then makes a file, to
 * show that a broker still answers.
 */
static long do_meddle(char **a)
{
	char parent[16];
	struct stat own;

	snprintf(parent, sizeof(parent), "%d", getppid());

	const char *answer = consult(parent);
	pid_t pid = answer ? (pid_t)number(answer) : 0;

	/* Number 1 only in a PID namespace other than the test's, where it is the run's init. */
	if (pid < 1 || (pid == 1 && (stat("/proc/self/ns/pid", &own) < 0 ||
				     own.st_ino == strtoul(a[1], NULL, 10))))
		exit(2);
	puts(meddle(a[0], pid) < 0 ? "refused" : "done");
	return creat("afterwards", 0644);
}

/* Leaves a daemon that keeps changing its id and session. It ends when "go" appears, or in time. */
static long do_hop(char **a)
{
	int under_way[2];

	(void)a;
	NEED(pipe(under_way) == 0);
	if (fork_bounded() != 0) {
		NEED(close(under_way[1]) == 0 && read(under_way[0], &(char){0}, 1) == 1);
		return 0;
	}
	for (int hop = 0; hop < HOPS && access("go", F_OK) < 0; hop++) {
		if (setsid() < 0 || fork_bounded() != 0)
			_exit(0);
		if (hop == HOPS_BEFORE_EXIT && write(under_way[1], "!", 1) < 0)
			_exit(1);
	}
	while (access("go", F_OK) < 0)
		usleep(5000);
	_exit(0);
}

#endif

const struct call kin_calls[] = {
#ifdef __linux__
	{"signal-child", 1, do_signal_child}, /* HOW */
	{"meddle", 2, do_meddle},	      /* HOW, and the inode of the test's PID namespace */
	{"hop", 0, do_hop},
#endif
	{0},
};
