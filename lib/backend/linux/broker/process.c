/* Calls that name a process, where there is no PID namespace to hide the host's. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/i386.h"
#include "backend/linux/nested.h"
#include "util/ascii.h"

/*
 * A descriptor that means this very process, if it is the command's. Only a tracer may follow
 * ns/pid: Landlock keeps us from tracing the host's, and our own processes are not dumpable.
 * Inside libsbx they have to be, so there nested.h's mark tells them apart.
 */
static int open_inside(const struct run *run, pid_t pid)
{
	struct stat st;
	int fd = open(task_path(pid, "").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 && pid != getpid() && fstatat(fd, "ns/pid", &st, 0) == 0 &&
	    (!nested_is_inner(run) || nested_is_deeper(pid)))
		return fd;
	errno = fd < 0 ? ESRCH : EPERM;
	fd_close(&fd);
	return -1;
}

bool process_is_inside(const struct run *run, pid_t pid)
{
	AUTO_FD fd = open_inside(run, pid);

	return fd >= 0;
}

/* Limits, priorities, and who is told of input. A negative id is a group, named for its leader. */
int process_adjust(struct notification *notif)
{
	const pid_t pid = (pid_t)notif_arg(notif, 'i');

	if (pid == INT_MIN)
		return ESRCH;
	return !pid || process_is_inside(notif->run, abs(pid)) ? ANSWER_CONTINUE : errno;
}

static int deliver(const struct run *run, pid_t process, pid_t thread, siginfo_t *info)
{
	AUTO_FD fd = open_inside(run, thread ? thread : process);

	if (fd < 0)
		return errno;
	return outcome(
		thread ? syscall(SYS_rt_tgsigqueueinfo, process, thread, info->si_signo, info)
		       : syscall(SYS_pidfd_send_signal, fd, info->si_signo, info, 0));
}

/* A group may hold processes of the host too. -1 stands for all but the sender. */
static int deliver_to_group(const struct run *run, pid_t group, siginfo_t *info)
{
	/* A child may be born while we go through the list. These two signals can be repeated. */
	int rounds = info->si_signo == SIGKILL || info->si_signo == SIGSTOP ? 3 : 1, answer = ESRCH;

	while (rounds--) {
		AUTO_FREE struct process *members = NULL;
		size_t count = proc_list_tree(&run->processes, &members);

		for (size_t i = 0; i < count; i++)
			if ((group < 0 ? members[i].pid != info->si_pid
				       : getpgid(members[i].pid) == group) &&
			    deliver(run, members[i].pid, 0, info) == 0)
				answer = ANSWER_DONE;
	}
	return answer;
}

/* In another job of the host's, the command could have the terminal stop that job. */
int process_join(struct notification *notif)
{
	const pid_t group = (pid_t)notif_arg(notif, 'g');
	siginfo_t probe = {.si_code = SI_QUEUE};

	if (group <= 0 || group == getpgrp() || process_is_inside(notif->run, group))
		return ANSWER_CONTINUE;
	return deliver_to_group(notif->run, group, &probe) == 0 ? ANSWER_CONTINUE : EPERM;
}

/* A process's folder in /proc serves as a pidfd too. Gives -1 with errno if it names none. */
static pid_t process_behind(struct notification *notif, int number)
{
	const int fd = caller_file(notif, number);
	char path[64] = "", *end;

	if (fd < 0 || readlink(link_to(fd).text, path, sizeof(path) - 1) < 0)
		return -1;
	if (string_starts(path, "/proc/")) {
		const pid_t pid = (pid_t)strtol(path + strlen("/proc/"), &end, 10);

		errno = EBADF;
		return *end || pid <= 0 ? -1 : pid;
	}
	errno = EBADF;
	if (path[0] == '/' || !strstr(path, "pidfd"))
		return -1;
	snprintf(path, sizeof(path), "fdinfo/%d", number);
	const pid_t pid = (pid_t)caller_number(notif, path, "\nPid:", 10);
	errno = ESRCH;
	return pid;
}

static pid_t process_named(struct notification *notif, pid_t thread)
{
	if (notif_has_arg(notif, 'i'))
		return (pid_t)notif_arg(notif, 'i');
	if (notif_has_arg(notif, 'F'))
		return process_behind(notif, (int)notif_arg(notif, 'F'));
	return thread > 0 ? proc_leader(thread) : 0;
}

int process_signal(struct notification *notif)
{
	const pid_t caller = caller_process(notif), thread = (pid_t)notif_arg(notif, 't');
	const pid_t process = process_named(notif, thread);
	/* Only the kernel may call a signal SI_USER, and this is the nearest. */
	siginfo_t info = {.si_code = SI_QUEUE};

	if (process < 0 && notif_has_arg(notif, 'F'))
		return errno;
	if ((notif_has_arg(notif, 't') && thread <= 0) || (int)notif_arg(notif, 'f'))
		return EINVAL;
	/* The caller's own id cannot pass to another process before the call ends. */
	if (caller > 0 && process == caller && notif_has_arg(notif, 'i'))
		return ANSWER_CONTINUE;
	info.si_pid = caller;
	info.si_uid = getuid();
	if (notif_arg(notif, 'a') && !notif_read_signal(notif, notif_arg(notif, 'a'), &info))
		return EFAULT;
	info.si_signo = (int)notif_arg(notif, 's');
	if (info.si_signo < 0 || info.si_signo >= NSIG)
		return EINVAL;
	if (process > 0)
		return deliver(notif->run, process, thread, &info);
	if (notif->call->number != SYS_kill || process == INT_MIN)
		return ESRCH;
	if (process == -1)
		return deliver_to_group(notif->run, -1, &info);
	const pid_t group = process ? -process : getpgid((pid_t)notif->request.pid);
	return group < 0 ? ESRCH : deliver_to_group(notif->run, group, &info);
}
