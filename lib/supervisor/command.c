#include "supervisor/command.h"

#include <alloca.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "supervisor/backend_ops.h"
#include "supervisor/descriptors.h"
#include "supervisor/rlimits.h"
#include "supervisor/signals.h"
#include "util/env.h"
#include "util/fd.h"
#include "util/program.h"

static int confine(struct run *run, sbx_error **err)
{
	if (run->terminal < 0 && setsid() < 0)
		return error_errno(err, SBX_ESETUP, "cannot start a session");
	if (run->command.pty && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
		return error_errno(err, SBX_ESETUP, "cannot take the terminal");
	return run->ops->confine(run, err);
}

/* A script with no #! goes to sh, which musl's execvp() would not see to. */
static void execute_file(char *path, const struct strv *arg)
{
	char **words;

	execv(path, arg->items);
	if (errno != ENOEXEC)
		return;
	/* On the stack, since the memory limit is in force. */
	words = alloca((arg->count + 2) * sizeof(*words));
	words[0] = "/bin/sh";
	words[1] = path;
	memcpy(words + 2, arg->items + 1, arg->count * sizeof(*words));
	execv(words[0], words);
}

static _Noreturn void execute(struct command_plan *command, int channel)
{
	const char *name = command->arg.items[0];
	struct message message = {.type = MESSAGE_NO_EXEC, .value = SBX_OUTCOME_NOT_FOUND};
	const char *cause = "command not found";
	char path[PATH_MAX];
	int resource_error = 0;
	bool found;

	env_replace(strv_items(&command->env));
	found = program_find(name, env_get(env_current(), "PATH"), command->cwd, path,
			     &resource_error);
	/* The search may have passed over the right program for another of that name. */
	if (resource_error) {
		cause = strerror(resource_error);
		message.value = SBX_OUTCOME_NOT_EXECUTABLE;
	} else if (found) {
		if (command->arg0)
			command->arg.items[0] = command->arg0;
		execute_file(path, &command->arg);
		cause = strerror(errno);
		if ((errno != ENOENT && errno != ENOTDIR) || access(path, F_OK) == 0)
			message.value = SBX_OUTCOME_NOT_EXECUTABLE;
	}
	channel_send(channel, &message);
	/* Not dprintf(), which allocates, and the memory limit is in force. */
	snprintf(path, sizeof(path), "sbx: %.1000s: %s\n", name, cause);
	(void)!write(STDERR_FILENO, path, strlen(path));
	_exit(1);
}

static int prepare(const struct run *run, int *channel, sbx_error **err)
{
	/* Only now, so that the folder is found through the sandbox's mounts and rights. */
	if (chdir(run->command.cwd) < 0)
		return error_errno(err, SBX_ESETUP, "cwd: cannot enter %s", run->command.cwd);
	if (run->command.arg.count)
		run_debug(run, "set the resource limits, and start %s in %s",
			  run->command.arg.items[0], run->command.cwd);
	if (*channel >= 0)
		platform_die_with_parent();
	TRY(descriptors_place(run, channel, err));
	return rlimits_apply(run, err);
}

void command_start(struct run *run)
{
	/* A copy, since this process may share its memory with init. */
	int channel = run->channel;
	sbx_error *err = NULL;

	if (prepare(run, &channel, &err) < 0)
		channel_fail(channel, err);
	if ((run->ahead && fd_read(run->request, &(char){0}, 1) != 1) ||
	    (channel >= 0 && !channel_send(channel, &(struct message){.type = MESSAGE_READY})) ||
	    run->plan.is_probe)
		_exit(0);
	signals_unblock_all();
	execute(&run->command, channel);
}

void command_main(struct run *run)
{
	sbx_error *err = NULL;

	signals_block_all();
	signals_reset();
	if (confine(run, &err) < 0)
		channel_fail(run->channel, err);
	command_start(run);
}
