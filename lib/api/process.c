#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/api.h"
#include "events/audit.h"
#include "protocol/launch.h"
#include "protocol/wire.h"
#include "util/clock.h"
#include "util/fd.h"

struct sbx_process {
	struct launch launch;
	sbx_manager *manager; /* kept for its resident helper */
	pid_t owner;	      /* a fork of the host must not end the run by tidying up */
	int streams[3];	      /* our ends */
	int terminal;	      /* the master, or -1 */
	sbx_result *result;   /* until the host has it */
	/* Copies if there is a log, to record a failure with. */
	struct sandbox_plan plan;
	struct command_plan command;
	int log; /* shared with the helper, or -1 */
};

static int open_terminal(sbx_process *process, const sbx_spec *spec, bool whole,
			 struct command_plan *command, struct launch_streams *theirs)
{
	int ends[2];

	if (!fd_pty((unsigned int)spec->rows, (unsigned int)spec->columns, ends))
		return -1;
	process->terminal = ends[0];
	theirs->standard[0] = ends[1];
	command->pty = true;
	if (whole || spec->input.length || spec->streams[SBX_STDOUT].mode == SBX_STREAM_CAPTURE)
		theirs->pty = process->terminal;
	if (whole || spec->input.length)
		command->capture |= BIT(SBX_STDIN);
	if (whole || spec->streams[SBX_STDOUT].mode == SBX_STREAM_CAPTURE)
		command->capture |= BIT(SBX_STDOUT);
	for (int i = SBX_STDIN; i <= SBX_STDOUT; i++)
		if (!(command->capture & BIT(i)) &&
		    (process->streams[i] = fd_dup(process->terminal)) < 0)
			return -1;
	return 0;
}

static sbx_stream_mode effective_mode(const sbx_spec *spec, int stream, bool whole)
{
	sbx_stream_mode mode = spec->streams[stream].mode;

	if (mode != SBX_STREAM_DEFAULT && !(whole && mode == SBX_STREAM_PIPE))
		return mode;
	if (stream == SBX_STDIN)
		return spec->input.length ? SBX_STREAM_CAPTURE : SBX_STREAM_NULL;
	return whole ? SBX_STREAM_CAPTURE : SBX_STREAM_PIPE;
}

static int open_stream(sbx_process *process, const sbx_spec *spec, int stream, bool whole,
		       struct command_plan *command, int *theirs)
{
	int ends[2];

	if (spec->streams[stream].fd >= 0)
		return (*theirs = fd_dup(spec->streams[stream].fd)) < 0 ? -1 : 0;
	switch (effective_mode(spec, stream, whole)) {
	case SBX_STREAM_PIPE:
		if (!fd_pipe(ends))
			return -1;
		process->streams[stream] = ends[stream == SBX_STDIN];
		*theirs = ends[stream != SBX_STDIN];
		break;
	case SBX_STREAM_CAPTURE:
		command->capture |= BIT(stream);
		break;
	case SBX_STREAM_INHERIT:
		*theirs = LAUNCH_INHERIT;
		command->inherit = true;
		break;
	case SBX_STREAM_MERGE:
		command->merge = true;
		break;
	default:
		break;
	}
	return 0;
}

/* Only a child of the host is on its terminal, and only the policy's own sandbox is kept ready. */
static bool suits_resident(const sbx_exec_env *env, const struct command_plan *command)
{
	const struct sandbox_plan *plan = &env->plan;
	const sbx_spec *spec = env->spec;

	if (!policy_number(env->manager->policy, KEY_RESIDENT) ||
	    plan->backend != SBX_BACKEND_SECCOMP || command->pty || command->inherit ||
	    plan->setting[KEY_DEBUG] || command->grant.count || spec->mounts.count ||
	    spec->passed_count)
		return false;
	for (int i = 0; i < 3; i++)
		if (spec->streams[i].fd >= 0 && isatty(spec->streams[i].fd))
			return false;
	return true;
}

static int launch(sbx_process *process, const sbx_exec_env *env, bool whole, sbx_error **err)
{
	const sbx_spec *spec = env->spec;
	const char *helper = env->manager->host.helper;
	struct launch_streams theirs = {{LAUNCH_NULL, LAUNCH_NULL, LAUNCH_NULL},
					-1,
					spec->input.length ? &spec->input : NULL,
					process->log,
					spec->passed,
					spec->passed_count};
	struct command_plan command = env->command; /* shallow: only numbers change */
	int rc = spec->rows ? open_terminal(process, spec, whole, &command, &theirs) : 0;

	for (int i = 0; rc == 0 && !spec->rows && i < 3; i++)
		rc = open_stream(process, spec, i, whole, &command, &theirs.standard[i]);
	if (rc < 0)
		rc = error_errno(err, SBX_ESYSTEM, "cannot open the command's streams");
	else if (!suits_resident(env, &command) ||
		 !residents_launch(&env->manager->residents, helper, &env->plan, &command, &theirs,
				   &process->launch))
		rc = launch_start(helper, &env->plan, &command, &theirs, &process->launch, err);
	for (int i = 0; i < 3; i++)
		fd_close(&theirs.standard[i]);
	return rc;
}

static int fail(sbx_process *process, const struct sandbox_plan *plan,
		const struct command_plan *command, sbx_error *error, sbx_error **err)
{
	launch_reap(&process->launch);
	if (process->log >= 0)
		audit_append_once(process->log, plan, command, error);
	else
		audit_record(&(struct audit_entry){.plan = plan,
						   .command = command,
						   .outcome = "error",
						   .error = error},
			     NULL);
	return error_pass(error, err);
}

static int begin(sbx_process *process, const sbx_exec_env *env, bool whole, sbx_error **err)
{
	int rc = env->plan.backend == SBX_BACKEND_NONE ? manager_need_helper(env->manager, err)
						       : exec_env_need_backend(env, err);

	if (rc < 0)
		return rc;
	process->result = result_new(env);
	if (!process->result ||
	    (env->plan.audit &&
	     !(fields_copy(sandbox_plan_fields, &env->plan, &process->plan) &&
	       fields_copy(command_plan_fields, &env->command, &process->command))))
		return error_nomem(err);
	if (env->plan.audit && (process->log = audit_open(env->plan.audit, err)) < 0)
		return process->log;
	rc = launch(process, env, whole, err);
	if (rc < 0)
		return rc;
	while ((rc = report_receive(process->launch.control, &process->result->report, err)) ==
	       REPORT_STEP)
		manager_log(env->manager, buf_text(&process->result->report.step));
	if (rc == 0)
		return error_set(err, SBX_EHELPER, "sbx-helper reported before it started");
	return rc < 0 ? rc : 0;
}

/* whole is for sbx_run(), where no one would read from a pipe. */
static int start(const sbx_exec_env *env, bool whole, sbx_process **process, sbx_error **err)
{
	sbx_process *made = malloc(sizeof(*made));
	sbx_error *error = NULL;
	int rc;

	if (!made)
		return error_nomem(err);
	*made = (sbx_process){.launch = {0, -1, -1},
			      .manager = env->manager,
			      .owner = getpid(),
			      .streams = {-1, -1, -1},
			      .terminal = -1,
			      .log = -1};
	atomic_fetch_add(&env->manager->users, 1);
	rc = begin(made, env, whole, &error);
	if (rc < 0) {
		fail(made, &env->plan, &env->command, error, err);
		sbx_process_free(made);
		return rc;
	}
	*process = made;
	return 0;
}

SBX_EXPORT int sbx_spawn(const sbx_exec_env *env, sbx_process **process, sbx_error **err)
{
	REQUIRE(env);
	REQUIRE(process);
	return start(env, false, process, err);
}

SBX_EXPORT int sbx_run(const sbx_exec_env *env, sbx_result **result, sbx_error **err)
{
	sbx_process *process;
	int rc;

	REQUIRE(env);
	REQUIRE(result);
	rc = start(env, true, &process, err);
	if (rc < 0)
		return rc;
	rc = sbx_process_wait(process, -1, result, err);
	sbx_process_free(process);
	return rc;
}

SBX_EXPORT int sbx_process_fd(const sbx_process *process)
{
	return process->launch.control;
}

SBX_EXPORT int sbx_process_stream_fd(const sbx_process *process, sbx_stream stream)
{
	return (unsigned int)stream <= SBX_STDERR ? process->streams[stream] : -1;
}

SBX_EXPORT void sbx_process_close_stream(sbx_process *process, sbx_stream stream)
{
	if (process && (unsigned int)stream <= SBX_STDERR)
		fd_close(&process->streams[stream]);
}

static int await_news(const sbx_process *process, int64_t deadline, sbx_error **err)
{
	struct pollfd polled = {process->launch.control, POLLIN, 0};
	int ready;

	while ((ready = poll(&polled, 1, clock_poll_timeout(deadline))) <= 0) {
		if (ready < 0 && errno != EINTR)
			return error_errno(err, SBX_ESYSTEM, "cannot wait for sbx-helper");
		if (clock_now() >= deadline)
			return error_set(err, SBX_EAGAIN, "the command is still running");
	}
	return 0;
}

SBX_EXPORT int sbx_process_wait(sbx_process *process, int64_t milliseconds, sbx_result **result,
				sbx_error **err)
{
	int64_t deadline = clock_after(milliseconds);
	sbx_error *error = NULL;
	sbx_result *finished;
	int rc;

	REQUIRE(process);
	REQUIRE(result);
	finished = process->result;
	if (!finished)
		return error_set(err, SBX_EINVAL, "the process has been waited for already");
	do {
		rc = await_news(process, deadline, err);
		if (rc < 0)
			return rc;
	} while ((rc = report_receive(process->launch.control, &finished->report, &error)) > 0);
	process->result = NULL;
	if (rc == 0)
		launch_release(&process->launch);
	if (rc == 0 && !(strv_add_all(&finished->warnings, strv_items(&finished->report.warning)) &&
			 strv_drop_repeats(&finished->warnings)))
		rc = error_nomem(&error);
	if (rc < 0) {
		sbx_result_free(finished);
		return fail(process, &process->plan, &process->command, error, err);
	}
	*result = finished;
	return 0;
}

SBX_EXPORT int sbx_process_take_stop(sbx_process *process)
{
	int signal_number = process->result ? process->result->report.stopped_by : 0;

	if (signal_number)
		process->result->report.stopped_by = 0;
	return signal_number;
}

/* A bare header goes in one write, so threads cannot garble each other's. */
static int tell(sbx_process *process, enum frame_type type, int value, sbx_error **err)
{
	if (wire_send(process->launch.control, type, value, NULL, 0) || errno == EPIPE ||
	    errno == ECONNRESET)
		return 0;
	return error_errno(err, SBX_ESYSTEM, "cannot reach sbx-helper");
}

SBX_EXPORT int sbx_process_signal(sbx_process *process, int signal_number, sbx_error **err)
{
	REQUIRE(process);
	if (signal_number <= 0 || signal_number >= NSIG)
		return error_set(err, SBX_EINVAL, "there is no signal %d", signal_number);
	return tell(process, FRAME_SIGNAL, signal_number, err);
}

SBX_EXPORT int sbx_process_cancel(sbx_process *process, sbx_error **err)
{
	REQUIRE(process);
	return tell(process, FRAME_CANCEL, 0, err);
}

SBX_EXPORT int sbx_process_resize(sbx_process *process, unsigned int rows, unsigned int columns,
				  sbx_error **err)
{
	int rc;

	REQUIRE(process);
	if (process->terminal < 0)
		return error_set(err, SBX_EINVAL, "the process has no terminal");
	rc = spec_check_size(rows, columns, err);
	if (rc == 0 && !fd_pty_resize(process->terminal, rows, columns))
		return error_errno(err, SBX_ESYSTEM, "cannot resize the terminal");
	return rc;
}

/* A helper that was killed has written no line, and only waiting for it tells. */
static void record_if_abandoned(sbx_process *process)
{
	sbx_result *result = NULL;

	if (process->log < 0 || !process->result || !process->launch.pid)
		return;
	shutdown(process->launch.control, SHUT_WR);
	sbx_process_wait(process, -1, &result, NULL);
	sbx_result_free(result);
}

SBX_EXPORT void sbx_process_free(sbx_process *process)
{
	if (!process)
		return;
	if (process->owner == getpid()) {
		record_if_abandoned(process);
		launch_reap(&process->launch);
	}
	fd_close(&process->log);
	fd_close(&process->launch.pidfd);
	fd_close(&process->launch.control);
	for (int i = 0; i < 3; i++)
		fd_close(&process->streams[i]);
	fd_close(&process->terminal);
	sbx_result_free(process->result);
	plan_clear(&process->plan);
	command_plan_clear(&process->command);
	sbx_manager_free(process->manager);
	free(process);
}
