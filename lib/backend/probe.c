/* Finding out whether a platform's own back end works, by having the helper build a sandbox. */
#include <stdio.h>

#include "access/rule.h"
#include "backend/backend.h"
#include "protocol/launch.h"
#include "protocol/report.h"
#include "util/resource_error.h"
#include "version.h"

int backend_probe_sandbox(const struct host *host, struct sandbox_plan plan, int64_t capture,
			  struct features *features, sbx_error **err)
{
	const struct command_plan command = {.cwd = "/", .capture = capture};
	struct report report = {0};
	sbx_error *error = NULL;
	struct launch launch;
	int rc;

	if (plan.backend != NATIVE_BACKEND) {
		snprintf(features->lack, sizeof(features->lack), "it needs %s",
			 plan.backend == SBX_BACKEND_SEATBELT ? "macOS" : "Linux");
		return 0;
	}
	plan.version = VERSION;
	plan.is_probe = true;
	plan.access.workspace = "/";
	plan.helper = host->helper;
	rc = rule_add(&plan.access, &(struct rule){RULE_READ, FROM_DEFAULT, 0, -1, "/"})
		     ? launch_start(host->helper, &plan, &command, NULL, &launch, &error)
		     : error_nomem(&error);
	if (rc == 0) {
		while ((rc = report_receive(launch.control, &report, &error)) > 0)
			;
		launch_close(&launch);
	}
	if (rc == 0) {
		features->available = true;
		features->namespaces = plan.access.namespaces;
		features->landlock_abi = (int)report.landlock_abi;
		features->broker = report.broker;
	} else if (rc == SBX_ESETUP && !is_resource_error((int)report.cause)) {
		/* This is remembered, which a resource error must not be. */
		snprintf(features->lack, sizeof(features->lack), "%s", error->message);
		rc = 0;
	} else {
		error_store(err, rc, "%s", error->message);
	}
	error_free(error);
	report_clear(&report);
	strv_clear(&plan.access.rule);
	return rc;
}
