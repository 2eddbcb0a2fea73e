/* transform(): a spec and a policy become a plan. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/tree.h"
#include "api/api.h"
#include "events/audit.h"
#include "protocol/proxy.h"
#include "util/env.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resolve.h"
#include "version.h"

/* A spec may only furnish the workspace, so its targets travel relative to that. */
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
				  (const char *const[]){words[MOUNT_SOURCE], target,
							words[MOUNT_ACCESS], NULL}))
			return error_nomem(err);
	}
	return 0;
}

/* There the helper will look for it, since the host may have no such folder. */
static bool is_in_mount(const struct sandbox_plan *plan, const char *path)
{
	char target[PATH_MAX];

	for (size_t i = 0; i < plan->access.mount.count; i += MOUNT_WORDS)
		if (path_join_into(target, plan->access.workspace,
				   plan->access.mount.items[i + MOUNT_TARGET]) &&
		    path_within(path, target))
			return true;
	return false;
}

static int set_command(sbx_exec_env *env, sbx_error **err)
{
	const sbx_spec *spec = env->spec;
	struct sandbox_plan *plan = &env->plan;
	struct stat st;
	int rc;

	env->command.cwd = spec->cwd ? path_join(plan->access.workspace, spec->cwd)
				     : strdup(plan->access.workspace);
	if (!env->command.cwd || !strv_add_all(&env->command.arg, strv_items(&spec->argv)) ||
	    (spec->arg0 && !(env->command.arg0 = strdup(spec->arg0))) ||
	    (spec->risk && !(env->command.risk = strdup(sbx_risk_name(sbx_spec_risk(spec))))) ||
	    (spec->justification && !(env->command.justification = strdup(spec->justification))) ||
	    !spec_list_requests(spec, &env->command.grant))
		return error_nomem(err);
	if ((rc = add_mounts(spec, plan, err)) < 0)
		return rc;
	errno = ENOTDIR;
	if ((stat(env->command.cwd, &st) < 0 || !S_ISDIR(st.st_mode)) &&
	    !is_in_mount(plan, env->command.cwd))
		return error_errno(err, SBX_EINVAL, "cwd: %s", env->command.cwd);
	env->command.timeout_ms = plan->max_timeout_ms;
	if (spec->timeout_ms &&
	    (!env->command.timeout_ms || spec->timeout_ms < env->command.timeout_ms))
		env->command.timeout_ms = spec->timeout_ms;
	return 0;
}

static bool sets_variable(const sbx_policy *policy, const char *start)
{
	const struct setting *set = &policy->settings[KEY_ENV_SET];

	for (size_t i = 0; i < set->count; i++)
		if (strncmp(set->values[i].text, start, strlen(start)) == 0)
			return true;
	return false;
}

static bool set_environment(sbx_exec_env *env, const struct selection *selection)
{
	const sbx_manager *manager = env->manager;
	int64_t mode = env->spec->preference == SBX_PREFERENCE_FORBID
			       ? MODE_FULL_ACCESS
			       : policy_number(manager->policy, KEY_MODE);
	const struct markers markers = {
		.backend = selection->backend == SBX_BACKEND_NONE
				   ? NULL
				   : sbx_backend_name(selection->backend),
		.mode = key_table[KEY_MODE].choices[mode],
		.network_disabled =
			!policy_number(manager->policy, KEY_NETWORK) &&
			(selection->backend > SBX_BACKEND_ULIMIT || mode == MODE_EXTERNAL),
	};
	struct strv *variables = &env->command.env;
	bool ok = selection->backend == SBX_BACKEND_DOCKER
			  ? policy_compile_container_env(manager->policy, &manager->host, variables)
			  : strv_add_all(variables, strv_items(&manager->env));

	if (ok && env_get(strv_items(variables), "PWD"))
		ok = env_set(variables, "PWD", env->command.cwd);
	if (ok && policy_number(manager->policy, KEY_TMP) == TMP_PRIVATE &&
	    selection->gives & BIT(GUARANTEE_MOUNTS) && env_get(strv_items(variables), "TMPDIR") &&
	    !sets_variable(manager->policy, "TMPDIR="))
		ok = env_set(variables, "TMPDIR", "/tmp");
	for (size_t i = 0; ok && i < env->spec->env.count; i++)
		ok = env_apply(variables, env->spec->env.items[i]);
	return ok && policy_set_markers(manager->policy, &manager->host, &markers, variables,
					&env->markers);
}

static bool set_tmpdir(sbx_exec_env *env)
{
	struct sandbox_plan *plan = &env->plan;
	const struct strv *own = &env->spec->env;

	return policy_fit_tmp(plan) &&
	       (!plan->tmpdir || sets_variable(env->manager->policy, "TMPDIR=") ||
		env_get(strv_items(own), "TMPDIR") ||
		strings_find(strv_items(own), "TMPDIR") >= 0 ||
		!policy_may_add_variable(env->manager->policy, "TMPDIR") ||
		env_set(&env->command.env, "TMPDIR", plan->tmpdir));
}

/* Leaves out the names that the spec or the proxy has set again. */
static bool note_dropped_variables(sbx_exec_env *env)
{
	const sbx_manager *manager = env->manager;
	const char *const *own = strv_items(&env->spec->env);

	if (env->plan.backend == SBX_BACKEND_DOCKER &&
	    !policy_states(manager->policy, KEY_ENV_INHERIT))
		return true;
	for (const char *const *name = strv_items(&manager->env_dropped); *name; name++)
		if (!env_get(own, *name) && strings_find(own, *name) < 0 &&
		    strings_equal(env_get(strv_items(&env->command.env), *name),
				  env_get(strv_items(&manager->env), *name)) &&
		    !strv_add(&env->env_dropped, *name))
			return false;
	return true;
}

static bool note_gaps(sbx_exec_env *env, const struct selection *selection)
{
	bool ok = strv_add_all(&env->warnings, strv_items(&env->manager->warnings));

	if (ok && selection->for_risk && selection->backend == SBX_BACKEND_ULIMIT)
		ok = strv_add(&env->warnings,
			      "require_for: ulimit sets limits, and isolates nothing");
	if (ok && !selection->features->available)
		ok = (env->unavailable = strdup(selection->features->lack)) &&
		     strv_addf(&env->warnings, "%s is not available: %s",
			       sbx_backend_name(selection->backend), env->unavailable);
	for (int i = 0; ok && i < GUARANTEE_COUNT; i++) {
		if (selection->waived & BIT(i))
			ok = strv_add(&env->waived, guarantee_names[i]);
		else if (selection->skipped & BIT(i))
			ok = strv_addf(&env->warnings, "%s: %s cannot enforce it here",
				       guarantee_names[i], sbx_backend_name(selection->backend));
	}
	return ok;
}

static int add_proxy(sbx_exec_env *env, const struct selection *selection, sbx_error **err)
{
	const struct host *host = &env->manager->host;
	struct sandbox_plan *plan = &env->plan;

	if (!plan->hosts.count || !backend_enforces(selection->backend, KEY_HOSTS))
		return 0;
	if (plan->backend == SBX_BACKEND_SECCOMP && plan->loopback != LOOPBACK_PRIVATE)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: hosts needs a private loopback, which this host "
				 "lacks; see sbx(7)");
	errno = ENOENT;
	if (!host->proxy || (selection->features->available && access(host->proxy, X_OK) < 0))
		return error_errno(err, SBX_EHELPER,
				   "hosts: cannot run " PROXY_PROGRAM " beside sbx-helper");
	plan->proxy_port = PROXY_PORT;
	if (!(plan->proxy = strdup(host->proxy)) ||
	    !proxy_set_variables(&env->command.env, PROXY_PORT))
		return error_nomem(err);
	return upstream_capture(strv_items(&host->env), &plan->upstream, err);
}

static int apply_denied_commands(sbx_exec_env *env, const struct selection *selection,
				 sbx_error **err)
{
	const sbx_manager *manager = env->manager;
	struct sandbox_plan *plan = &env->plan;
	const char *search = env_get(strv_items(&env->command.env), "PATH");
	const struct value *entry;
	int rc;

	if (!manager->policy->settings[KEY_COMMANDS_DENY].count)
		return 0;
	rc = policy_find_command(manager->policy, &manager->host, search, env->command.cwd,
				 env->command.arg.items[0], &entry, err);
	if (rc < 0)
		return rc;
	if (entry)
		return error_set(err, SBX_EREFUSED,
				 "commands.deny: %s: the policy does not let %s run", entry->text,
				 env->command.arg.items[0]);
	if (!(selection->gives & BIT(GUARANTEE_COMMANDS)))
		return 0;
	return policy_compile_commands(manager->policy, &manager->host, search, env->command.cwd,
				       plan, err);
}

/* Before the rules are bound, so that the log exists and can be protected. */
static int try_audit_log(const struct sandbox_plan *plan, sbx_error **err)
{
	int fd;

	if (!plan->audit)
		return 0;
	fd = audit_open(plan->audit, err);
	if (fd < 0)
		return fd;
	fd_close(&fd);
	return 0;
}

/* The helper binds the rules again at launch; this is to refuse and warn before then. */
static int preview_rules(sbx_exec_env *env, sbx_error **err)
{
	enum {
		MOST_MOUNTS = 64 /* more would make a large part of the launch */
	};
	struct sandbox_plan plan = env->plan;
	struct rule_tree tree;
	int rc;

	plan.access.native_mounts &= plan.access.mount.count / MOUNT_WORDS <= MOST_MOUNTS;
	if (env->plan.backend <= SBX_BACKEND_ULIMIT) {
		strv_clear(&env->plan.access.rule);
		return 0;
	}
	rc = tree_resolve(&plan.access, TREE_GLANCE, &tree, &env->warnings, err);
	tree_clear(&tree);
	return rc;
}

static int build(sbx_exec_env *env, sbx_error **err)
{
	const sbx_policy *policy = env->manager->policy;
	struct sandbox_plan *plan = &env->plan;
	const struct backend *backend;
	struct selection selection;
	int rc = select_backend(env->manager, env->spec, true, &selection, err);

	if (rc < 0)
		return rc;
	if (!fields_copy(sandbox_plan_fields, &env->manager->plan, plan) ||
	    !(plan->version = strdup(VERSION)) || !note_gaps(env, &selection))
		return error_nomem(err);
	backend = backend_get(selection.backend);
	plan->backend = selection.backend;
	plan->access.traits = backend->traits;
	plan->access.waived = policy_needs(policy).waived;
	plan->access.unenforced = GUARANTEE_ISOLATION & ~selection.gives;
	policy_compile_limits(policy, ~selection.gives, plan);
	rc = set_command(env, err);
	if (rc == 0 && !set_environment(env, &selection))
		rc = error_nomem(err);
	if (rc == 0 && backend->fit_rules && !backend->fit_rules(policy, plan))
		rc = error_nomem(err);
	if (rc == 0 && backend->transform)
		rc = backend->transform(policy, selection.features, plan, &env->command,
					&env->warnings, err);
	if (rc == 0 && selection.backend > SBX_BACKEND_ULIMIT && !set_tmpdir(env))
		rc = error_nomem(err);
	if (rc == 0 && backend_enforces(selection.backend, KEY_CACHES) &&
	    !policy_fit_caches(policy, &env->manager->host, &env->spec->env, plan,
			       &env->command.env, &env->warnings))
		rc = error_nomem(err);
	if (rc == 0)
		rc = add_proxy(env, &selection, err);
	if (rc == 0)
		rc = plan_descriptors(env->spec, plan, &env->command, err);
	if (rc == 0 && !note_dropped_variables(env))
		rc = error_nomem(err);
	if (rc == 0)
		rc = apply_denied_commands(env, &selection, err);
	if (rc == 0)
		rc = try_audit_log(plan, err);
	return rc < 0 ? rc : preview_rules(env, err);
}

int transform(sbx_manager *manager, const sbx_spec *spec, sbx_exec_env **env, sbx_error **err)
{
	sbx_exec_env *made = calloc(1, sizeof(*made));
	sbx_manager *wider = NULL;
	int rc = made ? spec_copy(spec, &made->spec, err) : error_nomem(err);

	for (size_t i = 0; rc == 0 && i < spec->grants.count; i++)
		rc = check_grant(manager, spec->grants.items[i], err);
	if (rc == 0 && spec->grants.count)
		rc = manager_widen(manager, strv_items(&spec->grants), &wider, err);
	if (rc == 0) {
		made->manager = wider ? wider : manager;
		rc = build(made, err);
		made->manager = manager;
		atomic_fetch_add(&manager->users, 1);
	}
	sbx_manager_free(wider);
	if (rc < 0)
		sbx_exec_env_free(made);
	else
		*env = made;
	return rc;
}
