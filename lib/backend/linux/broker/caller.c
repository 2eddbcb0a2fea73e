/* The thread that made the call: its descriptors, its settings and its memory. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/task.h"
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
	crossed_follow(trap, fd);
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
	return task_number((pid_t)trap->request.pid, file, label, base);
}

pid_t caller_process(const struct trap *trap)
{
	return (pid_t)caller_number(trap, "status", "\nTgid:", 10);
}

/*
 * Reading a status takes longer than making a file. So that of a traced task with no other threads
 * is kept, until any umask is changed or any task is started.
 */
static struct {
	uint32_t caller;
	mode_t mask;
} lent;

int caller_lend_umask(struct trap *trap)
{
	const pid_t caller = (pid_t)trap->request.pid;

	if (lent.caller != trap->request.pid) {
		int64_t threads;
		const int64_t mask = task_umask(caller, &threads);

		if (mask < 0)
			return ENOMEM;
		lent.mask = (mode_t)mask;
		/* Without the calls that write, umask() does not come to us either. */
		lent.caller =
			threads == 1 && (trap->conditions & FILTER_WRITES) && tracee_is_ours(caller)
				? trap->request.pid
				: 0;
	} else {
		trap->is_alone = true;
	}
	umask(lent.mask);
	return 0;
}

void caller_forget(void)
{
	lent.caller = 0;
}

int caller_change_umask(struct trap *trap)
{
	(void)trap;
	caller_forget();
	return ANSWER_CONTINUE;
}

int caller_write(struct trap *trap, uint64_t address, const void *bytes, size_t length)
{
	if (trap->memory < 0)
		trap->memory = caller_open(trap, "mem", O_RDWR);
	return pwrite(trap->memory, bytes, length, (off_t)address) == (ssize_t)length ? 0 : EFAULT;
}

/* Not together with the answer: a new program cannot be run until our copy is closed too. */
static int give(struct trap *trap, int fd, bool close_on_exec)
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

int caller_give(struct trap *trap, int fd, bool close_on_exec)
{
	cpu_set_t theirs;
	const bool is_held = trap->is_alone && affinity_hold((pid_t)trap->request.pid, &theirs);
	const int error = give(trap, fd, close_on_exec);

	if (is_held)
		sched_setaffinity((pid_t)trap->request.pid, sizeof(theirs), &theirs);
	return error;
}

void caller_signal(const struct trap *trap, int number)
{
	pid_t process = caller_process(trap);

	if (trap_is_live(trap))
		syscall(SYS_tgkill, process, trap->request.pid, number);
}
