/* The course of one run in the supervisor, from building its sandbox to its audit record. */
#include <errno.h>

#include "events/audit.h"
#include "supervisor/child.h"
#include "supervisor/storage.h"
#include "supervisor/supervisor.h"
#include "supervisor/watchdog.h"
#include "util/clock.h"

bool supervise_ahead(struct supervisor *s)
{
	if (lifecycle_start(s, NULL) < 0)
		return false;
	while (!s->over && !s->is_prebuilt)
		loop_serve(s);
	/* A signal that came meanwhile would wait for a command that it was not meant for. */
	return !s->over && !s->failure.type && s->stage == STAGE_RUNNING && !s->forwarded_signal;
}

static int run_command(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	int64_t began;

	/* The watchdog of a sandbox that was built ahead knows neither the command nor the log. */
	if (run->log >= 0 && !(watchdog_renew(run) && watchdog_start(run)))
		return error_errno(err, SBX_ESETUP, "audit: cannot start a process");
	began = clock_now();
	sigemptyset(&s->asked);
	if (run->command.timeout_ms)
		s->deadline = clock_after(run->command.timeout_ms);
	TRY(run->ahead ? lifecycle_release(s, err) : lifecycle_start(s, err));
	while (!s->over)
		loop_serve(s);
	run->report.wall_us = clock_now() - began;
	/* Empty namespaces are slow to take down, and a zygote's host need not wait for that. */
	if (run->ahead && s->done.type && !run_tree_limits(run))
		lifecycle_stop_serving(run);
	else
		lifecycle_end(s);
	return conclude(s, err);
}

static void write_record(struct run *run, int rc, const sbx_error *error)
{
	const struct audit_entry entry = {.plan = &run->plan,
					  .command = &run->command,
					  .report = rc == 0 ? &run->report : NULL,
					  .outcome = "error",
					  .error = error};
	sbx_error *unwritten = NULL;

	if (audit_append(run->log, &entry, &unwritten) < 0)
		run_warn(run, unwritten->message);
	error_free(unwritten);
}

int supervise(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	int rc;

	if (run->plan.audit && run->log < 0)
		TRY(run->log = audit_open(run->plan.audit, err));
	rc = run_command(s, err);
	run->report.cause = errno;
	storage_leave(run);
	/* The helper writes the record, so that a run has one even if its host is killed. */
	if (run->log >= 0)
		write_record(run, rc, *err);
	child_dismiss(&run->watchdog);
	return rc;
}
