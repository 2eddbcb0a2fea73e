/* The thread that made the call: its descriptors, its settings and its memory. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"
#include "util/fd.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

/* Its id may have passed to some other process, unless the call still waits afterwards. */
static int hold_if_live(struct notification *notif, int fd)
{
	if (fd >= 0 && !notif_is_live(notif))
		fd_close(&fd);
	return notif_hold(notif, fd);
}

int caller_open(struct notification *notif, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", notif->request.pid, name);
	return hold_if_live(notif, open(path, flags | O_CLOEXEC));
}

int caller_file(struct notification *notif, int number)
{
	char name[32] = "cwd";
	int fd;

	if (number != AT_FDCWD)
		snprintf(name, sizeof(name), "fd/%d", number);
	fd = caller_open(notif, name, O_PATH);
	crossed_follow(notif, fd);
	if (fd < 0 && errno == ENOENT)
		errno = EBADF;
	return fd;
}

int caller_take(struct notification *notif, int number)
{
	/* Making a pidfd takes longer than using it. One whose task has ended gives ESRCH. */
	static int process = -1;
	static uint32_t task;
	int fd =
		task == notif->request.pid ? (int)syscall(SYS_pidfd_getfd, process, number, 0) : -1;

	if (fd >= 0)
		return hold_if_live(notif, fd);
	fd_close(&process);
	process = (int)syscall(SYS_pidfd_open, notif->request.pid, PIDFD_THREAD);
	/* Before Linux 6.9 only a whole process can be named. */
	if (process < 0)
		process = (int)syscall(SYS_pidfd_open, notif->request.pid, 0);
	task = process < 0 ? 0 : notif->request.pid;
	if (process < 0)
		process = (int)syscall(SYS_pidfd_open, caller_process(notif), 0);
	fd = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, number, 0);
	return hold_if_live(notif, fd);
}

int64_t caller_number(const struct notification *notif, const char *file, const char *label,
		      int base)
{
	return task_number((pid_t)notif->request.pid, file, label, base);
}

pid_t caller_process(const struct notification *notif)
{
	return (pid_t)caller_number(notif, "status", "\nTgid:", 10);
}

/*
 * Reading a status takes longer than making a file. So that of a traced task with no other threads
 * is kept, until any umask is changed or any task is started.
 */
static struct {
	uint32_t caller;
	mode_t mask;
} lent;

int caller_lend_umask(struct notification *notif)
{
	const pid_t caller = (pid_t)notif->request.pid;

	if (lent.caller != notif->request.pid) {
		int64_t threads;
		const int64_t mask = task_umask(caller, &threads);

		if (mask < 0)
			return ENOMEM;
		lent.mask = (mode_t)mask;
		/* Without the calls that write, umask() does not come to us either. */
		lent.caller = threads == 1 && (notif->conditions & FILTER_WRITES) &&
					      tracee_is_ours(caller)
				      ? notif->request.pid
				      : 0;
	} else {
		notif->is_alone = true;
	}
	umask(lent.mask);
	return 0;
}

bool caller_is_known(const struct notification *notif)
{
	return lent.caller == notif->request.pid;
}

int caller_folder(struct notification *notif, int number)
{
	/* The way through /proc is several times slower. */
	const int fd = number >= 0 && caller_is_known(notif) ? caller_take(notif, number) : -1;

	crossed_follow(notif, fd);
	return fd < 0 ? caller_file(notif, number) : fd;
}

void caller_forget(void)
{
	lent.caller = 0;
}

int caller_change_umask(struct notification *notif)
{
	(void)notif;
	caller_forget();
	return ANSWER_CONTINUE;
}

int caller_write(struct notification *notif, uint64_t address, const void *bytes, size_t length)
{
	if (notif->memory < 0)
		notif->memory = caller_open(notif, "mem", O_RDWR);
	/* An outer sandbox may have a read-only /proc. Landlock confines this to the command. */
	if (notif->memory < 0 && nested_is_inner(notif->run) && notif_is_live(notif))
		return process_vm_writev((pid_t)notif->request.pid,
					 &(struct iovec){(void *)bytes, length}, 1,
					 &(struct iovec){(void *)(uintptr_t)address, length}, 1,
					 0) == (ssize_t)length
			       ? 0
			       : EFAULT;
	return pwrite(notif->memory, bytes, length, (off_t)address) == (ssize_t)length ? 0 : EFAULT;
}

/* Not together with the answer: a new program cannot be run until our copy is closed too. */
static int give(struct notification *notif, int fd, bool close_on_exec)
{
	struct seccomp_notif_addfd gift = {.id = notif->request.id,
					   .srcfd = (uint32_t)fd,
					   .newfd_flags = close_on_exec ? O_CLOEXEC : 0};
	sigset_t all, before;

	/* An interruption would leave us unsure whether it has arrived. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	notif->value = notif_ioctl(notif, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return outcome(notif->value);
}

int caller_give(struct notification *notif, int fd, bool close_on_exec)
{
	cpu_set_t theirs;
	const bool is_held = notif->is_alone && affinity_hold((pid_t)notif->request.pid, &theirs);
	const int error = give(notif, fd, close_on_exec);

	if (is_held)
		sched_setaffinity((pid_t)notif->request.pid, sizeof(theirs), &theirs);
	return error;
}

void caller_signal(const struct notification *notif, int number)
{
	pid_t process = caller_process(notif);

	if (notif_is_live(notif))
		syscall(SYS_tgkill, process, notif->request.pid, number);
}
