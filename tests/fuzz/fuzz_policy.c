/* A policy in any format, and the sandboxes that it describes. A NUL may add a KEY=VALUE to it. */
#include "access/rule.h"
#include "api/manager.h"
#include "fuzz.h"
#include "util/env.h"

/* A value must mean the same when --set gives it, and a copy must hold all of them. */
static void check_values(const sbx_policy *policy)
{
	sbx_policy *copy = policy_copy(policy);
	struct buf why = {0};
	int64_t number;

	EXPECT(copy);
	for (enum key key = 0; key < KEY_COUNT; key++) {
		const struct setting *setting = &policy->settings[key];

		EXPECT(key_table[key].list || setting->count == setting->stated);
		EXPECT(copy->settings[key].count == setting->count);
		for (size_t i = 0; i < setting->count; i++) {
			EXPECT(key_parse(key, setting->values[i].text, &number, &why));
			EXPECT(number == setting->values[i].number && number >= 0);
		}
	}
	sbx_policy_free(copy);
	buf_clear(&why);
}

/* The helper must be able to read each rule, and no entry of `deny` may get lost on the way. */
static void check_rules(const sbx_manager *manager)
{
	bool denies = false;
	struct rule rule;

	for (size_t i = 0; i < manager->plan.access.rule.count; i++) {
		EXPECT(rule_parse(manager->plan.access.rule.items[i], &rule));
		denies |= rule.kind == RULE_DENY;
	}
	EXPECT(denies || !manager->policy->settings[KEY_DENY].count);
}

/* The plan as transform() would make it, but without trying the host for a back end. */
static void describe(const sbx_manager *manager)
{
	const sbx_policy *policy = manager->policy;
	const int64_t named = policy_number(policy, KEY_BACKEND) - CHOOSE_NAMED;
	const char *inside = policy_text(policy, KEY_DOCKER_WORKSPACE);
	struct sandbox_plan plan = {0};
	struct command_plan command = {0};
	static const char *const words[] = {"version=1", "backend_word=engine=e",
					    "backend_word=image=i", NULL};
	sbx_error *err = NULL;

	EXPECT(fields_copy(sandbox_plan_fields, &manager->plan, &plan));
	for (const char *const *word = words; *word; word++)
		EXPECT(fields_decode_word(sandbox_plan_fields, *word, &plan, NULL) == 0);
	plan.backend = named > SBX_BACKEND_SECCOMP ? named : SBX_BACKEND_SECCOMP;
	plan.access.namespaces = plan.backend == SBX_BACKEND_SECCOMP;
	command.cwd = strdup(plan.access.workspace);
	EXPECT(env_set(&plan.backend_word, "inside", inside ? inside : plan.access.workspace));
	policy_needs(policy);
	policy_compile_limits(policy, 0, &plan);
	EXPECT(!plan.access.namespaces || policy_fit_namespaces(policy, &plan));
	EXPECT(plan.backend != SBX_BACKEND_DOCKER ||
	       backends[plan.backend]->fit_rules(policy, &plan));
	if (fuzz_succeeded(policy_compile_commands(policy, &manager->host, getenv("PATH"),
						   command.cwd, &plan, &err),
			   &err))
		sandbox_describe(&plan, &command);
	plan_clear(&plan);
	command_plan_clear(&command);
}

static void set(sbx_policy *policy, char *assignment)
{
	sbx_error *err = NULL;
	const bool is_grant = fuzz_succeeded(policy_check_grant(assignment, &err), &err);
	char *value = strchr(assignment, '=');

	if (!value)
		return;
	*value++ = '\0';
	EXPECT(fuzz_succeeded(sbx_policy_set(policy, assignment, value, &err), &err) || !is_grant);
}

void fuzz_one(char *input, size_t size)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager;
	struct strv words = {0};
	sbx_error *err = NULL;

	if (!fuzz_succeeded(sbx_policy_parse(input, &policy, &err), &err))
		return;
	fuzz_split(input, size, &words);
	for (size_t i = 1; i < words.count; i++)
		set(policy, words.items[i]);
	check_values(policy);
	if (fuzz_succeeded(sbx_manager_new(policy, &manager, &err), &err)) {
		check_rules(manager);
		describe(manager);
		sbx_manager_free(manager);
	}
	sbx_policy_free(policy);
	strv_clear(&words);
}
