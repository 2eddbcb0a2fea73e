/* SPDX-License-Identifier: MIT */
/* A container for /bin/true, from $BENCH_IMAGE, against the same one typed by hand. */
#include "harness.h"

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sbx_manager *new_manager(const char *image)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_error *error = NULL;

	if (sbx_policy_new(&policy, &error) ||
	    sbx_policy_set(policy, "docker.image", image, &error) ||
	    sbx_policy_set(policy, "limits.cpus", "1", &error) ||
	    sbx_manager_new(policy, &manager, &error))
		bench_check(error);
	sbx_policy_free(policy);
	return manager;
}

static void run_confined(void *manager)
{
	bench_run_true(manager, SBX_BACKEND_DOCKER);
}

/* As `sbx run` does, which has to examine the engine each time. */
static void run_afresh(void *image)
{
	sbx_manager *manager = new_manager(image);

	run_confined(manager);
	sbx_manager_free(manager);
}

int main(void)
{
	char *image = getenv("BENCH_IMAGE");
	char here[PATH_MAX], workspace[PATH_MAX + 32], git[PATH_MAX + 32], user[32];

	if (!image || !*image) {
		printf("\nLaunch in a container: skipped, for want of an engine\n");
		return 0;
	}
	if (!getcwd(here, sizeof(here)))
		err(EXIT_FAILURE, "getcwd");
	snprintf(workspace, sizeof(workspace), "%s:/workspace", here);
	snprintf(git, sizeof(git), "%s/.git:/workspace/.git:ro", here);
	snprintf(user, sizeof(user), "%u:%u", geteuid(), getegid());

	/* clang-format off */
	const char *by_hand[] = {
		"docker", "run", "--rm", "--init", "--read-only", "--network=none", "--cap-drop=ALL",
		"--security-opt=no-new-privileges", "--memory=2g", "--memory-swap=2g", "--cpus=1",
		"--user", user, "--tmpfs=/tmp", "-v", workspace, "-v", git, "--workdir=/workspace",
		image, "/bin/true", NULL,
	};
	/* clang-format on */
	sbx_manager *manager = new_manager(image);
	struct contender contenders[] = {
		{.name = "docker run", .run = bench_spawn, .context = by_hand},
		{.name = "sbx_run", .run = run_confined, .context = manager},
		{.name = "with the probe", .run = run_afresh, .context = image},
	};

	bench_compare("Launch in a container", contenders, COUNT(contenders), 30);
	sbx_manager_free(manager);
	return 0;
}
