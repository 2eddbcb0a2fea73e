/* sbx-helper: takes a plan from its arguments or from a socket, and carries it out. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "supervisor/descriptors.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/fd.h"
#include "version.h"

#define BACKEND(name) extern const struct backend_ops backend_ops_##name;
#include "backend/list.h"
#undef BACKEND

static const struct {
	const char *name;
	const struct backend_ops *ops;
} backends[] = {
#define BACKEND(name) {#name, &backend_ops_##name},
#include "backend/list.h"
};

static int receive_plan(struct run *run, sbx_error **err)
{
	AUTO_BUF bytes = {0};
	struct frame frame;
	int fds[WIRE_MOST_FDS];
	bool ok = wire_receive_fds(run->control, &frame, fds, &bytes);

	run->log = fds[0];
	run->event_requests = fds[1];
	if (ok && frame.type == FRAME_INPUT) {
		run->input = bytes;
		bytes = (struct buf){0};
		ok = wire_receive(run->control, &frame, &bytes);
	}
	if (!ok || frame.type != FRAME_PLAN)
		return error_set(err, SBX_EHELPER, "sbx-helper got no plan");
	for (size_t at = 0; at < bytes.length; at += strlen(bytes.data + at) + 1)
		TRY(plan_decode_word(bytes.data + at, &run->plan, &run->command, err));
	return 0;
}

/* Checks the plan, and sets up its back end. */
static int choose_backend(struct run *run, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const bool has_command = run->command.cwd && (run->command.arg.count || plan->is_probe);
	const struct backend_ops *ops =
		(uint64_t)plan->backend < ARRAY_SIZE(backends) ? backends[plan->backend].ops : NULL;

	if (!strings_equal(plan->version, VERSION))
		return error_set(err, SBX_EHELPER,
				 "sbx-helper is of release %s, and the library of %s", VERSION,
				 plan->version ? plan->version : "another");
	if (!ops || !plan->access.workspace || !(plan->resident ? !!ops->reside : has_command) ||
	    (ops->is_complete && !ops->is_complete(plan)))
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	if (!ops->confine && !ops->monitor)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: the plan is for another system's back end");
	if (ops->state_size && !(run->backend = calloc(1, ops->state_size)))
		return error_nomem(err);
	run->ops = ops;
	run->denials.path_to_host = ops->path_to_host;
	run->backend_name = backends[plan->backend].name;
	if (ops->init_state)
		ops->init_state(run);
	return 0;
}

/* Leaves exactly the standard streams, our own descriptors and the passed ones open. */
static int tidy_descriptors(struct run *run, sbx_error **err)
{
	int own[] = {WIRE_CONTROL_FD, WIRE_PTY_FD, -1, -1};
	size_t count = 0;

	if (run->control >= 0)
		count = run->command.pty && run->command.capture ? 2 : 1;
	own[count++] = run->log;
	own[count++] = run->event_requests;
	if (!descriptors_keep_with(run, own, count))
		return error_errno(err, SBX_ESETUP, "cannot close the host's descriptors");
	run->event_requests = own[--count];
	run->log = own[--count];
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return error_errno(err, SBX_ESETUP, "cannot open /dev/null");
	return 0;
}

static int carry_out(struct supervisor *supervisor, sbx_error **err)
{
	struct run *run = supervisor->run;
	const char *const *args = (const char *const *)run->argv + (run->argv[0] != NULL);
	const pid_t host = getppid();

	if (strings_equal(args[0], WIRE_OPTION) && !args[1])
		run->control = WIRE_CONTROL_FD;
	TRY(run->control >= 0 ? receive_plan(run, err)
			      : plan_import(args, env_current(), &run->plan, &run->command, err));
	TRY(choose_backend(run, err));
	TRY(descriptors_take(run, err));
	TRY(tidy_descriptors(run, err));
	/* Not PR_SET_PDEATHSIG, which fires when the launching thread ends. */
	run->host = fd_for_process(host);
	if (getppid() != host)
		return error_set(err, SBX_ESETUP, "the host is gone");
	if (run->plan.resident)
		run->ops->reside(supervisor);
	return supervise(supervisor, err);
}

int main(int argc, char **argv)
{
	struct run run = {
		.argv = argv,
		.control = -1,
		.host = -1,
		.zygote = -1,
		.channel = -1,
		.watchdog.socket = -1,
		.proxy.socket = -1,
		.tmpdir_lock = -1,
		.request = -1,
		.denials = {.plan = &run.plan,
			    .command = &run.command,
			    .tree = &run.tree,
			    .report = &run.report},
		.log = -1,
		.event_requests = -1,
		.terminal = -1,
	};
	struct supervisor supervisor = {.run = &run,
					.signals = -1,
					.listener = -1,
					.reserve = {-1, -1},
					.output_watch = -1,
					.deadline = CLOCK_NEVER};
	const int status_failed = 125;
	sbx_error *err = NULL;

	signals_block_all();
	/* Were SIGCHLD ignored, as the host may have left it, children would vanish unreported. */
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(backends); i++)
		if (backends[i].ops->reenter)
			backends[i].ops->reenter(&run);
	const int rc = carry_out(&supervisor, &err);

	if (rc < 0) {
		run.report.error = rc;
		run.report.message = (char *)err->message;
	}
	/* No exit handlers: they have nothing to do, and a sanitizer's would trace us. */
	if (run.control >= 0) {
		const bool sent = report_send(run.control, &run.report);

		lifecycle_end(&supervisor);
		_exit(sent ? 0 : status_failed);
	}
	/* A host that started the helper itself sees the command's ending as the helper's. */
	if (rc < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", err->message);
	else if (run.report.signal && run.report.outcome != SBX_OUTCOME_TIMEOUT)
		signals_die_of((int)run.report.signal);
	_exit(rc < 0 ? status_failed : report_status(&run.report));
}
