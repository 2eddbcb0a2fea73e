#include "protocol/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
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
		else if (streams->standard[i] == LAUNCH_NULL)
			rc = posix_spawn_file_actions_addclose(actions,
							       i); /* the helper fills it */
	}
	if (rc == 0 && streams->pty >= 0)
		rc = posix_spawn_file_actions_adddup2(actions, streams->pty, WIRE_PTY_FD);
	return rc;
}

/* Returns 0 or an errno value. */
static int spawn(const char *helper, const struct launch_streams *streams, int control, pid_t *pid)
{
	char *const argv[] = {LAUNCH_NAME, WIRE_OPTION, NULL}, *const envp[] = {NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int rc = posix_spawn_file_actions_init(&actions);

	if (rc != 0)
		return rc;
	rc = posix_spawnattr_init(&attributes);
	if (rc == 0) {
		/* Held back until the helper can pass them on. */
		sigfillset(&all);
		posix_spawnattr_setsigmask(&attributes, &all);
		/* This spares the C library asking about each one. */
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

bool launch_has_input(const struct launch_streams *streams)
{
	return streams->input || streams->log >= 0;
}

bool launch_send_input(int control, const struct launch_streams *streams)
{
	return !launch_has_input(streams) ||
	       wire_send_fds(control, FRAME_INPUT, 0, (const int[]){streams->log, -1, -1},
			     streams->input);
}

static bool send_plans(int control, const struct sandbox_plan *plan,
		       const struct command_plan *command)
{
	struct buf bytes = {0};
	bool ok = wire_encode_fields(sandbox_plan_fields, plan, &bytes) &&
		  wire_encode_fields(command_plan_fields, command, &bytes) &&
		  wire_send_fds(control, FRAME_PLAN, 0, (const int[]){-1, -1, -1}, &bytes);

	buf_clear(&bytes);
	return ok;
}

static bool send_passed(int control, const struct launch_streams *streams)
{
	for (int i = 0; streams && i < streams->passed_count; i++)
		if (!wire_send_fds(control, FRAME_DESCRIPTOR, 0,
				   (const int[]){streams->passed[i].fd, -1, -1}, NULL))
			return false;
	return true;
}

int launch_start(const char *helper, const struct sandbox_plan *plan,
		 const struct command_plan *command, const struct launch_streams *streams,
		 struct launch *launch, sbx_error **err)
{
	static const struct launch_streams none = {
		{LAUNCH_NULL, LAUNCH_NULL, LAUNCH_NULL}, -1, NULL, -1, NULL, 0};
	int ends[2], rc;

	*launch = (struct launch){.pid = 0, .pidfd = -1, .control = -1};
	if (!fd_socketpair(SOCK_STREAM, ends))
		return error_errno(err, SBX_ESYSTEM, "cannot make a socket for sbx-helper");
	errno = rc = spawn(helper, streams ? streams : &none, ends[1], &launch->pid);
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
	if ((!streams || launch_send_input(ends[0], streams)) &&
	    send_plans(ends[0], plan, command) && send_passed(ends[0], streams))
		return 0;
	rc = errno == ENOMEM
		     ? error_nomem(err)
		     : error_errno(err, SBX_EHELPER, "the helper %s did not take its plan", helper);
	launch_close(launch);
	return rc;
}

static bool reaped_by_descriptor(int pidfd)
{
#ifdef __linux__
	const idtype_t by_pidfd = (idtype_t)3; /* P_PIDFD, which older C libraries lack */
	siginfo_t info;

	while (pidfd >= 0) {
		if (waitid(by_pidfd, (id_t)pidfd, &info, WEXITED) == 0 || errno == ECHILD)
			return true;
		if (errno != EINTR)
			break;
	}
#else
	(void)pidfd;
#endif
	return false;
}

/* It holds its end until the tree is gone. */
static void await_hang_up(int control)
{
	char unwanted[4096];

	shutdown(control, SHUT_WR);
	while (fd_read(control, unwanted, sizeof(unwanted)) > 0)
		;
}

void launch_release(struct launch *launch)
{
	if (launch->pid == LAUNCH_ADOPTED) {
		shutdown(launch->control, SHUT_RDWR);
		launch->pid = 0;
	}
	launch_reap(launch);
}

void launch_reap(struct launch *launch)
{
	if (launch->pid == LAUNCH_ADOPTED) {
		await_hang_up(launch->control);
		launch->pid = 0;
	}
	if (!launch->pid)
		return;
	/* Unlike close(), this reaches the helper even if a fork of the host holds a copy. */
	shutdown(launch->control, SHUT_RDWR);
	if (!reaped_by_descriptor(launch->pidfd))
		while (waitpid(launch->pid, NULL, 0) < 0 && errno == EINTR)
			;
	launch->pid = 0;
	fd_close(&launch->pidfd);
}

void launch_close(struct launch *launch)
{
	launch_reap(launch);
	fd_close(&launch->control);
}
