/* SPDX-License-Identifier: MIT */
#include "launch.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trespasser.h"

#define SANDBOX_NAME "faults"
#define SANDBOX_SOCKET "../state/sbx/sandboxes/" SANDBOX_NAME

enum {
	STATUS_HELPER_FAILED = 125,
	STATUS_NOT_STARTED = 126,
	STATUS_KILLED = 128 + SIGKILL
};

static struct launch launch;
static struct scene scene;
static const char *policy;
static const sbx_exec_env *env;
static sbx_manager *manager;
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

static void run_command_of(const sbx_exec_env *given)
{
	if (launch.way == BY_SPAWN) {
		TRY(sbx_spawn(given, &held.process, &err));
		TRY(sbx_process_wait(held.process, -1, &held.result, &err));
	} else {
		TRY(sbx_run(given, &held.result, &err));
	}
	account->status = sbx_result_status(held.result);
	for (const char *const *warning = sbx_result_warnings(held.result); *warning; warning++)
		note_warning(*warning);
}

static void use_sandbox(void)
{
	const bool is_named = launch.place == IN_NAMED_SANDBOX;

	if (is_named)
		TRY(sbx_sandbox_open(SANDBOX_NAME, &held.opened, &err));
	else
		TRY(sbx_sandbox_start(manager, NULL, &held.sandbox, &err));
	TRY(sbx_sandbox_transform(is_named ? held.opened : held.sandbox, spec, &held.env, &err));
	run_command_of(held.env);
	if (!account->code && !is_named)
		TRY(sbx_sandbox_stop(held.sandbox, &err));
}

/* A named sandbox has to outlive its client. */
static void use_sandbox_from_child(void)
{
	const pid_t child = fork();
	int status = 0;

	if (child == 0) {
		use_sandbox();
		_exit(0);
	}
	account->exempt = true;
	if (waitpid(child, &status, 0) != child || status)
		account->code = SBX_ESYSTEM;
	if (held.sandbox && sbx_sandbox_json(held.sandbox, &held.text, NULL) < 0)
		snprintf(account->complaint, sizeof(account->complaint),
			 "the sandbox ended with its client");
}

static void act_live(void)
{
	account->exempt = launch.is_forked;
	if (launch.place == IN_NAMED_SANDBOX)
		TRY(sbx_sandbox_start(manager, SANDBOX_NAME, &held.sandbox, &err));
	account->exempt = false;
	if (launch.is_forked)
		use_sandbox_from_child();
	else
		use_sandbox();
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
	run_command_of(env);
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
	for (; (record = json_loadf(log, JSON_DISABLE_EOF_CHECK, NULL));) {
		const char *outcome = json_string_value(json_object_get(record, "outcome"));

		/* A denial goes there if a fault has hidden which command it is of. */
		records += !outcome || strcmp(outcome, "background") != 0;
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
		unlink(SANDBOX_SOCKET) == 0 ? "the sandbox's socket was left" : NULL,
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
	if (launch.place)
		MUST(setenv("XDG_STATE_HOME", scratch("state"), 1) == 0);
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
		env = owned_transform(manager = owned_manager(owned_policy(policy)), spec);
	/* An ExecEnv keeps its export, which must not pass for a leak of the host's. */
	if (env && launch.way == BY_EXPORT)
		OK(sbx_exec_env_export(env, &argv, &envp, &err));
	return (struct subject){launch.place ? act_live : act, judge, scene_inspect, NULL};
}
