/* SPDX-License-Identifier: MIT */
/* The calls that can reach Go again. Each takes the cgo.Handle of its caller. */
#ifndef SBX_GO_CALLBACKS_H
#define SBX_GO_CALLBACKS_H

#include <sbx.h>

int sbxgo_set_approver(sbx_manager *manager, sbx_error **err);
int sbxgo_set_logger(sbx_manager *manager, sbx_error **err);
int sbxgo_transform(uintptr_t caller, sbx_manager *manager, const sbx_spec *spec,
		    sbx_exec_env **env, sbx_error **err);
int sbxgo_sandbox_start(uintptr_t caller, sbx_manager *manager, const char *name,
			sbx_sandbox **sandbox, sbx_error **err);
int sbxgo_escalate(uintptr_t caller, const sbx_exec_env *env, const sbx_result *denied,
		   sbx_exec_env **retry, sbx_error **err);
int sbxgo_spawn(uintptr_t caller, const sbx_exec_env *env, sbx_process **process, sbx_error **err);

#endif
