/* SPDX-License-Identifier: MIT */
/* The time from asking for /bin/true to knowing that it has exited. */
#include "harness.h"

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *true_argv[] = {"/bin/true", NULL};

static void run_confined(void *manager)
{
	bench_run_true(manager, SBX_BACKEND_SECCOMP);
}

int main(void)
{
	sbx_manager *manager = bench_manager();
	char workspace[PATH_MAX], git[PATH_MAX];
	/* clang-format off */
	const char *bwrap_argv[] = {
		"/usr/bin/bwrap", "--unshare-all", "--die-with-parent",
		"--ro-bind", "/", "/",
		"--dev", "/dev",
		"--proc", "/proc",
		"--bind", "/tmp", "/tmp",
		"--bind", workspace, workspace,
		"--ro-bind", git, git,
		true_argv[0], NULL,
	};
	/* clang-format on */
	struct contender contenders[] = {
		{.name = "posix_spawn", .run = bench_spawn, .context = true_argv},
		{.name = "sbx_run", .run = run_confined, .context = manager},
		{.name = "bubblewrap", .run = bench_spawn, .context = bwrap_argv},
	};
	const struct contender *sbx = &contenders[1], *bwrap = &contenders[2];

	if (!realpath(".", workspace) || !realpath(".git", git))
		err(EXIT_FAILURE, "the current directory must be a git repository");
	bench_compare("Launch of /bin/true", contenders, COUNT(contenders), 500);
	printf("  sbx_run takes %.2f of bubblewrap's time and %.2f of its CPU time\n",
	       sbx->wall_ms / bwrap->wall_ms, sbx->cpu_ms / bwrap->cpu_ms);
	sbx_manager_free(manager);
	return 0;
}
