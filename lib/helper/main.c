/* sbx-helper: takes a plan from its arguments or from a socket, and carries it out. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "helper/helper.h"
#include "protocol/wire.h"
#include "protocol/within.h"
#include "supervisor/child.h"
#include "supervisor/descriptors.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "supervisor/trust.h"
#include "util/array.h"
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
	bool ok = wire_receive_fds(run->command.control, &frame, fds, &bytes);

	run->command.log = fds[0];
	run->command.event_requests = fds[1];
	if (ok && frame.type == FRAME_INPUT) {
		run->command.input = bytes;
		bytes = (struct buf){0};
		ok = wire_receive(run->command.control, &frame, &bytes);
	}
	if (!ok || frame.type != FRAME_PLAN)
		return error_set(err, SBX_EHELPER, "sbx-helper got no plan");
	for (size_t at = 0; at < bytes.length; at += strlen(bytes.data + at) + 1)
		TRY(plan_decode_word(bytes.data + at, &run->plan, &run->command.plan, err));
	/* The plan may hold a password, which no copy of this process is to bring inside. */
	for (volatile char *at = bytes.data; at < bytes.data + bytes.length; at++)
		*at = 0;
	return 0;
}

static int check_origin(const struct sandbox_plan *plan, sbx_error **err)
{
	if (!strings_equal(plan->version, VERSION))
		return error_set(err, SBX_EHELPER,
				 "sbx-helper is of release %s, and the library of %s", VERSION,
				 plan->version ? plan->version : "another");
	if ((uint64_t)plan->backend >= ARRAY_SIZE(backends))
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	return 0;
}

/* Checks the plan, and sets up its back end. */
static int choose_backend(struct run *run, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const bool has_command =
		run->command.plan.cwd && (run->command.plan.arg.count || plan->is_probe);
	const bool awaits_command =
		plan->lifetime != LIFETIME_ONE_SHOT && run->command.control >= 0;
	const struct backend_ops *ops =
		(uint64_t)plan->backend < ARRAY_SIZE(backends) ? backends[plan->backend].ops : NULL;

	TRY(check_origin(plan, err));
	if (!ops || !plan->access.workspace || !(awaits_command || has_command) ||
	    (ops->is_complete && !ops->is_complete(plan)))
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	if (!ops->confine && !ops->monitor)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: the plan is for another system's back end");
	if (plan_is_live(plan) && !ops->serves_live)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: %s cannot keep a live sandbox",
				 backends[plan->backend].name);
	if (ops->state_size && !(run->backend = calloc(1, ops->state_size)))
		return error_nomem(err);
	run->ops = ops;
	run->command.denials.path_to_host = ops->path_to_host;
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

	if (run->command.control >= 0)
		count = run->command.plan.pty && run->command.plan.capture ? 2 : 1;
	if (count == 2)
		run->command.streams.master = WIRE_PTY_FD;
	own[count++] = run->command.log;
	own[count++] = run->command.event_requests;
	if (!descriptors_keep_with(&run->command, own, count))
		return error_errno(err, SBX_ESETUP, "cannot close the host's descriptors");
	run->command.event_requests = own[--count];
	run->command.log = own[--count];
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return error_errno(err, SBX_ESETUP, "cannot open /dev/null");
	return 0;
}

/* A named sandbox is no child of its host, which would have to reap it. */
static int leave_host(struct run *run, sbx_error **err)
{
	const pid_t pid = child_fork(err);

	if (pid > 0)
		_exit(0);
	fd_close(&run->host);
	return pid;
}

static int carry_out(struct supervisor *supervisor, sbx_error **err)
{
	struct run *run = supervisor->run;
	const char *const *args = (const char *const *)run->argv + (run->argv[0] != NULL);
	const pid_t host = getppid();
	const bool is_client = strings_equal(args[0], WITHIN_OPTION) && args[1] && args[2];

	if (strings_equal(args[0], WITHIN_RELAY_OPTION))
		terminal_relay_main();
	if (strings_equal(args[0], WIRE_OPTION) && !args[1])
		run->command.control = WIRE_CONTROL_FD;
	TRY(run->command.control >= 0 ? receive_plan(run, err)
				      : plan_import(args + (is_client ? 3 : 0), env_current(),
						    &run->plan, &run->command.plan, err));
	TRY(is_client ? check_origin(&run->plan, err) : choose_backend(run, err));
	TRY(descriptors_take(&run->command, run->command.control, err));
	TRY(tidy_descriptors(run, err));
	TRY(trust_receive(run, err));
	/* Not PR_SET_PDEATHSIG, which fires when the launching thread ends. */
	run->host = fd_for_process(host);
	if (getppid() != host)
		return error_set(err, SBX_ESETUP, "the host is gone");
	if (is_client)
		return client_run(run, args[1], args[2], err);
	if (run->plan.lifetime == LIFETIME_RESIDENT)
		resident_await(supervisor);
	if (run->plan.lifetime == LIFETIME_NAMED)
		TRY(leave_host(run, err));
	return supervise(supervisor, err);
}

int main(int argc, char **argv)
{
	struct run run = {
		.argv = argv,
		.host = -1,
		.watchdog.socket = -1,
		.proxy.socket = -1,
		.tmpdir_lock = -1,
	};
	struct supervisor supervisor = {.run = &run,
					.signals = -1,
					.listener = -1,
					.reserve = {-1, -1},
					.output_watch = -1,
					.live.address = -1};
	const int status_failed = 125;
	sbx_error *err = NULL;

	run_init_command(&run, &run.command);
	streams_place(&run.command);
	signals_block_all();
	/* Were SIGCHLD ignored, as the host may have left it, children would vanish unreported. */
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(backends); i++)
		if (backends[i].ops->reenter)
			backends[i].ops->reenter(&run);
	const int rc = carry_out(&supervisor, &err);

	if (rc < 0) {
		run.command.report.error = rc;
		run.command.report.message = (char *)err->message;
	}
	/* No exit handlers: they have nothing to do, and a sanitizer's would trace us. */
	if (run.command.control >= 0) {
		const bool sent = report_send(run.command.control, &run.command.report);

		lifecycle_end(&supervisor);
		_exit(sent ? 0 : status_failed);
	}
	/* A host that started the helper itself sees the command's ending as the helper's. */
	if (rc < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", err->message);
	else if (run.command.report.signal && run.command.report.outcome != SBX_OUTCOME_TIMEOUT)
		signals_die_of((int)run.command.report.signal);
	_exit(rc < 0 ? status_failed : report_status(&run.command.report));
}
