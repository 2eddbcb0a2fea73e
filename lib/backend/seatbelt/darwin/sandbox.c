/* Entering Seatbelt: the command's process becomes sandbox-exec, which starts the helper again. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/seatbelt/seatbelt.h"
#include "protocol/channel.h"
#include "supervisor/child.h"
#include "supervisor/darwin/darwin.h"
#include "supervisor/descriptors.h"
#include "supervisor/platform.h"

pid_t platform_fork_init(struct run *run, sbx_error **err)
{
	(void)run;
	return child_fork(err);
}

/* A volume may find a file under other capitals, where a rule that goes by name could miss it. */
int platform_build_sandbox(struct run *run, sbx_error **err)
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

pid_t platform_start_command(struct run *run, int channel, sbx_error **err)
{
	pid_t pid = child_fork(err);

	if (pid == 0)
		command_main(run, channel);
	if (pid > 0)
		tree_follow(pid);
	return pid;
}

/* Under Seatbelt this only returns on failure, and command_resume() carries on. */
int platform_confine(struct run *run, int channel, sbx_error **err)
{
	struct strv argv = {0}, env = {0};
	int rc;

	if (run->plan.backend != SBX_BACKEND_SEATBELT)
		return 0;
	if (!run->plan.helper)
		return error_set(err, SBX_ESETUP, "the plan is incomplete");
	if (!descriptors_hand_on(run))
		return error_errno(err, SBX_ESETUP, "cannot hand the descriptors on");
	if (!seatbelt_command(&run->plan, &run->command, &run->tree, &argv, &env)) {
		rc = error_nomem(err);
	} else {
		if (setrlimit(RLIMIT_NOFILE, &run->open_files) == 0 &&
		    dup2(channel, CHANNEL_FD) == CHANNEL_FD && fcntl(CHANNEL_FD, F_SETFD, 0) == 0)
			execve(SEATBELT_PROGRAM, argv.items, (char *const *)strv_items(&env));
		rc = error_errno(err, SBX_ESETUP, "cannot start " SEATBELT_PROGRAM);
	}
	strv_clear(&argv);
	strv_clear(&env);
	return rc;
}
