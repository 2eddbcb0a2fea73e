/* SPDX-License-Identifier: MIT */
/* The names of back ends, risks, outcomes and operations, and the version. */
#include <regex.h>

#include "support/expect.h"

/* Each is indexed by its enumeration, whose values are part of the ABI. */
static const char *const backends[][2] = {
	{"none", "NONE"},	  {"ulimit", "Ulimit"}, {"seccomp", "SecComp"},
	{"seatbelt", "SEATBELT"}, {"docker", "dockeR"},
};
static const char *const risks[][2] = {
	{NULL, NULL},	  {"low", "LOW"},	    {"medium", "Medium"},
	{"high", "hIGH"}, {"critical", "CRITICAL"},
};

START_TEST(back_ends_parse_in_any_case)
{
	ck_assert_str_eq(sbx_backend_name((sbx_backend)_i), backends[_i][0]);
	for (size_t i = 0; i < COUNT(backends[_i]); i++) {
		sbx_backend backend = (sbx_backend)-1;

		OK(sbx_backend_parse(backends[_i][i], &backend, &err));
		ck_assert_int_eq(backend, _i);
	}
}
END_TEST

START_TEST(landlock_is_another_name_for_seccomp)
{
	sbx_backend backend = SBX_BACKEND_NONE;

	OK(sbx_backend_parse("Landlock", &backend, &err));
	ck_assert_int_eq(backend, SBX_BACKEND_SECCOMP);
}
END_TEST

START_TEST(other_words_are_no_back_end)
{
	sbx_backend backend = SBX_BACKEND_DOCKER;

	for (const char *const *name = ARGV("auto", "strongest", "", "sec", "nonesuch"); *name;
	     name++)
		FAILS(sbx_backend_parse(*name, &backend, &err), SBX_EINVAL, *name);
	FAILS(sbx_backend_parse(NULL, &backend, &err), SBX_EINVAL, "");
	FAILS(sbx_backend_parse("none", NULL, &err), SBX_EINVAL, "");
	ck_assert_int_eq(backend, SBX_BACKEND_DOCKER);
}
END_TEST

START_TEST(levels_are_ordered)
{
	int seccomp = sbx_backend_level(SBX_BACKEND_SECCOMP);

	ck_assert_int_ge(sbx_backend_level(SBX_BACKEND_NONE), 0);
	ck_assert_int_lt(sbx_backend_level(SBX_BACKEND_NONE),
			 sbx_backend_level(SBX_BACKEND_ULIMIT));
	ck_assert_int_lt(sbx_backend_level(SBX_BACKEND_ULIMIT), seccomp);
	ck_assert_int_eq(sbx_backend_level(SBX_BACKEND_SEATBELT), seccomp);
	ck_assert_int_gt(sbx_backend_level(SBX_BACKEND_DOCKER), seccomp);
}
END_TEST

START_TEST(risks_parse_in_any_case)
{
	for (int value = SBX_RISK_LOW; value <= SBX_RISK_CRITICAL; value++) {
		ck_assert_str_eq(sbx_risk_name((sbx_risk)value), risks[value][0]);
		for (size_t i = 0; i < COUNT(risks[value]); i++) {
			sbx_risk risk = SBX_RISK_UNSTATED;

			OK(sbx_risk_parse(risks[value][i], &risk, &err));
			ck_assert_int_eq(risk, value);
		}
	}
}
END_TEST

START_TEST(other_words_are_no_risk)
{
	sbx_risk risk = SBX_RISK_HIGH;

	for (const char *const *name = ARGV("unstated", "", "lo", "lower"); *name; name++)
		FAILS(sbx_risk_parse(*name, &risk, &err), SBX_EINVAL, *name);
	FAILS(sbx_risk_parse(NULL, &risk, &err), SBX_EINVAL, "");
	FAILS(sbx_risk_parse("low", NULL, &err), SBX_EINVAL, "");
	ck_assert_int_eq(risk, SBX_RISK_HIGH);
	ck_assert_ptr_null(sbx_risk_name(SBX_RISK_UNSTATED));
}
END_TEST

START_TEST(outcomes_and_operations_are_spelled_as_in_json)
{
	const char *const *outcomes = ARGV("exited", "signaled", "timeout", "limit", "cancelled",
					   "not_found", "not_executable");
	const char *const *operations =
		ARGV("read", "write", "exec", "network", "socket", "syscall");

	for (int i = 0; outcomes[i]; i++)
		ck_assert_str_eq(sbx_outcome_name((sbx_outcome)i), outcomes[i]);
	for (int i = 0; operations[i]; i++)
		ck_assert_str_eq(sbx_op_name((sbx_op)i), operations[i]);
}
END_TEST

static const int unknown[] = {-1, 100};

START_TEST(unknown_values_have_no_name)
{
	ck_assert_ptr_null(sbx_backend_name((sbx_backend)unknown[_i]));
	ck_assert_int_eq(sbx_backend_level((sbx_backend)unknown[_i]), -1);
	ck_assert_ptr_null(sbx_risk_name((sbx_risk)unknown[_i]));
	ck_assert_ptr_null(sbx_outcome_name((sbx_outcome)unknown[_i]));
	ck_assert_ptr_null(sbx_op_name((sbx_op)unknown[_i]));
}
END_TEST

START_TEST(the_version_has_three_numbers)
{
	regex_t pattern;

	ck_assert_int_eq(regcomp(&pattern, "^[0-9]+\\.[0-9]+\\.[0-9]+$", REG_EXTENDED), 0);
	ck_assert_int_eq(regexec(&pattern, sbx_version(), 0, NULL, 0), 0);
	regfree(&pattern);
}
END_TEST

TEST_MAIN(EACH(back_ends_parse_in_any_case, backends), ONCE(landlock_is_another_name_for_seccomp),
	  ONCE(other_words_are_no_back_end), ONCE(levels_are_ordered),
	  ONCE(risks_parse_in_any_case), ONCE(other_words_are_no_risk),
	  ONCE(outcomes_and_operations_are_spelled_as_in_json),
	  EACH(unknown_values_have_no_name, unknown), ONCE(the_version_has_three_numbers))
