/* From a spec and a policy to a job: the two plans, and what the host is told about them. */
#pragma once

#include "api/manager.h"

/* An ExecEnv shares its job with the processes that it starts. */
struct job {
	atomic_size_t users;
	struct sandbox_plan plan;
	struct command_plan command;
	struct strv markers;
	struct strv env_dropped;
	struct strv waived;
	struct strv warnings;
	const char *unavailable; /* the warning that says why it cannot run here, or NULL */
};

/* Makes the job as if every grant of the spec had been approved. Release it even on failure. */
int transform(sbx_manager *manager, const sbx_spec *spec, struct job **job, sbx_error **err);
/* Refuses a job that can only be shown. */
int job_require_backend(const struct job *job, sbx_error **err);
void job_release(struct job *job);
