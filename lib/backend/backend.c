#include "backend/backend.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "access/rule.h"
#include "backend_names.h"
#include "protocol/report.h"
#include "util/array.h"
#include "util/resource_error.h"
#include "version.h"

#ifdef __APPLE__
#define THIS_SYSTEM "macOS"
#else
#define THIS_SYSTEM "Linux"
#endif

#define BACKEND(name) extern const struct backend backend_##name;
#include "backend/list.h"
#undef BACKEND

const struct backend *const backends[] = {
#define BACKEND(name) &backend_##name,
#include "backend/list.h"
};
const char *const backend_names[] = {BACKEND_NAMES};
const int backend_count = ARRAY_SIZE(backends);

static bool runs_here(const struct backend *backend)
{
	return !backend->system || strcmp(backend->system, THIS_SYSTEM) == 0;
}

sbx_backend backend_default(enum level level)
{
	int id = 0;

	while (backends[id]->level != level || !runs_here(backends[id]))
		id++;
	return (sbx_backend)id;
}

bool backend_enforces(sbx_backend backend, enum key key)
{
	const enum key *listed = backends[backend]->keys;

	while (*listed != KEY_COUNT && *listed != key)
		listed++;
	return *listed == key || key_table[key].common;
}

void backend_remedy(sbx_backend backend, enum guarantee guarantee, const struct features *features,
		    struct buf *text)
{
	if (backends[backend]->remedy)
		backends[backend]->remedy(guarantee, features, text);
	else
		buf_addf(text, BACKEND_TOO_WEAK);
}

int backend_probe_sandbox(const struct host *host, struct sandbox_plan plan, int64_t capture,
			  struct features *features, sbx_error **err)
{
	const struct command_plan command = {.cwd = "/", .capture = capture};
	struct report report = {0};
	sbx_error *error = NULL;
	struct launch launch;

	if (!runs_here(backends[plan.backend])) {
		snprintf(features->lack, sizeof(features->lack), "it needs %s",
			 backends[plan.backend]->system);
		return 0;
	}
	plan.version = VERSION;
	plan.is_probe = true;
	plan.access.traits |= backends[plan.backend]->traits;
	plan.access.workspace = "/";
	plan.helper = host->helper;
	int rc = policy_add_rule(&plan, RULE_READ, FROM_DEFAULT, "/")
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
		/* The manager keeps the answer, so a passing lack of resources is no answer. */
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

int64_t backend_process_limits(void)
{
#ifdef __APPLE__
	/* Root could raise them again. */
	return geteuid() == 0 ? 0 : GUARANTEE_DARWIN_RLIMITS;
#else
	return GUARANTEE_DARWIN_RLIMITS | BIT(GUARANTEE_MEMORY) | BIT(GUARANTEE_CPU_TIME);
#endif
}

int64_t backend_preset_memory(const sbx_policy *policy)
{
	return policy_states(policy, KEY_MEMORY) ? 0 : BIT(GUARANTEE_MEMORY);
}

int64_t backend_tree_limits(const struct features *features)
{
#ifdef __linux__
	return BIT(GUARANTEE_MEMORY) | BIT(GUARANTEE_PROCESSES) | features->cgroups;
#else
	(void)features;
	return 0;
#endif
}

const char *backend_tree_reach(enum guarantee limit, const struct features *features)
{
	if (!(backend_tree_limits(features) & BIT(limit)))
		return "process";
	return features->cgroups & BIT(limit) ? "tree" : "sampled";
}
