/* The back end that sets resource limits and isolates nothing. */
#include "backend/backend.h"
#include "supervisor/cgroup_path.h"

static int probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err)
{
	int rc = cgroup_probe(&features->cgroups, err);

	(void)policy, (void)host;
	features->cgroups &= ~BIT(GUARANTEE_MEMORY);
	features->available = true;
	return rc;
}

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	(void)policy;
	return backend_process_limits() | backend_tree_limits(features);
}

static const char *reach(enum guarantee limit, const struct features *features)
{
	return limit == GUARANTEE_MEMORY ? "process" : backend_tree_reach(limit, features);
}

static void remedy(enum guarantee guarantee, const struct features *features, struct buf *text)
{
	(void)features;
	buf_addf(text, guarantee == GUARANTEE_CPUS ? BACKEND_NEEDS_CGROUP : BACKEND_TOO_WEAK);
}

static int transform(const sbx_policy *policy, const struct features *features,
		     struct sandbox_plan *plan, struct command_plan *command, struct strv *warnings,
		     sbx_error **err)
{
	(void)policy, (void)command, (void)warnings, (void)err;
	plan->tree_limits = backend_tree_limits(features) & ~BIT(GUARANTEE_MEMORY);
	if (!plan->memory && backend_process_limits() & BIT(GUARANTEE_MEMORY))
		plan->memory = 2 * BIT(30);
	if (!plan->cpu_time_ms)
		plan->cpu_time_ms = 300000;
	if (!plan->file_size)
		plan->file_size = 100 * BIT(20);
	return 0;
}

/* Every device is there already. */
static const enum key keys[] = {BACKEND_LIMIT_KEYS, KEY_DEVICES, KEY_COUNT};

const struct backend backend_ulimit = {
	.level = LEVEL_LIMITS,
	.keys = keys,
	.probe = probe,
	.guarantees = guarantees,
	.remedy = remedy,
	.reach = reach,
	.transform = transform,
	.best_effort = backend_preset_memory,
};
