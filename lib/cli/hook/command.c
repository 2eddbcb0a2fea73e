/* Command lines that start sbx again under the very same policy, from any directory. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#endif

#include "cli/hook/hook.h"

void hook_put_option(struct text *text, const char *flag, const char *value)
{
	text_put(text, " --");
	text_put(text, flag);
	text_put(text, " ");
	text_put_quoted(text, value);
}

/* Not by PATH, where a command could have put its own. */
static bool find_self(char *path)
{
#ifdef __APPLE__
	return proc_pidpath(getpid(), path, PATH_MAX) > 0;
#else
	return realpath("/proc/self/exe", path);
#endif
}

static void start_line(struct text *line, const struct hook *hook, const char *lead,
		       const char *subcommand)
{
	char self[PATH_MAX], directory[PATH_MAX];

	if (!find_self(self) || !getcwd(directory, sizeof(directory)))
		cli_fail(&hook->cli, SBX_ESYSTEM, "cannot tell where sbx is, or where it runs: %s",
			 strerror(errno));
	text_open(line, &hook->cli);
	text_put(line, lead);
	text_put_quoted(line, self);
	text_put(line, " ");
	text_put(line, subcommand);
	hook_put_option(line, "directory", directory);
	text_put(line, hook->run_options.bytes);
}

/*
 * A command that starts with sbx run is wrapped too: its options could be any.
 *
 * Agents match the user's rules against each part of the rewritten text, so the command follows
 * once more as it was, where the shell never runs it. The shell gives way to sbx, since the command
 * could keep an interactive one from exiting. "exit" and "set -n" are for an exec that fails. The
 * newline keeps the copy from changing how the first line is parsed. Only plain words and
 * semicolons are added, since Codex splits no script that has other syntax.
 */
char *hook_wrap(const struct hook *hook, const char *cwd, const char *command)
{
	struct text line;

	start_line(&line, hook, "exec ", "run");
	if (cwd)
		hook_put_option(&line, "cwd", cwd);
	else
		text_put(&line, " --same-dir");
	text_put(&line, " -- ");
	text_put_quoted(&line, hook->shell);
	text_put(&line, *command == '-' || *command == '+' ? " -c -- " : " -c ");
	text_put_quoted(&line, command);
	text_put(&line, "; exit; set -n;\n");
	text_put(&line, command);
	return text_close(&line);
}

bool hook_is_writable(const struct cli *cli, const char *path)
{
	sbx_verdict *verdict = NULL;
	sbx_error *err = NULL;
	bool allowed;

	cli_check(cli, sbx_check(cli->manager, SBX_OP_WRITE, path, &verdict, &err), &err);
	allowed = sbx_verdict_allowed(verdict);
	sbx_verdict_free(verdict);
	return allowed;
}

/* They lie where the agent was started, which need not be the workspace. */
static void warn_of_open_settings(const struct cli *cli, bool codex)
{
	static const char *const names[][2] = {
		{".claude/settings.json", ".claude/settings.local.json"},
		{".codex/hooks.json", ".codex/config.toml"},
	};
	char directory[PATH_MAX];
	bool writable = false;

	if (!getcwd(directory, sizeof(directory)))
		cli_fail(cli, SBX_ESYSTEM, "cannot tell where sbx runs: %s", strerror(errno));
	for (size_t i = 0; i < sizeof(*names) / sizeof(**names); i++) {
		char *path = text_join_path(cli, directory, names[codex][i]);

		writable |= hook_is_writable(cli, path);
		free(path);
	}
	if (writable)
		fprintf(stderr,
			"sbx: warning: the policy lets the agent change its own settings, and so "
			"remove this hook; add --protect %s\n",
			codex ? ".codex" : ".claude");
}

void hook_print_settings(const struct hook *hook)
{
	bool codex = hook->agent == AGENT_CODEX;
	struct text line;
	json_t *hooks;

	warn_of_open_settings(&hook->cli, codex);
	start_line(&line, hook, "", "hook");
	hook_put_option(&line, "agent", codex ? "codex" : "claude");
	text_put(&line, hook->own_options.bytes);
	/*
	 * For when sbx is gone, cannot load its library, or is killed. Codex goes ahead after
	 * status 2 unless standard error gives a reason.
	 */
	text_put(&line, " && exit 0; echo 'sbx: the hook blocked the call' >&2; exit 2");
	hooks = json_pack("[{s:s,s:s,s:i,s:s*}]", "type", "command", "command", text_close(&line),
			  "timeout", HOOK_AGENTS_PATIENCE_S, "onFailure", codex ? NULL : "block");
	hook_write(&hook->cli,
		   json_pack("{s:{s:[{s:s,s:O}],s:[{s:O}]}}", "hooks", "PreToolUse", "matcher", "*",
			     "hooks", hooks, "UserPromptSubmit", "hooks", hooks),
		   JSON_INDENT(2));
	json_decref(hooks);
	free(line.bytes);
}
