/* SPDX-License-Identifier: MIT */
/* A result's accessors and its JSON. */
#include "support/live.h"
#include "support/owned.h"

static const json_t *json_of(const sbx_result *result)
{
	char *text = NULL;

	OK(sbx_result_json(result, &text, &err));

	const json_t *json = parse_object(text);

	sbx_string_free(text);
	return json;
}

static const json_t *json_after(const char *policy, const char *script)
{
	return json_of(owned_script(policy, script));
}

START_TEST(every_field_is_there)
{
	static const char *const fields[][2] = {
		{"backend", "\"seccomp\""}, {"outcome", "\"exited\""}, {"exit_code", "3"},
		{"signal", "null"},	    {"limit", "null"},	       {"waived", "[]"},
		{"warnings", "[]"},	    {"stdout", "\"out\\n\""},  {"stderr", "\"err\\n\""},
		{"stdout_dropped", "0"},    {"stderr_dropped", "0"},   {"truncated", "false"},
		{"leftovers_killed", "0"},  {"denied", "false"},       {"denials", "[]"},
	};
	const sbx_result *result = owned_script("", "echo out; echo err >&2; exit 3");
	const json_t *json = json_of(result);

	for (size_t i = 0; i < COUNT(fields); i++)
		ck_assert_str_eq(member_json(json, fields[i][0]), fields[i][1]);
	ck_assert_str_eq(member_text(json, "denial_mode"),
			 sbx_result_denials_observed(result) ? "observed" : "inferred");
	ck_assert_double_eq_tol(json_number_value(member(json, "wall_ms")),
				sbx_result_wall_ms(result), 0.1);
	ck_assert_double_eq_tol(json_number_value(member(json, "cpu_ms")),
				sbx_result_cpu_ms(result), 0.1);
	ck_assert_int_eq(json_integer_value(member(json, "max_rss_kb")),
			 sbx_result_max_rss_kb(result));
	ck_assert_ptr_null(sbx_result_denial(result, 0));
}
END_TEST

START_TEST(a_signal_leaves_no_exit_code)
{
	const json_t *json = json_after("", "kill -KILL $$");

	ck_assert_str_eq(member_text(json, "outcome"), "signaled");
	ck_assert_str_eq(member_json(json, "exit_code"), "null");
	ck_assert_str_eq(member_json(json, "signal"), "9");
}
END_TEST

START_TEST(a_limit_is_named)
{
	const json_t *json =
		json_after("limits: {file_size: 1K}", "exec head -c 4096 /dev/zero >big");

	ck_assert_str_eq(member_text(json, "outcome"), "limit");
	ck_assert_str_eq(member_text(json, "limit"), "limits.file_size");
}
END_TEST

START_TEST(waivers_and_warnings_are_passed_on)
{
	assert_contains(member_json(json_after("backend: ulimit", ":"), "waived"), "\"network\"");
	assert_contains(member_json(json_after("write: [../absent/file]", ":"), "warnings"),
			"absent");
}
END_TEST

#define REPLACED "\xef\xbf\xbd"

static const struct {
	const char *printed, *json, *base64;
} texts[] = {
	{"caf\\303\\251 \\360\\237\\230\\200", "\"caf\xc3\xa9 \xf0\x9f\x98\x80\"", NULL},
	{"a\\000\\033\"\\\\", "\"a\\u0000\\u001B\\\"\\\\\"", NULL},
	{"\\377", "\"" REPLACED "\"", "/w=="},
	{"x\\303", "\"x" REPLACED "\"", "eMM="},
	{"x\\200y", "\"x" REPLACED "y\"", "eIB5"},
	{"\\300\\257", "\"" REPLACED REPLACED "\"", "wK8="},		   /* overlong */
	{"\\355\\240\\200", "\"" REPLACED REPLACED REPLACED "\"", "7aCA"}, /* a surrogate */
};

START_TEST(bytes_that_are_not_utf8_get_a_base64_sibling)
{
	const json_t *json =
		json_after("", format("p() { printf '%s'; }; p; p >&2", texts[_i].printed));

	for (const char *const *key = ARGV("stdout", "stderr"); *key; key++) {
		const json_t *exact = json_object_get(json, format("%s_base64", *key));

		ck_assert_str_eq(member_json(json, *key), texts[_i].json);
		ck_assert_pstr_eq(json_string_value(exact), texts[_i].base64);
	}
}
END_TEST

START_TEST(a_denial_carries_a_grant_that_works)
{
	const char *script = "touch ../outside/x";
	const sbx_result *result = owned_script("", script);
	const sbx_denial *denial = sbx_result_denial(result, 0);
	const json_t *json = json_array_get(member(json_of(result), "denials"), 0);

	ck_assert(sbx_result_denied(result) && denial && !sbx_denial_routine(denial));
	ck_assert_int_eq(sbx_denial_op(denial), SBX_OP_WRITE);
	ck_assert_str_eq(sbx_denial_target(denial), scratch("outside/x"));
	ck_assert_int_ge(sbx_denial_count(denial), 1);
	ck_assert_str_eq(member_text(json, "op"), "write");
	ck_assert_str_eq(member_text(json, "target"), sbx_denial_target(denial));
	ck_assert_pstr_eq(json_string_value(member(json, "program")), sbx_denial_program(denial));
	ck_assert_int_eq(json_integer_value(member(json, "count")), sbx_denial_count(denial));
	ck_assert_str_eq(member_json(json, "routine"), "false");
	ck_assert_pstr_eq(member_text(json, "grant"), sbx_denial_grant(denial));

	sbx_policy *policy = owned_policy("{}");
	char *value = format("%s", sbx_denial_grant(denial));
	const char *key = strsep(&value, "=");

	OK(sbx_policy_set(policy, key, value, &err));
	assert_succeeded(run_under(VIA_RUN, policy, SHELL(script)));
}
END_TEST

START_TEST(an_explicit_rule_gets_no_grant)
{
	write_file(".env", "");

	const json_t *json =
		json_array_get(member(json_after("deny: [.env]", "cat .env"), "denials"), 0);

	ck_assert_str_eq(member_text(json, "op"), "read");
	ck_assert_str_eq(member_json(json, "grant"), "null");
}
END_TEST

START_TEST(a_command_that_succeeds_was_not_denied)
{
	ck_assert(!sbx_result_denied(owned_script("", "touch ../outside/x; true")));
}
END_TEST

START_TEST(usage_is_measured)
{
	const sbx_result *result = owned_script(
		on_backend(_i, ""), "sleep 0.1; dd if=/dev/zero of=/dev/null bs=32M count=4; true");

	assert_exited(result, 0);
	ck_assert_double_ge(sbx_result_wall_ms(result), 100);
	ck_assert_double_lt(sbx_result_wall_ms(result), PATIENCE_MS);
	ck_assert_double_ge(sbx_result_cpu_ms(result), 1);
	ck_assert_double_lt(sbx_result_cpu_ms(result), sbx_result_wall_ms(result));
	ck_assert_int_ge(sbx_result_max_rss_kb(result), 30 << 10);
	ck_assert_int_lt(sbx_result_max_rss_kb(result), 1 << 20);
}
END_TEST

TEST_MAIN(ONCE(every_field_is_there), ONCE(a_signal_leaves_no_exit_code), ONCE(a_limit_is_named),
	  ONCE(waivers_and_warnings_are_passed_on),
	  EACH(bytes_that_are_not_utf8_get_a_base64_sibling, texts),
	  ONCE(a_denial_carries_a_grant_that_works), ONCE(an_explicit_rule_gets_no_grant),
	  ONCE(a_command_that_succeeds_was_not_denied), TIMES(usage_is_measured, BACKENDS))
