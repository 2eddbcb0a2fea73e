/* sbx-helper: takes a plan from its arguments or from a socket, and carries it out. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/docker/container_init.h"
#include "backend/seatbelt/seatbelt.h"
#include "protocol/launch.h"
#include "protocol/wire.h"
#include "supervisor/descriptors.h"
#include "supervisor/platform.h"
#include "supervisor/run.h"
#include "supervisor/signals.h"
#include "util/env.h"
#include "util/fd.h"
#include "version.h"

enum {
	STATUS_FAILED = 125
};

static int receive_plan(struct run *run, sbx_error **err)
{
	struct buf bytes = {0};
	struct frame frame;
	int fds[WIRE_MOST_FDS], rc;
	bool ok = wire_receive_fds(run->control, &frame, fds, &bytes);

	run->log = fds[0];
	if (ok && frame.type == FRAME_INPUT) {
		run->input = bytes;
		bytes = (struct buf){0};
		ok = wire_receive(run->control, &frame, &bytes);
	}
	rc = ok && frame.type == FRAME_PLAN ? 0
					    : error_set(err, SBX_EHELPER, "sbx-helper got no plan");
	for (size_t at = 0; rc == 0 && at < bytes.length; at += strlen(bytes.data + at) + 1)
		rc = plan_decode_word(bytes.data + at, &run->plan, &run->command, err);
	buf_clear(&bytes);
	return rc;
}

static int check_plan(const struct sandbox_plan *plan, const struct command_plan *command,
		      sbx_error **err)
{
	if (!plan->version || strcmp(plan->version, VERSION) != 0)
		return error_set(err, SBX_EHELPER,
				 "sbx-helper is of release %s, and the library of %s", VERSION,
				 plan->version ? plan->version : "another");
	if (!plan->access.workspace ||
	    (!plan->resident && (!command->cwd || (!command->arg.count && !plan->is_probe))) ||
	    plan->backend < 0 || plan->backend > SBX_BACKEND_DOCKER ||
	    (plan->backend == SBX_BACKEND_DOCKER && !(plan->engine && plan->image && plan->inside)))
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	if ((plan->backend == SBX_BACKEND_SECCOMP || plan->backend == SBX_BACKEND_SEATBELT) &&
	    plan->backend != NATIVE_BACKEND)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: the plan is for another system's back end");
	return 0;
}

/* Leaves exactly the standard streams, our own descriptors and the passed ones open. */
static int tidy_descriptors(struct run *run, sbx_error **err)
{
	int own[] = {WIRE_CONTROL_FD, WIRE_PTY_FD, -1};
	size_t count = 0;

	if (run->control >= 0)
		count = run->command.pty && run->command.capture ? 2 : 1;
	if (run->log >= 0)
		own[count++] = run->log;
	if (!descriptors_keep_with(run, own, count))
		return error_errno(err, SBX_ESETUP, "cannot close the host's descriptors");
	if (run->log >= 0)
		run->log = own[count - 1];
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return error_errno(err, SBX_ESETUP, "cannot open /dev/null");
	return 0;
}

/* A host that started us itself sees the command's ending as ours. */
static int pass_on_ending(const struct report *report)
{
	if (report->signal && report->outcome != SBX_OUTCOME_TIMEOUT)
		signals_die_of((int)report->signal);
	return report_status(report);
}

int main(int argc, char **argv)
{
	static struct run run = {
		.control = -1, .host = -1, .zygote = -1, .log = -1, .request = -1, .terminal = -1};
	pid_t host = getppid();
	sbx_error *err = NULL;
	int rc;

	run.argv = argv;
	signals_block_all();
	/* Were it ignored, as the host may have left it, children would vanish unreported. */
	signal(SIGCHLD, SIG_DFL);
	if (argc > 1 && strcmp(argv[0], LAUNCH_CONTAINER_INIT) == 0)
		container_init_main((const char *const *)argv + 1);
	if (argc > 1 && strcmp(argv[1], SEATBELT_INSIDE_OPTION) == 0)
		command_resume(&run, (const char *const *)argv + 2);
	if (argc == 2 && strcmp(argv[1], WIRE_OPTION) == 0) {
		run.control = WIRE_CONTROL_FD;
		rc = receive_plan(&run, &err);
	} else {
		rc = plan_import((const char *const *)argv + (argc > 0), env_current(), &run.plan,
				 &run.command, &err);
	}
	if (rc == 0)
		rc = check_plan(&run.plan, &run.command, &err);
	if (rc == 0)
		rc = descriptors_take(&run, &err);
	if (rc == 0)
		rc = tidy_descriptors(&run, &err);
	if (rc == 0) {
		/* Not PR_SET_PDEATHSIG, which fires when the launching thread ends. */
		run.host = fd_for_process(host);
		if (getppid() != host)
			rc = error_set(&err, SBX_ESETUP, "the host is gone");
	}
	if (rc == 0 && run.plan.resident)
		platform_reside(&run);
	if (rc == 0)
		rc = run_and_record(&run, &err);
	if (rc < 0) {
		run.report.error = rc;
		run.report.message = (char *)err->message;
	}
	/* No exit handlers: they have nothing to do, and a sanitizer's would trace us. */
	if (run.control >= 0) {
		const bool sent = report_send(run.control, &run.report);

		supervise_finish();
		_exit(sent ? 0 : STATUS_FAILED);
	}
	if (rc < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", err->message);
	_exit(rc < 0 ? STATUS_FAILED : pass_on_ending(&run.report));
}
