/* SPDX-License-Identifier: MIT */
/* The key `credentials`: its forms, its refusals and its stand-ins. Nothing connects anywhere. */
#include <fnmatch.h>
#include <stdlib.h>

#include "support/network.h"

#define TOKEN "ghp_Zq8mW3xK7vT1nB5cY9dF2hJ6lP0rS4uG8aEo"
#define POLICY "credentials: [{env: API, hosts: [first.test]}]\n"

static const char *const *variables_under(const char *policy)
{
	clear_proxy_variables();
	return sbx_exec_env_command_env(owned_env(policy, owned_spec(ARGV("true"))));
}

static const char *const forms[] = {
	"credentials: [{env: API, hosts: [first.test, '*.second.test:443']}]",
	"credentials:\n- env: API\n  hosts: first.test\n- API@*.second.test:443\n",
	"credentials: {env: API, hosts: [First.Test., '*.second.test:443']}",
	"{\"credentials\": [\"API@first.test\", \"API@*.second.test:443\"]}",
};

START_TEST(each_form_lists_its_hosts)
{
	const sbx_policy *policy = owned_policy(forms[_i]);

	ck_assert(policy_allows(policy, SBX_OP_NETWORK, "first.test:22"));
	ck_assert(policy_allows(policy, SBX_OP_NETWORK, "a.second.test:443"));
	ck_assert(!policy_allows(policy, SBX_OP_NETWORK, "a.second.test:80"));
}

static const char *const malformed[] = {
	"credentials: [API]",
	"credentials: [{env: API}]",
	"credentials: [{env: API, hosts: []}]",
	"credentials: [{env: API, hosts: [first.test], value: " TOKEN "}]",
	"credentials: [{env: $API, hosts: [first.test]}]",
	"credentials: [{env: API, hosts: ['https://first.test']}]",
	"credentials: ['API=" TOKEN "@first.test']",
};

START_TEST(a_malformed_entry_is_refused_and_not_quoted)
{
	sbx_policy *policy;
	sbx_error *error = NULL;

	ck_assert_int_eq(sbx_policy_parse(malformed[_i], &policy, &error), SBX_EPOLICY);
	assert_contains(sbx_error_message(error), "credentials: ");
	assert_lacks(sbx_error_message(error), TOKEN);
	sbx_error_free(error);
}

static const struct {
	const char *value, *more;
	int code;
	const char *cause;
} refusals[] = {
	{NULL, "", SBX_EPOLICY, "API is not set"},
	{"", "", SBX_EPOLICY, "API is empty"},
	{"short", "", SBX_EPOLICY, "fewer than 8"},
	{TOKEN "\r\n", "", SBX_EPOLICY, "line break"},
	{TOKEN " ", "", SBX_EPOLICY, "space"},
	{TOKEN, "network: on", SBX_EPOLICY, "network: on"},
	{TOKEN, "network: on\nwaive: network", SBX_EPOLICY, "network: on"},
	{TOKEN, "waive: network", SBX_EUNSUPPORTED, "guarantee network"},
	{TOKEN, "waive: process", SBX_EUNSUPPORTED, "guarantee process"},
	{TOKEN, "backend: ulimit\nwaive: network", SBX_EUNSUPPORTED, "cannot enforce"},
	{TOKEN, "mode: danger-full-access", SBX_EUNSUPPORTED, "cannot enforce"},
};

START_TEST(what_cannot_hold_is_refused_by_name)
{
	const char *value = refusals[_i].value;
	sbx_exec_env *env;

	MUST((value ? setenv("API", value, 1) : unsetenv("API")) == 0);
	FAILS(try_transform(owned_policy(format(POLICY "%s", refusals[_i].more)),
			    owned_spec(ARGV("true")), &env, &err),
	      refusals[_i].code, "credentials", refusals[_i].cause);
}

static const char *const loopbacks[] = {"localhost", "127.0.0.2", "[::1]"};

START_TEST(a_host_on_the_loopback_needs_a_port)
{
	sbx_exec_env *env;

	MUST(setenv("API", TOKEN, 1) == 0);
	FAILS(try_transform(owned_policy(format("credentials: ['API@%s']", loopbacks[_i])),
			    owned_spec(ARGV("true")), &env, &err),
	      SBX_EPOLICY, "credentials", "needs a port");
	variables_under(format("credentials: ['API@%s:8080']", loopbacks[_i]));
	FAILS(try_transform(
		      owned_policy(format("credentials: ['API@%s:8080']\nports: ['8080:3000']",
					  loopbacks[_i])),
		      owned_spec(ARGV("true")), &env, &err),
	      SBX_EPOLICY, "ports", "8080:3000");
}

static const struct {
	const char *value, *pattern, *alphabet;
} shapes[] = {
	{TOKEN, "ghp_*", NULL},
	{"github_pat_11AbCdEfG0hIjKlMnOpQrS_tUvWxYz0123456789", "github_pat_*_*", NULL},
	{"sk-ant-api03-Zq8mW3xK7vT1nB5cY9dF2hJ6", "sk-ant-api03-*", NULL},
	{"deadbeef-cafe-4bad-9ace-0123456789ab", "*-*-*-*-*", "0123456789abcdef-"},
	{"90210555123478", "*", "0123456789"},
	{"correct-horse-battery-staple", "*-*-*-*", "abcdefghijklmnopqrstuvwxyz-"},
	{"-.-.-.-.-.-.", "*", NULL},
};

START_TEST(a_stand_in_has_the_shape_and_no_more_of_the_value)
{
	const char *value = shapes[_i].value;
	const size_t prefix = strcspn(shapes[_i].pattern, "?*");

	MUST(setenv("API", value, 1) == 0);
	const char *stand_in = value_in(variables_under(POLICY), "API");

	ck_assert_uint_eq(strlen(stand_in), strlen(value));
	ck_assert_msg(fnmatch(shapes[_i].pattern, stand_in, 0) == 0, "%s", stand_in);
	ck_assert(!shapes[_i].alphabet || !stand_in[strspn(stand_in, shapes[_i].alphabet)]);
	ck_assert(strncmp(stand_in + prefix, value + prefix, 8) != 0);
	ck_assert_str_ne(value_in(variables_under(POLICY), "API"), stand_in);
}

static const char *const env_rules[] = {
	"", "env: {inherit: none}", "env: {drop: API}", "env: {keep: '*'}",
	("env: {set: {API: " TOKEN ", THIRD: 'Bearer " TOKEN "'}}")};

START_TEST(no_env_rule_gives_the_value_or_takes_the_stand_in)
{
	MUST(setenv("API", TOKEN, 1) == 0 && setenv("COPY", "<" TOKEN ">", 1) == 0);
	const char *const *variables = variables_under(format(POLICY "%s", env_rules[_i]));

	ck_assert_uint_eq(strlen(value_in(variables, "API")), strlen(TOKEN));
	assert_lacks(as_lines(variables), TOKEN);
}

START_TEST(a_value_within_another_leaves_nothing_of_either)
{
	MUST(setenv("API", "Zq8mW3xK7vT1", 1) == 0 && setenv("SAME", "Zq8mW3xK7vT1", 1) == 0 &&
	     setenv("PAIR", "nB5cY9dF2hJ6:Zq8mW3xK7vT1", 1) == 0);
	const char *variables = as_lines(
		variables_under("credentials: [API@first.test, SAME@first.test, PAIR@first.test]"));

	assert_contains(variables, "PAIR=");
	assert_lacks(variables, "Zq8mW3xK7vT1");
	assert_lacks(variables, "nB5cY9dF2hJ6");
}

START_TEST(an_export_is_refused_and_its_json_has_only_the_stand_in)
{
	const char *const *argv, *const *envp;
	char *json;

	clear_proxy_variables();
	MUST(setenv("API", TOKEN, 1) == 0);
	const sbx_exec_env *env = owned_env(POLICY, owned_spec(ARGV("echo", TOKEN)));

	FAILS(sbx_exec_env_export(env, &argv, &envp, &err), SBX_EUNSUPPORTED, "credentials");
	OK(sbx_exec_env_json(env, &json, &err));
	assert_contains(defer(free, json), value_in(sbx_exec_env_command_env(env), "API"));
	assert_lacks(json, TOKEN);
}

START_TEST(a_refused_command_is_audited_without_the_value)
{
	sbx_spec *spec = owned_spec(ARGV("echo", TOKEN));
	sbx_exec_env *env;

	MUST(setenv("API", TOKEN, 1) == 0);
	OK(sbx_spec_set_cwd(spec, "missing", &err));
	FAILS(try_transform(owned_policy(POLICY "audit: ../log"), spec, &env, &err), SBX_EINVAL,
	      "cwd");
	assert_contains(read_file("../log"), "ghp_");
	assert_lacks(read_file("../log"), TOKEN);
}

TEST_MAIN(EACH(each_form_lists_its_hosts, forms),
	  EACH(a_malformed_entry_is_refused_and_not_quoted, malformed),
	  EACH(what_cannot_hold_is_refused_by_name, refusals),
	  EACH(a_host_on_the_loopback_needs_a_port, loopbacks),
	  EACH(a_stand_in_has_the_shape_and_no_more_of_the_value, shapes),
	  EACH(no_env_rule_gives_the_value_or_takes_the_stand_in, env_rules),
	  ONCE(a_value_within_another_leaves_nothing_of_either),
	  ONCE(an_export_is_refused_and_its_json_has_only_the_stand_in),
	  ONCE(a_refused_command_is_audited_without_the_value))
