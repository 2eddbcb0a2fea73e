/* SPDX-License-Identifier: MIT */
/* Live sandboxes, for tests in which these steps must succeed. All is freed when the test ends. */
#ifndef TESTS_LIVE_SANDBOX_H
#define TESTS_LIVE_SANDBOX_H

#include "support/sandbox.h"

/* Named ones are stopped too. name may be NULL. */
sbx_sandbox *start_sandbox(const char *policy, const char *name);
/* The caller frees this one. */
sbx_exec_env *env_in(sbx_sandbox *sandbox, const sbx_spec *spec);
/* These two free the spec. */
struct ran run_spec_in(sbx_sandbox *sandbox, sbx_spec *spec);
sbx_process *spawn_in(sbx_sandbox *sandbox, sbx_spec *spec);
struct ran run_in(sbx_sandbox *sandbox, const char *const *argv);
const sbx_result *await_result(sbx_process *process);
/* A number from sbx_sandbox_json(), such as "pid". */
long long sandbox_number(const sbx_sandbox *sandbox, const char *key);

#endif
