/* SPDX-License-Identifier: MIT */
/* sbx hook: failures, templates, the reminder, the audit log and the settings. */
#include "test_hook.h"

#include <signal.h>

#include "support/live.h"

#define CALL "{\"hook_event_name\": \"PreToolUse\", \"cwd\": \"/\", "
#define READ CALL "\"tool_name\": \"Read\", \"tool_input\": "

static const struct {
	const char *text, *complaint;
} bad_events[] = {
	{"", "JSON"},
	{"[]", "object"},
	{READ "{\"file_path\": \"a\"}", "JSON"},
	{READ "{\"file_path\": \"a\"}} {}", "JSON"},
	{READ "{\"file_path\": \"a\", \"file_path\": \"b\"}}", "duplicate"},
	{READ "{\"file_path\": \"a\\u0000b\"}}", "NUL"},
	{READ "{\"file_path\": \"a\xff\"}}", "JSON"},
	{READ "{\"file_path\": \"a\\ud80", "JSON"},
	{READ "{\"file_path\": \"a\\ud80x\"}}", "JSON"},
	{READ "{\"file_path\": \"a\\", "JSON"},
	{"\ufeff", "JSON"},
	{READ "{\"file_path\": [\"a\"]}}", "file_path"},
	{READ "\"a\"}", "tool_input"},
	{CALL "\"tool_input\": {}}", "tool_name"},
	{CALL "\"tool_name\": \"Bash\", \"tool_input\": {}}", "command"},
	{CALL "\"tool_name\": \"Grep\", \"tool_input\": {\"path\": 1}}", "path"},
	{"{\"hook_event_name\": \"PreToolUse\", \"cwd\": \".\", \"tool_name\": \"Grep\", "
	 "\"tool_input\": {}}",
	 "cwd"},
	{"{}", "hook_event_name"},
	{"{\"hook_event_name\": \"Stop\"}", "Stop"},
	{"{\"hook_event_name\": \"UserPromptSubmit\"}", "prompt"},
};

START_TEST(bad_input_blocks)
{
	write_file(EVENT, bad_events[_i].text);
	assert_blocks(hook(""), bad_events[_i].complaint);
}
END_TEST

/* The name as JSON spells it, and the file that JavaScript opens for it. */
static const struct {
	const char *spelled, *file;
} odd_names[] = {
	{"a\\ud800", "a\ufffd"},
	{"a\\uDFFFb", "a\ufffdb"},
	{"\\ude00\\ud83d", "\ufffd\ufffd"},
	{"\\ud83d\\ud83d\\ude00\\ude00", "\ufffd\U0001F600\ufffd"},
	{"\\ud800\\u0041", "\ufffdA"},
	{"\\ud7ff\\ue000", "\ud7ff\ue000"},
	{"\\\\ud800", "\\ud800"},
	{"a\\ufeffb", "a\ufeffb"},
};

START_TEST(a_byte_order_mark_and_a_lone_surrogate_are_read)
{
	static const char event[] = "\ufeff" CALL "\"tool_name\": \"%s\", \"tool_input\": "
				    "{\"%s\": \"%s%s\", \"content\": \"\\udc00\"}}";
	const char *folder = format("%s/", scratch("ws")), *spelled = odd_names[_i].spelled;

	write_file(EVENT, format(event, "Write", "file_path", folder, spelled));
	assert_no_answer(hook("--deny secret"));
	write_file("secret", "");
	make_link("secret", odd_names[_i].file);
	assert_contains(reason_of(hook("--deny secret")), "deny: secret");

	write_file(EVENT, format(event, "Bash", "command", "echo ", spelled));
	assert_contains(member_text(new_input_of(hook("")), "command"),
			format(" -c 'echo %s';", odd_names[_i].file));
}
END_TEST

#define HOOK "\"$SBX\" hook <" EVENT " "

static const struct {
	const char *script, *complaint;
} failures[] = {
	{HOOK "--no-such-option", "--no-such-option"},
	{HOOK "--policy", "needs a value"},
	{HOOK "operand", "operand"},
	{HOOK "--json", "--json"},
	{HOOK "--json --set no=1", "no"},
	{HOOK "--policy missing", "missing"},
	{HOOK "--policy /dev/null", "regular file"},
	{"echo 'denny: [a]' >policy; " HOOK "--policy policy", "denny"},
	{HOOK "--directory missing", "missing"},
	{HOOK "--workspace missing", "missing"},
	{HOOK "--risk some", "some"},
	{HOOK "--keyword ''", "empty"},
	{HOOK "--refusal ' '", "empty"},
	{HOOK "--agent other", "claude or codex"},
	{HOOK "--agent codex", "form of claude"},
	{HOOK "--refusal '{path}'", "{path}"},
	{HOOK "--reminder '{tool}'", "{tool}"},
	{HOOK "--refusal \"$(printf '\\377')\"", "UTF-8"},
	{HOOK "--deny \"$(printf '\\377')\"", "UTF-8"},
	{HOOK "--set audit=missing/log", "audit"},
	{"(ulimit -f 0; " HOOK "--set audit=log; echo $? >&2) 2>&1 | { read -r a; read -r b; "
	 "echo \"$a\" >&2; exit \"$b\"; }",
	 "audit"},
	{HOOK ">&-", "output"},
	{HOOK ">/dev/full", "output"},
	{HOOK "--print-settings >/dev/full", "output"},
	{"mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; " HOOK ">&4", "output"},
	{HOOK "<&-", "input"},
	{"\"$SBX\" hook </dev/zero", "larger"},
	{"{ cat " EVENT "; printf '\\0'; } | \"$SBX\" hook", "NUL"},
	{"head -c 100000 /dev/zero | tr '\\0' '[' | \"$SBX\" hook", "JSON"},
};

START_TEST(a_failure_blocks)
{
	new_input_of(call("", "Bash", "command", "true"));
	assert_blocks(shell(failures[_i].script), failures[_i].complaint);
}
END_TEST

START_TEST(a_large_file_passes_unless_memory_runs_out)
{
	const size_t size = 12 << 20;
	char *content = defer(free, calloc(1, size));

	memset(content, 'x', size - 1);
	write_call("ws", "Write",
		   json_pack("{s:s,s:s%}", "file_path", "a", "content", content, size));
	assert_no_answer(hook(""));
	if (shell("ulimit -v 20000; \"$SBX\" --version").status != 0)
		skip("this build of sbx cannot start in 20 MB");
	assert_blocks(shell("ulimit -v 20000; " HOOK), "memory");
}
END_TEST

static const int signals[] = {SIGALRM, SIGTERM, SIGSEGV};

START_TEST(a_signal_blocks)
{
	MUST(mkfifo("policy", 0600) == 0);

	pid_t pid = start_session(
		ARGV("/bin/sh", "-c", "exec \"$0\" hook --policy policy 2>said", built("bin/sbx")),
		NULL);
	/* This returns once the hook has come as far as reading its policy. */
	FILE *policy = fopen("policy", "w");

	MUST(policy && kill(pid, signals[_i]) == 0);
	ck_assert_int_eq(wait_status(pid), 2);
	assert_contains(read_file("said"), signals[_i] == SIGALRM ? "in time" : "signal");
	fclose(policy);
}
END_TEST

START_TEST(the_refusal_is_a_template)
{
	const char *reason = reason_of(call("--refusal '{tool}|{target}|{rule}|{grant}|{ a }{}'",
					    "Write", "file_path", "../outside/{tool}"));

	ck_assert_str_eq(reason,
			 format("Write|%s/{tool}|write: no entry covers it|write=%s/|{ a }{}",
				scratch("outside"), scratch("outside")));
	assert_contains(reason_of(hook("--refusal '{rules}'")), "The network is off");
}
END_TEST

static struct ran submit(const char *options, const char *prompt)
{
	write_event(json_pack("{s:s,s:s,s:s}", "hook_event_name", "UserPromptSubmit", "cwd", "/",
			      "prompt", prompt));
	return hook(options);
}

static const char *reminder_of(struct ran ran)
{
	return member_text(answer_of(ran, "UserPromptSubmit"), "additionalContext");
}

START_TEST(the_reminder_is_the_explanation_or_a_template)
{
	const char *rules = shell("\"$SBX\" explain --deny .env").out;

	assert_contains(rules, ".env");
	ck_assert_str_eq(format("%s\n", reminder_of(submit("--deny .env", "hello"))), rules);
	ck_assert_str_eq(reminder_of(submit("--deny .env --reminder 'Mind: {rules}\n'", "hello")),
			 format("Mind: %s", rules));
	assert_no_answer(submit("--reminder ''", "hello"));
}
END_TEST

START_TEST(keywords_limit_the_reminder)
{
	const char *options = "--keyword deploy --keyword 'api key' --reminder Careful";

	ck_assert_str_eq(reminder_of(submit(options, "Now Deploy it")), "Careful");
	ck_assert_str_eq(reminder_of(submit(options, "find the API key")), "Careful");
	assert_no_answer(submit(options, "fix the api"));
}
END_TEST

START_TEST(decisions_go_to_the_audit_log)
{
	const char *options = "--set audit=log --deny .env";

	assert_succeeded(shell("\"$SBX\" run --backend none --set audit=log -- true"));
	assert_no_answer(call(options, "Read", "file_path", "open"));
	reason_of(call(options, "Read", "file_path", ".env"));
	reason_of(call(options, "WebFetch", "url", "https://me:word@first.test/?token"));
	new_input_of(call(options, "Bash", "command", "echo hello"));
	assert_contains(shell("\"$SBX\" audit log --summary").out, "5 records, 2 with denials");
	assert_contains(shell("\"$SBX\" audit log --denied").out,
			"Read .env\n    rule: deny: .env\n");
	assert_contains(shell("\"$SBX\" audit log --outcome allowed").out, "Bash 'echo hello'");

	json_t *record = parse_object(shell("\"$SBX\" audit log --json --command WebFetch").out);

	ck_assert_str_eq(member_json(record, "command"), "[\"WebFetch\",\"first.test:443\"]");
	ck_assert_str_eq(member_text(record, "outcome"), "refused");
	ck_assert_str_eq(member_text(record, "cwd"), scratch("ws"));
	ck_assert_str_eq(member_json(record, "denied"), "true");
	assert_contains(member_json(record, "denials"), "hosts=first.test:443");
	assert_lacks(read_file("log"), "token");
}
END_TEST

static json_t *entry_for(const char *settings, const char *event)
{
	return json_array_get(member(member(parse_object(settings), "hooks"), event), 0);
}

static const char *command_for(const char *settings, const char *event)
{
	return member_text(json_array_get(member(entry_for(settings, event), "hooks"), 0),
			   "command");
}

#define UNGUARDED "\"$SBX\" hook --print-settings --write :autorun "

START_TEST(the_printed_settings_work_from_anywhere)
{
	write_file("my policy", "deny: [.env]\n");

	struct ran ran = shell("HOME=$PWD \"$SBX\" hook --print-settings --policy 'my policy' "
			       "--refusal \"it's {rule}\" --reminder Careful <&-");
	const char *tool = format("cd /; { %s; } <'%s'", command_for(ran.out, "PreToolUse"),
				  scratch("outside/event.json"));

	ck_assert_str_eq(ran.err, "");
	ck_assert_str_eq(shell("ls -A . ../outside").out, ".:\nmy policy\n\n../outside:\n");
	ck_assert_str_eq(member_text(entry_for(ran.out, "PreToolUse"), "matcher"), "*");
	assert_contains(ran.out, "\"onFailure\": \"block\"");
	write_call("ws", "Read", json_pack("{s:s}", "file_path", ".env"));
	ck_assert_str_eq(reason_of(shell(tool)),
			 format("it's %s: line 1: deny: .env", scratch("ws/my policy")));
	submit("", "hello");
	ck_assert_str_eq(reminder_of(shell(format("{ %s; } <" EVENT,
						  command_for(ran.out, "UserPromptSubmit")))),
			 "Careful");
	ck_assert_str_eq(shell(UNGUARDED "--protect .claude").err, "");
	assert_contains(shell(UNGUARDED).err, "--protect .claude");
	assert_contains(shell(UNGUARDED "--protect .claude/settings.json").err, "its own settings");
	assert_contains(
		shell("\"$SBX\" hook --print-settings --workspace .. --protect .claude").err,
		"its own settings");
}
END_TEST

START_TEST(the_printed_settings_block_if_sbx_is_gone)
{
	copy_program(built("bin/sbx"), "sbx");

	struct ran ran =
		shell(format("LD_LIBRARY_PATH='%s' ./sbx hook --print-settings", built("lib")));

	MUST(unlink("sbx") == 0);
	assert_blocks(shell(command_for(ran.out, "PreToolUse")), "sbx");
}
END_TEST

START_TEST(the_settings_for_codex_serve_it_alone)
{
	struct ran ran = shell("\"$SBX\" hook --print-settings --agent codex --pass 'mcp__a__*'");
	const char *tool = format("{ %s; } <" EVENT, command_for(ran.out, "PreToolUse"));

	ck_assert_str_eq(ran.err, "");
	assert_contains(shell(UNGUARDED "--agent codex").err, "--protect .codex");
	assert_lacks(ran.out, "onFailure");
	write_codex_call("mcp__a__b", "path", "file");
	assert_no_answer(shell(tool));
	assert_blocks(hook("--agent claude"), "form of codex");
	write_codex_call("mcp__b__a", "path", "file");
	assert_blocks(shell(tool), "mcp__b__a");
	write_call("ws", "Bash", json_pack("{s:s}", "command", "true"));
	assert_blocks(shell(tool), "form of claude");
}
END_TEST

/* Codex goes ahead after status 2 with no reason. */
START_TEST(the_printed_settings_give_a_reason_if_sbx_gives_none)
{
	copy_program(built("bin/sbx"), "sbx");

	struct ran ran =
		shell(format("LD_LIBRARY_PATH='%s' ./sbx hook --print-settings", built("lib")));

	assert_succeeded(shell("rm sbx && echo 'exit 1' >sbx && chmod +x sbx"));
	assert_blocks(shell(command_for(ran.out, "PreToolUse")), "blocked the call");
}
END_TEST

TEST_MAIN(EACH(bad_input_blocks, bad_events),
	  EACH(a_byte_order_mark_and_a_lone_surrogate_are_read, odd_names),
	  ONCE(the_settings_for_codex_serve_it_alone),
	  ONCE(the_printed_settings_give_a_reason_if_sbx_gives_none),
	  EACH(a_failure_blocks, failures), ONCE(a_large_file_passes_unless_memory_runs_out),
	  EACH(a_signal_blocks, signals), ONCE(the_refusal_is_a_template),
	  ONCE(the_reminder_is_the_explanation_or_a_template), ONCE(keywords_limit_the_reminder),
	  ONCE(decisions_go_to_the_audit_log), ONCE(the_printed_settings_work_from_anywhere),
	  ONCE(the_printed_settings_block_if_sbx_is_gone))
