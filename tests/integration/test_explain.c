/* SPDX-License-Identifier: MIT */
/* sbx_explain() and sbx explain. */
#include <stdlib.h>

#include "support/owned.h"

static const char *explain(const char *policy)
{
	char *text = NULL;
	const char *copy;

	OK(sbx_explain(owned_manager(owned_policy(policy)), &text, &err));
	copy = format("%s", text);
	sbx_string_free(text);
	return copy;
}

static const struct {
	const char *policy, *said, *unsaid;
} cases[] = {
	{"", "write in the workspace and /tmp.", "Limit"},
	{"", "The network is off", "Neither"},
	{"", ".git is read-only", "not confined"},
	{"mode: read-only", "cannot write anywhere", "You can write"},
	{"{mode: read-only, write: [out/]}", "You can write in: out/", "/tmp"},
	{"mode: danger-full-access", "not confined", "network is off"},
	{"mode: external-sandbox", "Another sandbox", "network is on"},
	{"backend: none", "not confined", "cannot write"},
	{"backend: docker", "container", "read any file"},
	{"read: [':system', data]", "programs and libraries, data", "read any file"},
	{"deny: [':secrets', '**/*.pem']", "~/.aws), **/*.pem", ":secrets"},
	{"protect: [a, b]", "writable path: a, b", "Neither"},
	{"git: commit", "You can commit", "read-only"},
	{"tmp: none", "write in the workspace.", "/tmp"},
	{"tmp: private", "empty /tmp", "and /tmp"},
	{"network: on", "The network is on", "out of reach"},
	{"hosts: [a.test, '*.b.test:443']", "a.test, *.b.test:443", "nothing can be downloaded"},
	{"{network: on, hosts: [a.test]}", "The network is on", "a.test"},
	{"loopback: none", "Not even localhost", "out of reach"},
	{"mounts: [{source: /usr, target: in}]", "/usr at in, read-only", "in, writable"},
	{"commands.deny: [curl, ssh]", "may not run: curl, ssh", "Limit"},
	{"limits.preset: low", "running time: 30 s\n- Limit on CPUs: 0.5\n", "CPU time"},
	{"limits: {preset: low, memory: 1.5G}", "memory: 1536 MiB", "256"},
	{"limits.timeout: 50ms", "running time: 0.05 s", "memory"},
	{"env: {keep: [API_KEY], set: {WORD: hidden}}", "kept: API_KEY", "hidden"},
	{"deny: [\"a\\n- b\"]", "a\\x0a- b", "\n- b"},
	{"{\"type\": \"workspace-write\", \"exclude_slash_tmp\": true}", "in the workspace.",
	 "/tmp"},
	{"{\"type\": \"workspace-write\"}", "folder: .agents, .codex\n", ".bashrc"},
	{"{\"type\": \"read-only\"}", "not writable", ".codex"},
	{"{\"filesystem\": {\"allowWrite\": [\".\"]}}", ".mcp.json", "not writable"},
	{"{\"filesystem\": {\"denyRead\": [\"a\"], \"allowRead\": [\"a/b\"]}}", "an exception",
	 ".mcp.json"},
};

START_TEST(the_text_follows_the_policy)
{
	MUST(unsetenv("TMPDIR") == 0);

	const char *text = explain(cases[_i].policy);

	assert_contains(text, scratch("ws"));
	/* The first line is left out, since the workspace's name could hold any word. */
	assert_contains(strchr(text, '\n'), cases[_i].said);
	assert_lacks(strchr(text, '\n'), cases[_i].unsaid);
}
END_TEST

START_TEST(each_temporary_folder_is_named_once_if_writable)
{
	MUST(setenv("TMPDIR", "/var/tmp", 1) == 0);
	assert_contains(explain(""), "workspace and /tmp and /var/tmp.");
	assert_contains(explain("{\"type\": \"workspace-write\", \"exclude_slash_tmp\": true}"),
			"workspace and /var/tmp.");
	assert_contains(
		explain("{\"type\": \"workspace-write\", \"exclude_tmpdir_env_var\": true}"),
		"workspace and /tmp.");
	MUST(setenv("TMPDIR", "/tmp", 1) == 0);
	assert_contains(explain(""), "workspace and /tmp.");
}
END_TEST

static struct ran sbx(const char *arguments)
{
	return run_command(
		UNCONFINED, "",
		ARGV("/bin/sh", "-c", format("\"$0\" explain %s", arguments), built("bin/sbx")));
}

START_TEST(the_command_prints_the_same)
{
	const char *text = explain("deny: [.env]");

	ck_assert_str_eq(sbx("--deny .env").out, text);
	ck_assert_str_eq(
		format("%s\n", member_text(parse_object(sbx("--json --deny .env").out), "text")),
		text);
	assert_contains(
		member_text(parse_object(sbx("--json --deny \"$(printf 'a\\377')\"").out), "text"),
		"a\\xff");
}
END_TEST

START_TEST(a_failure_is_125)
{
	char *text = NULL;

	ck_assert_int_eq(sbx("operand").status, 125);
	ck_assert_int_eq(sbx("--policy missing").status, 125);
	ck_assert_int_eq(sbx(">/dev/full").status, 125);
	FAILS(sbx_explain(NULL, &text, &err), SBX_EINVAL, "manager");
}
END_TEST

TEST_MAIN(EACH(the_text_follows_the_policy, cases), ONCE(the_command_prints_the_same),
	  ONCE(each_temporary_folder_is_named_once_if_writable), ONCE(a_failure_is_125))
