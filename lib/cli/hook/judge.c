/* The answer to a call of a tool. Each judge_*() gives the answer's members, or NULL for none. */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/conversation/conversation.h"
#include "cli/hook/hook.h"

/* A tool may trim its path, and so open another file than the one that was judged. */
static const char *untrimmable(const struct call *call, const char *key)
{
	const char *path = hook_string(call->input, key);
	size_t length = strlen(path), mark = strlen(TEXT_BOM);

	/* JavaScript takes a byte-order mark for white space. */
	if (text_leading_space(path) || text_trailing_space(path) || text_after(path, TEXT_BOM) ||
	    (length > mark && text_after(path + length - mark, TEXT_BOM)))
		cli_fail(SBX_EINVAL, "%s: it starts or ends with white space", key);
	return path;
}

static bool has(const json_t *object, const char *key)
{
	const json_t *value = key ? json_object_get(object, key) : NULL;

	return value && !json_is_null(value);
}

static sbx_verdict *ask(const struct call *call, sbx_manager *manager, sbx_tool kind,
			const char *target)
{
	sbx_verdict *verdict = NULL;

	CALL(sbx_check_tool, manager, kind, call->cwd, target, &verdict);
	return verdict;
}

/* Logs the verdict and frees it. Returns a refusal, or NULL if the verdict allows. */
static json_t *conclude(const struct call *call, sbx_verdict *verdict)
{
	json_t *answer = NULL;

	if (!sbx_verdict_allowed(verdict)) {
		AUTO_TEXT *reason =
			hook_fill(call->hook->refusal, call->payload, call->name, verdict);

		answer = cli_need(json_pack("{s:s,s:s}", "permissionDecision", "deny",
					    "permissionDecisionReason", reason));
	}
	CALL(sbx_audit_verdict, cli.manager, verdict, call->name);
	CALL(sbx_claim_verdict, cli.manager, verdict);
	sbx_verdict_free(verdict);
	return answer;
}

/* To remove a file changes its folder. */
static sbx_verdict *ask_about_file(const struct call *call, sbx_manager *manager, sbx_tool kind,
				   const char *path, bool removed)
{
	sbx_verdict *verdict = ask(call, manager, kind, path);
	struct stat st;

	if (!removed || !sbx_verdict_allowed(verdict))
		return verdict;
	AUTO_TEXT *copy = text_format("%s", path);
	sbx_verdict *of_folder = ask(call, manager, kind, dirname(copy));
	if (!sbx_verdict_allowed(of_folder)) {
		sbx_verdict_free(verdict);
		return of_folder;
	}
	sbx_verdict_free(of_folder);

	/* A rule or another path of the patch may lead through a link. Only a sandbox can tell. */
	AUTO_TEXT *whole = text_join_path(*path == '/' ? "" : call->cwd, path);
	if (lstat(whole, &st) == 0 && S_ISLNK(st.st_mode))
		cli_fail(SBX_EREFUSED,
			 "%s is a symbolic link; remove or move it with a shell command", path);
	return verdict;
}

static json_t *judge_file(const struct call *call, sbx_tool kind, const char *path, bool removed)
{
	sbx_verdict *verdict = ask_about_file(call, cli.manager, kind, path, removed);
	sbx_manager *wider = sbx_verdict_allowed(verdict) ? NULL : hook_memory_manager(call, path);

	if (wider) {
		sbx_verdict_free(verdict);
		verdict = ask_about_file(call, wider, kind, path, removed);
		sbx_manager_free(wider);
	}
	return conclude(call, verdict);
}

static json_t *judge_patch(const struct call *call, const char *patch)
{
	json_auto_t *files = hook_patch_files(patch);
	json_t *answer = NULL;

	for (size_t i = 0; !answer && i < json_array_size(files); i++) {
		const json_t *file = json_array_get(files, i);
		const char *path = hook_string(file, "path");
		bool removed = json_is_true(json_object_get(file, "removed"));

		answer = judge_file(call, SBX_TOOL_WRITE, path, removed);
		/* Some versions of Codex expand it, and others make a folder of that name. */
		if (!answer && text_after(path, "~/")) {
			AUTO_TEXT *literal = text_join_path(".", path);

			answer = judge_file(call, SBX_TOOL_WRITE, literal, removed);
		}
	}
	return answer;
}

/* Final slashes do not count. */
static bool is_spelled(const char *path, const char *as)
{
	const char *rest = text_after(path, as);

	return rest && !rest[strspn(rest, "/")];
}

/*
 * ripgrep starts a pattern at its own directory, and not at the folder that it searches. Unless
 * those are the same, the pattern's leading folders rule out no part of that folder.
 */
static json_t *judge_search(const struct call *call, const struct tool *tool)
{
	const char *given = has(call->input, tool->field) ? untrimmable(call, tool->field) : "";
	const char *folder = *given ? given : ".";
	AUTO_TEXT *top = has(call->input, tool->pattern)
				 ? hook_glob_top(folder, untrimmable(call, tool->pattern))
				 : text_format("%s", folder);
	sbx_verdict *verdict = ask(call, cli.manager, SBX_TOOL_SEARCH, top);

	if (sbx_verdict_allowed(verdict) && !is_spelled(folder, top) && !is_spelled(folder, ".") &&
	    !is_spelled(folder, call->cwd)) {
		sbx_verdict_free(verdict);
		verdict = ask(call, cli.manager, SBX_TOOL_SEARCH, folder);
	}
	return conclude(call, verdict);
}

static json_t *judge_url(const struct call *call, const json_t *object)
{
	return conclude(call, ask(call, cli.manager, SBX_TOOL_FETCH, hook_string(object, "url")));
}

/*
 * The new input replaces the old one whole, so it keeps the other fields. To Claude Code "allow"
 * would skip the user's prompt. To Codex it approves nothing, and the rewrite is dropped without
 * it.
 */
static json_t *rewrite(const struct call *call, const char *field, const char *command)
{
	bool codex = call->agent == AGENT_CODEX;
	AUTO_TEXT *line = hook_wrap(call, command);

	if (json_object_set_new(call->input, field, json_string(line)) < 0)
		cli_fail(SBX_EINVAL, "a path or an option is not UTF-8, which JSON needs");
	return cli_need(json_pack("{s:s*,s:O}", "permissionDecision", codex ? "allow" : NULL,
				  "updatedInput", call->input));
}

static json_t *judge_command(const struct call *call, const char *field)
{
	const char *command = hook_string(call->input, field);
	/* The policy may name Bash, the tool or its shell, as well as a program in the command. */
	AUTO_TEXT *shell = text_quoted(call->hook->shell);
	AUTO_TEXT *names = text_format("Bash; %s; %s", call->name, shell);
	sbx_verdict *verdict = ask(call, cli.manager, SBX_TOOL_SHELL, names);

	if (sbx_verdict_allowed(verdict)) {
		sbx_verdict_free(verdict);
		verdict = ask(call, cli.manager, SBX_TOOL_SHELL, command);
	} else if (strcmp(call->name, "Bash") == 0 && hook_conversation(call->payload)) {
		/* No command will come to replace a sandbox from before the policy said so. */
		conversation_stop(hook_conversation(call->payload), NULL);
	}
	json_t *rewritten = sbx_verdict_allowed(verdict) ? rewrite(call, field, command) : NULL;
	json_t *refusal = conclude(call, verdict);
	return refusal ? refusal : rewritten;
}

static json_t *judge_monitor(const struct call *call, const char *field)
{
	if (!has(call->input, "ws"))
		return judge_command(call, field);
	json_t *refusal = judge_url(call, json_object_get(call->input, "ws"));
	return refusal || !has(call->input, field) ? refusal : judge_command(call, field);
}

static json_t *judge_tool(const struct call *call, const struct tool *tool)
{
	switch (tool->kind) {
	case TOOL_SHELL:
		return judge_command(call, tool->field);
	case TOOL_MONITOR:
		return judge_monitor(call, tool->field);
	case TOOL_PATCH:
		return judge_patch(call, hook_string(call->input, tool->field));
	case TOOL_SEARCH:
		return judge_search(call, tool);
	case TOOL_FETCH:
		return judge_url(call, call->input);
	case TOOL_WORKFLOW:
	case TOOL_READ:
	case TOOL_WRITE:
		break;
	}
	if (tool->kind == TOOL_WORKFLOW && !has(call->input, tool->field))
		return NULL;
	return judge_file(call, tool->kind == TOOL_WRITE ? SBX_TOOL_WRITE : SBX_TOOL_READ,
			  untrimmable(call, tool->field), false);
}

json_t *hook_judge(const struct hook *hook, const json_t *payload)
{
	/* Only Codex sends turn_id. Each agent would read too much into the other's answer. */
	const enum agent agent = json_object_get(payload, "turn_id") ? AGENT_CODEX : AGENT_CLAUDE;
	struct call call = {hook, payload, agent, .input = json_object_get(payload, "tool_input")};

	if (hook->agent && hook->agent != agent)
		cli_fail(SBX_EINVAL, "--agent: the event is in the form of %s",
			 agent == AGENT_CODEX ? "codex" : "claude");
	call.name = hook_string(payload, "tool_name");
	const struct tool *tool = hook_find_tool(call.name);
	if (!tool)
		return NULL;
	if (!json_is_object(call.input))
		cli_fail(SBX_EINVAL, "tool_input: expected an object in the input");
	call.cwd = hook_string(payload, "cwd");
	if (call.cwd[0] != '/')
		cli_fail(SBX_EINVAL, "cwd: expected an absolute path");
	return judge_tool(&call, tool);
}
