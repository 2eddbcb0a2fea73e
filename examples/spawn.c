/* SPDX-License-Identifier: MIT */
/*
 * Confines a command but starts it with posix_spawn(), as a host with its own process code would.
 *
 *	cc spawn.c $(pkg-config --cflags --libs libsbx) -o spawn && ./spawn make test
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* posix_spawn_file_actions_addchdir_np() */
#endif

#include <errno.h>
#include <sbx.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum {
	FAILED = 125
};

static int spawn_and_wait(const char *const *argv, const char *const *envp, const char *cwd)
{
	posix_spawn_file_actions_t actions;
	int error, status;
	pid_t pid;

	if (posix_spawn_file_actions_init(&actions))
		return FAILED;
	error = posix_spawn_file_actions_addchdir_np(&actions, cwd);
	if (!error)
		error = posix_spawn(&pid, argv[0], &actions, NULL, (char *const *)argv,
				    (char *const *)envp);
	posix_spawn_file_actions_destroy(&actions);
	if (error || waitpid(pid, &status, 0) < 0) {
		fprintf(stderr, "spawn: %s: %s\n", argv[0], strerror(error ? error : errno));
		return FAILED;
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	const char *const *final_argv, *const *final_envp;
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;
	int status = FAILED;

	if (argc < 2) {
		fprintf(stderr, "usage: spawn COMMAND...\n");
		return status;
	}
	if (sbx_policy_new(&policy, &err) || sbx_manager_new(policy, &manager, &err) ||
	    sbx_spec_new((const char *const *)argv + 1, &spec, &err) ||
	    sbx_transform(manager, spec, &env, &err) ||
	    sbx_exec_env_export(env, &final_argv, &final_envp, &err))
		fprintf(stderr, "spawn: %s\n", sbx_error_message(err));
	else
		status = spawn_and_wait(final_argv, final_envp, sbx_exec_env_cwd(env));

	sbx_error_free(err);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
	return status;
}
