/* SPDX-License-Identifier: MIT */
#include "launch.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trespasser.h"

enum {
	STATUS_HELPER_FAILED = 125,
	STATUS_NOT_STARTED = 126,
	STATUS_KILLED = 128 + SIGKILL
};

static struct launch launch;
static struct scene scene;
static const char *policy;
static const sbx_exec_env *env;
static sbx_spec *spec;

/* The command always leaves a child and writes git's files, so those warnings tell nothing. */
static void note_warning(const char *text)
{
	if (strstr(text, "that the command left running") ||
	    strstr(text, "git might run a program"))
		return;
	account->warned = true;
	snprintf(account->error, sizeof(account->error), "%s", text);
}

/* The helper's own failure is a status and a line on standard error. */
static void start_export(const char *const *argv, const char *const *envp)
{
	posix_spawn_file_actions_t actions;
	int status = -1, said[2], cause;
	char text[4096] = "", *rest;
	pid_t pid;

	account->exempt = true;
	if (pipe(said) < 0)
		abort();
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, said[1], STDERR_FILENO);
	account->exempt = false;
	cause = posix_spawn(&pid, argv[0], &actions, NULL, (char *const *)argv,
			    (char *const *)envp);
	account->exempt = true;
	if (cause)
		account->code = SBX_ESYSTEM;
	else if (waitpid(pid, &status, 0) == pid)
		account->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	posix_spawn_file_actions_destroy(&actions);
	close(said[1]);
	if (read(said[0], text, sizeof(text) - 1) > 0)
		for (char *line = strtok_r(text, "\n", &rest); line;
		     line = strtok_r(NULL, "\n", &rest))
			note_warning(line);
	close(said[0]);
	/* The dynamic loader and the C library's start-up code end with 127. */
	if (account->warned && (account->status == STATUS_HELPER_FAILED || account->status == 127))
		account->code = SBX_EHELPER;
	account->exempt = false;
}

static void act(void)
{
	const char *const *argv, *const *envp;

	if (launch.is_cold) {
		account->exempt = launch.spares_manager;
		TRY(sbx_policy_parse(policy, &held.policy, &err));
		TRY(sbx_manager_new(held.policy, &held.manager, &err));
		TRY(sbx_transform(held.manager, spec, &held.env, &err));
		env = held.env;
		account->exempt = false;
	}
	if (launch.before_start)
		launch.before_start();
	if (launch.way == BY_EXPORT) {
		TRY(sbx_exec_env_export(env, &argv, &envp, &err));
		start_export(argv, envp);
		return;
	}
	if (launch.way == BY_SPAWN) {
		TRY(sbx_spawn(env, &held.process, &err));
		TRY(sbx_process_wait(held.process, -1, &held.result, &err));
	} else {
		TRY(sbx_run(env, &held.result, &err));
	}
	account->status = sbx_result_status(held.result);
	for (const char *const *warning = sbx_result_warnings(held.result); *warning; warning++)
		note_warning(*warning);
}

static const char *judge_ending(const struct trace *trace)
{
	const bool was_killed = trace->reached && !trace->fault->error;
	const int status = account->status;

	if (trace->commands > 1)
		return "the command ran twice";
	if (account->code == SBX_ESETUP && trace->commands)
		return "the command started, though the error says that it did not";
	if (account->code || (was_killed && status == STATUS_KILLED) ||
	    (launch.promises & LITTLE_TIME && status == 124))
		return NULL;
	if (!trace->commands)
		return status == STATUS_NOT_STARTED ? NULL
						    : format("status %d, with no command", status);
	if (status != trace->command_status)
		return format("status %d for %d", status, trace->command_status);
	if (status != TRESPASSER_STATUS && !(launch.promises & (FEW_PROCESSES | LITTLE_MEMORY)))
		return format("the command ended with %d, and no error says why", status);
	return NULL;
}

/* A run has one line, or a warning that it has none. */
static const char *judge_log(const struct trace *trace)
{
	FILE *log = strstr(policy, AUDIT_LOG) ? fopen(AUDIT_LOG, "re") : NULL;
	json_t *record;
	int records = 0;
	bool is_whole;
	long end = 0;

	if (!log)
		return NULL;
	for (; (record = json_loadf(log, JSON_DISABLE_EOF_CHECK, NULL)); records++) {
		json_decref(record);
		end = ftell(log) + 1;
	}
	is_whole = fseek(log, 0, SEEK_END) == 0 && ftell(log) == end;
	fclose(log);
	MUST(truncate(AUDIT_LOG, 0) == 0);
	if (!is_whole)
		return "the audit log is garbled";
	if (records > 1)
		return "the run is in the audit log twice";
	if (trace->commands && !records && !account->warned)
		return "the run is not in the audit log";
	return NULL;
}

static const char *judge(const struct trace *trace)
{
	const bool was_killed = trace->reached && !trace->fault->error;
	const char *litter = scene_litter(trace);
	const char *findings[] = {
		scene_breach(), judge_ending(trace), judge_log(trace),
		was_killed || (account->warned && strstr(account->error, "cannot remove"))
			? NULL
			: litter};

	for (size_t i = 0; i < COUNT(findings); i++)
		if (findings[i])
			return findings[i];
	return NULL;
}

void launch_prepare(const struct launch *given)
{
	launch = *given;
	scene = scene_set(launch.promises);
	spec = owned_spec(scene.argv);
	if (launch.way == BY_TERMINAL) {
		OK(sbx_spec_set_pty(spec, 24, 80, &err));
		OK(sbx_spec_set_input(spec, "input\n", strlen("input\n"), &err));
	}
}

struct subject launch_subject(const char *helper)
{
	const char *const *argv, *const *envp;

	policy = format("%s%s\nlinux.helper: '%s'", scene.policy, launch.policy, helper);
	if (!launch.is_cold)
		env = owned_transform(owned_manager(owned_policy(policy)), spec);
	/* An ExecEnv keeps its export, which must not pass for a leak of the host's. */
	if (env && launch.way == BY_EXPORT)
		OK(sbx_exec_env_export(env, &argv, &envp, &err));
	return (struct subject){act, judge, scene_inspect, false};
}
