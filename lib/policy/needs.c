/* Finding the guarantees that a policy asks for, and the limits that go with them. */
#include "policy/compile.h"

static const struct preset {
	int64_t millicpus, memory, timeout_ms;
} presets[] = {
	{500, 256 * BIT(20), 30000},
	{1000, 512 * BIT(20), 60000},
	{2000, BIT(30), 120000},
	{4000, 2 * BIT(30), 300000},
};

bool policy_is_unconfined(const sbx_policy *policy)
{
	return policy_number(policy, KEY_MODE) >= MODE_FULL_ACCESS;
}

bool policy_rearranges(const sbx_policy *policy)
{
	return policy->settings[KEY_MOUNTS].count || policy->settings[KEY_TMPFS].count ||
	       policy_number(policy, KEY_HERMETIC) || policy_number(policy, KEY_TMP) == TMP_PRIVATE;
}

int64_t policy_key_guarantees(const sbx_policy *policy, enum key key)
{
	const bool private_tmp = key == KEY_TMP && policy_number(policy, key) == TMP_PRIVATE;

	return key_table[key].rests_on | (private_tmp ? BIT(GUARANTEE_MOUNTS) : 0);
}

bool policy_asks(const sbx_policy *policy, enum key key)
{
	if (!policy->settings[key].count)
		return key == KEY_READ && policy_states(policy, key);
	switch (key) {
	case KEY_WRITE:
	case KEY_UNIX_SOCKETS:
		return !policy_is_unconfined(policy);
	case KEY_CACHES:
		return policy_caches(policy) != CACHES_NONE;
	case KEY_NETWORK:
		/* Under external-sandbox the key declares what the host has done already. */
		return !policy_number(policy, key) &&
		       policy_number(policy, KEY_MODE) != MODE_EXTERNAL;
	default:
		return key_table[key].lax == -1 || key_restricts(key, policy_number(policy, key));
	}
}

struct needs policy_needs(const sbx_policy *policy)
{
	struct needs needs = {0};

	for (enum key key = 0; key < KEY_COUNT; key++)
		if (policy_asks(policy, key))
			needs.stated |= policy_key_guarantees(policy, key);
	if (!policy_is_unconfined(policy))
		needs.all = GUARANTEE_ISOLATION & ~BIT(GUARANTEE_READ);
	if (policy_number(policy, KEY_NETWORK))
		needs.all &= ~BIT(GUARANTEE_NETWORK);
	if (policy_states(policy, KEY_PRESET))
		needs.optional = BIT(GUARANTEE_CPUS) & ~needs.stated;
	needs.optional |= needs.stated & policy->best_effort;
	needs.stated &= ~needs.optional;
	needs.all |= needs.stated | needs.optional;
	needs.waived = policy_choices(policy, KEY_WAIVE);
	if (needs.waived & BIT(GUARANTEE_COUNT))
		needs.waived |= GUARANTEE_LIMITS;
	return needs;
}

void policy_compile_limits(const sbx_policy *policy, int64_t skipped, struct sandbox_plan *plan)
{
	int64_t *const limits[] = {&plan->memory,    &plan->millicpus, &plan->cpu_time_ms,
				   &plan->file_size, &plan->processes, &plan->open_files};

	if (policy_states(policy, KEY_PRESET)) {
		const struct preset *preset = &presets[policy_number(policy, KEY_PRESET)];

		plan->millicpus = preset->millicpus;
		plan->memory = preset->memory;
		plan->max_timeout_ms = preset->timeout_ms;
	}
	if (policy_states(policy, KEY_TIMEOUT))
		plan->max_timeout_ms = policy_number(policy, KEY_TIMEOUT);
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (key_table[key].sent && !(key_table[key].rests_on & skipped))
			plan->setting[key] = policy_number(policy, key);
	for (int limit = GUARANTEE_MEMORY; limit < GUARANTEE_COUNT; limit++) {
		const enum key key = (enum key)(KEY_MEMORY + limit - GUARANTEE_MEMORY);
		int64_t *value = limits[limit - GUARANTEE_MEMORY];

		if (skipped & BIT(limit))
			*value = 0;
		else if (policy_states(policy, key))
			*value = policy_number(policy, key);
		else
			plan->implied |= BIT(limit);
	}
}
