/* Command lines that start sbx again under the very same policy, from any directory. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#endif

#include "cli/hook.h"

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

static void start_line(struct text *line, const struct hook *hook, const char *subcommand)
{
	char self[PATH_MAX], directory[PATH_MAX];

	if (!find_self(self) || !getcwd(directory, sizeof(directory)))
		cli_fail(&hook->cli, SBX_ESYSTEM, "cannot tell where sbx is, or where it runs: %s",
			 strerror(errno));
	text_open(line, &hook->cli);
	text_put_quoted(line, self);
	text_put(line, " ");
	text_put(line, subcommand);
	hook_put_option(line, "directory", directory);
	text_put(line, hook->run_options.bytes);
}

/* A command that starts with sbx run is wrapped too: its options could be any. */
char *hook_wrap(const struct hook *hook, const char *cwd, const char *command)
{
	struct text line;

	start_line(&line, hook, "run");
	hook_put_option(&line, "cwd", cwd);
	text_put(&line, " -- ");
	text_put_quoted(&line, hook->shell);
	text_put(&line, *command == '-' || *command == '+' ? " -c -- " : " -c ");
	text_put_quoted(&line, command);
	return text_close(&line);
}

static bool is_writable(const struct cli *cli, const char *path)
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
static void warn_of_open_settings(const struct cli *cli)
{
	static const char *const names[] = {"settings.json", "settings.local.json", NULL};
	char directory[PATH_MAX];
	bool writable = false;
	struct text path;

	if (!getcwd(directory, sizeof(directory)))
		cli_fail(cli, SBX_ESYSTEM, "cannot tell where sbx runs: %s", strerror(errno));
	for (size_t i = 0; names[i]; i++) {
		text_open(&path, cli);
		text_put(&path, directory);
		text_put(&path, "/.claude/");
		text_put(&path, names[i]);
		writable |= is_writable(cli, text_close(&path));
		free(path.bytes);
	}
	if (writable)
		fputs("sbx: warning: the policy lets the agent change its own settings, and so "
		      "remove this hook; add --protect .claude\n",
		      stderr);
}

void hook_print_settings(const struct hook *hook)
{
	char *matcher = hook_matcher(&hook->cli), *command;
	struct text line;
	json_t *hooks;

	warn_of_open_settings(&hook->cli);
	start_line(&line, hook, "hook");
	text_put(&line, hook->own_options.bytes);
	/* For when sbx is gone, cannot load its library, or is killed. */
	text_put(&line, " || exit 2");
	command = text_close(&line);
	hooks = json_pack("[{s:s,s:s,s:i}]", "type", "command", "command", command, "timeout",
			  HOOK_AGENTS_PATIENCE_S);
	hook_write(&hook->cli,
		   json_pack("{s:{s:[{s:s,s:O}],s:[{s:O}]}}", "hooks", "PreToolUse", "matcher",
			     matcher, "hooks", hooks, "UserPromptSubmit", "hooks", hooks),
		   JSON_INDENT(2));
	json_decref(hooks);
	free(command);
	free(matcher);
}
