#include "api/prepare.h"

#include <errno.h>
#include <string.h>

#include "api/spec.h"
#include "util/env.h"
#include "util/path.h"
#include "util/resolve.h"
#include "version.h"

/* A spec may only mount inside the workspace, so the plan has its targets relative to that. */
static int add_mounts(const sbx_spec *spec, struct sandbox_plan *plan, sbx_error **err)
{
	char whole[PATH_MAX];
	struct resolved real;

	if (spec->mounts.count && (errno = resolve("/", plan->access.workspace, NULL, &real)))
		return error_errno(err, SBX_EPOLICY, "workspace: %s", plan->access.workspace);
	for (size_t i = 0; i < spec->mounts.count; i += MOUNT_WORDS) {
		char *const *words = spec->mounts.items + i;
		const char *target = words[MOUNT_TARGET];
		const char *root =
			path_within(target, real.path) ? real.path : plan->access.workspace;

		if (path_within(target, root))
			target += strlen(root) + strspn(target + strlen(root), "/");
		if (!*target || *target == '/' || !path_join_into(whole, "/", target) ||
		    !path_is_tidy(whole))
			return error_set(err, SBX_EPOLICY,
					 "mounts: the target %s is outside the workspace, or is no "
					 "plain path",
					 words[MOUNT_TARGET]);
		if (!strv_add_all(&plan->access.mount,
				  WORDS(words[MOUNT_SOURCE], target, words[MOUNT_ACCESS])))
			return error_nomem(err);
	}
	return 0;
}

static bool set_tmpdir(const sbx_policy *policy, const sbx_spec *spec,
		       const struct sandbox_plan *plan, bool is_private, struct strv *env)
{
	if (policy_sets_variable(policy, "TMPDIR") || env_names(&spec->env, "TMPDIR"))
		return true;
	if (plan->tmpdir)
		return !policy_may_add_variable(policy, "TMPDIR") ||
		       env_set(env, "TMPDIR", plan->tmpdir);
	return !is_private || !env_get(strv_items(env), "TMPDIR") || env_set(env, "TMPDIR", "/tmp");
}

int prepare_plan(const sbx_manager *manager, const struct selection *selection,
		 struct sandbox_plan *plan, const sbx_spec *spec, struct strv *env,
		 struct strv *warnings, sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	const struct backend *backend = backends[selection->backend];
	const bool private_tmp = policy_number(policy, KEY_TMP) == TMP_PRIVATE &&
				 selection->gives & BIT(GUARANTEE_MOUNTS);

	if (!fields_copy(sandbox_plan_fields, &manager->plan, plan) ||
	    !(plan->version = strdup(VERSION)))
		return error_nomem(err);
	plan->backend = selection->backend;
	plan->access.traits = backend->traits;
	plan->access.namespaces = selection->features->namespaces;
	plan->access.landlock_abi = selection->features->landlock_abi;
	plan->access.broker = selection->features->broker;
	plan->access.waived = policy_needs(policy).waived;
	plan->access.unenforced = GUARANTEE_ISOLATION & ~selection->gives;
	policy_compile_limits(policy, ~selection->gives, plan);
	if (spec)
		TRY(add_mounts(spec, plan, err));
	if ((backend->fit_rules && !backend->fit_rules(policy, plan)) ||
	    (backend_isolates(plan->backend) && !policy_fit_tmp(plan)) ||
	    (spec && !set_tmpdir(policy, spec, plan, private_tmp, env)) ||
	    (backend_enforces(selection->backend, KEY_CACHES) &&
	     !policy_fit_caches(policy, &manager->host, spec ? &spec->env : NULL, plan, env,
				warnings)))
		return error_nomem(err);
	return 0;
}

int prepare_tree(struct sandbox_plan *plan, struct rule_tree *tree, sbx_error **err)
{
	plan->access.waived |= BIT(GUARANTEE_PROTECT);
	return tree_resolve(&plan->access, TREE_INSPECT, tree, NULL, err);
}
