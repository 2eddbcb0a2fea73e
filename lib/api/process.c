/* sbx_process: starting a helper for an ExecEnv, and waiting for its report. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/credentials.h"
#include "api/event.h"
#include "api/exec_env.h"
#include "api/locate.h"
#include "api/result.h"
#include "events/audit.h"
#include "protocol/wire.h"
#include "protocol/within.h"
#include "util/clock.h"
#include "util/fd.h"

struct sbx_process {
	struct launch launch;
	sbx_manager *manager; /* kept for its resident helper */
	pid_t owner;	      /* a fork of the host must not end the run by tidying up */
	int streams[3];	      /* our ends */
	int terminal;	      /* the master, or -1 */
	sbx_result *result;   /* until the host has it */
	struct job *job;      /* for the audit record of a failure */
	int log;	      /* shared with the helper, or -1 */
	struct event_source events;
	struct terminal_relay relay;
};

static int open_terminal(sbx_process *process, const sbx_exec_env *env, bool blocking,
			 struct command_plan *command, struct launch_streams *theirs)
{
	const sbx_spec *spec = env->spec;
	int ends[2];

	if (!within_make_pty(env->sandbox ? env->sandbox->launch.control : -1,
			     (unsigned int)spec->rows, (unsigned int)spec->columns, ends))
		return -1;
	process->terminal = ends[0];
	theirs->standard[0] = ends[1];
	command->pty = true;
	if (blocking || spec->input.length)
		command->capture |= BIT(SBX_STDIN);
	if (blocking || spec->streams[SBX_STDOUT].mode == SBX_STREAM_CAPTURE)
		command->capture |= BIT(SBX_STDOUT);
	theirs->pty = command->capture ? process->terminal : -1;
	for (int i = SBX_STDIN; i <= SBX_STDOUT; i++)
		if (!(command->capture & BIT(i)) &&
		    (process->streams[i] = fd_dup(process->terminal)) < 0)
			return -1;
	return 0;
}

static sbx_stream_mode effective_mode(const sbx_spec *spec, int stream, bool blocking)
{
	sbx_stream_mode mode = spec->streams[stream].mode;

	if (mode != SBX_STREAM_DEFAULT && !(blocking && mode == SBX_STREAM_PIPE))
		return mode;
	if (stream == SBX_STDIN)
		return spec->input.length ? SBX_STREAM_CAPTURE : SBX_STREAM_NULL;
	return blocking ? SBX_STREAM_CAPTURE : SBX_STREAM_PIPE;
}

static int open_stream(sbx_process *process, const sbx_spec *spec, int stream, bool blocking,
		       struct command_plan *command, int *theirs)
{
	int ends[2];

	if (spec->streams[stream].fd >= 0)
		return (*theirs = fd_dup(spec->streams[stream].fd)) < 0 ? -1 : 0;
	const sbx_stream_mode mode = effective_mode(spec, stream, blocking);
	if (mode == SBX_STREAM_PIPE) {
		if (!fd_pipe(ends))
			return -1;
		process->streams[stream] = ends[stream == SBX_STDIN];
		*theirs = ends[stream != SBX_STDIN];
	} else if (mode == SBX_STREAM_CAPTURE) {
		command->capture |= BIT(stream);
	} else if (mode == SBX_STREAM_INHERIT) {
		*theirs = LAUNCH_INHERIT;
		command->inherit = true;
	} else if (mode == SBX_STREAM_MERGE) {
		command->merge = true;
	}
	return 0;
}

static bool asks_approver(const sbx_exec_env *env)
{
	return plan_asks(&env->job->plan) && env->manager->approver;
}

/* Requests have a socket of their own, since init ends a run whose control socket goes unread. */
static bool open_event_requests(sbx_process *process, struct launch_streams *theirs)
{
	int ends[2];

	if (!fd_socketpair(SOCK_STREAM, ends))
		return false;
	process->events.socket = ends[0];
	theirs->event_requests = ends[1];
	return true;
}

/* A back end can have only the policy's own sandbox ready, with no grant and no spec's mount. */
static bool launch_prepared(sbx_process *process, const sbx_exec_env *env,
			    const struct command_plan *command,
			    const struct launch_streams *streams)
{
	const struct sandbox_plan *plan = &env->job->plan;
	const struct backend *backend = backends[plan->backend];

	return !command->grant.count && !env->spec->mounts.count && backend->launch &&
	       backend->launch(env->manager->features[plan->backend]->state,
			       env->manager->host.helper, plan, command, streams, &process->launch);
}

static int launch_within(sbx_process *process, const sbx_sandbox *sandbox,
			 const struct command_plan *command, struct launch_streams *streams,
			 sbx_error **err)
{
	const int control = sandbox_connect(sandbox, err);

	TRY(control);
	process->launch = (struct launch){.pid = LAUNCH_ADOPTED, .pidfd = -1, .control = control};
	streams->pty = process->terminal;
	return within_send(control, sandbox->manager->host.helper, command, streams,
			   &process->relay, err);
}

static int launch(sbx_process *process, const sbx_exec_env *env, bool blocking, sbx_error **err)
{
	const sbx_spec *spec = env->spec;
	struct launch_streams theirs = {{LAUNCH_NULL, LAUNCH_NULL, LAUNCH_NULL},
					.pty = -1,
					.input = spec->input.length ? &spec->input : NULL,
					.log = process->log,
					.event_requests = -1,
					.passed = spec->passed,
					.passed_count = spec->passed_count};
	struct command_plan command = env->job->command; /* shallow: only numbers change */
	int rc = spec->rows ? open_terminal(process, env, blocking, &command, &theirs) : 0;

	for (int i = 0; rc == 0 && !spec->rows && i < 3; i++)
		rc = open_stream(process, spec, i, blocking, &command, &theirs.standard[i]);
	if (rc < 0)
		rc = error_errno(err, SBX_ESYSTEM, "cannot open the command's streams");
	else if ((!blocking || asks_approver(env)) && !open_event_requests(process, &theirs))
		rc = error_errno(err, SBX_ESYSTEM, "cannot make a socket for sbx-helper");
	else if (env->sandbox)
		rc = launch_within(process, env->sandbox, &command, &theirs, err);
	else if (!launch_prepared(process, env, &command, &theirs))
		rc = launch_start(env->manager->host.helper, &env->job->plan, &command, &theirs,
				  &process->launch, err);
	for (int i = 0; i < 3; i++)
		fd_close(&theirs.standard[i]);
	fd_close(&theirs.event_requests);
	if (rc < 0 || env->sandbox)
		return rc;
	return credentials_send(env->manager, &env->job->plan, process->launch.control, err);
}

static int fail(sbx_process *process, sbx_error *error, sbx_error **err)
{
	const struct job *job = process->job;
	const struct audit_entry entry = {&job->plan, &job->command, NULL, "error", .error = error};

	launch_reap(&process->launch);
	if (process->log >= 0)
		audit_append_once(process->log, &job->plan, &job->command, error);
	else
		audit_record(&entry, NULL);
	return error_pass(error, err);
}

static int begin(sbx_process *process, const sbx_exec_env *env, bool blocking, sbx_error **err)
{
	const sbx_manager *manager = env->manager;
	const struct job *job = env->job;
	int rc;

	TRY(job_require_backend(job, err));
	/* For any other back end, the probe has seen the helper. */
	if (backends[job->plan.backend]->level == LEVEL_NONE)
		TRY(locate_require_helper(&manager->host, err));
	if (!(process->result = result_new(job)))
		return error_nomem(err);
	if (job->plan.audit)
		TRY(process->log = audit_open(job->plan.audit, err));
	TRY(launch(process, env, blocking, err));
	const int control = process->launch.control;
	struct report *report = &process->result->report;

	while ((rc = env->sandbox ? sandbox_receive(control, report, err)
				  : report_receive(control, report, err)) == REPORT_STEP)
		if (manager->logger)
			manager->logger(manager->logger_context, buf_text(&report->step));
	return rc ? rc : error_set(err, SBX_EHELPER, "sbx-helper reported before it started");
}

/* blocking is for sbx_run(), where no one would read from a pipe. */
static int start(const sbx_exec_env *env, bool blocking, sbx_process **process, sbx_error **err)
{
	sbx_process *made = malloc(sizeof(*made));
	sbx_error *error = NULL;

	if (!made)
		return error_nomem(err);
	*made = (sbx_process){.launch = {0, -1, -1},
			      .manager = env->manager,
			      .job = env->job,
			      .owner = getpid(),
			      .streams = {-1, -1, -1},
			      .relay = TERMINAL_RELAY_NONE,
			      .terminal = -1,
			      .log = -1,
			      .events.socket = -1};
	atomic_fetch_add(&env->manager->users, 1);
	atomic_fetch_add(&env->job->users, 1);
	const int rc = begin(made, env, blocking, &error);
	if (rc < 0) {
		fail(made, error, err);
		sbx_process_free(made);
		return rc;
	}
	*process = made;
	return 0;
}

SBX_EXPORT int sbx_spawn(const sbx_exec_env *env, sbx_process **process, sbx_error **err)
{
	REQUIRE(env, process);
	return start(env, false, process, err);
}

/* Puts each question to the approver, until the run ends. After a failure, none gets an answer. */
static void consult_approver(sbx_process *process, const sbx_exec_env *env)
{
	const sbx_manager *manager = env->manager;
	sbx_event *event;
	int rc;

	while ((rc = sbx_process_next_event(process, &event, NULL)) == SBX_EAGAIN ||
	       (rc == 0 && event)) {
		if (rc == SBX_EAGAIN) {
			poll(&(struct pollfd){process->launch.control, POLLIN, 0}, 1, -1);
			continue;
		}
		if (event->type == SBX_EVENT_ASK)
			sbx_process_answer(process, event->id,
					   manager->approver(manager->approver_context, env->spec,
							     WORDS(event->denial.grant), NULL)
						   ? SBX_ANSWER_ALWAYS
						   : SBX_ANSWER_NO,
					   NULL, NULL);
		sbx_event_free(event);
	}
	shutdown(process->events.socket, SHUT_RDWR);
}

SBX_EXPORT int sbx_run(const sbx_exec_env *env, sbx_result **result, sbx_error **err)
{
	sbx_process *process;

	REQUIRE(env, result);
	TRY(start(env, true, &process, err));
	if (asks_approver(env))
		consult_approver(process, env);
	const int rc = sbx_process_wait(process, -1, result, err);
	sbx_process_free(process);
	return rc;
}

SBX_EXPORT int sbx_run_escalating(sbx_manager *manager, const sbx_spec *spec, sbx_result **result,
				  sbx_error **err)
{
	sbx_exec_env *env = NULL, *retry = NULL;
	sbx_result *last = NULL;
	sbx_error *error = NULL;

	REQUIRE(result);
	int rc = sbx_transform(manager, spec, &env, err);
	while (rc == 0 && (rc = sbx_run(env, &last, err)) == 0 &&
	       sbx_escalate(env, last, &retry, &error) == 0) {
		sbx_result_free(last);
		sbx_exec_env_free(env);
		env = retry;
	}
	/* The denied run is still the answer, and says why it was the last. */
	if (error && sbx_result_denied(last))
		strv_addf(&last->warnings, "not retried: %s", error->message);
	if (rc == 0)
		*result = last;
	error_free(error);
	sbx_exec_env_free(env);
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

static int await_report(sbx_process *process, int64_t deadline, sbx_error **err)
{
	struct pollfd polled = {process->launch.control, POLLIN, 0};
	int ready;

	while ((ready = poll(&polled, 1, clock_poll_timeout(deadline))) <= 0) {
		if (ready < 0 && errno != EINTR)
			return error_errno(err, SBX_ESYSTEM, "cannot wait for sbx-helper");
		if (clock_now() >= deadline) {
			event_source_remind(&process->events, &process->result->report);
			return error_set(err, SBX_EAGAIN, "the command is still running");
		}
	}
	return 0;
}

SBX_EXPORT int sbx_process_wait(sbx_process *process, int64_t milliseconds, sbx_result **result,
				sbx_error **err)
{
	int64_t deadline = clock_after(milliseconds);
	sbx_error *error = NULL;
	int rc;

	REQUIRE(process, result);
	sbx_result *finished = process->result;
	if (!finished)
		return error_set(err, SBX_EINVAL, "the process has been waited for already");
	do
		TRY(await_report(process, deadline, err));
	while ((rc = event_source_receive(&process->events, process->launch.control,
					  &finished->report, &error)) > 0);
	process->result = NULL;
	within_end_relay(&process->relay);
	process->events.unread = finished->report.events;
	finished->report.events = (struct event_queue){0};
	if (rc == 0)
		launch_release(&process->launch);
	if (rc == 0 && !(strv_add_all(&finished->warnings, strv_items(&finished->report.warning)) &&
			 strv_drop_repeats(&finished->warnings)))
		rc = error_nomem(&error);
	if (rc < 0) {
		sbx_result_free(finished);
		return fail(process, error, err);
	}
	*result = finished;
	return 0;
}

SBX_EXPORT int sbx_process_next_event(sbx_process *process, sbx_event **event, sbx_error **err)
{
	REQUIRE(process, event);
	return event_source_next(&process->events, process->launch.control,
				 process->result ? &process->result->report : NULL, event, err);
}

SBX_EXPORT int sbx_process_answer(sbx_process *process, int64_t id, sbx_answer answer,
				  const char *grant, sbx_error **err)
{
	REQUIRE(process);
	return event_source_answer(&process->events, process->manager, id, answer, grant, err);
}

SBX_EXPORT int sbx_process_take_stop(sbx_process *process)
{
	int signal_number = process->result ? process->result->report.stopped_by : 0;

	if (signal_number) {
		process->result->report.stopped_by = 0;
		within_pause_relay(&process->relay);
	}
	return signal_number;
}

/* A frame without a body goes in one write, so threads cannot garble each other's. */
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
	REQUIRE(process);
	if (process->terminal < 0)
		return error_set(err, SBX_EINVAL, "the process has no terminal");
	TRY(spec_check_size(rows, columns, err));
	if (!fd_pty_resize(process->terminal, rows, columns))
		return error_errno(err, SBX_ESYSTEM, "cannot resize the terminal");
	return 0;
}

SBX_EXPORT void sbx_process_free(sbx_process *process)
{
	if (!process)
		return;
	const bool is_owner = process->owner == getpid();
	/* A helper that was killed has written no audit record, which only waiting for it shows. */
	if (is_owner && process->log >= 0 && process->result && process->launch.pid) {
		sbx_result *result = NULL;

		shutdown(process->launch.control, SHUT_WR);
		sbx_process_wait(process, -1, &result, NULL);
		sbx_result_free(result);
	}
	if (is_owner)
		launch_reap(&process->launch);
	if (!is_owner)
		process->relay.launch.pid = 0;
	within_end_relay(&process->relay);
	fd_close(&process->log);
	fd_close(&process->launch.pidfd);
	fd_close(&process->launch.control);
	for (int i = 0; i < 3; i++)
		fd_close(&process->streams[i]);
	fd_close(&process->terminal);
	fd_close(&process->events.socket);
	buf_clear(&process->events.unread.bytes);
	strv_clear(&process->events.questions);
	sbx_result_free(process->result);
	job_release(process->job);
	sbx_manager_free(process->manager);
	free(process);
}
