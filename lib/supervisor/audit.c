/* Seeing to it that a run has its line in the audit log. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "events/audit.h"
#include "supervisor/caches.h"
#include "supervisor/tmpdir.h"
#include "supervisor/watchdog.h"

static void record(struct run *run, int rc, const sbx_error *error)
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

void run_warn(struct run *run, const char *text)
{
	strv_add(&run->report.warning, text);
	if (run->control < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", text);
}

int run_and_record(struct run *run, sbx_error **err)
{
	int rc;

	if (run->plan.audit && run->log < 0 && (run->log = audit_open(run->plan.audit, err)) < 0)
		return run->log;
	/* The watchdog of a sandbox that was built ahead knows neither the command nor the log. */
	if (run->log >= 0 && !(watchdog_renew(run) && watchdog_start(run)))
		rc = error_errno(err, SBX_ESETUP, "audit: cannot start a process");
	else
		rc = supervise(run, err);
	run->report.cause = errno;
	tmpdir_leave(run);
	caches_leave();
	if (run->log >= 0)
		record(run, rc, *err);
	watchdog_dismiss();
	return rc;
}
