/* SPDX-License-Identifier: MIT */
/*
 * Runs a command with the current directory as its workspace, then prints its output and what
 * the sandbox refused.
 *
 *	cc run.c $(pkg-config --cflags --libs libsbx) -o run && ./run make test
 */
#include <sbx.h>
#include <stdio.h>

static void print_result(const sbx_result *result)
{
	const sbx_denial *denial;
	const char *bytes;
	size_t length;

	bytes = sbx_result_stdout(result, &length);
	fwrite(bytes, 1, length, stdout);
	bytes = sbx_result_stderr(result, &length);
	fwrite(bytes, 1, length, stderr);

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		const char *grant = sbx_denial_grant(denial);

		fprintf(stderr, "refused: %s %s (grant: %s)\n", sbx_op_name(sbx_denial_op(denial)),
			sbx_denial_target(denial), grant ? grant : "none");
	}
}

int main(int argc, char **argv)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *err = NULL;
	int status = 125;

	if (argc < 2) {
		fprintf(stderr, "usage: run COMMAND...\n");
		return status;
	}
	if (sbx_policy_parse("limits: {timeout: 60s}", &policy, &err) ||
	    sbx_manager_new(policy, &manager, &err) ||
	    sbx_spec_new((const char *const *)argv + 1, &spec, &err) ||
	    sbx_transform(manager, spec, &env, &err) || sbx_run(env, &result, &err)) {
		fprintf(stderr, "run: %s\n", sbx_error_message(err));
	} else {
		print_result(result);
		status = sbx_result_status(result);
	}

	sbx_error_free(err);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
	return status;
}
