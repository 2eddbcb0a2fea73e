/* From a spec and a policy to a job: the two plans, and what the host is told about them. */
#pragma once

#include "api/manager.h"

/* An ExecEnv shares its job with the processes that it starts. */
struct job {
	atomic_size_t users;
	struct job *base; /* a live sandbox's, if the plan is borrowed from that */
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
/* The job of a live sandbox, whose command plan has what its commands share. name may be NULL. */
int transform_live(sbx_manager *manager, const char *name, struct job **job, sbx_error **err);
/* The job of one command in that sandbox. */
int transform_within(const sbx_manager *manager, struct job *base, const sbx_spec *spec,
		     struct job **made, sbx_error **err);
/* NULL without memory. */
struct job *job_new(void);
/* Refuses a job that can only be shown. */
int job_require_backend(const struct job *job, sbx_error **err);
void job_release(struct job *job);
