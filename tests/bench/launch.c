/* SPDX-License-Identifier: MIT */
/* The time from asking for /bin/true to knowing that it has exited. */
#include "harness.h"

#include <stdio.h>

static const char *true_argv[] = {"/bin/true", NULL};
static const char *cli_argv[] = {"../bin/sbx", "run", "--", "/bin/true", NULL};

static void run_confined(void *manager)
{
	bench_run_true(manager, SBX_BACKEND_SECCOMP);
}

static void run_first(void *unused)
{
	sbx_manager *manager = bench_manager("{}");

	(void)unused;
	run_confined(manager);
	sbx_manager_free(manager);
}

int main(void)
{
	sbx_manager *manager = bench_manager("{}");
	struct contender contenders[] = {
		{.name = "posix_spawn", .run = bench_spawn, .context = true_argv},
		{.name = "bubblewrap", .run = bench_spawn, .context = bench_bubblewrap()},
		{.name = "sbx_run", .run = run_confined, .context = manager},
		{.name = "new manager", .run = run_first},
		{.name = "sbx run", .run = bench_spawn, .context = cli_argv},
	};
	const struct contender *bwrap = &contenders[1];

	bench_compare("Launch of /bin/true", contenders, COUNT(contenders), 500);
	for (const struct contender *sbx = bwrap + 1; sbx < contenders + COUNT(contenders); sbx++)
		printf("  %s takes %.2f of bubblewrap's time and %.2f of its CPU time\n", sbx->name,
		       sbx->wall_ms / bwrap->wall_ms, sbx->cpu_ms / bwrap->cpu_ms);

	sbx_manager *listing = bench_manager("hosts: [example.org]");
	struct contender pair[] = {
		{.name = "network off", .run = run_confined, .context = manager},
		{.name = "hosts", .run = run_confined, .context = listing},
	};

	bench_compare("Launch under hosts", pair, COUNT(pair), 500);
	printf("  hosts adds %.2f ms\n", pair[1].wall_ms - pair[0].wall_ms);
	sbx_manager_free(listing);
	sbx_manager_free(manager);
	return 0;
}
