#include "protocol/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "protocol/wire.h"
#include "util/fd.h"

static int arrange(posix_spawn_file_actions_t *actions, const struct launch_streams *streams,
		   int control)
{
	int rc = posix_spawn_file_actions_adddup2(actions, control, WIRE_CONTROL_FD);

	for (int i = 0; rc == 0 && i < 3; i++) {
		if (streams->standard[i] >= 0)
			rc = posix_spawn_file_actions_adddup2(actions, streams->standard[i], i);
		else if (streams->standard[i] == LAUNCH_NULL) /* the helper opens /dev/null */
			rc = posix_spawn_file_actions_addclose(actions, i);
	}
	if (rc == 0 && streams->pty >= 0)
		rc = posix_spawn_file_actions_adddup2(actions, streams->pty, WIRE_PTY_FD);
	return rc;
}

/* Returns 0 or an errno value. */
static int spawn(const char *helper, const char *option, const struct launch_streams *streams,
		 int control, pid_t *pid)
{
	char *const argv[] = {LAUNCH_NAME, (char *)option, NULL}, *const envp[] = {NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int rc = posix_spawn_file_actions_init(&actions);

	if (rc != 0)
		return rc;
	rc = posix_spawnattr_init(&attributes);
	if (rc == 0) {
		/* Signals are held back until the helper can pass them on. */
		sigfillset(&all);
		posix_spawnattr_setsigmask(&attributes, &all);
		/* This saves the C library from asking about each signal. */
		posix_spawnattr_setsigdefault(&attributes, &all);
		posix_spawnattr_setflags(&attributes,
					 POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
		rc = arrange(&actions, streams, control);
		if (rc == 0)
			rc = posix_spawn(pid, helper, &actions, &attributes, argv, envp);
		posix_spawnattr_destroy(&attributes);
	}
	posix_spawn_file_actions_destroy(&actions);
	return rc;
}

static bool has_input(const struct launch_streams *streams, int pty)
{
	return streams->input || streams->log >= 0 || streams->event_requests >= 0 || pty >= 0;
}

static bool send_input(int socket, const struct launch_streams *streams, int pty)
{
	const int fds[WIRE_MOST_FDS] = {streams->log, streams->event_requests, pty};

	return !has_input(streams, pty) ||
	       wire_send_fds(socket, FRAME_INPUT, 0, fds, streams->input);
}

static bool send_passed(int socket, const struct launch_streams *streams)
{
	for (int i = 0; i < streams->passed_count; i++)
		if (!wire_send_fd(socket, FRAME_DESCRIPTOR, streams->passed[i].fd, NULL))
			return false;
	return true;
}

static bool send_plans(int control, const struct sandbox_plan *plan,
		       const struct command_plan *command, const struct launch_streams *streams)
{
	AUTO_BUF bytes = {0};

	return send_input(control, streams, -1) &&
	       wire_encode_fields(sandbox_plan_fields, plan, &bytes) &&
	       wire_encode_fields(command_plan_fields, command, &bytes) &&
	       wire_send_fds(control, FRAME_PLAN, 0, NULL, &bytes) && send_passed(control, streams);
}

bool launch_send_request(int socket, const struct command_plan *command,
			 const struct launch_streams *streams)
{
	int standard[WIRE_MOST_FDS];
	AUTO_BUF words = {0};

	for (int i = 0; i < WIRE_MOST_FDS; i++)
		standard[i] = streams->standard[i] == LAUNCH_INHERIT && fcntl(i, F_GETFD) >= 0
				      ? i
				      : streams->standard[i];
	return wire_encode_fields(command_plan_fields, command, &words) &&
	       wire_send_fds(socket, FRAME_REQUEST,
			     has_input(streams, streams->pty) ? WIRE_INPUT_FOLLOWS : 0, standard,
			     &words) &&
	       send_input(socket, streams, streams->pty) && send_passed(socket, streams);
}

int launch_helper(const char *helper, const char *option, const struct launch_streams *streams,
		  struct launch *launch, sbx_error **err)
{
	int ends[2], rc;

	*launch = (struct launch){.pid = 0, .pidfd = -1, .control = -1};
	if (!fd_socketpair(SOCK_STREAM, ends))
		return error_errno(err, SBX_ESYSTEM, "cannot make a socket for sbx-helper");
	errno = rc = spawn(helper, option, streams, ends[1], &launch->pid);
	fd_close(&ends[1]);
	if (rc != 0) {
		launch->pid = 0;
		fd_close(&ends[0]);
		rc = rc == EAGAIN || rc == ENOMEM || rc == EMFILE ? SBX_ESYSTEM : SBX_EHELPER;
		return error_errno(err, rc, "cannot start %s", helper);
	}
	launch->control = ends[0];
	/* The helper waits for its plan, so the pid is still its own even if the host reaps all. */
	launch->pidfd = fd_for_process(launch->pid);
	return 0;
}

int launch_start(const char *helper, const struct sandbox_plan *plan,
		 const struct command_plan *command, const struct launch_streams *streams,
		 struct launch *launch, sbx_error **err)
{
	static const struct launch_streams none = {{LAUNCH_NULL, LAUNCH_NULL, LAUNCH_NULL},
						   .pty = -1,
						   .log = -1,
						   .event_requests = -1};

	streams = streams ? streams : &none;
	TRY(launch_helper(helper, WIRE_OPTION, streams, launch, err));
	if (send_plans(launch->control, plan, command, streams))
		return 0;
	const int rc = errno == ENOMEM ? error_nomem(err)
				       : error_errno(err, SBX_EHELPER,
						     "the helper %s did not take its plan", helper);
	launch_close(launch);
	return rc;
}

static void collect(const struct launch *launch)
{
#ifdef __linux__
	const idtype_t by_pidfd = (idtype_t)3; /* P_PIDFD, which older C libraries lack */

	while (launch->pidfd >= 0) {
		if (waitid(by_pidfd, (id_t)launch->pidfd, &(siginfo_t){0}, WEXITED) == 0 ||
		    errno == ECHILD)
			return;
		if (errno != EINTR)
			break;
	}
#endif
	while (waitpid(launch->pid, NULL, 0) < 0 && errno == EINTR)
		;
}

void launch_disown(struct launch *launch)
{
	collect(launch);
	fd_close(&launch->pidfd);
	launch->pid = LAUNCH_ADOPTED;
}

static void end(struct launch *launch, bool await_adopted)
{
	const bool awaits = await_adopted && launch->pid == LAUNCH_ADOPTED;
	char unwanted[4096];

	/* Unlike close(), this reaches the helper even if a fork of the host holds a copy. */
	if (launch->pid)
		shutdown(launch->control, awaits ? SHUT_WR : SHUT_RDWR);
	/* A supervisor holds its end until the command's processes are gone. */
	while (awaits && fd_read(launch->control, unwanted, sizeof(unwanted)) > 0)
		;
	if (launch->pid > 0) {
		collect(launch);
		fd_close(&launch->pidfd);
	}
	launch->pid = 0;
}

void launch_release(struct launch *launch)
{
	end(launch, false);
}

void launch_reap(struct launch *launch)
{
	end(launch, true);
}

void launch_close(struct launch *launch)
{
	launch_reap(launch);
	fd_close(&launch->control);
}
