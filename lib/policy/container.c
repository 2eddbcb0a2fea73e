/* What a policy means in a container, which starts from an image and not from the host's files. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "access/rule.h"
#include "policy/compile.h"

bool policy_fit_container(const sbx_policy *policy, struct sandbox_plan *plan)
{
	bool tmp_stated = policy_number(policy, KEY_TMP) != TMP_OWN;
	struct rule rule;

	plan->access.private_tmp =
		tmp_stated ? policy_number(policy, KEY_TMP) == TMP_PRIVATE
			   : policy_number(policy, KEY_MODE) == MODE_WORKSPACE_WRITE;
	free(plan->access.tmp_name);
	plan->access.tmp_name = NULL;
	for (size_t i = plan->access.rule.count; i-- > 0;)
		if (rule_parse(plan->access.rule.items[i], &rule) &&
		    (rule.source == FROM_DEFAULT || rule.source == FROM_SYSTEM ||
		     rule.source == FROM_APPROVED_SYSTEM ||
		     (rule.source == FROM_TMP && !tmp_stated)))
			strv_remove(&plan->access.rule, i);
	return policy_grant_mounts(plan, true) &&
	       (policy_states(policy, KEY_READ) ||
		rule_add(&plan->access, &(struct rule){RULE_READ, FROM_WORKSPACE, 0, -1, "."}));
}
