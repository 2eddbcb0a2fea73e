#include "api/transform.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/check.h"
#include "api/credentials.h"
#include "api/descriptors.h"
#include "api/spec.h"
#include "events/audit.h"
#include "policy/credentials.h"
#include "protocol/ports.h"
#include "protocol/proxy.h"
#include "util/env.h"
#include "util/path.h"

static bool set_command(struct command_plan *command, const char *workspace, const sbx_spec *spec)
{
	command->cwd = spec->cwd ? path_join(workspace, spec->cwd) : strdup(workspace);
	return command->cwd && strv_add_all(&command->arg, strv_items(&spec->argv)) &&
	       (!spec->arg0 || (command->arg0 = strdup(spec->arg0))) &&
	       (!spec->risk || (command->risk = strdup(sbx_risk_name(sbx_spec_risk(spec))))) &&
	       (!spec->justification || (command->justification = strdup(spec->justification))) &&
	       spec_list_requests(spec, &command->grant);
}

static int require_cwd(const struct access_plan *plan, const char *cwd, sbx_error **err)
{
	char target[PATH_MAX];
	struct stat st;

	/* The helper looks for a folder inside a mount, since the host may have no such folder. */
	for (size_t i = 0; i < plan->mount.count; i += MOUNT_WORDS)
		if (path_join_into(target, plan->workspace, plan->mount.items[i + MOUNT_TARGET]) &&
		    path_within(cwd, target))
			return 0;
	errno = ENOTDIR;
	if (stat(cwd, &st) < 0 || !S_ISDIR(st.st_mode))
		return error_errno(err, SBX_EINVAL, "cwd: %s", cwd);
	return 0;
}

/* Adds the spec's variables and the markers to those that the command has. */
static bool finish_environment(struct job *job, const sbx_manager *manager, const sbx_spec *spec,
			       sbx_backend backend)
{
	const sbx_policy *policy = manager->policy;
	const int64_t mode = spec->preference == SBX_PREFERENCE_FORBID
				     ? MODE_FULL_ACCESS
				     : policy_number(policy, KEY_MODE);
	const struct markers markers = {
		.backend = backends[backend]->level == LEVEL_NONE ? NULL : backend_names[backend],
		.mode = key_table[KEY_MODE].choices[mode],
		.network_disabled = !policy_number(policy, KEY_NETWORK) &&
				    (backend_isolates(backend) || mode == MODE_EXTERNAL),
	};
	struct strv *env = &job->command.env;
	bool ok = !env_get(strv_items(env), "PWD") || env_set(env, "PWD", job->command.cwd);

	for (size_t i = 0; ok && i < spec->env.count; i++)
		ok = env_apply(env, spec->env.items[i]);
	return ok && credentials_set_variables(&manager->host, env, NULL) &&
	       policy_set_markers(policy, &manager->host, &markers, env, &job->markers);
}

static bool set_environment(struct job *job, const sbx_manager *manager, const sbx_spec *spec,
			    sbx_backend backend)
{
	struct strv *env = &job->command.env;

	return (backend_is_container(backend)
			? policy_compile_env(manager->policy, &manager->host, true, env, NULL)
			: strv_add_all(env, strv_items(&manager->env))) &&
	       finish_environment(job, manager, spec, backend);
}

/* Leaves out the names that the spec or the proxy has set again. */
static bool list_dropped_variables(struct job *job, const sbx_manager *manager,
				   const sbx_spec *spec)
{
	if (backend_is_container(job->plan.backend) &&
	    !policy_states(manager->policy, KEY_ENV_INHERIT))
		return true;
	for (const char *const *name = strv_items(&manager->env_dropped); *name; name++)
		if (!env_names(&spec->env, *name) &&
		    strings_equal(env_get(strv_items(&job->command.env), *name),
				  env_get(strv_items(&manager->env), *name)) &&
		    !strv_add(&job->env_dropped, *name))
			return false;
	return true;
}

static bool list_gaps(struct job *job, const struct selection *selection)
{
	const char *name = backend_names[selection->backend];
	struct strv *warnings = &job->warnings;
	bool ok = !selection->for_risk || backend_isolates(selection->backend) ||
		  strv_addf(warnings, "require_for: %s sets limits, and isolates nothing", name);

	if (ok && !selection->features->available) {
		ok = strv_addf(warnings, "%s is not available: %s", name,
			       selection->features->lack);
		job->unavailable = ok ? warnings->items[warnings->count - 1] : NULL;
	}
	for (int i = 0; ok && i < GUARANTEE_COUNT; i++)
		if (selection->waived & BIT(i))
			ok = strv_add(&job->waived, guarantee_names[i]);
		else if (selection->skipped & BIT(i))
			ok = strv_addf(warnings, "%s: %s cannot enforce it here",
				       guarantee_names[i], name);
	return ok;
}

static int add_proxy(struct job *job, const struct host *host, bool has_hosts, sbx_error **err)
{
	errno = ENOENT;
	if (!host->proxy || (!job->unavailable && access(host->proxy, X_OK) < 0))
		return error_errno(err, SBX_EHELPER,
				   "%s: cannot run " PROXY_PROGRAM " beside sbx-helper",
				   has_hosts ? "hosts" : "ports");
	if (!(job->plan.proxy = strdup(host->proxy)))
		return error_nomem(err);
	if (!has_hosts)
		return 0;
	job->plan.proxy_port = PROXY_PORT;
	if (!proxy_set_variables(&job->command.env, PROXY_PORT, true))
		return error_nomem(err);
	return upstream_capture(strv_items(&host->env), &job->plan.upstream, err);
}

/*
 * A running process has its variables already, so a later grant of a host needs the proxy from the
 * start. What would keep `hosts` from working fails that grant, and not a sandbox that needs none.
 */
static int prepare_for_grants(struct job *job, const struct host *host, sbx_error **err)
{
	struct sandbox_plan *plan = &job->plan;

	/* A container can be granted ports, and no hosts. */
	if (plan_is_live(plan) && backend_is_container(plan->backend) && !plan->proxy)
		add_proxy(job, host, false, NULL);
	if (!plan->access.grantable || plan->proxy_port || plan->network ||
	    plan->loopback != LOOPBACK_PRIVATE ||
	    (!plan->proxy && add_proxy(job, host, false, NULL) < 0) ||
	    upstream_capture(strv_items(&host->env), &plan->upstream, NULL) < 0)
		return 0;
	/* Publishing it would lend the proxy to every user of the machine. */
	for (const char *const *text = strv_items(&plan->ports); *text; text++) {
		struct published_port port;

		if (published_port_parse(*text, &port) && port.sandbox == PROXY_PORT)
			return error_set(err, SBX_EPOLICY,
					 "ports: %s: that port of the loopback is the proxy's",
					 *text);
	}
	plan->proxy_port = PROXY_PORT;
	return proxy_set_variables(&job->command.env, PROXY_PORT, false) ? 0 : error_nomem(err);
}

static int refuse_denied_program(const struct job *job, const sbx_manager *manager, sbx_error **err)
{
	const char *search = env_get(strv_items(&job->command.env), "PATH");
	const char *program = strv_items(&job->command.arg)[0];
	const struct value *entry = NULL;

	if (program && manager->policy->settings[KEY_COMMANDS_DENY].count)
		TRY(policy_find_command(manager->policy, &manager->host, search, job->command.cwd,
					program, &entry, err));
	if (entry)
		return error_set(err, SBX_EREFUSED,
				 "commands.deny: %s: the policy does not let %s run", entry->text,
				 program);
	return 0;
}

static int deny_commands(struct job *job, const sbx_manager *manager, int64_t gives,
			 sbx_error **err)
{
	TRY(refuse_denied_program(job, manager, err));
	if (!(gives & BIT(GUARANTEE_COMMANDS)))
		return 0;
	return policy_compile_commands(manager->policy, &manager->host,
				       env_get(strv_items(&job->command.env), "PATH"),
				       job->command.cwd, &job->plan, err);
}

static void set_timeout(struct job *job, const sbx_spec *spec)
{
	int64_t *timeout = &job->command.timeout_ms;

	*timeout = job->plan.max_timeout_ms;
	if (spec->timeout_ms && (!*timeout || spec->timeout_ms < *timeout))
		*timeout = spec->timeout_ms;
}

static void make_live(struct sandbox_plan *plan, enum lifetime lifetime)
{
	plan->lifetime = lifetime;
}

/* The helper resolves the rules again at launch. Resolving them now refuses and warns early. */
static int preview_rules(struct job *job, sbx_error **err)
{
	const size_t most_mounts = 64; /* more would make a large part of the launch */
	struct access_plan plan = job->plan.access;
	CLEANUP(tree_clear) struct rule_tree tree = {0};

	plan.native_mounts &= plan.mount.count / MOUNT_WORDS <= most_mounts;
	return tree_resolve(&plan, TREE_QUICK, &tree, &job->warnings, err);
}

static int build(struct job *job, sbx_manager *manager, const sbx_spec *spec,
		 enum lifetime lifetime, sbx_error **err)
{
	struct command_plan *command = &job->command;
	struct sandbox_plan *plan = &job->plan;
	struct selection selection;
	int log;

	TRY(select_backend(manager, lifetime ? NULL : spec, true, &selection, err));
	if (!strv_add_all(&job->warnings, strv_items(&manager->warnings)) ||
	    !list_gaps(job, &selection) || !set_command(command, manager->host.workspace, spec) ||
	    !set_environment(job, manager, spec, selection.backend))
		return error_nomem(err);
	TRY(prepare_plan(manager, &selection, plan, spec, &command->env, &job->warnings, err));
	TRY(credentials_fit(manager, plan, err));
	TRY(require_cwd(&plan->access, command->cwd, err));
	plan->access.grantable = plan->access.broker && (lifetime || plan->setting[KEY_ASK]);
	if (lifetime)
		make_live(plan, lifetime);
	else
		set_timeout(job, spec);
	if (backends[plan->backend]->transform)
		TRY(backends[plan->backend]->transform(manager->policy, selection.features, plan,
						       command, &job->warnings, err));
	const bool has_hosts = plan->hosts.count && backend_enforces(selection.backend, KEY_HOSTS);

	plan->takes_hosts = backend_enforces(selection.backend, KEY_HOSTS) &&
			    plan->loopback == LOOPBACK_PRIVATE;
	if (has_hosts || plan->ports.count)
		TRY(add_proxy(job, &manager->host, has_hosts, err));
	if (plan->setting[KEY_ASK] && backend_isolates(plan->backend) && !plan_asks(plan) &&
	    !strv_addf(&job->warnings,
		       "ask: %s cannot make a call wait here, so a grant takes a rerun of the "
		       "whole command",
		       backend_names[plan->backend]))
		return error_nomem(err);
	TRY(prepare_for_grants(job, &manager->host, err));
	for (int i = 0; i < spec->passed_count; i++)
		TRY(descriptors_add(plan, command, &spec->passed[i], err));
	if (!list_dropped_variables(job, manager, spec))
		return error_nomem(err);
	if (manager->policy->settings[KEY_COMMANDS_DENY].count)
		TRY(deny_commands(job, manager, selection.gives, err));
	/* The audit log has to exist before the rules are resolved, so that they protect it. */
	if (plan->audit) {
		TRY(log = audit_open(plan->audit, err));
		close(log);
	}
	if (backend_isolates(plan->backend))
		return preview_rules(job, err);
	strv_clear(&plan->access.rule);
	return 0;
}

struct job *job_new(void)
{
	struct job *job = calloc(1, sizeof(*job));

	if (job)
		atomic_init(&job->users, 1);
	return job;
}

int transform(sbx_manager *manager, const sbx_spec *spec, struct job **job, sbx_error **err)
{
	sbx_manager *wider = NULL;

	if (!(*job = job_new()))
		return error_nomem(err);
	for (size_t i = 0; i < spec->grants.count; i++)
		TRY(check_grant(manager, spec->grants.items[i], err));
	if (spec->grants.count)
		TRY(manager_new(manager->policy, &manager->host, strv_items(&spec->grants), &wider,
				err));
	const int rc = build(*job, wider ? wider : manager, spec, LIFETIME_ONE_SHOT, err);
	sbx_manager_free(wider);
	return rc;
}

int transform_live(sbx_manager *manager, const char *name, struct job **job, sbx_error **err)
{
	if (!(*job = job_new()))
		return error_nomem(err);
	TRY(build(*job, manager, &(sbx_spec){0}, name ? LIFETIME_NAMED : LIFETIME_PRIVATE, err));
	return !name || ((*job)->plan.name = strdup(name)) ? 0 : error_nomem(err);
}

int transform_within(const sbx_manager *manager, struct job *base, const sbx_spec *spec,
		     struct job **made, sbx_error **err)
{
	struct job *job = *made = job_new();

	if (!job)
		return error_nomem(err);
	atomic_fetch_add(&base->users, 1);
	job->base = base;
	job->plan = base->plan;
	TRY(select_within(manager->policy, spec, (sbx_backend)job->plan.backend, err));
	bool ok = set_command(&job->command, manager->host.workspace, spec) &&
		  strv_add_all(&job->command.env, strv_items(&base->command.env)) &&
		  finish_environment(job, manager, spec, (sbx_backend)job->plan.backend) &&
		  strv_add_all(&job->waived, strv_items(&base->waived)) &&
		  strv_add_all(&job->warnings, strv_items(&base->warnings));

	for (const char *const *name = strv_items(&base->env_dropped); ok && *name; name++)
		ok = env_names(&spec->env, *name) || strv_add(&job->env_dropped, *name);
	if (!ok)
		return error_nomem(err);
	set_timeout(job, spec);
	/* Wherever this would change the plan, a live sandbox has the broker do all that already.
	 */
	for (int i = 0; i < spec->passed_count; i++)
		TRY(descriptors_add(&job->plan, &job->command, &spec->passed[i], err));
	return refuse_denied_program(job, manager, err);
}

int job_require_backend(const struct job *job, sbx_error **err)
{
	if (job->unavailable)
		return error_set(err, SBX_EUNSUPPORTED, "fail-closed: %s", job->unavailable);
	return 0;
}

void job_release(struct job *job)
{
	if (!job || atomic_fetch_sub(&job->users, 1) > 1)
		return;
	strv_clear(&job->warnings);
	strv_clear(&job->waived);
	strv_clear(&job->markers);
	strv_clear(&job->env_dropped);
	if (job->base)
		job_release(job->base);
	else
		plan_clear(&job->plan);
	command_plan_clear(&job->command);
	free(job);
}
