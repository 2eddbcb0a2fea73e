/* Calls that name a process, where there is no PID namespace to hide the host's. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/i386.h"
#include "supervisor/linux/proc.h"
#include "util/fd.h"

/*
 * A descriptor that means this very process, if it is the command's. Only a tracer may follow that
 * link: Landlock keeps us from tracing the host's, and our own processes are not dumpable.
 */
static int open_inside(pid_t pid)
{
	struct stat st;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d", (int)pid);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 && pid != getpid() && fstatat(fd, "ns/pid", &st, 0) == 0)
		return fd;
	errno = fd < 0 ? ESRCH : EPERM;
	fd_close(&fd);
	return -1;
}

bool process_is_inside(pid_t pid)
{
	int fd = open_inside(pid);
	bool inside = fd >= 0;

	fd_close(&fd);
	return inside;
}

/* Limits, priorities, and who is told of input. A negative id is a group, named for its leader. */
int process_adjust(struct trap *trap)
{
	const pid_t pid = (pid_t)trap_arg(trap, 'i');

	if (pid == INT_MIN)
		return ESRCH;
	return !pid || process_is_inside(abs(pid)) ? ANSWER_CONTINUE : errno;
}

static int deliver(pid_t process, pid_t thread, siginfo_t *info)
{
	int fd = open_inside(thread ? thread : process), error;

	if (fd < 0)
		return errno;
	error = outcome(
		thread ? syscall(SYS_rt_tgsigqueueinfo, process, thread, info->si_signo, info)
		       : syscall(SYS_pidfd_send_signal, fd, info->si_signo, info, 0));
	fd_close(&fd);
	return error;
}

/* A group may hold processes of the host too. -1 stands for all but the sender. */
static int deliver_to_group(pid_t group, siginfo_t *info)
{
	/* A child may be born while we go through the list. These two can be repeated. */
	int rounds = info->si_signo == SIGKILL || info->si_signo == SIGSTOP ? 3 : 1, answer = ESRCH;

	while (rounds--) {
		struct process *tree;
		size_t count = proc_list_tree(&tree);

		for (size_t i = 0; i < count; i++)
			if ((group < 0 ? tree[i].pid != info->si_pid
				       : getpgid(tree[i].pid) == group) &&
			    deliver(tree[i].pid, 0, info) == 0)
				answer = ANSWER_DONE;
		free(tree);
	}
	return answer;
}

/* In another job of the host's, the command could have the terminal stop that job. */
int process_join(struct trap *trap)
{
	const pid_t group = (pid_t)trap_arg(trap, 'g');

	return group <= 0 || group == getpgrp() || process_is_inside(group) ||
			       deliver_to_group(group, &(siginfo_t){.si_code = SI_QUEUE}) == 0
		       ? ANSWER_CONTINUE
		       : EPERM;
}

/* A process's folder in /proc serves as a pidfd too. Gives -1 with errno if it names none. */
static pid_t process_behind(struct trap *trap, int number)
{
	const int fd = caller_file(trap, number);
	char path[64] = "", *end;
	pid_t pid;

	if (fd < 0 || readlink(link_to(fd).text, path, sizeof(path) - 1) < 0)
		return -1;
	if (strncmp(path, "/proc/", strlen("/proc/")) == 0) {
		pid = (pid_t)strtol(path + strlen("/proc/"), &end, 10);
		errno = EBADF;
		return *end || pid <= 0 ? -1 : pid;
	}
	errno = EBADF;
	if (path[0] == '/' || !strstr(path, "pidfd"))
		return -1;
	snprintf(path, sizeof(path), "fdinfo/%d", number);
	pid = (pid_t)caller_number(trap, path, "\nPid:", 10);
	errno = ESRCH;
	return pid;
}

static pid_t process_named(struct trap *trap, pid_t thread)
{
	if (trap_has_arg(trap, 'i'))
		return (pid_t)trap_arg(trap, 'i');
	if (trap_has_arg(trap, 'F'))
		return process_behind(trap, (int)trap_arg(trap, 'F'));
	return thread > 0 ? proc_leader(thread) : 0;
}

int process_signal(struct trap *trap)
{
	const pid_t caller = caller_process(trap), thread = (pid_t)trap_arg(trap, 't');
	const pid_t process = process_named(trap, thread);
	/* Only the kernel may call a signal SI_USER, and this is the nearest. */
	siginfo_t info = {.si_code = SI_QUEUE};
	pid_t group;

	if (process < 0 && trap_has_arg(trap, 'F'))
		return errno;
	if ((trap_has_arg(trap, 't') && thread <= 0) || (int)trap_arg(trap, 'f'))
		return EINVAL;
	/* The caller's own id cannot pass to another process before the call ends. */
	if (caller > 0 && process == caller && trap_has_arg(trap, 'i'))
		return ANSWER_CONTINUE;
	info.si_pid = caller;
	info.si_uid = getuid();
	if (trap_arg(trap, 'a') && !trap_read_signal(trap, trap_arg(trap, 'a'), &info))
		return EFAULT;
	info.si_signo = (int)trap_arg(trap, 's');
	if (info.si_signo < 0 || info.si_signo >= NSIG)
		return EINVAL;
	if (process > 0)
		return deliver(process, thread, &info);
	if (trap->call->number != SYS_kill || process == INT_MIN)
		return ESRCH;
	if (process == -1)
		return deliver_to_group(-1, &info);
	group = process ? -process : getpgid((pid_t)trap->request.pid);
	return group < 0 ? ESRCH : deliver_to_group(group, &info);
}
