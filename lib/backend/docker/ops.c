/* The table through which the supervisor drives the Docker back end. */
#include <string.h>

#include "backend/docker/monitor.h"
#include "supervisor/backend_ops.h"

static bool is_complete(const struct sandbox_plan *plan)
{
	const struct docker_settings settings = docker_settings(plan);

	return settings.engine && settings.image && settings.inside;
}

/* Tells from the captured output whether the container's init could not start the program. */
static void amend_report(struct report *report)
{
	const char *const *openings =
		WORDS("[[]FATAL tini (*", "ERROR (catatonit:*", DOCKER_INIT_NAME ":*");

	for (int stream = 0; stream < 2; stream++) {
		const char *text = buf_text(&report->output[stream]);

		if (report->outcome != SBX_OUTCOME_EXITED || !report->exit_code ||
		    !strings_match(openings, text, 0) || !strstr(text, " exec "))
			continue;
		report->outcome = strstr(text, "No such file") ? SBX_OUTCOME_NOT_FOUND
							       : SBX_OUTCOME_NOT_EXECUTABLE;
		report->exit_code = -1;
	}
}

const struct backend_ops backend_ops_docker = {
	.isolates = true,
	.state_size = sizeof(struct container),
#ifdef __linux__
	.reenter = docker_init,
#endif
	.is_complete = is_complete,
	.monitor = docker_monitor,
	.clear_away = docker_clear_away,
	.amend_report = amend_report,
	.path_to_host = docker_path_to_host,
};
