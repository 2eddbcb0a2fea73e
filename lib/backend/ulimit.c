/* The back end that sets resource limits and isolates nothing. */
#include "backend/backend.h"

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	(void)policy, (void)features;
	return GUARANTEE_RLIMITS;
}

static int transform(const sbx_policy *policy, const struct features *features, struct plan *plan,
		     struct strv *warnings, sbx_error **err)
{
	(void)policy, (void)features, (void)warnings, (void)err;
	if (!plan->memory)
		plan->memory = 2 * BIT(30);
	if (!plan->cpu_time_ms)
		plan->cpu_time_ms = 300000;
	if (!plan->file_size)
		plan->file_size = 100 * BIT(20);
	return 0;
}

const struct backend backend_ulimit = {
	.probe = backend_always_there,
	.guarantees = guarantees,
	.remedy = backend_suggest_stronger,
	.transform = transform,
};
