/* The public objects, as the files of this folder see them. */
#ifndef API_API_H
#define API_API_H

#include <stdatomic.h>

#include "api/resident.h"
#include "backend/backend.h"
#include "protocol/passed.h"
#include "protocol/report.h"

#define BACKEND_COUNT 5
#define backend_get(id) backends[id]
#define SBX_EXPORT __attribute__((visibility("default")))

/* Refuses a NULL where the caller must pass something. */
#define REQUIRE(argument)                                                                          \
	do {                                                                                       \
		if (!(argument))                                                                   \
			return error_set(err, SBX_EINVAL, "%s: %s is NULL", __func__, #argument);  \
	} while (0)

struct stream {
	sbx_stream_mode mode;
	int fd; /* our own duplicate, which takes the place of mode; or -1 */
};

struct sbx_spec {
	struct strv argv;
	struct strv env; /* NAME=VALUE sets, and a bare NAME removes */
	struct strv grants;
	struct strv mounts; /* as in a plan */
	char *arg0;
	char *cwd;
	char *justification;
	int64_t timeout_ms;
	int64_t preference;
	int64_t risk;
	int64_t rows; /* 0 without a terminal */
	int64_t columns;
	struct buf input;
	struct stream streams[3];
	struct passed passed[MOST_PASSED]; /* with our own duplicates */
	int passed_count;
};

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
	/* Filled on first use without a lock, which a fork of the host could find taken. */
	struct features *_Atomic features[BACKEND_COUNT];
	struct residents residents;
};

struct sbx_exec_env {
	sbx_manager *manager; /* the host's, whose policy no grant has widened */
	sbx_spec *spec;
	char *unavailable; /* why it can only be shown, or NULL */
	int retries;	   /* how many escalations led here */
	struct sandbox_plan plan;
	struct command_plan command;
	struct strv markers;
	struct strv env_dropped;
	struct strv waived;
	struct strv warnings;
	struct exported *_Atomic exported; /* filled on first use */
};

struct sbx_result {
	sbx_backend backend;
	struct strv waived;
	struct strv warnings;
	struct strv env_dropped;
	struct report report;
};

struct selection {
	sbx_backend backend;
	const struct features *features;
	bool for_risk; /* require_for applies */
	int64_t gives;
	int64_t waived;	      /* needed, and not given */
	int64_t skipped;      /* best effort, and not given */
	int64_t missing;      /* needed, not given, and in the way */
	const char *unlisted; /* a key that is asked for and that it does not enforce, or NULL */
};

/* With preview, may choose a back end that can be shown here and not run. */
int select_backend(sbx_manager *manager, const sbx_spec *spec, bool preview,
		   struct selection *selection, sbx_error **err);

int manager_features(sbx_manager *manager, sbx_backend backend, const struct features **features,
		     sbx_error **err);
/* A manager for the same host, under the policy with those grants added. */
int manager_widen(const sbx_manager *manager, const char *const *grants, sbx_manager **wider,
		  sbx_error **err);

void manager_log(const sbx_manager *manager, const char *line);
int manager_need_helper(const sbx_manager *manager, sbx_error **err);
/* Fills in the host's helper and own_files. */
int locate_helper(const sbx_policy *policy, struct host *host, sbx_error **err);

/* The grants that a spec asks for, with "backend=none" if it forbids a sandbox. */
bool spec_list_requests(const sbx_spec *spec, struct strv *grants);
/* Makes the ExecEnv as if every grant of the spec had been approved. */
int transform(sbx_manager *manager, const sbx_spec *spec, sbx_exec_env **env, sbx_error **err);
/* Refuses a grant that reaches into a denied path. */
int check_grant(sbx_manager *manager, const char *grant, sbx_error **err);
/* Adds to a refusal's rule if a guarantee that it may rest on is not given here. */
int verdict_note_unenforced(sbx_manager *manager, sbx_verdict *verdict, sbx_error **err);

int spec_copy(const sbx_spec *spec, sbx_spec **copy, sbx_error **err);
/* Adds the spec's descriptors to a plan that has its back end, or refuses them. */
int plan_descriptors(const sbx_spec *spec, struct sandbox_plan *plan, struct command_plan *command,
		     sbx_error **err);
int spec_check_size(unsigned int rows, unsigned int columns, sbx_error **err);
/* Refuses one that can only be shown. */
int exec_env_need_backend(const sbx_exec_env *env, sbx_error **err);
/* With an empty report. NULL without memory. */
sbx_result *result_new(const sbx_exec_env *env);

#endif
