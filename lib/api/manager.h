/* sbx_manager: a policy, compiled for the host as it was at one moment. */
#pragma once

#include <stdatomic.h>

#include "api/export.h"
#include "backend/backend.h"

struct sbx_manager {
	atomic_size_t users; /* the host, each ExecEnv and each process */
	sbx_policy *policy;
	struct host host;
	struct sandbox_plan plan; /* the path rules */
	struct strv env;
	struct strv env_dropped;
	struct strv warnings;
	sbx_approver *approver;
	void *approver_context;
	sbx_logger *logger;
	void *logger_context;
	/* By sbx_backend. Filled on first use without a lock, which a fork could find taken. */
	struct features *_Atomic features[];
};

/* Probes the back end the first time. */
int manager_features(sbx_manager *manager, sbx_backend backend, const struct features **features,
		     sbx_error **err);
/* With a copy of the policy, which is NULL without memory, and nothing compiled. */
sbx_manager *manager_alloc(const sbx_policy *policy);
/* Adds the grants, if any, to a copy of the policy. Without a host, captures the present one. */
int manager_new(const sbx_policy *policy, const struct host *host, const char *const *grants,
		sbx_manager **manager, sbx_error **err);
