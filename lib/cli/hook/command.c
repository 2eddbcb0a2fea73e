/* Command lines that start sbx again under the very same policy, from any directory. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#endif

#include "cli/hook/hook.h"

void hook_put_option(char **text, const char *flag, const char *value)
{
	AUTO_TEXT *quoted = text_quoted(value), *words = text_format(" --%s %s", flag, quoted);

	text_append(text, words);
}

/* sbx is not looked up in PATH, where a command could have put its own. */
static char *quote_program(void)
{
	char self[PATH_MAX];
#ifdef __APPLE__
	const bool found = proc_pidpath(getpid(), self, PATH_MAX) > 0;
#else
	const bool found = realpath("/proc/self/exe", self);
#endif

	if (!found)
		cli_fail(SBX_ESYSTEM, "cannot tell where sbx is: %s", strerror(errno));
	return text_quoted(self);
}

static char *start_line(const struct hook *hook, const char *subcommand)
{
	AUTO_TEXT *cwd = text_of_cwd(), *directory = text_quoted(cwd), *program = quote_program();

	return text_format("%s %s --directory %s%s", program, subcommand, directory,
			   hook->run_options);
}

/* As in the agents: cd lasts in Claude Code's main thread alone, and the user can turn that off. */
static bool resumes_directory(const struct call *call)
{
	const char *stays = getenv("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR");

	for (const char *const *yes = (const char *const[]){"1", "true", "yes", "on", NULL}; *yes;
	     yes++)
		if (stays && strcasecmp(stays, *yes) == 0)
			return false;
	return call->agent == AGENT_CLAUDE && !text_member(call->payload, "agent_id", NULL);
}

/* A command in the background moves no other. */
static bool saves_directory(const struct call *call)
{
	const char *slash = strrchr(call->hook->shell, '/');

	return strcmp(slash ? slash + 1 : call->hook->shell, "bash") == 0 &&
	       strcmp(call->name, "Bash") == 0 &&
	       !json_is_true(json_object_get(call->input, "run_in_background"));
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
char *hook_wrap(const struct call *call, const char *command)
{
	const char *conversation = hook_conversation(call->payload);
	const bool resumes = conversation && resumes_directory(call);
	const bool saves = resumes && saves_directory(call);
	AUTO_TEXT *line = start_line(call->hook, "run"), *shell = text_quoted(call->hook->shell);
	AUTO_TEXT *quoted = text_quoted(command);

	if (conversation)
		hook_put_option(&line, "conversation", conversation);
	text_append(&line, saves ? " --resume-dir --save-dir" : resumes ? " --resume-dir" : "");
	/* Codex's event lacks the folder that the model chose for the command. */
	if (call->agent == AGENT_CODEX)
		text_append(&line, " --same-dir");
	else
		hook_put_option(&line, "cwd", call->cwd);
	/* With a socket for its input, bash may read ~/.bashrc in place of BASH_ENV. */
	return text_format("exec %s -- %s%s -c %s%s; exit; set -n;\n%s", line, shell,
			   saves ? " --norc" : "", *command == '-' || *command == '+' ? "-- " : "",
			   quoted, command);
}

bool hook_is_writable(const char *path)
{
	sbx_verdict *verdict = NULL;

	CALL(sbx_check, cli.manager, SBX_OP_WRITE, path, &verdict);
	const bool allowed = sbx_verdict_allowed(verdict);
	sbx_verdict_free(verdict);
	return allowed;
}

void hook_print_settings(const struct hook *hook)
{
	bool codex = hook->agent == AGENT_CODEX;
	AUTO_TEXT *line = start_line(hook, "hook"), *cwd = text_of_cwd();
	/* The settings lie where the agent was started, which need not be the workspace. */
	AUTO_TEXT *one = text_join_path(cwd, codex ? ".codex/hooks.json" : ".claude/settings.json");
	AUTO_TEXT *other =
		text_join_path(cwd, codex ? ".codex/config.toml" : ".claude/settings.local.json");

	if (hook_is_writable(one) || hook_is_writable(other))
		fprintf(stderr,
			"sbx: warning: the policy lets the agent change its own settings, and so "
			"remove this hook; add --protect %s\n",
			codex ? ".codex" : ".claude");
	hook_put_option(&line, "agent", codex ? "codex" : "claude");
	text_append(&line, hook->own_options);
	/* sbx may be gone, fail to load, or be killed. Codex heeds status 2 only with a reason. */
	text_append(&line, " && exit 0; echo 'sbx: the hook blocked the call' >&2; exit 2");
	json_auto_t *hooks =
		json_pack("[{s:s,s:s,s:i,s:s*}]", "type", "command", "command", line, "timeout",
			  HOOK_AGENTS_PATIENCE_S, "onFailure", codex ? NULL : "block");
	/* The end takes no policy, so that one that no longer loads cannot keep the sandbox going.
	 */
	AUTO_TEXT *program = quote_program(), *end = text_format("%s hook --end", program);
	hook_write(json_pack("{s:{s:[{s:s,s:O}],s:[{s:O}],s:[{s:[{s:s,s:s,s:i}]}]}}", "hooks",
			     "PreToolUse", "matcher", "*", "hooks", hooks, "UserPromptSubmit",
			     "hooks", hooks, "SessionEnd", "hooks", "type", "command", "command",
			     end, "timeout", HOOK_END_PATIENCE_S),
		   JSON_INDENT(2));
}
