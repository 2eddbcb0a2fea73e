/* SPDX-License-Identifier: MIT */
/* Commands in a live sandbox: from the library, from `sbx exec`, and one that reads many files. */
#include "harness.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "bench"

static const char *true_argv[] = {"/bin/true", NULL};
static const char *exec_argv[] = {"../bin/sbx", "exec", NAME, "--", "/bin/true", NULL};
static const char *search_argv[] = {"/bin/sh", "-c", "! grep -rq 'not in any header' /usr/include",
				    NULL};
static char state[] = "/var/tmp/sbx-bench-state-XXXXXX";
static sbx_sandbox *sandbox;

static void run_live(void *argv)
{
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *error = NULL;

	if (sbx_spec_new(argv, &spec, &error) ||
	    sbx_sandbox_transform(sandbox, spec, &env, &error) || sbx_run(env, &result, &error))
		bench_check(error);
	if (sbx_result_status(result) != 0 || sbx_result_backend(result) != SBX_BACKEND_SECCOMP)
		errx(EXIT_FAILURE, "a command failed, or was not confined");
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

static void run_one_shot(void *argv)
{
	bench_confine("observe", "caches: none", argv);
}

static void compare_launches(void)
{
	struct contender contenders[] = {
		{.name = "posix_spawn", .run = bench_spawn, .context = true_argv},
		{.name = "live sandbox", .run = run_live, .context = true_argv},
	};

	bench_compare("/bin/true in a live sandbox, back to back", contenders, COUNT(contenders),
		      2000);
}

static void compare_programs(void)
{
	struct contender contenders[] = {
		{.name = "bubblewrap", .run = bench_spawn, .context = bench_bubblewrap()},
		{.name = "sbx exec", .run = bench_spawn, .context = exec_argv},
	};

	bench_compare("/bin/true through sbx exec", contenders, COUNT(contenders), 300);
}

static void compare_searches(void)
{
	struct contender contenders[] = {
		{.name = "unconfined", .run = bench_spawn, .context = search_argv},
		{.name = "one-shot", .run = run_one_shot, .context = search_argv},
		{.name = "live sandbox", .run = run_live, .context = search_argv},
	};

	bench_compare("grep -r in /usr/include", contenders, COUNT(contenders), 11);
}

static void stop(void)
{
	sbx_sandbox_stop(sandbox, NULL);
	sbx_sandbox_free(sandbox);
	bench_spawn((const char *[]){"rm", "-r", state, NULL});
}

int main(void)
{
	sbx_error *error = NULL;

	/* A name needs a folder for its socket. The other benchmarks have no caches either. */
	if (!mkdtemp(state) || setenv("XDG_STATE_HOME", state, 1) < 0)
		err(EXIT_FAILURE, "state");
	/* Commands would search it for libc, which no user's do. Ours have a run path. */
	unsetenv("LD_LIBRARY_PATH");
	sbx_manager *manager = bench_manager("caches: none");

	if (sbx_sandbox_start(manager, NAME, &sandbox, &error))
		bench_check(error);
	sbx_manager_free(manager);
	atexit(stop);
	bench_keep_children(true);
	compare_launches();
	compare_programs();
	compare_searches();
	return 0;
}
