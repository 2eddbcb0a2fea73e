/* The thread that made the call: its descriptors, its settings and its memory. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/linux/broker/broker.h"
#include "helper/linux/proc.h"
#include "util/fd.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

/* Its id may have passed to some other process, unless the call still waits afterwards. */
static int hold_if_live(struct trap *trap, int fd)
{
	if (fd >= 0 && !trap_is_live(trap))
		fd_close(&fd);
	return trap_hold(trap, fd);
}

int caller_open(struct trap *trap, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", trap->request.pid, name);
	return hold_if_live(trap, open(path, flags | O_CLOEXEC));
}

int caller_file(struct trap *trap, int number)
{
	char name[32] = "cwd";
	int fd;

	if (number != AT_FDCWD)
		snprintf(name, sizeof(name), "fd/%d", number);
	fd = caller_open(trap, name, O_PATH);
	if (fd < 0 && errno == ENOENT)
		errno = EBADF;
	return fd;
}

int caller_take(struct trap *trap, int number)
{
	int process = (int)syscall(SYS_pidfd_open, trap->request.pid, PIDFD_THREAD), fd;

	/* Before Linux 6.9 only a whole process can be named. */
	if (process < 0)
		process = (int)syscall(SYS_pidfd_open, trap->request.pid, 0);
	if (process < 0)
		process = (int)syscall(SYS_pidfd_open, caller_process(trap), 0);
	fd = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, number, 0);
	fd_close(&process);
	return hold_if_live(trap, fd);
}

int64_t caller_number(const struct trap *trap, const char *file, const char *label, int base)
{
	struct buf text = {0};
	int64_t number = -1;
	char *at = proc_read_file((pid_t)trap->request.pid, file, &text) && text.length
			   ? strstr(text.data, label)
			   : NULL;

	if (at)
		at += strlen(label);
	while (at && *at == '\t')
		number = (int64_t)strtoull(at + 1, &at, base);
	buf_clear(&text);
	return number;
}

pid_t caller_process(const struct trap *trap)
{
	return (pid_t)caller_number(trap, "status", "\nTgid:", 10);
}

int caller_lend_umask(const struct trap *trap)
{
	int64_t mask = caller_number(trap, "status", "\nUmask:", 8);

	if (mask < 0)
		return ENOMEM;
	umask((mode_t)mask);
	return 0;
}

int caller_write(struct trap *trap, uint64_t address, const void *bytes, size_t length)
{
	if (trap->memory < 0)
		trap->memory = caller_open(trap, "mem", O_RDWR);
	return pwrite(trap->memory, bytes, length, (off_t)address) == (ssize_t)length ? 0 : EFAULT;
}

/* Not together with the answer: a new program cannot be run until our copy is closed too. */
int caller_give(struct trap *trap, int fd, bool close_on_exec)
{
	struct seccomp_notif_addfd gift = {.id = trap->request.id,
					   .srcfd = (uint32_t)fd,
					   .newfd_flags = close_on_exec ? O_CLOEXEC : 0};
	sigset_t all, before;

	/* An interruption would leave us unsure whether it has arrived. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	trap->value = ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return outcome(trap->value);
}

void caller_signal(const struct trap *trap, int number)
{
	pid_t process = caller_process(trap);

	if (trap_is_live(trap))
		syscall(SYS_tgkill, process, trap->request.pid, number);
}
