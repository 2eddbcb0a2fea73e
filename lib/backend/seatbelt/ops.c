/* Entering Seatbelt: the command's process becomes sandbox-exec, which starts the helper again. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/seatbelt/seatbelt.h"
#include "supervisor/descriptors.h"
#include "supervisor/supervisor.h"
#include "util/env.h"

/* A volume may find a file under other capitals, where a rule that goes by name could miss it. */
static int check_spelling(struct run *run, sbx_error **err)
{
	char real[PATH_MAX];

	for (size_t i = 0; i < run->tree.count; i++) {
		const struct node *node = &run->tree.nodes[i];
		const struct rule *rule =
			node->rules[node->rules[RULE_DENY] ? RULE_DENY : RULE_PROTECT];

		if (rule && rule->source != FROM_COMMANDS && realpath(node->path, real) &&
		    strcmp(real, node->path) != 0)
			return error_set(err, SBX_ESETUP, "%s must be spelled as on disk: %s",
					 node->path, real);
	}
	return 0;
}

/* Returns only on failure. reenter() carries on inside the sandbox. */
static int confine(struct run *run, sbx_error **err)
{
	AUTO_STRV argv = {0};
	AUTO_STRV env = {0};

	if (!run->plan.helper)
		return error_set(err, SBX_ESETUP, "the plan is incomplete");
	/* The passed descriptors stay open, and the plan gets the numbers that they have now. */
	strv_clear(&run->command.plan.passed);
	for (int i = 0; i < run->command.passed_count; i++)
		if (fcntl(run->command.passed[i].fd, F_SETFD, 0) < 0 ||
		    !passed_encode(run->command.passed[i].number, run->command.passed[i].fd,
				   &run->command.given[STANDARD_STREAMS + i],
				   &run->command.plan.passed))
			return error_errno(err, SBX_ESETUP, "cannot hand the descriptors on");
	if (!seatbelt_command(&run->plan, &run->command.plan, &run->tree, &argv, &env))
		return error_nomem(err);
	if (setrlimit(RLIMIT_NOFILE, &run->open_files) == 0 && fcntl(CHANNEL_FD, F_SETFD, 0) == 0)
		execve(SEATBELT_PROGRAM, argv.items, (char *const *)strv_items(&env));
	return error_errno(err, SBX_ESETUP, "cannot start " SEATBELT_PROGRAM);
}

static int resume(struct run *run, sbx_error **err)
{
	TRY(plan_import((const char *const *)run->argv + 2, env_current(), &run->plan,
			&run->command.plan, err));
	if (!run->command.plan.cwd ||
	    (!run->command.plan.arg.count && !run->plan.is_probe && !plan_is_live(&run->plan)))
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	TRY(descriptors_take(&run->command, -1, err));
	if (run->command.channel >= 0 && fcntl(run->command.channel, F_SETFD, FD_CLOEXEC) < 0)
		return error_errno(err, SBX_ESETUP, "cannot keep the channel from the command");
	if (getrlimit(RLIMIT_NOFILE, &run->open_files) < 0)
		return error_errno(err, SBX_ESETUP, "cannot read the limit on open files");
	return 0;
}

static void reenter(struct run *run)
{
	sbx_error *err = NULL;
	struct stat st;

	if (strcmp(run->argv[1], SEATBELT_INSIDE_OPTION) != 0)
		return;
	/* There is no channel if someone runs the line of a dry run by hand. */
	run->command.channel =
		fstat(CHANNEL_FD, &st) == 0 && S_ISSOCK(st.st_mode) ? CHANNEL_FD : -1;
	if (resume(run, &err) < 0)
		channel_fail(run->command.channel, err);
	start_command(run);
}

#ifdef __APPLE__
#define IS_MACOS true
#else
#define IS_MACOS false
#endif

const struct backend_ops backend_ops_seatbelt = {
	.isolates = true,
	.serves_live = true,
	.reenter = reenter,
	.build = check_spelling,
	.confine = IS_MACOS ? confine : NULL,
};
