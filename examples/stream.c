/* SPDX-License-Identifier: MIT */
/*
 * Runs a command that may write nowhere, and numbers its lines of output as they arrive.
 *
 *	cc stream.c $(pkg-config --cflags --libs libsbx) -o stream && ./stream ls -l
 */
#include <sbx.h>
#include <stdio.h>
#include <unistd.h>

static void number_lines(int fd)
{
	bool at_start = true;
	char bytes[4096];
	ssize_t length;
	long line = 0;

	while ((length = read(fd, bytes, sizeof(bytes))) > 0) {
		for (ssize_t i = 0; i < length; i++) {
			if (at_start)
				printf("%ld: ", ++line);
			putchar(bytes[i]);
			at_start = bytes[i] == '\n';
		}
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_process *process = NULL;
	sbx_result *result = NULL;
	sbx_error *err = NULL;
	int status = 125;

	if (argc < 2) {
		fprintf(stderr, "usage: stream COMMAND...\n");
		return status;
	}
	if (sbx_policy_new(&policy, &err) || sbx_policy_set(policy, "mode", "read-only", &err) ||
	    sbx_manager_new(policy, &manager, &err) ||
	    sbx_spec_new((const char *const *)argv + 1, &spec, &err))
		goto out;
	/* With one pipe for both streams, the command cannot block on a pipe that nobody reads. */
	if (sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &err) ||
	    sbx_transform(manager, spec, &env, &err) || sbx_spawn(env, &process, &err))
		goto out;

	number_lines(sbx_process_stream_fd(process, SBX_STDOUT));
	if (sbx_process_wait(process, -1, &result, &err) == 0)
		status = sbx_result_status(result);
out:
	if (err)
		fprintf(stderr, "stream: %s\n", sbx_error_message(err));
	sbx_error_free(err);
	sbx_result_free(result);
	sbx_process_free(process);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
	return status;
}
