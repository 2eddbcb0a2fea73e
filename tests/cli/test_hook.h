/* SPDX-License-Identifier: MIT */
/* Giving sbx hook an event from a file in the scratch folder. Options are shell text. */
#ifndef TESTS_TEST_HOOK_H
#define TESTS_TEST_HOOK_H

#include <stdlib.h>

#include "support/owned.h"

#define EVENT "../outside/event.json"

static inline struct ran shell(const char *script)
{
	MUST(unsetenv("CLAUDE_PROJECT_DIR") == 0 && setenv("SBX", built("bin/sbx"), 1) == 0);
	return run_command(UNCONFINED, "", SHELL(script));
}

/* Takes the event over. */
static inline void write_event(json_t *event)
{
	MUST(json_dump_file(event, EVENT, 0) == 0);
	json_decref(event);
}

static inline void write_call(const char *cwd, const char *tool, json_t *input)
{
	write_event(json_pack("{s:s,s:s,s:s,s:o}", "hook_event_name", "PreToolUse", "cwd",
			      scratch(cwd), "tool_name", tool, "tool_input", input));
}

static inline void write_codex_call(const char *tool, const char *key, const char *value)
{
	write_event(json_pack("{s:s,s:s,s:s,s:s,s:{s:s}}", "hook_event_name", "PreToolUse",
			      "turn_id", "1", "cwd", scratch("ws"), "tool_name", tool, "tool_input",
			      key, value));
}

static inline struct ran hook(const char *options)
{
	return shell(format("\"$SBX\" hook %s <" EVENT, options));
}

static inline struct ran call(const char *options, const char *tool, const char *key,
			      const char *value)
{
	write_call("ws", tool, json_pack("{s:s}", key, value));
	return hook(options);
}

static inline json_t *answer_of(struct ran ran, const char *event)
{
	assert_succeeded(ran);

	json_t *answer = member(parse_object(ran.out), "hookSpecificOutput");

	ck_assert_str_eq(member_text(answer, "hookEventName"), event);
	return answer;
}

/* The call must have been refused. */
static inline const char *reason_of(struct ran ran)
{
	json_t *answer = answer_of(ran, "PreToolUse");

	ck_assert_str_eq(member_text(answer, "permissionDecision"), "deny");
	ck_assert_ptr_null(json_object_get(answer, "updatedInput"));
	return member_text(answer, "permissionDecisionReason");
}

/* The call must have been rewritten, and left for the user to permit. */
static inline json_t *new_input_of(struct ran ran)
{
	json_t *answer = answer_of(ran, "PreToolUse");

	ck_assert_ptr_null(json_object_get(answer, "permissionDecision"));
	return member(answer, "updatedInput");
}

static inline void assert_no_answer(struct ran ran)
{
	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "");
}

/* A NULL reason means that the hook has no objection. */
static inline void assert_answer(struct ran ran, const char *reason)
{
	if (reason)
		assert_contains(reason_of(ran), reason);
	else
		assert_no_answer(ran);
}

static inline void assert_blocks(struct ran ran, const char *complaint)
{
	ck_assert_int_eq(ran.status, 2);
	ck_assert_str_eq(ran.out, "");
	assert_contains(ran.err, complaint);
}

#endif
