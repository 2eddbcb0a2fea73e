/* The table through which the supervisor drives the Docker back end. */
#include "backend/docker/container_init.h"
#include "backend/docker/monitor.h"
#include "supervisor/backend_ops.h"

static void reenter(struct run *run)
{
	if (strcmp(run->argv[0], CONTAINER_INIT_PATH) == 0)
		container_init_main((const char *const *)run->argv + 1);
}

static bool is_complete(const struct sandbox_plan *plan)
{
	return plan->engine && plan->image && plan->inside;
}

const struct backend_ops backend_ops_docker = {
	.isolates = true,
	.reenter = reenter,
	.is_complete = is_complete,
	.monitor = docker_main,
	.clear_away = docker_clear_away,
	.amend_report = docker_recognise_no_exec,
	.path_to_host = docker_path_to_host,
};
