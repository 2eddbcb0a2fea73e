/* sbx-helper: takes a plan from its arguments or from a socket, and carries it out. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "helper/platform.h"
#include "helper/run.h"
#include "helper/signals.h"
#include "plan/seatbelt.h"
#include "plan/wire.h"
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
	bool ok = wire_receive(run->control, &frame, &bytes);
	int rc;

	if (ok && frame.type == FRAME_INPUT) {
		run->input = bytes;
		bytes = (struct buf){0};
		ok = wire_receive(run->control, &frame, &bytes);
	}
	if (ok && frame.type == FRAME_PLAN)
		rc = wire_decode_record(&bytes, plan_fields, &run->plan, err);
	else
		rc = error_set(err, SBX_EHELPER, "sbx-helper got no plan");
	buf_clear(&bytes);
	return rc;
}

static int check_plan(const struct plan *plan, sbx_error **err)
{
	if (!plan->version || strcmp(plan->version, VERSION) != 0)
		return error_set(err, SBX_EHELPER,
				 "sbx-helper is of release %s, and the library of %s", VERSION,
				 plan->version ? plan->version : "another");
	if (!plan->workspace ||
	    (!plan->resident && (!plan->cwd || (!plan->arg.count && !plan->rehearsal))) ||
	    plan->backend < 0 || plan->backend > SBX_BACKEND_DOCKER ||
	    (plan->backend == SBX_BACKEND_DOCKER && !(plan->engine && plan->image && plan->inside)))
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	if ((plan->backend == SBX_BACKEND_SECCOMP || plan->backend == SBX_BACKEND_SEATBELT) &&
	    plan->backend != NATIVE_BACKEND)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: the plan is for another system's back end");
	return 0;
}

/* Leaves exactly the standard streams and our own descriptors open. */
static int tidy_descriptors(const struct run *run, sbx_error **err)
{
	int first = STDERR_FILENO + 1;

	if (run->control >= 0)
		first = run->plan.pty && run->plan.capture ? WIRE_PTY_FD + 1 : WIRE_CONTROL_FD + 1;
	if (!platform_close_from(first))
		return error_errno(err, SBX_ESETUP, "cannot close the host's descriptors");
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
		.control = -1, .host = -1, .keeper = -1, .request = -1, .terminal = -1};
	pid_t host = getppid();
	sbx_error *err = NULL;
	int rc;

	signals_block_all();
	if (argc > 1 && strcmp(argv[1], SEATBELT_INSIDE_OPTION) == 0)
		command_resume(&run, (const char *const *)argv + 2);
	if (argc == 2 && strcmp(argv[1], WIRE_OPTION) == 0) {
		run.control = WIRE_CONTROL_FD;
		rc = receive_plan(&run, &err);
	} else {
		rc = plan_import((const char *const *)argv + (argc > 0), env_current(), &run.plan,
				 &err);
	}
	if (rc == 0)
		rc = check_plan(&run.plan, &err);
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
