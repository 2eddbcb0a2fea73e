/* The last steps, in which a process confines and limits itself, and becomes the command. */
#include <alloca.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "supervisor/descriptors.h"
#include "supervisor/request.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"
#include "util/env.h"
#include "util/fd.h"
#include "util/program.h"

static int confine(struct run *run, sbx_error **err)
{
	if (run->command.terminal < 0 && !terminal_join(run) && setsid() < 0)
		return error_errno(err, SBX_ESETUP, "cannot start a session");
	if (run->command.plan.pty && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
		return error_errno(err, SBX_ESETUP, "cannot take the terminal");
	return run->ops->confine(run, err);
}

/* A script with no #! goes to sh, which musl's execvp() would not see to. */
static void execute_file(char *path, const struct command_plan *command)
{
	const struct strv *arg = &command->arg;
	/* On the stack, since the memory limit is in force, and the heap may be our parent's. */
	char **words = alloca((arg->count + 2) * sizeof(*words));

	memcpy(words + 1, arg->items, (arg->count + 1) * sizeof(*words));
	if (command->arg0)
		words[1] = command->arg0;
	execv(path, words + 1);
	if (errno != ENOEXEC)
		return;
	words[0] = "/bin/sh";
	words[1] = path;
	execv(words[0], words);
}

static _Noreturn void execute(const struct command_plan *command, int channel)
{
	const char *name = command->arg.items[0];
	struct message message = {.type = MESSAGE_NO_EXEC, .value = SBX_OUTCOME_NOT_FOUND};
	const char *cause = "command not found";
	char path[PATH_MAX];
	int resource_error = 0;

	env_replace(strv_items(&command->env));
	const char *search = env_get(env_current(), "PATH");
	const bool found = program_find(name, search, command->cwd, path, &resource_error);

	/* The search may have passed over the right program for another of that name. */
	if (resource_error) {
		cause = strerror(resource_error);
		message.value = SBX_OUTCOME_NOT_EXECUTABLE;
	} else if (found) {
		execute_file(path, command);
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

static int set_limit(const struct sandbox_plan *plan, enum guarantee limit, int resource,
		     int64_t value, sbx_error **err)
{
	struct rlimit wanted = {(rlim_t)value, (rlim_t)value}, present;

	if (!value)
		return 0;
	if (getrlimit(resource, &present) < 0)
		return error_errno(err, SBX_ESETUP, "%s: cannot read it", guarantee_names[limit]);
	if (plan->implied & BIT(limit) && present.rlim_max < wanted.rlim_max)
		wanted.rlim_cur = wanted.rlim_max = present.rlim_max;
	/* A second's grace, so that SIGXCPU comes before SIGKILL and says why. */
	if (limit == GUARANTEE_CPU_TIME && wanted.rlim_max < present.rlim_max)
		wanted.rlim_max++;
	if (setrlimit(resource, &wanted) < 0)
		return error_errno(err, SBX_ESETUP, "%s: cannot set it to %" PRId64,
				   guarantee_names[limit], value);
	return 0;
}

/* A reaper needs room for a command's descriptors beside its own. Its child sets the true limit. */
static int64_t most_open_files(const struct run *run)
{
	const int64_t wanted = run->plan.open_files;
	const rlim_t room = MIN(2 * MOST_PASSED + 16, run->open_files.rlim_max);

	return wanted && plan_is_live(&run->plan) ? MAX(wanted, (int64_t)room) : wanted;
}

/* This comes last of all, since the helper's own code may not fit the limits. */
static int set_limits(const struct run *run, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const rlim_t most_tasks = 2 * (rlim_t)plan->processes + 8;

	if (setrlimit(RLIMIT_NOFILE, &run->open_files) < 0)
		return error_errno(err, SBX_ESETUP, "cannot restore the limit on open files");
	TRY(set_limit(plan, GUARANTEE_OPEN_FILES, RLIMIT_NOFILE, most_open_files(run), err));
	TRY(set_limit(plan, GUARANTEE_CPU_TIME, RLIMIT_CPU, run_cpu_seconds(run), err));
	TRY(set_limit(plan, GUARANTEE_FILE_SIZE, RLIMIT_FSIZE, plan->file_size, err));
	/* In a namespace this counts only the sandbox's tasks, and bounds them between samples. */
	if (plan->access.namespaces && plan->processes)
		setrlimit(RLIMIT_NPROC, &(struct rlimit){most_tasks, most_tasks});
#ifdef RLIMIT_RTPRIO
	/* A cgroup's quota does not hold a real-time task. */
	if (plan->tree_limits & BIT(GUARANTEE_CPUS) &&
	    setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}) < 0)
		return error_errno(err, SBX_ESETUP,
				   "limits.cpus: cannot forbid real-time priority");
#endif
	/* Not RLIMIT_AS: Java, Node and Go reserve far more address space than they use. */
	if (!(plan->tree_limits & BIT(GUARANTEE_MEMORY)))
		return set_limit(plan, GUARANTEE_MEMORY, RLIMIT_DATA, plan->memory, err);
	return 0;
}

static int enter(const struct command *command, int *channel, sbx_error **err)
{
	/* Only now, so that the folder is found through the sandbox's mounts and rights. */
	if (chdir(command->plan.cwd) < 0)
		return error_errno(err, SBX_ESETUP, "cwd: cannot enter %s", command->plan.cwd);
	if (*channel >= 0)
		platform_die_with_parent();
	return descriptors_place(command, channel, err);
}

/* In a sandbox that was built ahead. The request comes on the one passed descriptor. */
static int await_request(struct command *command, sbx_error **err)
{
	AUTO_FD socket = command->passed[0].fd;

	if (!channel_send(command->channel, &(struct message){.type = MESSAGE_WAITING}))
		return error_errno(err, SBX_ESETUP, "the command did not reach its sandbox");
	TRY(request_receive(socket, command, err));
	if (!streams_place(command))
		return error_errno(err, SBX_ESETUP, "cannot open the command's streams");
	return 0;
}

static int prepare(struct run *run, int *channel, sbx_error **err)
{
	const struct command_plan *plan = &run->command.plan;

	if (run->ahead)
		TRY(await_request(&run->command, err));
	/* A terminal that the host has made sends signals only once it is some session's. */
	if (run->command.terminal < 0 && !plan->pty)
		terminal_take(STDIN_FILENO);
	if (plan->arg.count)
		run_debug(run, "set the resource limits, and start %s in %s", plan->arg.items[0],
			  plan->cwd);
	TRY(enter(&run->command, channel, err));
	return set_limits(run, err);
}

static void say_ready(int channel)
{
	if (channel >= 0 && !channel_send(channel, &(struct message){.type = MESSAGE_READY}))
		_exit(0);
}

void start_command(struct run *run)
{
	/* A copy, since this process may share its memory with init. */
	int channel = run->command.channel;
	sbx_error *err = NULL;

	if (prepare(run, &channel, &err) < 0)
		channel_fail(channel, err);
	say_ready(channel);
	if (run->plan.is_probe)
		_exit(0);
	if (plan_is_live(&run->plan))
		spawner_main(run, SPAWNER_FD);
	signals_unblock_all();
	execute(&run->command.plan, channel);
}

void start_confined(struct run *run)
{
	sbx_error *err = NULL;

	signals_block_all();
	signals_reset();
	if (confine(run, &err) < 0)
		channel_fail(run->command.channel, err);
	start_command(run);
}

static int leave_reaper(const struct command *command, bool has_terminal, sbx_error **err)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		if (command->standard[i] >= 0 && dup2(command->standard[i], i) < 0)
			return error_errno(err, SBX_ESETUP, "cannot open the command's streams");
	/* The leader of a session cannot be stopped by SIGTSTP. */
	if ((has_terminal || command->plan.inherit ? setpgid(0, 0) : setsid()) < 0)
		return error_errno(err, SBX_ESETUP, "cannot start a session");
	for (int i = 0; has_terminal && i < STANDARD_STREAMS; i++)
		if (tcsetpgrp(i, getpid()) == 0)
			break;
	return 0;
}

void start_in_reaper(const struct command *command, bool has_terminal)
{
	const struct sandbox_plan *plan = command->denials.plan;
	int channel = command->channel;
	sbx_error *err = NULL;

	if (leave_reaper(command, has_terminal, &err) < 0 || enter(command, &channel, &err) < 0 ||
	    set_limit(plan, GUARANTEE_OPEN_FILES, RLIMIT_NOFILE, plan->open_files, &err) < 0)
		channel_fail(channel, err);
	say_ready(channel);
	signals_unblock_all();
	execute(&command->plan, channel);
}
