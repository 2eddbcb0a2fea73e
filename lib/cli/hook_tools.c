/* The agent's tools, and the answer to a call of one. No answer is ever "allow". */
#include <stdlib.h>
#include <string.h>

#include "cli/hook.h"

static const struct tool {
	const char *name;
	sbx_tool kind;
	const char *field;
	const char *pattern; /* a field that can lead the search elsewhere, or NULL */
} tools[] = {
	{"Bash", SBX_TOOL_SHELL, "command", NULL},
	{"Read", SBX_TOOL_READ, "file_path", NULL},
	{"Write", SBX_TOOL_WRITE, "file_path", NULL},
	{"Edit", SBX_TOOL_WRITE, "file_path", NULL},
	{"MultiEdit", SBX_TOOL_WRITE, "file_path", NULL},
	{"NotebookRead", SBX_TOOL_READ, "notebook_path", NULL},
	{"NotebookEdit", SBX_TOOL_WRITE, "notebook_path", NULL},
	{"Glob", SBX_TOOL_SEARCH, "path", "pattern"},
	{"Grep", SBX_TOOL_SEARCH, "path", NULL},
	{"LS", SBX_TOOL_SEARCH, "path", NULL},
	{"WebFetch", SBX_TOOL_FETCH, "url", NULL},
	{0},
};

char *hook_matcher(const struct cli *cli)
{
	struct text text;

	text_open(&text, cli);
	for (const struct tool *tool = tools; tool->name; tool++) {
		text_put(&text, tool == tools ? "" : "|");
		text_put(&text, tool->name);
	}
	return text_close(&text);
}

/* NULL for a tool that shows no sign of reaching a file, a host or a shell. */
static const struct tool *find_tool(const struct cli *cli, const char *name, const json_t *input)
{
	for (const struct tool *tool = tools; tool->name; tool++)
		if (strcmp(tool->name, name) == 0)
			return tool;
	for (const struct tool *tool = tools; tool->name; tool++)
		if (json_object_get(input, tool->field))
			cli_fail(cli, SBX_EINVAL,
				 "%.100s: cannot tell what this tool does with its %s", name,
				 tool->field);
	return NULL;
}

/* What JavaScript's trim() removes. */
static bool is_space(const char *at)
{
	static const char *const wide[] = {"\u00a0", "\u1680", "\u2000", "\u2001", "\u2002",
					   "\u2003", "\u2004", "\u2005", "\u2006", "\u2007",
					   "\u2008", "\u2009", "\u200a", "\u2028", "\u2029",
					   "\u202f", "\u205f", "\u3000", "\ufeff", NULL};

	for (size_t i = 0; wide[i]; i++)
		if (strncmp(at, wide[i], strlen(wide[i])) == 0)
			return true;
	return *at && strchr(" \t\n\v\f\r", *at);
}

/* A tool may trim its path, and so open another file than the one that was judged. */
static const char *untrimmable(const struct cli *cli, const json_t *input, const char *key)
{
	const char *path = hook_string(cli, input, key), *last = path;

	for (const char *at = path; *at; at++)
		if ((*at & 0xc0) != 0x80)
			last = at;
	if (is_space(path) || is_space(last))
		cli_fail(cli, SBX_EINVAL, "%s: it starts or ends with white space", key);
	return path;
}

static bool has(const json_t *input, const char *key)
{
	const json_t *value = key ? json_object_get(input, key) : NULL;

	return value && !json_is_null(value);
}

static const char *folder_of(const struct cli *cli, const struct tool *tool, const json_t *input)
{
	const char *path = has(input, tool->field) ? untrimmable(cli, input, tool->field) : "";

	return *path ? path : ".";
}

static char *target_of(const struct cli *cli, const struct tool *tool, const json_t *input)
{
	const char *path;

	if (tool->kind == SBX_TOOL_SHELL || tool->kind == SBX_TOOL_FETCH)
		return cli_need(cli, strdup(hook_string(cli, input, tool->field)));
	if (tool->kind != SBX_TOOL_SEARCH)
		return cli_need(cli, strdup(untrimmable(cli, input, tool->field)));
	path = folder_of(cli, tool, input);
	return has(input, tool->pattern)
		       ? hook_glob_top(cli, path, untrimmable(cli, input, tool->pattern))
		       : cli_need(cli, strdup(path));
}

static sbx_verdict *ask(const struct cli *cli, sbx_tool kind, const char *cwd, const char *target)
{
	sbx_verdict *verdict = NULL;
	sbx_error *err = NULL;

	cli_check(cli, sbx_check_tool(cli->manager, kind, cwd, target, &verdict, &err), &err);
	return verdict;
}

/* The policy may name the tool or its shell, as well as a program in the command. */
static sbx_verdict *ask_about_shell(const struct hook *hook, const char *name, const char *cwd,
				    const char *command)
{
	sbx_verdict *verdict;
	struct text text;

	text_open(&text, &hook->cli);
	text_put(&text, name);
	text_put(&text, "; ");
	text_put_quoted(&text, hook->shell);
	verdict = ask(&hook->cli, SBX_TOOL_SHELL, cwd, text_close(&text));
	free(text.bytes);
	if (!sbx_verdict_allowed(verdict))
		return verdict;
	sbx_verdict_free(verdict);
	return ask(&hook->cli, SBX_TOOL_SHELL, cwd, command);
}

/* But for final slashes. */
static bool is_spelled(const char *path, const char *as)
{
	size_t length = strlen(as);

	return strncmp(path, as, length) == 0 && !path[length + strspn(path + length, "/")];
}

/*
 * ripgrep starts a pattern at its own directory, and not at the folder that it searches. Unless
 * those are the same, the pattern's leading folders rule out no part of that folder.
 */
static sbx_verdict *ask_about_search(const struct cli *cli, const char *cwd, const char *folder,
				     const char *top)
{
	sbx_verdict *verdict = ask(cli, SBX_TOOL_SEARCH, cwd, top);

	if (!sbx_verdict_allowed(verdict) || is_spelled(folder, top) || is_spelled(folder, ".") ||
	    is_spelled(folder, cwd))
		return verdict;
	sbx_verdict_free(verdict);
	return ask(cli, SBX_TOOL_SEARCH, cwd, folder);
}

static json_t *refuse(const struct hook *hook, const char *name, const sbx_verdict *verdict)
{
	char *reason = hook_fill(&hook->cli, hook->refusal, name, verdict);
	json_t *answer = json_pack("{s:s,s:s}", "permissionDecision", "deny",
				   "permissionDecisionReason", reason);

	free(reason);
	return cli_need(&hook->cli, answer);
}

/* The new input replaces the old one whole, so it keeps the other fields. */
static json_t *rewrite(const struct hook *hook, const struct tool *tool, json_t *input,
		       const char *cwd, const char *command)
{
	char *line = hook_wrap(hook, cwd, command);

	if (json_object_set_new(input, tool->field, json_string(line)) < 0)
		cli_fail(&hook->cli, SBX_EINVAL,
			 "a path or an option is not UTF-8, which JSON needs");
	free(line);
	return cli_need(&hook->cli, json_pack("{s:O}", "updatedInput", input));
}

json_t *hook_judge(const struct hook *hook, const json_t *payload)
{
	const struct cli *cli = &hook->cli;
	json_t *input = json_object_get(payload, "tool_input"), *answer = NULL;
	const struct tool *tool = find_tool(cli, hook_string(cli, payload, "tool_name"), input);
	sbx_error *err = NULL;
	sbx_verdict *verdict;
	const char *cwd;
	char *target;

	if (!json_is_object(input))
		cli_fail(cli, SBX_EINVAL, "tool_input: expected an object in the input");
	if (!tool)
		return NULL;
	cwd = hook_string(cli, payload, "cwd");
	if (cwd[0] != '/')
		cli_fail(cli, SBX_EINVAL, "cwd: expected an absolute path");
	target = target_of(cli, tool, input);
	if (tool->kind == SBX_TOOL_SHELL)
		verdict = ask_about_shell(hook, tool->name, cwd, target);
	else if (tool->kind == SBX_TOOL_SEARCH)
		verdict = ask_about_search(cli, cwd, folder_of(cli, tool, input), target);
	else
		verdict = ask(cli, tool->kind, cwd, target);
	if (!sbx_verdict_allowed(verdict))
		answer = refuse(hook, tool->name, verdict);
	else if (tool->kind == SBX_TOOL_SHELL)
		answer = rewrite(hook, tool, input, cwd, target);
	cli_check(cli, sbx_audit_verdict(cli->manager, verdict, tool->name, &err), &err);
	sbx_verdict_free(verdict);
	free(target);
	return answer;
}
