/* What a policy means in a container, which starts from an image and not from the host's files. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "plan/rule.h"
#include "policy/compile.h"

bool policy_names_container(const sbx_policy *policy)
{
	int64_t choice = policy_number(policy, KEY_BACKEND);

	return choice == CHOOSE_NAMED + SBX_BACKEND_DOCKER ||
	       (choice == CHOOSE_AUTO && !policy_is_unconfined(policy) &&
		policy_states(policy, KEY_DOCKER_IMAGE));
}

int policy_compile_mounts(const sbx_policy *policy, const struct host *host, struct plan *plan,
			  sbx_error **err)
{
	const struct setting *mounts = &policy->settings[KEY_MOUNTS];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < mounts->count; i++) {
		struct mount_value mount;
		char *source;

		key_split_mount(mounts->values[i].text, &mount);
		rc = host_expand(
			host, policy, KEY_MOUNTS,
			&(struct value){.text = mount.source, .line = mounts->values[i].line}, NULL,
			&source, err);
		if (rc == 0 &&
		    !(strv_take(&plan->mount, source) && strv_add(&plan->mount, mount.target) &&
		      strv_add(&plan->mount, mount.writable ? "rw" : "ro")))
			rc = error_nomem(err);
	}
	return rc;
}

bool policy_grant_mounts(struct plan *plan)
{
	bool ok = true;

	for (size_t i = 0; ok && i < plan->mount.count; i += MOUNT_WORDS) {
		char *const *words = plan->mount.items + i;
		enum rule_kind kind =
			strcmp(words[MOUNT_ACCESS], "rw") == 0 ? RULE_WRITE : RULE_READ;

		ok = rule_add(plan, &(struct rule){kind, FROM_MOUNT, 0, -1, words[MOUNT_SOURCE]});
	}
	return ok;
}

bool policy_fit_container(const sbx_policy *policy, struct plan *plan)
{
	bool tmp_stated = policy_states(policy, KEY_TMP);
	struct rule rule;

	plan->private_tmp = tmp_stated ? policy_number(policy, KEY_TMP) == TMP_PRIVATE
				       : policy_number(policy, KEY_MODE) == MODE_WORKSPACE_WRITE;
	for (size_t i = plan->rule.count; i-- > 0;)
		if (rule_parse(plan->rule.items[i], &rule) &&
		    (rule.source == FROM_DEFAULT || rule.source == FROM_SYSTEM ||
		     rule.source == FROM_APPROVED_SYSTEM ||
		     (rule.source == FROM_TMP && !tmp_stated)))
			strv_remove(&plan->rule, i);
	return policy_grant_mounts(plan) &&
	       (policy_states(policy, KEY_READ) ||
		rule_add(plan, &(struct rule){RULE_READ, FROM_WORKSPACE, 0, -1, "."}));
}
