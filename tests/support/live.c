/* SPDX-License-Identifier: MIT */
#include "live.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

enum {
	STEP_MS = 5,
	MAX_TEXT = 16384,
};

bool readable_within(int fd, int milliseconds)
{
#ifdef __APPLE__
	/* Its poll() misses the end of a FIFO. */
	struct timeval patience = {milliseconds / 1000, milliseconds % 1000 * 1000};
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	return select(fd + 1, &set, NULL, NULL, &patience) == 1;
#else
	struct pollfd watch = {fd, POLLIN, 0};

	return TEMP_FAILURE_RETRY(poll(&watch, 1, milliseconds)) == 1 &&
	       (watch.revents & (POLLIN | POLLHUP));
#endif
}

void await_path(const char *path)
{
	for (int waited = 0; !exists(path) && waited < PATIENCE_MS; waited += STEP_MS)
		usleep(STEP_MS * 1000);
	ck_assert_msg(exists(path), "%s never appeared", path);
}

/* A byte at a time, so that what follows the text is left for the next call. */
const char *read_through(int fd, const char *text)
{
	char seen[MAX_TEXT] = "";

	for (size_t length = 0; !text || !strstr(seen, text); length++) {
		const char *awaited = text ? text : "the end";

		ck_assert_msg(length + 1 < sizeof(seen) && readable_within(fd, PATIENCE_MS),
			      "still waiting for \"%s\" after: %s", awaited, seen);
		if (read(fd, seen + length, 1) == 1)
			continue;
		ck_assert_msg(!text, "no \"%s\" in: %s", awaited, seen);
		break;
	}
	return format("%s", seen);
}

const char *read_to_end(int fd)
{
	return read_through(fd, NULL);
}

void send_text(int fd, const char *text)
{
	MUST(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

int make_liveness_fifo(void)
{
	MUST(mkfifo("liveness", 0600) == 0);

	int fd = open("liveness", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	MUST(fd >= 0);
	return fd;
}

pid_t start_session(const char *const *argv, const char *terminal)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	pid_t pid = -1;

	/* A suite that was started in the background has SIGINT ignored. */
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	if (terminal) {
		posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, terminal, O_RDWR, 0);
		posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
		posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
	}
	errno = posix_spawnp(&pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
	MUST(errno == 0);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return pid;
}

int raw_status(pid_t pid)
{
	int status = 0;

	for (int waited = 0; waited < PATIENCE_MS; waited += STEP_MS) {
		if (waitpid(pid, &status, WNOHANG) == pid)
			return status;
		usleep(STEP_MS * 1000);
	}
	kill(pid, SIGKILL);
	ck_abort_msg("process %d did not end", pid);
	return status;
}
