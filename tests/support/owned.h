/* SPDX-License-Identifier: MIT */
/* libsbx objects that are freed when the test ends. Each step must succeed. */
#ifndef TESTS_OWNED_H
#define TESTS_OWNED_H

#include "expect.h"

/* TIMES(test, BACKENDS) makes _i each sbx_backend that needs no other software in turn. */
enum {
	BACKENDS = SBX_BACKEND_SECCOMP + 1
};

/* A policy that names the back end, followed by more lines of YAML. */
const char *on_backend(int backend, const char *more);

/* Unlike make_policy(), this adds nothing from SBX_TEST_SET. */
sbx_policy *owned_policy(const char *text);
sbx_manager *owned_manager(const sbx_policy *policy);
sbx_spec *owned_spec(const char *const *argv);
sbx_exec_env *owned_transform(sbx_manager *manager, const sbx_spec *spec);
sbx_exec_env *owned_env(const char *policy, const sbx_spec *spec);
const sbx_result *owned_run(const char *policy, const sbx_spec *spec);
const sbx_result *owned_script(const char *policy, const char *script);
sbx_process *owned_spawn(const char *policy, const sbx_spec *spec);
const sbx_result *owned_wait(sbx_process *process);
/* What sbx_check() says. */
bool policy_allows(const sbx_policy *policy, sbx_op op, const char *target);

/* The command must have exited by itself, with that code. */
#define assert_exited(result, code) check_ending((result), SBX_OUTCOME_EXITED, (code), 0, __LINE__)
#define assert_killed(result, outcome, signal)                                                     \
	check_ending((result), (outcome), -1, (signal), __LINE__)
void check_ending(const sbx_result *result, sbx_outcome outcome, int exit_code, int signal_number,
		  int line);

#define assert_stdout(result, text) ck_assert_str_eq(sbx_result_stdout((result), NULL), (text))
#define assert_stderr(result, text) ck_assert_str_eq(sbx_result_stderr((result), NULL), (text))

#endif
