/* What the back ends that run on the host itself can do about limits. */
#include <unistd.h>

#include "backend/backend.h"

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

void backend_tree_remedy(struct buf *text)
{
	buf_addf(text, "needs a cgroup that this user may create; see sbx(7)");
}
