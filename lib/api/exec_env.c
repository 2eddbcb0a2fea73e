#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/api.h"
#include "backend/docker/container.h"
#include "events/audit.h"
#include "events/infer.h"
#include "protocol/launch.h"
#include "util/env.h"
#include "util/json.h"
#include "util/program.h"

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
	free(env->unavailable);
	strv_clear(&env->warnings);
	strv_clear(&env->waived);
	strv_clear(&env->markers);
	strv_clear(&env->env_dropped);
	plan_clear(&env->plan);
	command_plan_clear(&env->command);
	sbx_spec_free(env->spec);
	sbx_manager_free(env->manager);
	free(env);
}

static bool spell_out(const sbx_exec_env *env, struct exported *exported)
{
	const struct sandbox_plan *plan = &env->plan;
	const struct command_plan *command = &env->command;
	const char *program = command->arg.items[0];
	char path[PATH_MAX];
	int resource_error = 0;

	if (plan->backend != SBX_BACKEND_NONE)
		return strv_add(&exported->argv, env->manager->host.helper) &&
		       strv_add_all(&exported->envp, strv_items(&env->markers)) &&
		       plan_export(plan, command, &exported->argv, &exported->envp);
	/* posix_spawn() searches nothing, and posix_spawnp() the wrong PATH. */
	if (program_find(program, env_get(strv_items(&command->env), "PATH"), command->cwd, path,
			 &resource_error))
		program = path;
	return !resource_error && strv_add(&exported->argv, program) &&
	       strv_add_all(&exported->argv, strv_items(&command->arg) + 1) &&
	       strv_add_all(&exported->envp, strv_items(&command->env));
}

/* NULL without memory. */
static const struct exported *get_exported(const sbx_exec_env *env)
{
	struct exported *known = env->exported, *made;

	if (known)
		return known;
	made = calloc(1, sizeof(*made));
	if (made && spell_out(env, made) &&
	    atomic_compare_exchange_strong(&((sbx_exec_env *)env)->exported, &known, made))
		return made;
	exported_free(made);
	return known;
}

int exec_env_need_backend(const sbx_exec_env *env, sbx_error **err)
{
	if (!env->unavailable)
		return 0;
	return error_set(err, SBX_EUNSUPPORTED, "fail-closed: %s is not available: %s",
			 sbx_backend_name(sbx_exec_env_backend(env)), env->unavailable);
}

static bool fits(const struct strv *words, size_t *room)
{
	enum {
		LONGEST_WORD = 128 * 1024
	}; /* Linux's, whatever the total may be */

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
	enum {
		MOST_ON_LINUX = 6 << 20
	};
	size_t room = (size_t)sysconf(_SC_ARG_MAX);
	const struct exported *exported;
	int rc;

	REQUIRE(env);
	REQUIRE(argv);
	REQUIRE(envp);
	rc = exec_env_need_backend(env, err);
	if (rc < 0)
		return rc;
	exported = get_exported(env);
	if (!exported)
		return error_nomem(err);
	room = (room < MOST_ON_LINUX ? room : MOST_ON_LINUX) - PATH_MAX;
	if (!fits(&exported->argv, &room) || !fits(&exported->envp, &room))
		return error_set(err, SBX_ETOOBIG,
				 "the ExecEnv is too large for an argument list; sbx_run() and "
				 "sbx_spawn() have no such limit");
	/* No helper will be there to record the run itself. */
	if (env->plan.backend == SBX_BACKEND_NONE &&
	    (rc = audit_record(&(struct audit_entry){.plan = &env->plan,
						     .command = &env->command,
						     .outcome = "exported"},
			       err)) < 0)
		return rc;
	*argv = strv_items(&exported->argv);
	*envp = strv_items(&exported->envp);
	return 0;
}

SBX_EXPORT const char *sbx_exec_env_cwd(const sbx_exec_env *env)
{
	return env->command.cwd;
}

SBX_EXPORT const char *sbx_exec_env_arg0(const sbx_exec_env *env)
{
	if (env->plan.backend == SBX_BACKEND_NONE)
		return env->command.arg0;
	return env->plan.backend == SBX_BACKEND_SECCOMP ? LAUNCH_NAME : NULL;
}

SBX_EXPORT const char *const *sbx_exec_env_command_env(const sbx_exec_env *env)
{
	return strv_items(&env->command.env);
}

SBX_EXPORT sbx_backend sbx_exec_env_backend(const sbx_exec_env *env)
{
	return (sbx_backend)env->plan.backend;
}

SBX_EXPORT int64_t sbx_exec_env_timeout(const sbx_exec_env *env)
{
	return env->command.timeout_ms;
}

SBX_EXPORT const char *const *sbx_exec_env_grants(const sbx_exec_env *env)
{
	return strv_items(&env->command.grant);
}

SBX_EXPORT const char *sbx_exec_env_justification(const sbx_exec_env *env)
{
	return env->spec->justification;
}

SBX_EXPORT const char *const *sbx_exec_env_waived(const sbx_exec_env *env)
{
	return strv_items(&env->waived);
}

SBX_EXPORT const char *const *sbx_exec_env_warnings(const sbx_exec_env *env)
{
	return strv_items(&env->warnings);
}

SBX_EXPORT int sbx_exec_env_json(const sbx_exec_env *env, char **json, sbx_error **err)
{
	const struct exported *exported;
	const struct backend *backend;
	struct strv inner = {0};
	json_t *object;
	bool ok;
	int rc;

	REQUIRE(env);
	REQUIRE(json);
	backend = backend_get(sbx_exec_env_backend(env));
	rc = backend->inner ? backend->inner(&env->plan, &env->command, &inner, err) : 0;
	if (rc < 0) {
		strv_clear(&inner);
		return rc;
	}
	exported = get_exported(env);
	object = json_object();
	ok = exported &&
	     json_put_text(object, "backend", sbx_backend_name(sbx_exec_env_backend(env))) &&
	     json_put_list(object, "argv", strv_items(&exported->argv)) &&
	     json_put_map(object, "env", strv_items(&exported->envp)) &&
	     json_put_list(object, "env_dropped", strv_items(&env->env_dropped)) &&
	     json_put_text(object, "cwd", env->command.cwd) &&
	     json_put_text(object, "arg0", sbx_exec_env_arg0(env)) &&
	     (inner.count ? json_put_list(object, "inner", strv_items(&inner))
			  : json_put(object, "inner", json_null())) &&
	     json_put(object, "timeout_ms",
		      env->command.timeout_ms ? json_integer(env->command.timeout_ms)
					      : json_null()) &&
	     json_put_list(object, "grants", sbx_exec_env_grants(env)) &&
	     json_put_list(object, "waived", strv_items(&env->waived)) &&
	     json_put_list(object, "warnings", strv_items(&env->warnings));
	strv_clear(&inner);
	return json_finish(object, ok, json, err);
}

SBX_EXPORT bool sbx_likely_denied(const sbx_exec_env *env, int exit_code, const char *output,
				  size_t length)
{
	struct report report = {.exit_code = exit_code};
	struct rule_tree tree;
	struct denial_log log = {.tree = &tree, .report = &report};
	bool denied;

	if (!env || !output || !exit_code || env->plan.backend <= SBX_BACKEND_ULIMIT)
		return false;
	log.path_to_host = docker_path_to_host;
	log.plan = &env->plan;
	log.command = &env->command;
	if (tree_resolve(&env->plan.access, TREE_INSPECT, &tree, NULL, NULL) == 0)
		infer_denials(&log, output, length);
	denied = report_denied(&report);
	tree_clear(&tree);
	report_clear(&report);
	return denied;
}
