/* SPDX-License-Identifier: MIT */
#include "owned.h"

#include "live.h"

/* Calling sbx_spec_free() through a pointer of defer()'s type would be undefined. */
#define RELEASER(type)                                                                             \
	static void release_##type(void *object)                                                   \
	{                                                                                          \
		sbx_##type##_free(object);                                                         \
	}

RELEASER(policy)
RELEASER(manager)
RELEASER(spec)
RELEASER(exec_env)
RELEASER(process)
RELEASER(result)

const char *on_backend(int backend, const char *more)
{
	return format("backend: %s\n%s", sbx_backend_name((sbx_backend)backend), more);
}

sbx_policy *owned_policy(const char *text)
{
	sbx_policy *policy = NULL;

	OK(sbx_policy_parse(text, &policy, &err));
	return defer(release_policy, policy);
}

sbx_manager *owned_manager(const sbx_policy *policy)
{
	sbx_manager *manager = NULL;

	OK(sbx_manager_new(policy, &manager, &err));
	return defer(release_manager, manager);
}

sbx_spec *owned_spec(const char *const *argv)
{
	return defer(release_spec, make_spec(argv));
}

sbx_exec_env *owned_transform(sbx_manager *manager, const sbx_spec *spec)
{
	sbx_exec_env *env = NULL;

	OK(sbx_transform(manager, spec, &env, &err));
	return defer(release_exec_env, env);
}

sbx_exec_env *owned_env(const char *policy, const sbx_spec *spec)
{
	return defer(release_exec_env, make_env(policy, spec));
}

const sbx_result *owned_run(const char *policy, const sbx_spec *spec)
{
	return run_env(VIA_RUN, owned_env(policy, spec)).result;
}

const sbx_result *owned_script(const char *policy, const char *script)
{
	return owned_run(policy, owned_spec(SHELL(script)));
}

sbx_process *owned_spawn(const char *policy, const sbx_spec *spec)
{
	sbx_process *process = NULL;

	OK(sbx_spawn(owned_env(policy, spec), &process, &err));
	return defer(release_process, process);
}

const sbx_result *owned_wait(sbx_process *process)
{
	sbx_result *result = NULL;

	OK(sbx_process_wait(process, PATIENCE_MS, &result, &err));
	return defer(release_result, result);
}

void check_ending(const sbx_result *result, sbx_outcome outcome, int exit_code, int signal_number,
		  int line)
{
	ck_assert_msg(sbx_result_outcome(result) == outcome &&
			      sbx_result_exit_code(result) == exit_code &&
			      sbx_result_signal(result) == signal_number,
		      "line %d: expected %s, code %d, signal %d; got %s, code %d, signal %d: %s",
		      line, sbx_outcome_name(outcome), exit_code, signal_number,
		      sbx_outcome_name(sbx_result_outcome(result)), sbx_result_exit_code(result),
		      sbx_result_signal(result), sbx_result_stderr(result, NULL));
}

bool policy_allows(const sbx_policy *policy, sbx_op op, const char *target)
{
	sbx_verdict *verdict = NULL;

	OK(sbx_check(owned_manager(policy), op, target, &verdict, &err));

	bool allowed = sbx_verdict_allowed(verdict);

	sbx_verdict_free(verdict);
	return allowed;
}
