/* The key `tmp`, as rules and as a folder for TMPDIR. */
#include <stdlib.h>
#include <unistd.h>

#include "access/tmp.h"
#include "policy/compile.h"
#include "util/env.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

bool policy_compile_tmp(const sbx_policy *policy, const struct host *host,
			struct sandbox_plan *plan)
{
	const char *tmpdir = env_get(strv_items(&host->env), "TMPDIR");
	const int64_t tmp = policy_number(policy, KEY_TMP);
	struct resolved workspace;

	if (tmp != TMP_OWN && tmp != TMP_SHARED)
		return true;
	if (tmp == TMP_OWN && (resolve("/", host->workspace, NULL, &workspace) != 0 ||
			       !(plan->access.tmp_name = tmp_name_for(workspace.path))))
		return false;
	return (policy->origin.no_slash_tmp ||
		policy_add_rule(plan, RULE_WRITE, FROM_TMP, "/tmp")) &&
	       (policy->origin.no_tmpdir || !tmpdir || *tmpdir != '/' ||
		policy_add_rule(plan, RULE_WRITE, FROM_TMP, tmpdir));
}

/* In the workspace the host's TMPDIR serves as it is, and another folder would be litter. */
static bool is_in_workspace(const struct sandbox_plan *plan, const char *folder,
			    int *resource_error)
{
	struct resolved workspace, place;

	return !resource_error_save(resource_error,
				    resolve("/", plan->access.workspace, NULL, &workspace)) &&
	       !resource_error_save(resource_error, resolve("/", folder, NULL, &place)) &&
	       !place.missing && path_within(place.path, workspace.path);
}

/* Fills PATH_MAX bytes of path. The host's TMPDIR comes before /tmp. */
static bool choose_tmpdir(const struct sandbox_plan *plan, char *path, int *resource_error)
{
	struct rule rule;

	for (size_t i = plan->access.rule.count; i-- > 0;) {
		if (!rule_parse(plan->access.rule.items[i], &rule) || rule.source != FROM_TMP)
			continue;
		if (is_in_workspace(plan, rule.path, resource_error))
			return false;
		if (resource_error_unless(resource_error, access(rule.path, W_OK | X_OK) == 0) &&
		    path_join_into(path, rule.path, plan->access.tmp_name) &&
		    resource_error_unless(resource_error, tmp_is_usable(path)))
			return true;
	}
	return false;
}

bool policy_fit_tmp(struct sandbox_plan *plan)
{
	char path[PATH_MAX];
	struct rule rule;
	int resource_error = 0;

	if (!plan->access.tmp_name)
		return true;
	if (!tmp_name_nested(&plan->access) ||
	    (choose_tmpdir(plan, path, &resource_error) && !(plan->tmpdir = strdup(path))) ||
	    resource_error)
		return false;
	if (plan->access.broker)
		return true;
	/* Only the broker can tell the command's files from the rest. */
	for (size_t i = plan->access.rule.count; i-- > 0;)
		if (rule_parse(plan->access.rule.items[i], &rule) && rule.source == FROM_TMP)
			strv_remove(&plan->access.rule, i);
	return !plan->tmpdir || policy_add_rule(plan, RULE_WRITE, FROM_TMP, plan->tmpdir);
}
