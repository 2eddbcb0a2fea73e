/* SPDX-License-Identifier: MIT */
/* sbx_explain() and sbx explain. */
#include <stdlib.h>

#include "support/home.h"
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
	{"read: [':system', data]", "programs and libraries, data", "read any file"},
	{"deny: [':secrets', '**/*.pem']", "~/.aws), **/*.pem", ":secrets"},
	{"protect: [a, b]", "writable path: a, b", "Neither"},
	{"git: commit", "You can commit", ".git is read-only"},
	{"", "only what was made from this workspace", "after all"},
	{"tmp: shared", "write in the workspace and /tmp.", "made from this workspace"},
	{"expose: ':secrets'", "after all: the usual credential files", "hidden"},
	{"", "agents' settings", "the files that other programs run"},
	{"write: ':autorun'", "the files that other programs run", "agents' settings"},
	{"tmp: none", "write in the workspace.", "/tmp"},
	{"tmp: private", "empty /tmp", "and /tmp"},
	{"network: on", "The network is on", "out of reach"},
	{"hosts: [a.test, '*.b.test:443']", "a.test, *.b.test:443", "nothing can be downloaded"},
	{"{network: on, hosts: [a.test], waive: network}", "not enforced here: a.test", "is off"},
	{"{backend: none, network: off, waive: network}", "The network is on", "is off"},
	{"{backend: none, deny: a, waive: [read, protect]}", "not enforced here: a", "Neither"},
	{"{backend: ulimit, commands.deny: a, waive: commands}", "not enforced here: a", "may not"},
	{"{backend: none, limits.memory: 1G, waive: limits}", "limits.memory\n", "Limit on"},
	{"{deny: a, waive: [read, protect]}", "Neither readable nor writable: a", "enforced"},
	{"loopback: none", "Not even localhost", "out of reach"},
	{"mounts: [{source: /usr, target: in}]", "/usr at in, read-only", "in, writable"},
	{"commands.deny: [curl, ssh]", "may not run: curl, ssh", "Limit"},
	{"limits.preset: low", "running time: 30 s\n", "CPU time"},
	{"limits: {preset: low, memory: 1.5G}", "memory: 1536 MiB", "256"},
	{"limits.timeout: 50ms", "running time: 0.05 s", "memory"},
	{"env: {keep: [API_KEY], set: {WORD: unsaid}}", "kept: API_KEY", "unsaid"},
	{"deny: [\"./a\\n- b\"]", "a\\x0a- b", "\n- b"},
	{"{\"type\": \"workspace-write\", \"exclude_slash_tmp\": true}", "in the workspace.",
	 "/tmp"},
	{"{\"type\": \"workspace-write\"}", "folder: .agents, .codex\n", ".bashrc"},
	{"{\"type\": \"read-only\"}", "not writable", ".codex"},
	{"{\"filesystem\": {\"allowWrite\": [\".\"]}}", ".mcp.json", "not writable"},
	{"{\"filesystem\": {\"denyRead\": [\"a\"], \"allowRead\": [\"a/b\"]}}", "an exception",
	 ".mcp.json"},
};

START_TEST(it_names_what_is_hidden_on_this_machine)
{
	set_home("home");
	write_file("../home/.aws/credentials", TOKEN);
	write_file("../home/.npmrc", TOKEN);
	write_file(".mcp.json", "{}");
	assert_contains(explain(""), "~/.aws\n");
	assert_contains(explain(""), "~/.npmrc\n");
	assert_contains(explain(""), "because they are run: .mcp.json\n");
	assert_lacks(explain(""), "~/.kube");
	assert_lacks(explain("expose: ~/.aws/"), "~/.aws\n");
}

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

START_TEST(a_share_of_the_cpus_is_claimed_only_where_it_holds)
{
	const char *policy = "limits.preset: low";
	const bool skipped =
		strstr(as_lines(sbx_exec_env_warnings(owned_env(policy, owned_spec(ARGV("true"))))),
		       "limits.cpus");

	assert_contains(explain(policy),
			skipped ? "Not enforced here: limits.cpus" : "CPUs: 0.5\n");
	assert_lacks(explain(policy), skipped ? "CPUs" : "enforced");
}
END_TEST

START_TEST(a_policy_that_is_refused_is_not_explained)
{
	char *text = NULL;

	FAILS(sbx_explain(owned_manager(owned_policy("sandbox: {enabled: false, deny: a}")), &text,
			  &err),
	      SBX_EUNSUPPORTED, "enabled: false", "read");
}
END_TEST

START_TEST(check_says_so_where_a_rule_is_not_enforced)
{
	const char *rules = "deny: a\nwaive: [read, protect]";

	for (int backend = 0; backend < BACKENDS; backend++) {
		sbx_verdict *verdict = NULL;

		write_file("a", "");
		OK(sbx_check(owned_manager(owned_policy(on_backend(backend, rules))), SBX_OP_READ,
			     "a", &verdict, &err));
		ck_assert(!sbx_verdict_allowed(verdict));
		ck_assert_msg(!strstr(sbx_verdict_rule(verdict), "not enforced") ==
				      (sbx_result_status(owned_script(on_backend(backend, rules),
								      "cat a")) != 0),
			      "%s", sbx_verdict_rule(verdict));
		sbx_verdict_free(verdict);
	}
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

TEST_MAIN(ONCE(it_names_what_is_hidden_on_this_machine),
	  ONCE(a_share_of_the_cpus_is_claimed_only_where_it_holds),
	  ONCE(a_policy_that_is_refused_is_not_explained),
	  ONCE(check_says_so_where_a_rule_is_not_enforced),
	  EACH(the_text_follows_the_policy, cases), ONCE(the_command_prints_the_same),
	  ONCE(each_temporary_folder_is_named_once_if_writable), ONCE(a_failure_is_125))
