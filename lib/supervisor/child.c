#include "supervisor/child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "supervisor/platform.h"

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

int64_t child_peak_kb(const struct rusage *usage)
{
#ifdef __APPLE__
	return usage->ru_maxrss / 1024;
#else
	return usage->ru_maxrss;
#endif
}

void child_end_all(void)
{
	/* One that changed its user cannot be killed, and is not waited for. */
	enum {
		MOST_IDLE_ROUNDS = 20
	};
	pid_t pid;

	for (int idle = 0; idle < MOST_IDLE_ROUNDS;) {
		while ((pid = waitpid(-1, NULL, WNOHANG | CHILD_ANY)) > 0)
			idle = 0;
		if (pid < 0 && !platform_has_strays())
			return;
		/* Again and again, since one may have forked as it was being listed. */
		idle += platform_signal_tree(SIGKILL) == 0;
		poll(NULL, 0, 1);
	}
}
