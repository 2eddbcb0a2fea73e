/* SPDX-License-Identifier: MIT */
/* sbx hook keeps one sandbox, and the shell's directory, for a conversation. */
#include <signal.h>
#include <sys/stat.h>

#include "support/home.h"
#include "support/live.h"
#include "test_hook.h"

#define HOST_OPTIONS "$(for s in $SBX_TEST_SET; do echo --set \"$s\"; done) "
#define SERVE "(" HOLD_LIVENESS_FIFO "exec " LINGER ") & until [ -e /proc/$!/fd/9 ]; do :; done"
#define PIPED(option)                                                                              \
	"echo 'mode: read-only' | \"$SBX\" run --policy /dev/stdin " option " touch file"
#define ESCAPE "echo >../outside/escaped"

/* What the next events have. The id would do harm as shell text or as a path. */
static const char *id = "../a b'; $(" ESCAPE ")\n", *options = "", *cwd = "ws";
/* A test that fails stops no sandbox. */
static const char *idle = "--set limits.idle_timeout=45s";

static json_t *sandboxes(void)
{
	return member(parse_object(shell("\"$SBX\" list --json").out), "sandboxes");
}

static const char *first_name(void)
{
	return member_text(json_array_get(sandboxes(), 0), "name");
}

static void stop_all(void *state)
{
	char *text;

	MUST(setenv("XDG_STATE_HOME", state, 1) == 0);
	if (sbx_sandbox_list_json(&text, NULL) < 0)
		return;
	json_t *whole = json_loads(text, 0, NULL), *list = json_object_get(whole, "sandboxes");

	for (size_t i = 0; i < json_array_size(list); i++) {
		sbx_sandbox *sandbox = NULL;

		if (!sbx_sandbox_open(member_text(json_array_get(list, i), "name"), &sandbox, NULL))
			sbx_sandbox_stop(sandbox, NULL);
		sbx_sandbox_free(sandbox);
	}
	json_decref(whole);
	sbx_string_free(text);
}

static void begin(void)
{
	set_home("home");
	MUST(setenv("XDG_STATE_HOME", scratch("home/state"), 1) == 0);
	MUST(unsetenv("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR") == 0);
	defer(stop_all, format("%s", scratch("home/state")));
	make_dir("sub/deep");
}

/* more is JSON with further members of the event. */
static struct ran submit(const char *more, const char *command)
{
	json_t *event = json_pack("{s:s,s:s,s:s,s:s,s:{s:s}}", "hook_event_name", "PreToolUse",
				  "session_id", id, "cwd", scratch(cwd), "tool_name", "Bash",
				  "tool_input", "command", command);

	MUST(json_object_update_recursive(event, parse_object(more)) == 0);
	write_event(event);
	return hook(format(HOST_OPTIONS "%s %s", idle, options));
}

static const char *line_for(const char *more, const char *command)
{
	return member_text(member(answer_of(submit(more, command), "PreToolUse"), "updatedInput"),
			   "command");
}

static struct ran bash(const char *command)
{
	return shell(line_for("{}", command));
}

#define assert_in(more, folder)                                                                    \
	ck_assert_str_eq(shell(line_for((more), "pwd")).out, format("%s\n", scratch(folder)))

static int serve(void)
{
	const int liveness = make_liveness_fifo();

	assert_succeeded(bash(SERVE "; echo $! >pid"));
	return liveness;
}

static void write_end(void)
{
	write_event(json_pack("{s:s,s:s}", "hook_event_name", "SessionEnd", "session_id", id));
}

START_TEST(a_server_lasts_until_its_conversation_ends)
{
	begin();
	const char *own = id;
	const int liveness = serve();

	assert_succeeded(bash("kill -0 $(cat pid) && cd sub"));
	id = "another";
	assert_succeeded(
		bash("test -s pid && ! { grep sleep /proc/$(cat pid)/comm && kill $(cat pid); }"));
	ck_assert_uint_eq(json_array_size(sandboxes()), 2);
	write_end();
	assert_no_answer(hook(""));
	ck_assert(!readable_within(liveness, 0));

	/* The printed entry needs no policy. */
	write_file("policy", "network: off\n");
	json_t *hooks = member(parse_object(hook("--print-settings --policy policy").out), "hooks");
	json_t *entry = member(json_array_get(member(hooks, "SessionEnd"), 0), "hooks");
	const char *end = format("%s <" EVENT, member_text(json_array_get(entry, 0), "command"));

	write_file("policy", "broken: [\n");
	id = own;
	write_end();
	assert_no_answer(shell(end));
	ck_assert(readable_within(liveness, 0));
	ck_assert_str_eq(shell("cd ../home/state/sbx; ls sandboxes conversations").out,
			 "conversations:\n\nsandboxes:\n");
	assert_no_answer(shell(end));
	submit("{}", "true");
	assert_blocks(shell(end), "SessionEnd");
	ck_assert(!exists("../outside/escaped"));
}

START_TEST(first_commands_at_once_share_one_sandbox)
{
	begin();
	write_file("../outside/line", line_for("{}", LINGER " &"));
	const struct ran ran = shell("for i in 1 2 3 4 5 6; do sh ../outside/line & done; wait");

	ck_assert_str_eq(ran.err, "");
	ck_assert_uint_eq(json_array_size(sandboxes()), 1);
	ck_assert_str_eq(member_json(json_array_get(sandboxes(), 0), "background"), "6");
}

static const struct {
	const char *policy, *command;
} tighter[] = {
	{"deny: [file]\n", "cat file"},
	{"env: {drop: [WORD]}\n", "echo $WORD; grep -aho WORD=visible /proc/$(cat pid)/environ"},
};

START_TEST(a_changed_policy_ends_the_sandbox)
{
	begin();
	options = "--policy policy";
	MUST(setenv("WORD", "visible", 1) == 0);
	write_file("file", "visible\n");
	write_file("policy", "network: off\n");
	const int liveness = serve();
	/* The user may take long to permit a command. */
	const char *line = line_for("{}", tighter[_i].command);

	assert_contains(shell(line).out, "visible");
	write_file("policy", tighter[_i].policy);
	const struct ran ran = shell(line);

	assert_lacks(ran.out, "visible");
	assert_contains(ran.err, "the policy has changed");
	ck_assert(readable_within(liveness, 0));
	ck_assert_uint_eq(json_array_size(sandboxes()), 1);
}

START_TEST(a_policy_in_a_pipe_is_not_read_twice)
{
	begin();
	assert_contains(shell(PIPED("--conversation 1")).err, "regular file");
	assert_contains(shell(PIPED("--events ../outside/events")).err, "regular file");
	ck_assert(!exists("file"));
}

START_TEST(a_policy_that_refuses_the_shell_ends_the_sandbox)
{
	begin();
	const int liveness = serve();

	options = "--set commands.deny=Bash";
	assert_contains(reason_of(submit("{}", "true")), "commands.deny");
	ck_assert(readable_within(liveness, 0));
}

START_TEST(ordinary_work_keeps_the_sandbox_and_its_advice)
{
	begin();
	MUST(setenv("OLD", "old", 1) == 0);
	const int liveness = serve();

	assert_succeeded(bash("git init -q . && echo a >.env && mkdir \"$XDG_CACHE_HOME/tool\""));
	MUST(unsetenv("OLD") == 0 && setenv("NEW", "new", 1) == 0 &&
	     setenv("API_TOKEN", TOKEN, 1) == 0);
	ck_assert_str_eq(bash("echo $OLD $NEW $API_TOKEN $BASH_ENV").out, "new\n");
	const struct ran ran = bash(ESCAPE);

	ck_assert(!exists("../outside/escaped"));
	assert_contains(ran.err, "to allow it: --set write=");
	ck_assert_int_ne(bash(format("\"$SBX\" grant %s write=../outside", first_name())).status,
			 0);
	ck_assert_int_ne(bash(ESCAPE).status, 0);
	ck_assert(!readable_within(liveness, 0));
	assert_succeeded(shell(format("\"$SBX\" grant %s write=../outside", first_name())));
	assert_succeeded(bash(ESCAPE));
}

START_TEST(a_sandbox_that_was_killed_is_replaced)
{
	begin();
	const int liveness = serve();

	assert_succeeded(bash("cd sub"));
	MUST(kill((pid_t)json_integer_value(member(json_array_get(sandboxes(), 0), "pid")),
		  SIGKILL) == 0);
	ck_assert(readable_within(liveness, PATIENCE_MS));
	assert_in("{}", "ws/sub");
	ck_assert_uint_eq(json_array_size(sandboxes()), 1);
}

START_TEST(a_sandbox_whose_end_is_never_told_stops_when_idle)
{
	begin();
	idle = "";
	assert_succeeded(bash("true"));
	assert_contains(shell(format("\"$SBX\" exec %s --dry-run true", first_name())).out,
			"\"idle_timeout_ms\": 3600000");
	options = "--set limits.idle_timeout=1s";
	ck_assert(readable_within(serve(), PATIENCE_MS));
}

START_TEST(where_no_sandbox_can_be_kept_each_command_has_its_own)
{
	begin();
	make_dir("../home/state/sbx/sandboxes");
	MUST(chmod("../home/state/sbx/sandboxes", 0777) == 0);
	const int liveness = make_liveness_fifo();
	const struct ran ran = bash(SERVE "; " ESCAPE "; cd sub");

	ck_assert(readable_within(liveness, 0) && !exists("../outside/escaped"));
	assert_contains(ran.err, "no sandbox can be kept");
	assert_contains(ran.err, "not this user's alone");
	assert_in("{}", "ws/sub");
}

START_TEST(the_stated_risk_gets_its_back_end)
{
	begin();
	options = "--set require_for=high --risk high";
	ck_assert(!readable_within(serve(), 0));
	ck_assert_int_ne(bash(ESCAPE).status, 0);
}

START_TEST(cd_lasts_as_it_does_in_the_agent)
{
	const char *odd = "ws/sub/$(touch escaped)'\n";

	begin();
	ck_assert_int_eq(bash("set -eu; cd sub; exit 3").status, 3);
	assert_succeeded(bash("(cd deep); bash -c 'cd deep'"));
	assert_in("{}", "ws/sub");
	shell(line_for("{\"tool_input\": {\"run_in_background\": true}}", "cd deep"));
	assert_in("{\"tool_name\": \"Monitor\"}", "ws/sub");
	assert_in("{\"agent_id\": \"1\"}", "ws");
	assert_in("{\"turn_id\": \"1\"}", "ws");
	MUST(setenv("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1", 1) == 0);
	assert_in("{}", "ws");
	MUST(unsetenv("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR") == 0);
	make_dir(scratch(odd));
	assert_succeeded(bash("cd ./\\$*"));
	assert_in("{}", odd);
	ck_assert_str_eq(shell("find .. -name escaped").out, "");

	cwd = "ws/sub/deep";
	assert_in("{}", cwd);
	cwd = "ws";
	assert_in("{}", cwd);
}

START_TEST(cd_leads_neither_out_of_the_project_nor_to_another_folder)
{
	begin();
	assert_succeeded(bash("cd sub"));
	assert_contains(bash("cd ../../outside").err, "only inside the project");
	assert_in("{}", "ws");
	assert_contains(bash("trap 'echo $PWD/../outside >&41' EXIT").err, "only inside");
	assert_succeeded(bash("cd sub/deep"));
	MUST(rmdir("sub/deep") == 0);
	make_link("../../outside", "sub/deep");
	assert_contains(bash("echo >ran").err, "did not run");
	ck_assert(!exists("ran") && !exists("../outside/ran"));
	assert_in("{}", "ws");
}

START_TEST(the_shell_gets_its_text_and_its_start_up_file)
{
	const char *command = "echo \"$BASH_EXECUTION_STRING\" $FROM_FILE $BASH_ENV; cd sub";

	begin();
	write_file("it's", "FROM_FILE=read\n");
	MUST(setenv("BASH_ENV", scratch("ws/it's"), 1) == 0);
	ck_assert_str_eq(bash(command).out, format("%s read %s\n", command, scratch("ws/it's")));
	assert_in("{}", "ws/sub");
}

/* As an agent ends a command that takes too long. */
START_TEST(a_signal_ends_the_command_and_not_the_server)
{
	begin();
	const int liveness = serve();

	MUST(rename("liveness", "first") == 0);
	const int own = make_liveness_fifo();
	const pid_t pid = start_session(
		SHELL(line_for(
			"{}", HOLD_LIVENESS_FIFO
			"cd sub; sh -c 'trap \": >../told; exit\" TERM; : >../began; " AWAIT_GO
			"'")),
		NULL);

	await_path("began");
	MUST(kill(-pid, _i ? SIGKILL : SIGTERM) == 0);
	raw_status(pid);
	ck_assert(readable_within(own, PATIENCE_MS) && !readable_within(liveness, 0));
	ck_assert(_i || exists("told"));
	assert_in("{}", "ws");
}

START_TEST(the_reminder_tells_what_lasts)
{
	begin();
	write_event(json_pack("{s:s,s:s,s:s}", "hook_event_name", "UserPromptSubmit", "session_id",
			      id, "prompt", "hello"));
	const char *text =
		member_text(answer_of(hook(HOST_OPTIONS), "UserPromptSubmit"), "additionalContext");

	assert_contains(text, "share one sandbox");
	assert_contains(text, "outside the sandbox");
	assert_lacks(text, "ends with it");
	assert_blocks(submit("{\"session_id\": 1}", "true"), "session_id");
	id = format("%0257d", 0);
	assert_blocks(submit("{}", "true"), "longer");
}

TEST_MAIN(ONCE(a_server_lasts_until_its_conversation_ends),
	  ONCE(first_commands_at_once_share_one_sandbox),
	  EACH(a_changed_policy_ends_the_sandbox, tighter),
	  ONCE(a_policy_in_a_pipe_is_not_read_twice),
	  ONCE(a_policy_that_refuses_the_shell_ends_the_sandbox),
	  ONCE(ordinary_work_keeps_the_sandbox_and_its_advice),
	  ONCE(a_sandbox_that_was_killed_is_replaced),
	  ONCE(a_sandbox_whose_end_is_never_told_stops_when_idle),
	  ONCE(where_no_sandbox_can_be_kept_each_command_has_its_own),
	  ONCE(the_stated_risk_gets_its_back_end), ONCE(cd_lasts_as_it_does_in_the_agent),
	  ONCE(cd_leads_neither_out_of_the_project_nor_to_another_folder),
	  ONCE(the_shell_gets_its_text_and_its_start_up_file),
	  TIMES(a_signal_ends_the_command_and_not_the_server, 2),
	  ONCE(the_reminder_tells_what_lasts))
