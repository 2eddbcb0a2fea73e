/* SPDX-License-Identifier: MIT */
/* Reading a policy from YAML or JSON. */
#include <stdlib.h>

#include "support/owned.h"

static const sbx_exec_env *transform_under(const sbx_policy *policy)
{
	return owned_transform(owned_manager(policy), owned_spec(ARGV("true")));
}

static const char *const spellings[] = {
	"version: 1\n"
	"mode: read-only # a comment\n"
	"limits:\n"
	"  timeout: 90s\n"
	"env:\n"
	"  drop:\n"
	"    - FIRST\n"
	"    - SECOND\n"
	"  set:\n"
	"    GREETING: caf\xc3\xa9\n",

	"sandbox:\n"
	"  mode: 'read-only'\n"
	"  limits: {timeout: 90}\n"
	"  env: {drop: [FIRST, SECOND], set: {GREETING: caf\xc3\xa9}}\n",

	"---\n"
	"mode: read-only\r\n"
	"limits.timeout: 1.5m\r\n"
	"env.drop: [FIRST, SECOND]\r\n"
	"env.set: {GREETING: caf\xc3\xa9}\r\n",

	"{\"version\":1,\"mode\":\"read-only\",\"debug\":false,\"limits\":{\"timeout\":90},"
	"\"env\":{\"drop\":[\"FIRST\",\"SECOND\"],\"set\":{\"GREETING\":\"caf\\u00e9\"}}}",

	"{\n"
	"\t\"sandbox\": {\n"
	"\t\t\"mode\": \"read-only\",\n"
	"\t\t\"limits\": {\"timeout\": \"90s\"},\n"
	"\t\t\"env\": {\"drop\": [\"FIRST\", \"SECOND\"], \"set\": {\"GREETING\": "
	"\"caf\xc3\xa9\"}}\n"
	"\t}\n"
	"}\n",
};

static void check_spelling(const sbx_policy *policy)
{
	MUST(setenv("FIRST", "1", 1) == 0 && setenv("SECOND", "2", 1) == 0);

	const sbx_exec_env *env = transform_under(policy);
	const char *const *variables = sbx_exec_env_command_env(env);

	ck_assert_int_eq(sbx_exec_env_timeout(env), 90000);
	ck_assert_pstr_eq(value_in(variables, "SANDBOX_MODE"), "read-only");
	ck_assert_pstr_eq(value_in(variables, "GREETING"), "caf\xc3\xa9");
	ck_assert_ptr_null(value_in(variables, "FIRST"));
	ck_assert_ptr_null(value_in(variables, "SECOND"));
}

START_TEST(every_spelling_means_the_same)
{
	sbx_policy *loaded = NULL;

	check_spelling(owned_policy(spellings[_i]));
	write_file("../outside/policy", spellings[_i]);
	OK(sbx_policy_load("../outside/policy", &loaded, &err));
	check_spelling(loaded);
	sbx_policy_free(loaded);
}
END_TEST

static const char *const blanks[] = {"",	   "# nothing\n", "{}", "sandbox: {}",
				     "version: 1", "deny: []"};

START_TEST(a_blank_policy_is_the_default)
{
	const sbx_exec_env *env = transform_under(owned_policy(blanks[_i]));
	const char *const *variables = sbx_exec_env_command_env(env);

	ck_assert_pstr_eq(value_in(variables, "SANDBOX_MODE"), "workspace-write");
	ck_assert_pstr_eq(value_in(variables, "SANDBOX_NETWORK_DISABLED"), "1");
	ck_assert_int_eq(sbx_exec_env_timeout(env), 0);
}
END_TEST

START_TEST(json_may_escape_any_character)
{
	/* This is how Python's json.dumps() writes an emoji, and YAML has no surrogate pairs. */
	const sbx_exec_env *env = transform_under(
		owned_policy("{\"env\": {\"set\": {\"FACE\": \"\\ud83d\\ude00 \\/\"}}}"));

	ck_assert_pstr_eq(value_in(sbx_exec_env_command_env(env), "FACE"), "\xf0\x9f\x98\x80 /");
}
END_TEST

START_TEST(setting_a_list_adds_to_the_files)
{
	sbx_policy *policy = owned_policy("mode: read-only\nlimits.timeout: 90\nenv.drop: [FIRST]");

	OK(sbx_policy_set(policy, "env.drop", "SECOND", &err));
	OK(sbx_policy_set(policy, "env.set", "GREETING=caf\xc3\xa9", &err));
	check_spelling(policy);
}
END_TEST

/* Each mistake is on the third line. */
static const struct {
	const char *text, *key, *cause;
} mistakes[] = {
	{"mode: sideways", "mode", "sideways"},
	{"netwrok: on", "netwrok", "network"},
	{"limits: {memory: lots}", "limits.memory", "lots"},
	{"limits: {memroy: 1G}", "limits.memroy", "limits.memory"},
	{"sandbox: {limits: {timeout: soon}}", "limits.timeout", "soon"},
	{"{\"env\": {\"inherit\": \"some\"}}", "env.inherit", "some"},
	{"version: 2", "version", "2"},
	{"mode: [read-only]", "mode", ""},
	{"mode: {a: b}", "mode", ""},
	{"mode:", "mode", ""},
	{"limits: low", "limits", ""},
	{"deny: [[a]]", "deny", ""},
	{"deny: [{a: b}]", "deny", ""},
	{"deny: [\"a\\0b\"]", "deny", "NUL"},
	{"env: {set: {A: [b]}}", "env.set", ""},
	{"{network: off, network: on}", "network", ""},
	{"mode: a: b", "", ""},
	{"deny: *nowhere", "", ""},
	{"- mode", "", ""},
	{"just words", "", ""},
};

START_TEST(a_mistake_names_key_line_and_cause)
{
	const char *text = format("# one\n# two\n%s\n", mistakes[_i].text);
	const char *key = mistakes[_i].key, *cause = mistakes[_i].cause;
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse(text, &policy, &err), SBX_EPOLICY, key, "line 3", cause);
	write_file("bad.yaml", text);
	FAILS(sbx_policy_load("bad.yaml", &policy, &err), SBX_EPOLICY, key, "bad.yaml: line 3",
	      cause);
	ck_assert_ptr_null(policy);
}
END_TEST

START_TEST(the_line_is_that_of_the_bad_item)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse("waive:\n  - read\n  - write\n  - wrong\n", &policy, &err),
	      SBX_EPOLICY, "waive", "line 4", "wrong");
}
END_TEST

/* Reading a part of any of these would drop a rule in silence. */
static const char *const partial[] = {
	"network: off\n---\ndeny: [.env]\n",
	"deny: [.env]\nsandbox: {network: off}\n",
	"{\"network\": \"off\"} {\"deny\": [\".env\"]}",
	"deny: [.env",
	"deny: &loop [*loop]",
	"&loop {limits: *loop}",
};

START_TEST(a_text_is_read_whole_or_refused)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse(partial[_i], &policy, &err), SBX_EPOLICY, "");
}
END_TEST

START_TEST(a_file_that_cannot_be_read_is_named)
{
	sbx_policy *policy = NULL;

	make_dir("folder");
	FAILS(sbx_policy_load("absent.yaml", &policy, &err), SBX_EPOLICY, "absent.yaml",
	      "No such file");
	FAILS(sbx_policy_load("folder", &policy, &err), SBX_EPOLICY, "folder", "directory");
	ck_assert_ptr_null(policy);
}
END_TEST

START_TEST(a_nul_does_not_cut_a_file_short)
{
	sbx_policy *policy = NULL;

	assert_succeeded(run_command(
		UNCONFINED, "", SHELL("printf 'network: off\\n\\000deny: [.env]\\n' >nul.yaml")));
	FAILS(sbx_policy_load("nul.yaml", &policy, &err), SBX_EPOLICY, "nul.yaml");
}
END_TEST

TEST_MAIN(EACH(every_spelling_means_the_same, spellings),
	  EACH(a_blank_policy_is_the_default, blanks), ONCE(json_may_escape_any_character),
	  ONCE(setting_a_list_adds_to_the_files),
	  EACH(a_mistake_names_key_line_and_cause, mistakes),
	  ONCE(the_line_is_that_of_the_bad_item), EACH(a_text_is_read_whole_or_refused, partial),
	  ONCE(a_file_that_cannot_be_read_is_named), ONCE(a_nul_does_not_cut_a_file_short))
