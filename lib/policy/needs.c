/* Which guarantees a policy asks for, and the limits that go with them. */
#include "policy/compile.h"

static const struct preset {
	int64_t millicpus, memory, timeout_ms;
} presets[] = {
	{500, 256 * BIT(20), 30000},
	{1000, 512 * BIT(20), 60000},
	{2000, BIT(30), 120000},
	{4000, 2 * BIT(30), 300000},
};

static enum key key_of_limit(int guarantee)
{
	return (enum key)(KEY_MEMORY + guarantee - GUARANTEE_MEMORY);
}

static bool lists_any(const sbx_policy *policy, enum key key)
{
	return policy->settings[key].count > 0;
}

bool policy_is_unconfined(const sbx_policy *policy)
{
	return policy_number(policy, KEY_MODE) >= MODE_FULL_ACCESS;
}

bool policy_rearranges(const sbx_policy *policy)
{
	return lists_any(policy, KEY_MOUNTS) || lists_any(policy, KEY_TMPFS) ||
	       policy_number(policy, KEY_HERMETIC) || policy_number(policy, KEY_TMP) == TMP_PRIVATE;
}

static int64_t stated_isolation(const sbx_policy *policy)
{
	bool offline = !policy_number(policy, KEY_NETWORK);
	int64_t set = 0;

	if (!policy_is_unconfined(policy) &&
	    (policy_states(policy, KEY_MODE) || lists_any(policy, KEY_WRITE)))
		set |= BIT(GUARANTEE_WRITE);
	if (policy_number(policy, KEY_TMP) != TMP_SHARED)
		set |= BIT(GUARANTEE_WRITE);
	if (lists_any(policy, KEY_PROTECT) || lists_any(policy, KEY_DENY) ||
	    (policy_states(policy, KEY_GIT) && policy_number(policy, KEY_GIT) != GIT_WRITE))
		set |= BIT(GUARANTEE_PROTECT);
	if (policy_states(policy, KEY_READ) || lists_any(policy, KEY_DENY))
		set |= BIT(GUARANTEE_READ);
	/* Under external-sandbox the key declares what the host has done already. */
	if (offline && policy_number(policy, KEY_MODE) != MODE_EXTERNAL &&
	    (policy_states(policy, KEY_NETWORK) || policy_states(policy, KEY_LOOPBACK)))
		set |= BIT(GUARANTEE_NETWORK);
	if (offline && lists_any(policy, KEY_HOSTS))
		set |= BIT(GUARANTEE_NETWORK);
	if (policy_rearranges(policy) || policy_states(policy, KEY_HOSTNAME) ||
	    policy_states(policy, KEY_UID) || policy_states(policy, KEY_GID))
		set |= BIT(GUARANTEE_MOUNTS);
	if (!policy_is_unconfined(policy) && lists_any(policy, KEY_UNIX_SOCKETS))
		set |= BIT(GUARANTEE_SOCKETS);
	return set;
}

struct needs policy_needs(const sbx_policy *policy)
{
	struct needs needs = {.stated = stated_isolation(policy)};

	for (int limit = GUARANTEE_MEMORY; limit < GUARANTEE_COUNT; limit++)
		if (policy_states(policy, key_of_limit(limit)))
			needs.stated |= BIT(limit);
	if (!policy_is_unconfined(policy))
		needs.all = GUARANTEE_ISOLATION & ~BIT(GUARANTEE_READ);
	if (policy_number(policy, KEY_NETWORK))
		needs.all &= ~BIT(GUARANTEE_NETWORK);
	if (policy_states(policy, KEY_PRESET)) {
		needs.optional = BIT(GUARANTEE_CPUS) & ~needs.stated;
		needs.stated |= BIT(GUARANTEE_MEMORY);
	}
	needs.optional |= needs.stated & policy->best_effort;
	needs.stated &= ~needs.optional;
	needs.all |= needs.stated | needs.optional;
	needs.waived = policy_choices(policy, KEY_WAIVE);
	if (needs.waived & BIT(GUARANTEE_COUNT))
		needs.waived |= GUARANTEE_LIMITS;
	return needs;
}

void policy_compile_limits(const sbx_policy *policy, int64_t skipped, struct plan *plan)
{
	int64_t *const limits[] = {&plan->memory,    &plan->millicpus, &plan->cpu_time_ms,
				   &plan->file_size, &plan->processes, &plan->open_files};

	if (policy_states(policy, KEY_PRESET)) {
		const struct preset *preset = &presets[policy_number(policy, KEY_PRESET)];

		plan->millicpus = preset->millicpus;
		plan->memory = preset->memory;
		plan->timeout_ms = preset->timeout_ms;
	}
	if (policy_states(policy, KEY_TIMEOUT))
		plan->timeout_ms = policy_number(policy, KEY_TIMEOUT);
	plan->kill_delay_ms = policy_number(policy, KEY_KILL_DELAY);
	plan->output = policy_number(policy, KEY_OUTPUT);
	for (int limit = GUARANTEE_MEMORY; limit < GUARANTEE_COUNT; limit++) {
		int64_t *value = limits[limit - GUARANTEE_MEMORY];

		if (skipped & BIT(limit))
			*value = 0;
		else if (policy_states(policy, key_of_limit(limit)))
			*value = policy_number(policy, key_of_limit(limit));
		else
			plan->implied |= BIT(limit);
	}
}
