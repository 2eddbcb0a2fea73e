/* SPDX-License-Identifier: MIT */
/* sbx hook and sbx_check_tool(): files, searches and URLs. Nothing is opened or fetched. */
#include "test_hook.h"

#define RULES "--deny .env --deny '**/*.pem' --deny ../outside/vault --protect locked "

static void furnish(void)
{
	static const char *const files[] = {".env",
					    "locked",
					    "src/a.c",
					    "src/deep/b.c",
					    "keys/old/k.pem",
					    ".git/config",
					    "../outside/vault/key",
					    "../outside/open/file",
					    "../outside/home/file",
					    NULL};

	for (size_t i = 0; files[i]; i++)
		write_file(files[i], "text\n");
	make_link("../.env", "links/env");
	make_link("../../outside/new", "links/dangling");
	make_link("../../outside/open", "links/open");
	make_link("../src/deep", "links/deep");
	make_link("src/deep", "deep");
	make_link("../../../outside", "far/down/out");
	make_link("../src", "tame/src");
	make_link(".", "tame/circle");
	make_link("nowhere", "tame/dangling");
	MUST(setenv("HOME", scratch("outside/home"), 1) == 0);
}

static const struct {
	const char *options, *tool, *key, *value, *reason;
} calls[] = {
	{RULES, "Read", "file_path", "src/a.c", NULL},
	{RULES, "Read", "file_path", "locked", NULL},
	{"", "Read", "file_path", "~/.aws/credentials", ":secrets is hidden"},
	{"--set expose=~/.aws", "Read", "file_path", "~/.aws/credentials", NULL},
	{"", "Write", "file_path", ".claude/settings.json", ":autorun"},
	{"--write .claude/settings.json", "Write", "file_path", ".claude/settings.json", NULL},
	{RULES, "Read", "file_path", ".env", "deny: .env"},
	{RULES, "Read", "file_path", "missing/../.env", "deny: .env"},
	{RULES, "Read", "file_path", "links/env", "deny: .env"},
	{RULES, "Read", "file_path", "links/open/../vault/key", "outside/vault"},
	{RULES, "Read", "file_path", "deep/../.env", "deny: .env"},
	{RULES, "Read", "file_path", "~/../vault/key", "outside/vault"},
	{RULES, "NotebookRead", "notebook_path", ".env", "deny: .env"},
	{RULES, "LSP", "filePath", ".env", "deny: .env"},
	{RULES, "view_image", "path", ".env", "deny: .env"},
	{RULES, "view_image", "path", "locked", NULL},
	{RULES, "Workflow", "scriptPath", ".env", "deny: .env"},
	{RULES, "Workflow", "name", ".env", NULL},
	{RULES, "Write", "file_path", "new/folder/file", NULL},
	{RULES, "Write", "file_path", "/dev/null", NULL},
	{RULES, "Write", "file_path", "new.pem", "*.pem"},
	{RULES, "Write", "file_path", "links/dangling", "outside/new"},
	{RULES, "Write", "file_path", "~/file", "home/file"},
	{RULES, "Write", "file_path", ".git/hooks/pre-commit", "git: read-only"},
	{RULES, "Edit", "file_path", "src/a.c", NULL},
	{RULES, "Edit", "file_path", "locked", "protect: locked"},
	{RULES, "MultiEdit", "file_path", "locked", "protect: locked"},
	{RULES, "NotebookEdit", "notebook_path", "locked", "protect: locked"},
	{"--set audit=log", "Write", "file_path", "log", "always protected"},
	{"--mode read-only", "Write", "file_path", "src/a.c", "no entry covers it"},
	{"--read .", "Read", "file_path", "../outside/open/file", "no entry covers it"},

	/* A command has its own of these, and a tool would get the host's. */
	{"", "Read", "file_path", "/proc/self/environ", "hides"},
	{"", "Read", "file_path", "/proc/self/cwd/src/a.c", "hides"},
	{"", "Write", "file_path", "/dev/shm/sbx-hook-test", "hides"},
	{"--set tmp=private", "Write", "file_path", "/tmp/sbx-hook-test", "hides"},
	{"--set tmp=private", "Write", "file_path", "src/a.c", NULL},
	{"--set tmpfs=src/deep", "Write", "file_path", "links/deep/b.c", "hides"},
	{"--set tmpfs=src/deep", "Grep", "path", "src", "hides"},
	{"--mode danger-full-access", "Write", "file_path", "../outside/open/file", NULL},

	{RULES, "Grep", "path", "src", NULL},
	{RULES, "Grep", "path", "src/a.c", NULL},
	{RULES, "Grep", "path", "tame", NULL},
	{RULES "--deny src/missing", "Grep", "path", "src", NULL},
	{RULES, "Grep", "pattern", "word", "deny: .env"},
	{RULES, "Grep", "path", "", "deny: .env"},
	{RULES, "Grep", "path", ".env", "deny: .env"},
	{RULES, "Grep", "path", "keys", "k.pem"},
	{RULES, "Grep", "path", "../outside", "outside/vault"},
	{RULES, "Grep", "path", "far", "far/down/out"},
	{RULES, "LS", "path", "../outside/vault", "outside/vault"},
	{"", "Grep", "pattern", "word", NULL},
	{"--set expose=:secrets", "Grep", "path", "/", "/proc"},
	{"--read src", "Grep", "path", "..", "no entry covers it"},
	{"--set hermetic=true", "Grep", "path", "..", "hides"},
	{"--set hermetic=true", "Grep", "path", "src", NULL},

	{RULES, "Glob", "pattern", "src/**/*.{c,h}", NULL},
	{RULES, "Glob", "pattern", "src/{a,deep/b}..c", NULL},
	{RULES, "Glob", "pattern", "../outside/open/*", NULL},
	{RULES, "Glob", "pattern", "**/*.c", "deny: .env"},
	{RULES, "Glob", "pattern", "src", "deny: .env"},
	{RULES, "Glob", "pattern", "src/", "deny: .env"},
	{RULES, "Glob", "pattern", "src/../../outside/v*/*", "outside/vault"},
	{RULES, "Glob", "pattern", "~/../vault/*", "outside/vault"},

	{"", "WebFetch", "url", "https://first.test/", "network: off"},
	{"--network on", "WebFetch", "url", "https://first.test/", NULL},
	{"--network on", "WebFetch", "url", "https://b\u00fccher.test/", NULL},
#define HOSTS "--set hosts=first.test:443 --set 'hosts=*.second.test'", "WebFetch", "url"
	{HOSTS, "https://first.test", NULL},
	{HOSTS, "HTTPS://First.Test.:443/a@b\\c", NULL},
	{HOSTS, "http://me:word@a.second.test:8080/", NULL},
	{HOSTS, "http://first.test/", "first.test:80"},
	{HOSTS, "https://first.test@other.test/", "other.test:443"},
	{HOSTS, "https://first.test:443@other.test/", "other.test:443"},
	{HOSTS, "https://other.test#@first.test/", "other.test:443"},
	{HOSTS, "https://other.test?@first.test/", "other.test:443"},
	{HOSTS, "https://first.test.other.test/", "other.test:443"},
	{HOSTS, "https://[2001:db8::1]/", "[2001:db8::1]:443"},

	{RULES, "TodoWrite", "todos", ".env", NULL},
	{RULES, "update_plan", "plan", ".env", NULL},
	{RULES, "collaborationspawn_agent", "message", ".env", NULL},
	{RULES "--pass Other --pass 'mcp__notes__*'", "mcp__notes__add", "path", ".env", NULL},
	{RULES "--pass '*'", "Read", "file_path", ".env", "deny: .env"},
};

START_TEST(a_call_is_answered_by_the_policy)
{
	furnish();
	assert_answer(call(calls[_i].options, calls[_i].tool, calls[_i].key, calls[_i].value),
		      calls[_i].reason);
}
END_TEST

static const struct {
	const char *tool, *key, *value, *complaint;
} unclear[] = {
	{"Read", "file_path", "", "empty"},
	{"Read", "file_path", " .env", "white space"},
	{"Read", "file_path", ".env\n", "white space"},
	{"Read", "file_path", ".env\u00a0", "white space"},
	{"Read", "file_path", "\ufeff.env", "white space"},
	{"Read", "file_path", ".env\ufeff", "white space"},
	{"Read", "path", ".env", "file_path"},
	{"NewTool", "file_path", "src/a.c", "NewTool"},
	{"NewTool", "script", "true", "--pass"},
	{"mcp__shell__run", "cmd", "true", "mcp__shell__run"},
	{"EnterWorktree", "name", "new", "EnterWorktree"},
	{"PowerShell", "command", "Get-Date", "use Bash"},
	{"Monitor", "script", "true", "command"},
	{"Monitor", "ws", "wss://first.test/", "url"},
	{"Glob", "pattern", "src/*/../../*", "cannot tell"},
	{"Glob", "pattern", "src/..", "cannot tell"},
	{"Glob", "pattern", "src/{deep,..}/*", "cannot tell"},
	{"Glob", "pattern", "src/.{.,x}/*", "cannot tell"},
	{"Glob", "pattern", "src/\\.[.]/*", "cannot tell"},
	{"Glob", "pattern", "{src,/etc}/*", "cannot tell"},
	{"Glob", "pattern", "{,x}/etc/*", "cannot tell"},
	{"WebFetch", "url", "first.test", "http"},
	{"WebFetch", "url", "file:///first.test", "http"},
	{"WebFetch", "url", "https:///first.test", "host"},
	{"WebFetch", "url", "https://other.test\\@first.test/", "host"},
	{"WebFetch", "url", "https://a@other.test@first.test/", "host"},
	{"WebFetch", "url", "https://other.test\t.first.test/", "host"},
	{"WebFetch", "url", "https://other.test%2f.first.test/", "host"},
	{"WebFetch", "url", "https://*.first.test/", "host"},
	{"WebFetch", "url", "https://first.test:99999/", "host"},
};

START_TEST(a_target_that_could_mean_two_things_blocks)
{
	assert_blocks(call("--set hosts=first.test --set 'hosts=*.first.test'", unclear[_i].tool,
			   unclear[_i].key, unclear[_i].value),
		      unclear[_i].complaint);
}
END_TEST

START_TEST(paths_start_at_the_events_directory_and_rules_do_not)
{
	furnish();
	write_call("ws/src", "Read", json_pack("{s:s}", "file_path", "../.env"));
	assert_answer(hook(RULES), "deny: .env");
	write_call("ws/src", "Grep", json_pack("{s:s,s:n}", "pattern", "word", "path"));
	assert_answer(hook(RULES), NULL);
	write_call("outside", "Write", json_pack("{s:s}", "file_path", "file"));
	assert_answer(hook(RULES), "outside/file");
	write_call("outside", "Write", json_pack("{s:s}", "file_path", "../ws/file"));
	assert_answer(hook(RULES), NULL);
}
END_TEST

START_TEST(the_workspace_stays_when_the_hook_starts_elsewhere)
{
	static const char moved[] = "cd ../outside && %s \"$SBX\" hook %s <event.json";

	write_call("outside", "Write", json_pack("{s:s}", "file_path", "file"));
	assert_answer(shell(format(moved, "", "")), NULL);
	assert_answer(shell(format(moved, "CLAUDE_PROJECT_DIR=../ws", "")), "outside/file");
	assert_answer(shell(format(moved, "CLAUDE_PROJECT_DIR=.", "--directory ../ws")),
		      "outside/file");
}
END_TEST

START_TEST(an_absolute_pattern_overrides_the_path)
{
	furnish();
	write_call("ws", "Glob",
		   json_pack("{s:s,s:s}", "path", "src", "pattern", scratch("outside/vault/*")));
	assert_answer(hook(RULES), "outside/vault");
	write_call("ws", "Glob", json_pack("{s:s}", "pattern", scratch("ws/src/*.c")));
	assert_answer(hook(RULES), NULL);
}
END_TEST

START_TEST(a_pattern_narrows_a_search_only_from_the_events_directory)
{
	furnish();
	/* With these arguments, ripgrep lists keys/old/k.pem. */
	write_call("ws", "Glob", json_pack("{s:s,s:s}", "path", "keys", "pattern", "keys/old/*"));
	assert_answer(hook(RULES), "k.pem");
	write_call("ws", "Glob", json_pack("{s:s,s:s}", "path", "src", "pattern", "deep/*"));
	assert_answer(hook(RULES), NULL);
	write_call(
		"ws", "Glob",
		json_pack("{s:s,s:s}", "path", format("%s/", scratch("ws")), "pattern", "src/*"));
	assert_answer(hook(RULES), NULL);
}
END_TEST

START_TEST(a_link_named_like_the_home_folder_is_judged_too)
{
	furnish();
	assert_answer(call(RULES, "Read", "file_path", "~/key"), NULL);
	make_link("../outside/vault", "~");
	assert_answer(hook(RULES), "outside/vault");
}
END_TEST

START_TEST(a_host_can_ask_for_itself)
{
	sbx_manager *manager = owned_manager(owned_policy("deny: [src/deep]"));
	sbx_verdict *verdict = NULL;

	furnish();
	FAILS(sbx_check_tool(manager, (sbx_tool)99, NULL, "src", &verdict, &err), SBX_EINVAL,
	      "tool");
	FAILS(sbx_check_tool(manager, SBX_TOOL_READ, NULL, NULL, &verdict, &err), SBX_EINVAL,
	      "NULL");
	OK(sbx_check_tool(manager, SBX_TOOL_SEARCH, "src", ".", &verdict, &err));
	ck_assert(!sbx_verdict_allowed(verdict));
	ck_assert_str_eq(sbx_verdict_target(verdict), scratch("ws/src/deep"));
	OK(sbx_audit_verdict(manager, verdict, "search", &err));
	sbx_verdict_free(verdict);

	make_link("../locked", "keys/link");
	OK(sbx_check_tool(manager, SBX_TOOL_SEARCH, NULL, "keys", &verdict, &err));
	ck_assert(sbx_verdict_allowed(verdict));
	ck_assert_str_eq(sbx_verdict_target(verdict), scratch("ws/keys"));
	sbx_verdict_free(verdict);
}
END_TEST

TEST_MAIN(EACH(a_call_is_answered_by_the_policy, calls),
	  EACH(a_target_that_could_mean_two_things_blocks, unclear),
	  ONCE(paths_start_at_the_events_directory_and_rules_do_not),
	  ONCE(the_workspace_stays_when_the_hook_starts_elsewhere),
	  ONCE(an_absolute_pattern_overrides_the_path),
	  ONCE(a_pattern_narrows_a_search_only_from_the_events_directory),
	  ONCE(a_link_named_like_the_home_folder_is_judged_too), ONCE(a_host_can_ask_for_itself))
