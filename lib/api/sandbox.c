#include "api/sandbox.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/credentials.h"
#include "api/locate.h"
#include "protocol/report.h"
#include "protocol/wire.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/path.h"
#include "version.h"
#include "workspace/address.h"

static sbx_sandbox *sandbox_new(void)
{
	sbx_sandbox *sandbox = calloc(1, sizeof(*sandbox));

	if (!sandbox)
		return NULL;
	atomic_init(&sandbox->users, 1);
	sandbox->launch = (struct launch){0, -1, -1};
	sandbox->owner = getpid();
	return sandbox;
}

int sandbox_locate(const char *name, char **path, sbx_error **err)
{
	struct value root = {.text = "/"};
	const sbx_policy policy = {.settings[KEY_WORKSPACE] = {true, &root, 1}};
	CLEANUP(host_clear) struct host host = {0};
	AUTO_FREE char *folder = NULL;

	TRY(host_capture(&policy, &host, err));
	TRY(policy_locate_addresses(&host, &folder, err));
	if (!folder)
		return error_set(
			err, SBX_ESYSTEM,
			"there is no home folder for a sandbox's socket; set XDG_STATE_HOME");
	return (*path = name ? path_join(folder, name) : strdup(folder)) ? 0 : error_nomem(err);
}

int sandbox_fail_to_reach(sbx_error **err)
{
	if (errno == EPIPE || errno == ECONNRESET)
		return error_set(err, SBX_EHELPER, "the sandbox has ended");
	return errno == ENOMEM ? error_nomem(err)
			       : error_errno(err, SBX_ESYSTEM, "cannot reach the sandbox");
}

int sandbox_receive(int socket, struct report *report, sbx_error **err)
{
	sbx_error *error = NULL;
	const int rc = report_receive(socket, report, &error);

	if (rc != SBX_EHELPER || report->error)
		return rc < 0 ? error_pass(error, err) : rc;
	error_free(error);
	return error_set(err, SBX_EHELPER, "the sandbox has ended, or could not take the request");
}

/* A frame without a body goes in one write, so threads and forks can share the first connection. */
int sandbox_connect(const sbx_sandbox *sandbox, sbx_error **err)
{
	int ends[2];

	errno = EPIPE;
	if (sandbox->stopped || !fd_socketpair(SOCK_STREAM, ends))
		return sandbox_fail_to_reach(err);
	AUTO_FD ours = ends[0], theirs = ends[1];

	return wire_send_fd(sandbox->launch.control, FRAME_CONNECT, theirs, NULL)
		       ? fd_take(&ours)
		       : sandbox_fail_to_reach(err);
}

/* A sandbox that refuses the connection says why in a report. */
static int ask_status(int socket, struct sandbox_status *status, sbx_error **err)
{
	CLEANUP(report_clear) struct report refusal = {0};
	struct frame frame;
	AUTO_BUF bytes = {0};
	ssize_t got;

	if (!wire_send(socket, FRAME_STATUS, 0, NULL, 0) && errno != EPIPE && errno != ECONNRESET)
		return sandbox_fail_to_reach(err);
	/* A peer that leaves a frame unread resets us once, with its own frames still queued. */
	for (int resets = 0; (got = recv(socket, &frame, sizeof(frame), MSG_PEEK)) < 0;)
		if (errno != EINTR && (errno != ECONNRESET || resets++))
			return sandbox_fail_to_reach(err);
	if (got == sizeof(frame) && frame.type == FRAME_REPORT)
		TRY(report_receive(socket, &refusal, err));
	if (!wire_receive(socket, &frame, &bytes))
		return sandbox_fail_to_reach(err);
	return wire_decode_fields(&bytes, status_fields, status, err);
}

int sandbox_ask_status(const sbx_sandbox *sandbox, struct sandbox_status *status, sbx_error **err)
{
	AUTO_FD socket = sandbox_connect(sandbox, err);

	return socket < 0 ? socket : ask_status(socket, status, err);
}

static bool send_address(int socket, int listener, const char *path)
{
	return wire_send_fd(socket, FRAME_ADDRESS, listener,
			    &(struct buf){.data = (char *)path, .length = strlen(path)});
}

int sandbox_address(sbx_sandbox *sandbox, const char **path, sbx_error **err)
{
	AUTO_FREE char *made = NULL;
	char name[64];

	if ((*path = sandbox->address))
		return 0;
	/* No user can give such a name, and the variable's address tells threads apart. */
	snprintf(name, sizeof(name), ".%x-%" PRIx64 "-%x", (unsigned int)getpid(),
		 (uint64_t)clock_now(), (unsigned int)((uintptr_t)name >> 12 & 0xffff));
	TRY(sandbox_locate(name, &made, err));
	AUTO_FD socket = sandbox_connect(sandbox, err);

	TRY(socket);
	AUTO_FD listener = address_claim(made, err);

	TRY(listener);
	if (!atomic_compare_exchange_strong(&sandbox->address, &(char *){NULL}, made)) {
		unlink(made);
		*path = sandbox->address;
		return 0;
	}
	*path = made;
	made = NULL;
	return send_address(socket, listener, *path) ? 0 : sandbox_fail_to_reach(err);
}

static int await_start(const sbx_sandbox *sandbox, sbx_error **err)
{
	const sbx_manager *manager = sandbox->manager;
	CLEANUP(report_clear) struct report report = {0};
	int rc;

	while ((rc = report_receive(sandbox->launch.control, &report, err)) == REPORT_STEP)
		if (manager->logger)
			manager->logger(manager->logger_context, buf_text(&report.step));
	return rc ? rc : error_set(err, SBX_EHELPER, "sbx-helper reported before it started");
}

/* The description holds the host's variables, so it is sent only after init has been forked. */
static int introduce(sbx_sandbox *sandbox, int listener, sbx_error **err)
{
	const int control = sandbox->launch.control;
	struct sandbox_status status = {0};
	AUTO_BUF bytes = {0};
	bool ok = description_write(sandbox, &status.description) &&
		  wire_encode_fields(status_fields, &status, &bytes);

	strv_clear(&status.description);
	if (!ok)
		return error_nomem(err);
	if (!wire_send_fds(control, FRAME_DESCRIPTION, 0, NULL, &bytes) ||
	    (listener >= 0 && !(send_address(control, listener, sandbox->address) &&
				wire_send(control, FRAME_DETACH, 0, NULL, 0))))
		return sandbox_fail_to_reach(err);
	return 0;
}

static int launch(sbx_sandbox *sandbox, int listener, sbx_error **err)
{
	const struct job *job = sandbox->job;
	struct launch *launch = &sandbox->launch;

	TRY(locate_require_helper(&sandbox->manager->host, err));
	TRY(launch_start(sandbox->manager->host.helper, &job->plan, &job->command, NULL, launch,
			 err));
	TRY(credentials_send(sandbox->manager, &job->plan, launch->control, err));
	if (listener >= 0)
		launch_disown(launch);
	TRY(await_start(sandbox, err));
	TRY(introduce(sandbox, listener, err));
	if (listener >= 0)
		launch->pid = 0;
	return 0;
}

static int start(sbx_sandbox *sandbox, const char *name, sbx_error **err)
{
	AUTO_FD listener = -1;
	char *path = NULL;

	if (name)
		TRY(address_check_name(name, err));
	TRY(transform_live(sandbox->manager, name, &sandbox->job, err));
	TRY(job_require_backend(sandbox->job, err));
	if (name) {
		TRY(sandbox_locate(name, &path, err));
		sandbox->address = path;
		TRY(listener = address_claim(path, err));
	}
	const int rc = launch(sandbox, listener, err);

	if (rc < 0 && name)
		unlink(path);
	return rc;
}

SBX_EXPORT int sbx_sandbox_start(sbx_manager *manager, const char *name, sbx_sandbox **sandbox,
				 sbx_error **err)
{
	REQUIRE(manager, sandbox);
	sbx_sandbox *made = sandbox_new();

	if (!made)
		return error_nomem(err);
	made->manager = manager;
	atomic_fetch_add(&manager->users, 1);
	const int rc = start(made, name, err);

	if (rc < 0)
		sbx_sandbox_free(made);
	else
		*sandbox = made;
	return rc;
}

static int open_named(sbx_sandbox *sandbox, const char *name, sbx_error **err)
{
	CLEANUP(status_clear) struct sandbox_status status = {0};
	char *path = NULL;

	TRY(address_check_name(name, err));
	TRY(sandbox_locate(name, &path, err));
	sandbox->address = path;
	TRY(sandbox->launch.control = address_connect(path, err));
	sbx_error *error = NULL;
	const int rc = ask_status(sandbox->launch.control, &status, &error);

	/* A helper that is dying still takes a connection. By now its name is free. */
	if (rc == SBX_EHELPER) {
		error_free(error);
		fd_close(&sandbox->launch.control);
		TRY(sandbox->launch.control = address_connect(path, err));
		TRY(ask_status(sandbox->launch.control, &status, err));
	} else if (rc < 0) {
		return error_pass(error, err);
	}
	if (!strings_equal(status.version, VERSION))
		return error_set(
			err, SBX_EHELPER,
			"the sandbox %s is of release %s, and the library of %s; SIGTERM to "
			"process %" PRId64 " stops it",
			name, status.version ? status.version : "another", VERSION, status.pid);
	return description_read(&status.description, sandbox, err);
}

SBX_EXPORT int sbx_sandbox_open(const char *name, sbx_sandbox **sandbox, sbx_error **err)
{
	REQUIRE(name, sandbox);
	sbx_sandbox *made = sandbox_new();
	const int rc = made ? open_named(made, name, err) : error_nomem(err);

	if (rc < 0)
		sbx_sandbox_free(made);
	else
		*sandbox = made;
	return rc;
}

SBX_EXPORT const char *sbx_sandbox_name(const sbx_sandbox *sandbox)
{
	return sandbox->job->plan.name;
}

/* A supervisor that cannot take a connection closes it too, but keeps the first. */
static bool has_ended(const sbx_sandbox *sandbox)
{
	/* A watchdog holds the first connection while it cleans up. */
	const int64_t deadline = clock_after(10000);
	struct pollfd first = {sandbox->launch.control, POLLIN, 0};

	while (poll(&first, 1, clock_poll_timeout(deadline)) <= 0)
		if (clock_now() >= deadline)
			return false;
	return true;
}

SBX_EXPORT int sbx_sandbox_stop(sbx_sandbox *sandbox, sbx_error **err)
{
	CLEANUP(report_clear) struct report report = {0};
	sbx_error *error = NULL;
	char unwanted[64];

	REQUIRE(sandbox);
	AUTO_FD socket = sandbox_connect(sandbox, &error);
	int rc = socket;

	if (rc >= 0 && !wire_send(socket, FRAME_STOP, 0, NULL, 0))
		rc = sandbox_fail_to_reach(&error);
	if (rc >= 0)
		rc = report_receive(socket, &report, &error);
	/* A sandbox that had ended, or ends without a word, has stopped too. */
	if (rc < 0 && (rc != SBX_EHELPER || report.error))
		return error_pass(error, err);
	error_free(error);
	if (rc < 0 && socket >= 0 && !has_ended(sandbox))
		return error_set(
			err, SBX_ESYSTEM,
			"the sandbox is short of memory or descriptors, and has not stopped");
	/* Otherwise the helper stays until some host has taken a long report. */
	const bool is_ending = !report.leftovers;

	while (is_ending && socket >= 0 && fd_read(socket, unwanted, sizeof(unwanted)) > 0)
		;
	if (!atomic_exchange(&sandbox->stopped, true) && is_ending && sandbox->owner == getpid())
		launch_reap(&sandbox->launch);
	/* A supervisor that was killed has left it. */
	if (sandbox->address)
		address_tidy(sandbox->address);
	return 0;
}

void sandbox_release(sbx_sandbox *sandbox)
{
	if (!sandbox || atomic_fetch_sub(&sandbox->users, 1) > 1)
		return;
	fd_close(&sandbox->launch.pidfd);
	fd_close(&sandbox->launch.control);
	free(sandbox->address);
	job_release(sandbox->job);
	sbx_manager_free(sandbox->manager);
	free(sandbox);
}

SBX_EXPORT void sbx_sandbox_free(sbx_sandbox *sandbox)
{
	if (sandbox && sandbox->owner == getpid()) {
		launch_reap(&sandbox->launch);
		/* A helper that was killed has left it. */
		if (sandbox->address && path_last(sandbox->address)[0] == '.')
			unlink(sandbox->address);
	}
	sandbox_release(sandbox);
}
