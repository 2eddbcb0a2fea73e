#include "api/exec_env.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/credentials.h"
#include "api/result.h"
#include "events/audit.h"
#include "events/infer.h"
#include "protocol/widening.h"
#include "protocol/within.h"
#include "util/env.h"
#include "util/path.h"
#include "util/program.h"

enum {
	MOST_RETRIES = 5,
	/* Linux's limits on one argument, and on all of them whatever sysconf() says. */
	LONGEST_WORD = 128 * 1024,
	MOST_ON_LINUX = 6 << 20
};

struct exported {
	struct strv argv;
	struct strv envp;
};

static void exported_free(struct exported *exported)
{
	if (!exported)
		return;
	strv_clear(&exported->argv);
	strv_clear(&exported->envp);
	free(exported);
}

SBX_EXPORT void sbx_exec_env_free(sbx_exec_env *env)
{
	if (!env)
		return;
	exported_free(env->exported);
	job_release(env->job);
	sbx_spec_free(env->spec);
	sandbox_release(env->sandbox);
	sbx_manager_free(env->manager);
	free(env);
}

static void audit_refusal(const sbx_manager *manager, const sbx_sandbox *sandbox,
			  const sbx_spec *spec, const sbx_error *error)
{
	const struct sandbox_plan *base = sandbox ? &sandbox->job->plan : &manager->plan;
	const struct sandbox_plan plan = {.backend = -1,
					  .audit = base->audit,
					  .lifetime = base->lifetime,
					  .name = base->name};
	struct command_plan command = {.arg = spec->argv,
				       .risk = (char *)sbx_risk_name(sbx_spec_risk(spec)),
				       .justification = spec->justification};
	const struct audit_entry entry = {&plan, &command, .outcome = "refused", .error = error,
					  .unapproved = true};
	char cwd[PATH_MAX];

	if (!plan.audit)
		return;
	command.cwd = spec->cwd && path_join_into(cwd, manager->host.workspace, spec->cwd)
			      ? cwd
			      : manager->host.workspace;
	spec_list_requests(spec, &command.grant);
	/* Nothing runs, so a log that fails here has nothing more to stop. */
	audit_record(&entry, NULL);
	strv_clear(&command.grant);
}

/* The first `approved` of the spec's requests have been agreed to already. */
static int transform_and_ask(sbx_exec_env *env, const sbx_spec *spec, size_t approved,
			     const sbx_result *denied, sbx_error **err)
{
	const sbx_manager *manager = env->manager;

	if (env->sandbox)
		return transform_within(manager, env->sandbox->job, env->spec, &env->job, err);
	/* The job is made first, so that no one is asked to approve what could not run anyway. */
	TRY(transform(env->manager, env->spec, &env->job, err));
	const char *const *grants = strv_items(&env->job->command.grant) + approved;
	if (!grants[0])
		return 0;
	if (!manager->approver)
		return error_set(err, SBX_EREFUSED, "%s needs approval, and there is no approver",
				 grants[0]);
	if (!manager->approver(manager->approver_context, spec, grants, denied))
		return error_set(err, SBX_EREFUSED, "the approver refused %s%s", grants[0],
				 grants[1] ? " and more" : "");
	return 0;
}

static int exec_env_new(sbx_manager *manager, sbx_sandbox *sandbox, const sbx_spec *spec,
			size_t approved, const sbx_result *denied, sbx_exec_env **env,
			sbx_error **err)
{
	sbx_exec_env *made = calloc(1, sizeof(*made));
	sbx_error *error = NULL;
	int rc = made ? spec_copy(spec, &made->spec, &error) : error_nomem(&error);

	if (rc == 0)
		credentials_conceal_spec(&manager->host, made->spec);
	if (rc == 0 && !spec_remove_inherited(made->spec, &manager->host.env))
		rc = error_nomem(&error);
	if (rc == 0) {
		made->manager = manager;
		atomic_fetch_add(&manager->users, 1);
		made->sandbox = sandbox;
		if (sandbox)
			atomic_fetch_add(&sandbox->users, 1);
		rc = transform_and_ask(made, spec, approved, denied, &error);
	}
	if (rc == 0) {
		*env = made;
		return 0;
	}
	/* Only the copy is sure to hold no credential. */
	if (made && made->spec)
		audit_refusal(manager, sandbox, made->spec, error);
	else if (!manager->host.secrets.count)
		audit_refusal(manager, sandbox, spec, error);
	sbx_exec_env_free(made);
	error_pass(error, err);
	return rc;
}

SBX_EXPORT int sbx_transform(sbx_manager *manager, const sbx_spec *spec, sbx_exec_env **env,
			     sbx_error **err)
{
	REQUIRE(manager, spec, env);
	return exec_env_new(manager, NULL, spec, 0, NULL, env, err);
}

SBX_EXPORT int sbx_sandbox_transform(sbx_sandbox *sandbox, const sbx_spec *spec, sbx_exec_env **env,
				     sbx_error **err)
{
	REQUIRE(sandbox, spec, env);
	return exec_env_new(sandbox->manager, sandbox, spec, 0, NULL, env, err);
}

static void spec_release(sbx_spec **spec)
{
	sbx_spec_free(*spec);
}

SBX_EXPORT int sbx_escalate(const sbx_exec_env *env, const sbx_result *denied, sbx_exec_env **retry,
			    sbx_error **err)
{
	CLEANUP(spec_release) sbx_spec *spec = NULL;

	REQUIRE(env, denied, retry);
	if (!sbx_result_denied(denied) || sbx_result_outcome(denied) == SBX_OUTCOME_CANCELLED)
		return error_set(err, SBX_EREFUSED, "the run was not stopped by a denial");
	if (env->sandbox)
		return error_set(err, SBX_EREFUSED, "a live sandbox takes sbx_sandbox_grant()");
	if (!env->manager->approver)
		return error_set(err, SBX_EREFUSED, "there is no approver to ask");
	if (env->retries >= MOST_RETRIES)
		return error_set(err, SBX_EREFUSED, "still denied after %d retries", MOST_RETRIES);
	TRY(spec_copy(env->spec, &spec, err));
	for (size_t i = 0; i < denied->report.denial_count; i++) {
		const struct sbx_denial *denial = &denied->report.denials[i];

		/* The host has had that question, while the call waited. */
		if (plan_asks(&env->job->plan) && denial->op != SBX_OP_EXEC &&
		    widening_is_possible(denial->grant))
			continue;
		/* A grant that cannot be enforced is left out, since the others may suffice. */
		if (!denial->routine && denial->grant &&
		    sbx_spec_request_grant(spec, denial->grant, NULL) == SBX_ENOMEM)
			return error_nomem(err);
	}
	if (spec->grants.count == env->spec->grants.count)
		return error_set(err, SBX_EREFUSED, "no grant would allow what was denied");
	TRY(exec_env_new(env->manager, NULL, spec, env->spec->grants.count, denied, retry, err));
	(*retry)->retries = env->retries + 1;
	return 0;
}

static bool spell_out(const sbx_exec_env *env, struct exported *exported)
{
	const struct sandbox_plan *plan = &env->job->plan;
	const struct command_plan *command = &env->job->command;
	const char *program = command->arg.items[0];
	char path[PATH_MAX];
	int resource_error = 0;

	if (backends[plan->backend]->level != LEVEL_NONE)
		return strv_add(&exported->argv, env->manager->host.helper) &&
		       strv_add_all(&exported->envp, strv_items(&env->job->markers)) &&
		       plan_export(plan, command, &exported->argv, &exported->envp);
	/* posix_spawn() searches nothing, and posix_spawnp() the wrong PATH. */
	if (program_find(program, env_get(strv_items(&command->env), "PATH"), command->cwd, path,
			 &resource_error))
		program = path;
	return !resource_error && strv_add(&exported->argv, program) &&
	       strv_add_all(&exported->argv, strv_items(&command->arg) + 1) &&
	       strv_add_all(&exported->envp, strv_items(&command->env));
}

/* The sandbox has its plan already, so the client gets only what an audit record needs. */
static int spell_out_client(const sbx_exec_env *env, struct exported *exported, sbx_error **err)
{
	CLEANUP(status_clear) struct sandbox_status status = {0};
	const struct sandbox_plan *whole = &env->job->plan;
	const struct sandbox_plan plan = {.version = whole->version,
					  .backend = whole->backend,
					  .lifetime = whole->lifetime,
					  .name = whole->name,
					  .audit = whole->audit};
	struct command_plan command = env->job->command; /* shallow: only a number changes */
	const char *helper = env->manager->host.helper, *address;

	TRY(sandbox_ask_status(env->sandbox, &status, err));
	TRY(sandbox_address(env->sandbox, &address, err));
	command.sandbox_id = status_id(&status);
	const bool ok =
		strv_add_all(&exported->argv, WORDS(helper, WITHIN_OPTION, address, helper)) &&
		plan_export(&plan, &command, &exported->argv, &exported->envp);

	return ok ? 0 : error_nomem(err);
}

static int get_exported(const sbx_exec_env *env, const struct exported **exported, sbx_error **err)
{
	struct exported *known = NULL, *made;
	int rc;

	if ((*exported = env->exported))
		return 0;
	if (!(made = calloc(1, sizeof(*made))))
		return error_nomem(err);
	if (env->sandbox)
		rc = spell_out_client(env, made, err);
	else
		rc = spell_out(env, made) ? 0 : error_nomem(err);
	if (rc < 0 ||
	    !atomic_compare_exchange_strong(&((sbx_exec_env *)env)->exported, &known, made))
		exported_free(made);
	*exported = env->exported;
	return rc;
}

static bool fits(const struct strv *words, size_t *room)
{
	for (size_t i = 0; i < words->count; i++) {
		size_t size = strlen(words->items[i]) + 1;

		if (size > LONGEST_WORD || size + sizeof(char *) > *room)
			return false;
		*room -= size + sizeof(char *);
	}
	return true;
}

SBX_EXPORT int sbx_exec_env_export(const sbx_exec_env *env, const char *const **argv,
				   const char *const **envp, sbx_error **err)
{
	size_t room = (size_t)sysconf(_SC_ARG_MAX);
	const struct exported *exported;

	REQUIRE(env, argv, envp);
	TRY(job_require_backend(env->job, err));
	if (!env->sandbox && env->job->plan.has_credentials)
		return error_set(err, SBX_EUNSUPPORTED,
				 "credentials: an exported ExecEnv may not hold their values; use "
				 "sbx_run() or sbx_spawn(), or export a command of a live sandbox");
	TRY(get_exported(env, &exported, err));
	room = (room < MOST_ON_LINUX ? room : MOST_ON_LINUX) - PATH_MAX;
	if (!fits(&exported->argv, &room) || !fits(&exported->envp, &room))
		return error_set(err, SBX_ETOOBIG,
				 "the ExecEnv is too large for an argument list; sbx_run() and "
				 "sbx_spawn() have no such limit");
	/* No helper will be there to record the run itself. */
	if (!env->sandbox && backends[env->job->plan.backend]->level == LEVEL_NONE)
		TRY(audit_record(&(struct audit_entry){&env->job->plan, &env->job->command,
						       .outcome = "exported"},
				 err));
	*argv = strv_items(&exported->argv);
	*envp = strv_items(&exported->envp);
	return 0;
}

#define ENV_GETTER(type, name, value) GETTER(type, name, const sbx_exec_env *env, value)

ENV_GETTER(const char *, sbx_exec_env_cwd, env->job->command.cwd)
ENV_GETTER(const char *const *, sbx_exec_env_command_env, strv_items(&env->job->command.env))
ENV_GETTER(sbx_backend, sbx_exec_env_backend, (sbx_backend)env->job->plan.backend)
ENV_GETTER(bool, sbx_exec_env_asks, plan_asks(&env->job->plan))
ENV_GETTER(int64_t, sbx_exec_env_timeout, env->job->command.timeout_ms)
ENV_GETTER(const char *const *, sbx_exec_env_grants, strv_items(&env->job->command.grant))
ENV_GETTER(const char *, sbx_exec_env_justification, env->spec->justification)
ENV_GETTER(const char *const *, sbx_exec_env_waived, strv_items(&env->job->waived))
ENV_GETTER(const char *const *, sbx_exec_env_warnings, strv_items(&env->job->warnings))

SBX_EXPORT const char *sbx_exec_env_arg0(const sbx_exec_env *env)
{
	const struct backend *backend = backends[env->job->plan.backend];

	if (env->sandbox)
		return NULL;
	return backend->level == LEVEL_NONE ? env->job->command.arg0 : backend->arg0;
}

/* An undo is judged by a policy too, and these keys decide what it may write. */
static bool put_write_settings(json_t *object, const sbx_exec_env *env)
{
	static const enum key keys[] = {KEY_WRITE, KEY_GIT, KEY_MOUNTS};
	AUTO_STRV settings = {0};
	bool ok = true;

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		const struct setting *setting = &env->manager->policy->settings[keys[i]];

		for (size_t j = 0; ok && j < setting->count; j++)
			ok = strv_addf(&settings, "%s=%s", key_table[keys[i]].name,
				       setting->values[j].text);
	}
	return ok && json_put_list(object, "settings", strv_items(&settings));
}

/* What it takes to find the run's change set, and to undo or apply it. */
static bool put_changes(json_t *object, const sbx_exec_env *env, const char *state)
{
	const int64_t mode = env->job->plan.setting[KEY_CHANGES];
	json_t *changes = mode == CHANGES_DIRECT ? json_null() : json_object();

	return json_put(object, "changes", changes) &&
	       (mode == CHANGES_DIRECT ||
		(json_put_text(changes, "mode", key_table[KEY_CHANGES].choices[mode]) &&
		 json_put_text(changes, "workspace", env->manager->host.workspace) &&
		 json_put_text(changes, "state", state) && put_write_settings(changes, env)));
}

SBX_EXPORT int sbx_exec_env_json(const sbx_exec_env *env, char **json, sbx_error **err)
{
	const struct exported *exported;
	AUTO_STRV inner = {0};
	AUTO_FREE char *state = NULL;

	REQUIRE(env, json);
	const struct job *job = env->job;
	const int64_t timeout = job->command.timeout_ms, idle = job->plan.setting[KEY_IDLE_TIMEOUT];
	if (!env->sandbox && backends[job->plan.backend]->inner)
		TRY(backends[job->plan.backend]->inner(&job->plan, &job->command, &inner, err));
	if (policy_states(env->manager->policy, KEY_STATE))
		TRY(policy_locate_state(env->manager->policy, &env->manager->host, &state, err));
	TRY(get_exported(env, &exported, err));
	json_t *object = json_object();
	const bool ok =
		json_put_text(object, "backend", backend_names[job->plan.backend]) &&
		json_put_list(object, "argv", strv_items(&exported->argv)) &&
		json_put_map(object, "env", strv_items(&exported->envp)) &&
		json_put_list(object, "env_dropped", strv_items(&job->env_dropped)) &&
		json_put_text(object, "cwd", job->command.cwd) &&
		json_put_text(object, "arg0", sbx_exec_env_arg0(env)) &&
		(inner.count ? json_put_list(object, "inner", strv_items(&inner))
			     : json_put(object, "inner", json_null())) &&
		json_put(object, "timeout_ms", timeout ? json_integer(timeout) : json_null()) &&
		json_put(object, "idle_timeout_ms", idle ? json_integer(idle) : json_null()) &&
		put_changes(object, env, state) &&
		json_put_list(object, "grants", sbx_exec_env_grants(env)) &&
		json_put_list(object, "waived", strv_items(&job->waived)) &&
		json_put_list(object, "warnings", strv_items(&job->warnings));
	return json_finish(object, ok, json, err);
}

SBX_EXPORT bool sbx_likely_denied(const sbx_exec_env *env, int exit_code, const char *output,
				  size_t length)
{
	CLEANUP(report_clear) struct report report = {.exit_code = exit_code};
	CLEANUP(tree_clear) struct rule_tree tree = {0};

	if (!env || !output || !exit_code || !backend_isolates(env->job->plan.backend))
		return false;
	const struct sandbox_plan *plan = &env->job->plan;
	struct denial_log log = {plan, &env->job->command, &tree, &report,
				 .path_to_host = backends[plan->backend]->path_to_host};
	if (tree_resolve(&plan->access, TREE_INSPECT, &tree, NULL, NULL) == 0)
		infer_denials(&log, output, length);
	return report_denied(&report);
}
