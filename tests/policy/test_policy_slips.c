/* SPDX-License-Identifier: MIT */
/* A value that would match nothing is refused on every way in, and a real name stays usable. */
#include <stdlib.h>

#include "support/owned.h"

static const char *quoted(const char *text)
{
	json_t *string = json_string(text);
	char *json = json_dumps(string, JSON_ENCODE_ANY);

	json_decref(string);
	return defer(free, json);
}

/* Frees the policy. A name that could be real is judged once the workspace is known. */
static int then_manage(int code, sbx_policy **policy, sbx_error **err)
{
	sbx_manager *manager = NULL;

	if (code == 0)
		code = sbx_manager_new(*policy, &manager, err);
	sbx_manager_free(manager);
	sbx_policy_free(*policy);
	*policy = NULL;
	return code;
}

static void assert_refused(const char *key, const char *value, const char *cause)
{
	const struct ran ran = run_command(UNCONFINED, "",
					   ARGV(built("bin/sbx"), "run", "--set",
						format("%s=%s", key, value), "touch", "ran"));
	sbx_policy *policy = make_policy("");

	FAILS(then_manage(sbx_policy_set(policy, key, value, &err), &policy, &err), SBX_EPOLICY,
	      key, cause);
	for (const char *const *text = ARGV(format("%s: %s", key, quoted(value)),
					    format("sandbox:\n  %s:\n    - %s", key, quoted(value)),
					    format("{\"%s\": [%s]}", key, quoted(value)));
	     *text; text++)
		FAILS(then_manage(sbx_policy_parse(*text, &policy, &err), &policy, &err),
		      SBX_EPOLICY, key, "line", cause);
	ck_assert_int_eq(ran.status, 125);
	assert_contains(ran.err, cause);
	ck_assert(!exists("ran"));
}

static const char *const paths[][2] = {
	{"$HOME/.ssh", "not expanded"},
	{"${HOME}/.ssh", "not expanded"},
	{"$(pwd)/.env", "not expanded"},
	{"/home/$USER/.ssh", "not expanded"},
	{"%USERPROFILE%/.ssh", "not expanded"},
	{"{{home}}/.ssh", "not expanded"},
	{"~alice/.ssh", "only ~ and ~/"},
	{"'.env'", "quote"},
	{"\"~/.ssh\"", "quote"},
	{"~/.ssh\"", "quote"},
	{"\u201c.env\u201d", "quote"},
	{" .env", "space"},
	{"~/.ssh ", "space"},
	{".env\r", "line break"},
	{"/a\n/b", "line break"},
	{"a\u200b", "no-break"},
	{"keys\\id", "backslash"},
	{"~/Library/Application\\ Support", "backslash"},
	{"!.env", "exceptions"},
	{"--network", "option"},
	{"a,b", "several"},
	{".env,", "several"},
	{"a;b", "several"},
	{"a:b", "several"},
	{"[.env]", "several"},
	{"~/.ssh,~/.aws", "several"},
	{"/srv/a,b", "several"},
	{"/srv/a:/srv/b", "several"},
	{"./a,./b", "several"},
	{"./a ./b", "several"},
	{"~/.ssh ~/.aws", ""},
	{"/srv/a /srv/b", "several"},
	{"~/.ssh .env", ""},
	{".env secrets", ""},
};

START_TEST(a_slip_in_a_path_is_refused)
{
	const char *value = paths[_i][0], *cause = paths[_i][1];
	sbx_policy *policy = NULL;

	for (const char *const *key = ARGV("deny", "protect", "commands.deny"); *key; key++)
		assert_refused(*key, value, cause);
	for (const char *const *name = ARGV("denyRead", "denyWrite"); *name; name++)
		FAILS(then_manage(sbx_policy_parse(format("{\"filesystem\": {\"%s\": [%s]}}", *name,
							  quoted(value)),
						   &policy, &err),
				  &policy, &err),
		      SBX_EPOLICY, *value == '[' ? value : cause);
}

static const char *const others[][3] = {
	{"deny", "{.env,:secrets}", "named set"},
	{"deny", "{.env,~alice/.ssh}", "~user"},
	{"deny", "a\\,b", "backslash"},
	{"deny", "*.{pem, key}", "several"},
	{"deny", "~/{.ssh, .aws}", "several"},
	{"deny", "*.{pem,key},.env", "several"},
	{"deny", "*.{pem,key", "several"},
	{"commands.deny", "git push", "without arguments"},
	{"commands.deny", "/usr/bin/git push", "without arguments"},
	{"commands.deny", "{curl,wget}", "several"},
	{"commands.deny", "/usr/sbin/", "folder"},
	{"env.drop", "$TOKEN", "bare name"},
	{"env.drop", "%TOKEN%", "bare name"},
	{"env.drop", "'TOKEN'", "bare name"},
	{"env.drop", "[TOKEN]", "bare name"},
	{"env.drop", "AWS_.*", "bare name"},
	{"env.drop", "A,B", "several"},
	{"env.drop", "A B", "several"},
	{"env.drop", "{A,B}_URL", "several"},
	{"env.keep", "A,B", "several"},
	{"write", "$HOME/cache/", "not expanded"},
	{"write", "~/a ~/b", "several"},
	{"read", "src,docs", "several"},
	{"tmpfs", "~/.ssh,~/.aws", "several"},
};

START_TEST(so_is_one_in_any_other_list)
{
	assert_refused(others[_i][0], others[_i][1], others[_i][2]);
}

START_TEST(so_is_one_under_another_spelling)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse("sandbox: {writable_paths: ['$HOME/a/']}", &policy, &err),
	      SBX_EPOLICY, "not expanded");
	FAILS(sbx_policy_parse("{\"audit\": \"$HOME/log\"}", &policy, &err), SBX_EPOLICY,
	      "not expanded");
	FAILS(sbx_policy_parse("{\"filesystem\": {\"denyRead\": [\":secrets\"]}}", &policy, &err),
	      SBX_EPOLICY, "./:secrets");
}

static const char *const real_names[] = {
	"a,b", "a b", "$HOME", "~alice", "'a'", "a ", "a\nb", "-a", "a .b", "a, /b", "a ./b",
};

/* The value itself if it is taken, and otherwise the spelling that the error ends with. */
static const char *spelling_of(const char *value)
{
	static const char lead[] = "has this name, write \"";
	sbx_error *err = NULL;
	char *spelling;

	if (sbx_policy_set(owned_policy(""), "deny", value, &err) == 0)
		return value;
	assert_contains(sbx_error_message(err), lead);
	spelling = format("%s", strstr(sbx_error_message(err), lead) + strlen(lead));
	spelling[strlen(spelling) - 1] = '\0';
	sbx_error_free(err);
	return spelling;
}

START_TEST(the_spelling_in_the_error_names_the_file)
{
	const char *name = real_names[_i], *path = format("%s/%s", scratch("ws"), name);

	write_file(path, "secret");
	MUST(setenv("HOME", scratch("ws"), 1) == 0);
	ck_assert_str_eq(run_command(VIA_RUN, "", ARGV("cat", path)).out, "secret");
	for (const char *const *value = ARGV(name, path, format("~/%s", name)); *value; value++) {
		const char *policy = format("deny: [%s]", quoted(spelling_of(*value)));
		const struct ran ran = run_command(VIA_RUN, policy, ARGV("cat", path));

		ck_assert_msg(ran.status == 1 && !*ran.out, "%s: %s", policy, ran.out);
	}
}

/* Release 1.0 took each of these as it stands, so a stored policy may hold it. */
static const char *const stored[][2] = {
	{"My Notes", "My Notes/a"},	      {"My Notes/*.txt", "My Notes/a.txt"},
	{"**/My Notes", "a/My Notes/b"},      {"Smith, John.pdf", "Smith, John.pdf"},
	{"routes/$id.tsx", "routes/$id.tsx"}, {"[id]", "[id]/page"},
};

START_TEST(a_doubtful_name_holds_if_it_exists)
{
	const char *policy = format("deny: [%s]", quoted(stored[_i][0]));

	write_file(stored[_i][1], "secret");
	ck_assert_str_eq(run_command(VIA_RUN, "", ARGV("cat", stored[_i][1])).out, "secret");
	ck_assert_int_eq(run_command(VIA_RUN, policy, ARGV("cat", stored[_i][1])).status, 1);
}

START_TEST(a_second_word_after_a_real_path_is_refused)
{
	make_dir("../outside/.ssh");
	MUST(setenv("HOME", scratch("outside"), 1) == 0);
	assert_refused("deny", "~/.ssh secrets", "several");
}

START_TEST(a_suggested_grant_works_for_any_name)
{
	const char *path = format("%s/%s/file", scratch("outside"), real_names[_i]);
	sbx_policy *policy = owned_policy("");
	sbx_verdict *verdict = NULL;

	write_file(path, "");
	OK(sbx_check(owned_manager(policy), SBX_OP_WRITE, path, &verdict, &err));
	ck_assert_pstr_eq(sbx_verdict_grant(verdict), format("write=%s", path));
	OK(sbx_spec_request_grant(owned_spec(ARGV("true")), sbx_verdict_grant(verdict), &err));
	sbx_verdict_free(verdict);
	OK(sbx_policy_set(policy, "write", path, &err));
	ck_assert(policy_allows(policy, SBX_OP_WRITE, path));
}

static const char *const meant[] = {
	"deny: ~/Library/Application Support/x",
	"protect: /srv/Tom's files (old)/50% of it",
	"deny: keys/*.{pem,key}",
	"deny: ['{.env,{a,b}/.npmrc}', '*.[c,h]', '[ab]*', 'a\\*', 'caf%C3%A9']",
	"protect: ['~/{.ssh,.aws}']",
	"commands.deny: ['[', g++, /opt/My Tools/curl]",
	"write: My Documents",
	"workspace: a, b",
	"env.drop: [AWS_*, '[A-C]_URL', 'BASH_FUNC_f%%', a.b]",
};

START_TEST(what_is_plainly_meant_is_taken)
{
	sbx_policy *policy = NULL;

	ck_assert_int_eq(sbx_policy_parse(meant[_i], &policy, NULL), 0);
	sbx_policy_free(policy);
}

START_TEST(a_backslash_names_an_odd_variable)
{
	const sbx_spec *spec = owned_spec(ARGV("true"));

	MUST(setenv("A,B", "1", 1) == 0);
	ck_assert_pstr_eq(value_in(sbx_exec_env_command_env(owned_env("", spec)), "A,B"), "1");
	ck_assert_ptr_null(
		value_in(sbx_exec_env_command_env(owned_env("env.drop: 'A\\,B'", spec)), "A,B"));
}

TEST_MAIN(EACH(a_doubtful_name_holds_if_it_exists, stored),
	  ONCE(a_second_word_after_a_real_path_is_refused),
	  EACH(a_slip_in_a_path_is_refused, paths), EACH(so_is_one_in_any_other_list, others),
	  ONCE(so_is_one_under_another_spelling),
	  EACH(the_spelling_in_the_error_names_the_file, real_names),
	  EACH(a_suggested_grant_works_for_any_name, real_names),
	  EACH(what_is_plainly_meant_is_taken, meant), ONCE(a_backslash_names_an_odd_variable))
