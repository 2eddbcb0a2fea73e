#include "supervisor/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "util/fd.h"

pid_t child_fork(sbx_error **err)
{
	pid_t pid = fork();

	return pid < 0 ? error_errno(err, SBX_ESETUP, "cannot start a process") : pid;
}

bool child_keep_only(int *fds, size_t count)
{
	const int first = STDERR_FILENO + 1, end = first + (int)count;

	for (size_t i = 0; i < count; i++)
		if (fds[i] >= 0 && fds[i] < end && fds[i] != first + (int)i &&
		    (fds[i] = fcntl(fds[i], F_DUPFD, end)) < 0)
			return false;
	for (int place = first; place < end; place++, fds++) {
		if (*fds < 0)
			close(place);
		else if ((*fds = dup2(*fds, place)) < 0 || fcntl(place, F_SETFD, FD_CLOEXEC) < 0)
			return false;
	}
	return platform_close_from(end);
}

int64_t child_cpu_us(const struct rusage *usage)
{
	return (int64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 +
	       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
}

int64_t child_rss_kb(const struct rusage *usage)
{
#ifdef __APPLE__
	return usage->ru_maxrss / 1024; /* it counts bytes */
#else
	return usage->ru_maxrss;
#endif
}

int child_wait(pid_t *pid)
{
	int status = SIGKILL;

	while (waitpid(*pid, &status, 0) < 0 && errno == EINTR)
		;
	*pid = 0;
	return status;
}

pid_t child_start(struct assistant *assistant, int socket_type)
{
	int ends[2] = {-1, -1};

	assistant->pid = fd_socketpair(socket_type, ends) ? fork() : -1;
	if (assistant->pid >= 0)
		assistant->socket = fd_take(&ends[assistant->pid == 0]);
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return assistant->pid;
}

void child_dismiss(struct assistant *assistant)
{
	/* If child_end_all() has reaped the process, its id may be another's by now. */
	if (assistant->pid > 0 && waitpid(assistant->pid, NULL, WNOHANG) == 0 &&
	    kill(assistant->pid, SIGKILL) == 0)
		child_wait(&assistant->pid);
	assistant->pid = 0;
	fd_close(&assistant->socket);
}

void child_end_all(struct process_tree *processes)
{
	/* A process that changed its user cannot be killed, and is not waited for. */
	const int most_idle_rounds = 20;
	pid_t pid;

	for (int idle = 0; idle < most_idle_rounds;) {
		while ((pid = waitpid(-1, NULL, WNOHANG | CHILD_ANY)) > 0)
			idle = 0;
		if (pid < 0 && !platform_has_strays(processes))
			return;
		/* This is repeated, since a process may have forked as it was being listed. */
		idle += platform_signal_all(processes, SIGKILL) == 0;
		poll(NULL, 0, 1);
	}
}
