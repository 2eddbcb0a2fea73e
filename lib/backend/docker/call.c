/* docker_call(): running the engine's program for its answer, in bounded time and memory. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/docker/container.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"

enum {
	MOST_OUTPUT = 1 << 20,
	/* The engine carries on with a request whose sender is killed, so it gets time to end. */
	GRACE_MS = 3000
};

/* Starts the program in a process group of its own. Returns 0 or an errno value. */
static int spawn(const struct docker_call *call, const int outputs[2], pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int rc = posix_spawn_file_actions_init(&actions);

	if (rc != 0)
		return rc;
	rc = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	for (int i = 0; rc == 0 && i < 2 + (call->files ? DOCKER_FILES : 0); i++)
		rc = posix_spawn_file_actions_adddup2(
			&actions, i < 2 ? outputs[i] : call->files[i - 2], STDOUT_FILENO + i);
	if (rc == 0 && (rc = posix_spawnattr_init(&attributes)) == 0) {
		sigemptyset(&signals);
		posix_spawnattr_setsigmask(&attributes, &signals);
		sigaddset(&signals, SIGCHLD);
		posix_spawnattr_setsigdefault(&attributes, &signals);
		posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
							      POSIX_SPAWN_SETSIGDEF |
							      POSIX_SPAWN_SETPGROUP);
		rc = posix_spawn(pid, call->argv[0], &actions, &attributes,
				 (char *const *)call->argv, (char *const *)call->env);
		posix_spawnattr_destroy(&attributes);
	}
	posix_spawn_file_actions_destroy(&actions);
	return rc;
}

static void collect(int *fd, struct buf *output, int *resource_error)
{
	char bytes[4096];
	ssize_t got = fd_read(*fd, bytes, sizeof(bytes));

	resource_error_unless(resource_error, got >= 0);
	if (got <= 0)
		fd_close(fd);
	else if (output->length < MOST_OUTPUT)
		buf_add(output, bytes, (size_t)got);
	if (output->failed)
		*resource_error = ENOMEM;
}

static bool await(struct docker_call *call, pid_t pid, struct pollfd polled[3])
{
	int status = 0;

	while (clock_now() < call->deadline) {
		bool silent = polled[0].fd < 0 && polled[1].fd < 0;

		/* A host that reaps every child leaves no status, and the output has to tell. */
		if (silent && waitpid(pid, &status, WNOHANG) != 0)
			return status == 0;
		if (poll(polled, 3, silent ? 1 : clock_poll_timeout(call->deadline)) <= 0)
			continue;
		for (int i = 0; i < 2; i++)
			if (polled[i].revents)
				collect(&polled[i].fd, &call->output[i], &call->resource_error);
		if (polled[2].revents && call->gives_up && call->gives_up(call->context)) {
			polled[2].fd = -1;
			if (call->deadline > clock_after(GRACE_MS))
				call->deadline = clock_after(GRACE_MS);
		}
	}
	if (waitpid(pid, NULL, WNOHANG) == 0 && kill(-pid, SIGKILL) == 0)
		while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
			;
	buf_addf(&call->output[1], "\nit did not answer in time");
	return false;
}

bool docker_call(struct docker_call *call)
{
	struct pollfd polled[3] = {
		{-1, POLLIN, 0}, {-1, POLLIN, 0}, {call->gives_up ? call->watched : -1, POLLIN, 0}};
	int theirs[2] = {-1, -1}, ends[2];
	pid_t pid = 0;

	for (int i = 0; i < 2 && fd_pipe(ends); i++) {
		polled[i].fd = ends[0];
		theirs[i] = ends[1];
	}
	const int cause = theirs[1] < 0 ? errno : spawn(call, theirs, &pid);
	for (int i = 0; i < 2; i++)
		fd_close(&theirs[i]);
	if (resource_error_save(&call->resource_error, cause))
		buf_addf(&call->output[1], "cannot start %s: %s", call->argv[0], strerror(cause));
	const bool ok = !cause && await(call, pid, polled);
	fd_close(&polled[0].fd);
	fd_close(&polled[1].fd);
	if (!ok || !call->resource_error)
		return ok;
	buf_clear(&call->output[1]);
	buf_addf(&call->output[1], "cannot read its answer: %s", strerror(call->resource_error));
	return false;
}

const char *docker_complaint(struct docker_call *call)
{
	const char *last = "it failed, and did not say why";
	char *text = call->output[1].data, *rest;

	/* Progress comes before the cause, and a hint at the usage after it. */
	for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
	     line = strtok_r(NULL, "\n", &rest))
		if (!strstr(line, "--help") && !strstr(line, "Usage:") &&
		    !strstr(line, "pretty printing"))
			last = line;
	return last;
}

void docker_call_clear(struct docker_call *call)
{
	for (int i = 0; i < 2; i++)
		buf_clear(&call->output[i]);
}
