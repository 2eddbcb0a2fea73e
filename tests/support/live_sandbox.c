/* SPDX-License-Identifier: MIT */
#include "support/live_sandbox.h"

#include "support/expect.h"
#include "support/live.h"
#include "support/support.h"

static void end_sandbox(void *sandbox)
{
	if (sbx_sandbox_name(sandbox))
		sbx_sandbox_stop(sandbox, NULL);
	sbx_sandbox_free(sandbox);
}

static void free_process(void *process)
{
	sbx_process_free(process);
}

static void free_result(void *result)
{
	sbx_result_free(result);
}

sbx_sandbox *start_sandbox(const char *policy, const char *name)
{
	sbx_manager *manager = make_manager(policy);
	sbx_sandbox *sandbox;

	OK(sbx_sandbox_start(manager, name, &sandbox, &err));
	sbx_manager_free(manager);
	return defer(end_sandbox, sandbox);
}

sbx_exec_env *env_in(sbx_sandbox *sandbox, const sbx_spec *spec)
{
	sbx_exec_env *env;

	OK(sbx_sandbox_transform(sandbox, spec, &env, &err));
	return env;
}

struct ran run_spec_in(sbx_sandbox *sandbox, sbx_spec *spec)
{
	sbx_exec_env *env = env_in(sandbox, spec);
	const struct ran ran = run_env(VIA_RUN, env);

	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return ran;
}

sbx_process *spawn_in(sbx_sandbox *sandbox, sbx_spec *spec)
{
	sbx_exec_env *env = env_in(sandbox, spec);
	sbx_process *process;

	OK(sbx_spawn(env, &process, &err));
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return defer(free_process, process);
}

struct ran run_in(sbx_sandbox *sandbox, const char *const *argv)
{
	return run_spec_in(sandbox, make_spec(argv));
}

const sbx_result *await_result(sbx_process *process)
{
	sbx_result *result;

	OK(sbx_process_wait(process, PATIENCE_MS, &result, &err));
	return defer(free_result, result);
}

long long sandbox_number(const sbx_sandbox *sandbox, const char *key)
{
	char *json;

	OK(sbx_sandbox_json(sandbox, &json, &err));
	const long long number = json_integer_value(member(parse_object(json), key));

	sbx_string_free(json);
	return number;
}
