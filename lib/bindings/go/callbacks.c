/* SPDX-License-Identifier: MIT */
/*
 * The library calls back on the thread of the call, but with the manager's context and not the
 * call's. A thread-local variable carries the latter, and with it the context.Context.
 */
#include "callbacks.h"

/* In callbacks.go. */
bool sbxgoApprove(uintptr_t caller, const sbx_spec *spec, const char *const *grants,
		  const sbx_result *denied);
void sbxgoLog(uintptr_t caller, const char *line);

static _Thread_local uintptr_t current;

static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *denied)
{
	(void)context;
	return current && sbxgoApprove(current, spec, grants, denied);
}

static void log_step(void *context, const char *line)
{
	(void)context;
	if (current)
		sbxgoLog(current, line);
}

int sbxgo_set_approver(sbx_manager *manager, sbx_error **err)
{
	return sbx_manager_set_approver(manager, approve, NULL, err);
}

int sbxgo_set_logger(sbx_manager *manager, sbx_error **err)
{
	return sbx_manager_set_logger(manager, log_step, NULL, err);
}

/* Calls cannot nest on a thread, since a callback's code runs in a goroutine of its own. */
static int leave(int rc)
{
	current = 0;
	return rc;
}

int sbxgo_transform(uintptr_t caller, sbx_manager *manager, const sbx_spec *spec,
		    sbx_exec_env **env, sbx_error **err)
{
	current = caller;
	return leave(sbx_transform(manager, spec, env, err));
}

int sbxgo_sandbox_start(uintptr_t caller, sbx_manager *manager, const char *name,
			sbx_sandbox **sandbox, sbx_error **err)
{
	current = caller;
	return leave(sbx_sandbox_start(manager, name, sandbox, err));
}

int sbxgo_escalate(uintptr_t caller, const sbx_exec_env *env, const sbx_result *denied,
		   sbx_exec_env **retry, sbx_error **err)
{
	current = caller;
	return leave(sbx_escalate(env, denied, retry, err));
}

int sbxgo_spawn(uintptr_t caller, const sbx_exec_env *env, sbx_process **process, sbx_error **err)
{
	current = caller;
	return leave(sbx_spawn(env, process, err));
}
