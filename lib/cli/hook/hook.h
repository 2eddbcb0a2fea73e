/* The parts of sbx hook. A failure exits with the one code that blocks the call. */
#pragma once

#include "cli/text.h"

enum {
	HOOK_BLOCK = 2,
	/* The agent goes ahead if a hook takes too long, so ours gives up well before. */
	HOOK_PATIENCE_S = 25,
	HOOK_AGENTS_PATIENCE_S = 60,
	HOOK_END_PATIENCE_S = 3 /* the most that Codex allows for SessionEnd */
};

enum agent {
	AGENT_UNSTATED,
	AGENT_CLAUDE,
	AGENT_CODEX
};

struct hook {
	enum agent agent;
	const char *refusal, *reminder; /* templates */
	const char *shell;
	/* As shell text: the options that sbx run needs too, and those that are only the hook's. */
	char *run_options, *own_options;
};

/* A PreToolUse event. */
struct call {
	const struct hook *hook;
	const json_t *payload;
	enum agent agent; /* never unstated */
	const char *name, *cwd;
	json_t *input;
};

/* io.c */

/* From here on no signal that can be caught, and no delay, ends the hook with another code. */
void hook_guard(void);
json_t *hook_read(void);
/* A member that must be a string with no NUL in it. */
const char *hook_string(const json_t *object, const char *key);
/* The event's session_id, or NULL if it has none. */
const char *hook_conversation(const json_t *payload);
/* Takes the value over. NULL, as from a json_pack() that failed, is an error. */
void hook_write(json_t *value, size_t flags);

/* command.c */

/* Adds " --FLAG VALUE". */
void hook_put_option(char **text, const char *flag, const char *value);
/* New shell text that runs the call's command under the policy. */
char *hook_wrap(const struct call *call, const char *command);
bool hook_is_writable(const char *path);
void hook_print_settings(const struct hook *hook);

/* template.c. verdict and tool are NULL for the reminder. The caller frees the text. */

void hook_check_template(const char *flag, const char *template, bool for_refusal);
char *hook_fill(const char *template, const json_t *payload, const char *tool,
		const sbx_verdict *verdict);

/* tools.c */

enum tool_kind {
	TOOL_SHELL,
	TOOL_MONITOR, /* a shell command or a WebSocket */
	TOOL_READ,
	TOOL_WRITE,
	TOOL_PATCH,
	TOOL_SEARCH,
	TOOL_FETCH,
	TOOL_WORKFLOW /* reads a file, if it names one */
};

struct tool {
	const char *name;
	enum tool_kind kind;
	const char *field;
	const char *pattern; /* a field that can lead the search elsewhere, or NULL */
};

/* NULL for a tool that goes ahead unjudged. Any tool that is not known blocks. */
const struct tool *hook_find_tool(const char *name);

/* judge.c: the members of the answer, or NULL if there is nothing to say. */
json_t *hook_judge(const struct hook *hook, const json_t *payload);

/* patch.c: an array of {"path": ..., "removed": ...} for the files that Codex's patch changes. */
json_t *hook_patch_files(const char *patch);

/*
 * memory.c: if path is one of the agent's plan or memory files, a manager that refuses only what
 * the policy closes by a rule. Otherwise NULL. Ask it about no other file, and free it.
 */
sbx_manager *hook_memory_manager(const struct call *call, const char *path);

/* glob.c: the folder below which all that a pattern can match lies. The caller frees it. */
char *hook_glob_top(const char *folder, const char *pattern);
