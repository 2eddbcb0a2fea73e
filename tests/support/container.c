/* SPDX-License-Identifier: MIT */
#include "container.h"

#include <stdlib.h>

static const char *setting(const char *key, const char *fallback)
{
	const char *settings = getenv("SBX_TEST_SET");
	const char *at = settings ? strstr(settings, key) : NULL;

	if (!at)
		return fallback;
	at += strlen(key) + 1;
	return format("%.*s", (int)strcspn(at, " "), at);
}

sbx_policy *container_policy(const char *text)
{
	if (!in_containers())
		skip("SBX_TEST_SET names no docker.image; tests/run makes one");

	sbx_policy *policy = owned_policy(*text ? text : "{}");

	add_test_settings(policy);
	return policy;
}

sbx_exec_env *container_env(const char *policy, const sbx_spec *spec)
{
	return owned_transform(owned_manager(container_policy(policy)), spec);
}

struct ran container_script(const char *policy, const char *script)
{
	return run_under(VIA_RUN, container_policy(policy), SHELL(script));
}

static void release_process(void *process)
{
	sbx_process_free(process);
}

sbx_process *container_spawn(const char *policy, const sbx_spec *spec)
{
	sbx_process *process = NULL;

	OK(sbx_spawn(container_env(policy, spec), &process, &err));
	return defer(release_process, process);
}

const char *containers_left(void)
{
	struct ran ran =
		run_under(UNCONFINED, NULL,
			  ARGV(setting("docker.engine", "docker"), "ps", "--all", "--quiet",
			       "--filter=label=libsbx",
			       format("--filter=ancestor=%s", setting("docker.image", ""))));

	assert_succeeded(ran);
	return ran.out;
}
