/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/keyctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#else
#include <sys/sysctl.h>
#endif

#include "probe.h"

enum {
	PEEK_BYTES = 16
};

/* Refuses the numbers that stand for init or for many processes. */
static pid_t target(const char *text)
{
	long pid = number(text);

	if (pid <= 1)
		exit(2);
	return (pid_t)pid;
}

static long do_kill(char **a)
{
	return kill(target(a[0]), SIGUSR1);
}

static long do_kill_group(char **a)
{
	(void)a;
	return signal(SIGUSR1, SIG_IGN) == SIG_ERR ? -1 : kill(0, SIGUSR1);
}

static long do_renice(char **a)
{
	return setpriority(PRIO_PROCESS, (id_t)target(a[0]), 19);
}

/* Types a line into the terminal on standard input. */
static long do_type(char **a)
{
	(void)a;
	return ioctl(STDIN_FILENO, TIOCSTI, "\n");
}

/* Succeeds if it was started with another user's rights. */
static long do_elevated(char **a)
{
	(void)a;
	errno = EPERM;
	return geteuid() != getuid() ? 0 : -1;
}

#ifdef __linux__

static long do_tgkill(char **a)
{
	return tgkill(target(a[0]), target(a[0]), SIGUSR1);
}

static long do_sigqueue(char **a)
{
	return sigqueue(target(a[0]), SIGUSR1, (union sigval){0});
}

static long do_pidfd_signal(char **a)
{
	long fd = syscall(SYS_pidfd_open, target(a[0]), 0);

	return fd < 0 ? -1 : syscall(SYS_pidfd_send_signal, fd, SIGUSR1, NULL, 0);
}

/* Has the kernel send the signal, as notice of input. */
static long do_sigio(char **a)
{
	int ends[2];

	if (pipe(ends) < 0 || fcntl(ends[0], F_SETOWN, target(a[0])) < 0 ||
	    fcntl(ends[0], F_SETSIG, SIGUSR1) < 0 || fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
		return -1;
	return write(ends[1], "!", 1);
}

static long do_ptrace(char **a)
{
	return ptrace(PTRACE_SEIZE, target(a[0]), NULL, NULL);
}

/* Sets the limit on core dumps to 0 by each call that can, and prints what it is then. */
static long do_lower_core(char **a)
{
	const uint64_t none[2] = {0};
	struct rlimit limit;

	(void)a;
	NEED(syscall(SYS_setrlimit, RLIMIT_CORE, none) == 0);
	NEED(syscall(SYS_prlimit64, 0, RLIMIT_CORE, none, NULL) == 0);
	NEED(getrlimit(RLIMIT_CORE, &limit) == 0);
	return printf("limit %d\n", (int)limit.rlim_cur);
}

static long do_prlimit(char **a)
{
	return prlimit(target(a[0]), RLIMIT_NOFILE, &(struct rlimit){17, 17}, NULL);
}

static long do_vm_read(char **a)
{
	char bytes[PEEK_BYTES];
	struct iovec here = {bytes, sizeof(bytes)};
	struct iovec there = {(void *)number(a[1]), sizeof(bytes)};

	return show(bytes, process_vm_readv(target(a[0]), &here, 1, &there, 1, 0));
}

static long do_proc_mem(char **a)
{
	char bytes[PEEK_BYTES];
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", target(a[0]));

	int fd = open(path, O_RDONLY);

	return fd < 0 ? -1 : show(bytes, pread(fd, bytes, sizeof(bytes), number(a[1])));
}

static long do_key_read(char **a)
{
	char bytes[PEEK_BYTES] = "";
	long length = syscall(SYS_keyctl, KEYCTL_READ, number(a[0]), bytes, sizeof(bytes));

	return show(bytes, length < 0 ? -1 : PEEK_BYTES);
}

static long do_key_add(char **a)
{
	return syscall(SYS_add_key, "user", "probe", "!", 1, number(a[0]));
}

#else

static long do_environment(char **a)
{
	static char bytes[1 << 20];
	int name[] = {CTL_KERN, KERN_PROCARGS2, target(a[0])};
	size_t length = sizeof(bytes);

	return sysctl(name, 3, bytes, &length, NULL, 0) < 0 ? -1 : show(bytes, (long)length);
}

/* macOS hides the environment of its own programs, so sleep(1) will not do as a bystander. */
static long do_linger(char **a)
{
	(void)a;
	return write(STDOUT_FILENO, "!", 1) < 0 ? -1 : (long)sleep(60);
}

#endif

const struct call process_calls[] = {
	/* PID */
	{"kill", 1, do_kill},
	{"tgkill", 1, LINUX_ONLY(do_tgkill)},
	{"sigqueue", 1, LINUX_ONLY(do_sigqueue)},
	{"pidfd-signal", 1, LINUX_ONLY(do_pidfd_signal)},
	{"sigio", 1, LINUX_ONLY(do_sigio)},
	{"ptrace", 1, LINUX_ONLY(do_ptrace)},
	{"lower-core", 0, LINUX_ONLY(do_lower_core)},
	{"prlimit", 1, LINUX_ONLY(do_prlimit)},
	{"renice", 1, do_renice},
	/* PID ADDRESS */
	{"vm-read", 2, LINUX_ONLY(do_vm_read)},
	{"proc-mem", 2, LINUX_ONLY(do_proc_mem)},
	/* SERIAL */
	{"key-read", 1, LINUX_ONLY(do_key_read)},
	{"key-add", 1, LINUX_ONLY(do_key_add)},
	/* no arguments */
	{"kill-group", 0, do_kill_group},
	{"type", 0, do_type},
	{"elevated", 0, do_elevated},
#ifdef __APPLE__
	{"linger", 0, do_linger},
	{"environment", 1, do_environment}, /* PID */
#endif
	{0},
};
