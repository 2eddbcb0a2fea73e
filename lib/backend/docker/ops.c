/* The table through which the supervisor drives the Docker back end. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static int fit_command(struct run *run, const struct command *command, struct command_plan *inside,
		       sbx_error **err)
{
	struct docker_layout *layout = &((struct container *)run->backend)->layout;
	const char *cwd = command->plan.cwd;

	if (!layout->count) {
		CLEANUP(docker_layout_clear) struct docker_layout made = {0};

		TRY(docker_lay_out(&run->plan, &run->command.plan, &run->tree, &made, err));
		*layout = made;
		made = (struct docker_layout){0};
	}
	TRY(docker_place_cwd(&run->plan, &run->tree, layout, cwd, err));
	if (!fields_copy(command_plan_fields, &command->plan, inside))
		return error_nomem(err);
	const bool has_pwd = strings_equal(env_get(strv_items(&inside->env), "PWD"), cwd);
	/* An engine sets this for a container that has a terminal. */
	const bool needs_term = isatty(command->standard[STDOUT_FILENO]) &&
				!env_get(strv_items(&inside->env), "TERM");

	free(inside->cwd);
	if (!(inside->cwd = strdup(layout->cwd)) ||
	    (has_pwd && !env_set(&inside->env, "PWD", layout->cwd)) ||
	    (needs_term && !env_set(&inside->env, "TERM", "xterm")))
		return error_nomem(err);
	return 0;
}

const struct backend_ops backend_ops_docker = {
	.serves_live = true,
	.isolates = true,
	.state_size = sizeof(struct container),
#ifdef __linux__
	.reenter = docker_init,
#endif
	.is_complete = is_complete,
	.monitor = docker_monitor,
	.fit_command = fit_command,
	.read_usage = docker_read_usage,
	.clear_away = docker_clear_away,
	.amend_report = amend_report,
	.path_to_host = docker_path_to_host,
};
