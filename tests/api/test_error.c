/* SPDX-License-Identifier: MIT */
/* Errors, and what every function does with NULL. */
#include "support/owned.h"

#define NAMED(code)                                                                                \
	{                                                                                          \
		code, #code                                                                        \
	}

struct named {
	int value;
	const char *name;
};

static const struct named codes[] = {
	NAMED(SBX_EINVAL),	 NAMED(SBX_ENOMEM),  NAMED(SBX_ESYSTEM), NAMED(SBX_EPOLICY),
	NAMED(SBX_EUNSUPPORTED), NAMED(SBX_EHELPER), NAMED(SBX_ESETUP),	 NAMED(SBX_EREFUSED),
	NAMED(SBX_ETOOBIG),	 NAMED(SBX_EAGAIN),
};

START_TEST(every_code_has_its_name)
{
	for (size_t i = 0; i < COUNT(codes); i++)
		ck_assert_str_eq(sbx_error_name(codes[i].value), codes[i].name);
}
END_TEST

START_TEST(the_error_is_optional)
{
	sbx_policy *policy = NULL;

	ck_assert_int_eq(sbx_policy_parse("mode: sideways", &policy, NULL), SBX_EPOLICY);
	ck_assert_int_eq(sbx_spec_new(NULL, NULL, NULL), SBX_EINVAL);
	ck_assert_ptr_null(policy);
}
END_TEST

START_TEST(success_stores_no_error)
{
	sbx_error *err = NULL;

	ck_assert_int_eq(sbx_policy_set(owned_policy("{}"), "network", "on", &err), 0);
	ck_assert_ptr_null(err);
}
END_TEST

START_TEST(an_error_outlives_its_cause)
{
	sbx_policy *policy = make_policy("");
	sbx_error *first = NULL, *second = NULL;

	ck_assert_int_eq(sbx_policy_set(policy, "mode", "sideways", &first), SBX_EPOLICY);
	ck_assert_int_eq(sbx_policy_set(policy, NULL, "on", &second), SBX_EINVAL);
	sbx_policy_free(policy);
	sbx_error_free(second);
	ck_assert_int_eq(sbx_error_code(first), SBX_EPOLICY);
	assert_contains(sbx_error_message(first), "sideways");
	sbx_error_free(first);
}
END_TEST

START_TEST(every_free_accepts_null)
{
	sbx_string_free(NULL);
	sbx_error_free(NULL);
	sbx_policy_free(NULL);
	sbx_spec_free(NULL);
	sbx_manager_free(NULL);
	sbx_exec_env_free(NULL);
	sbx_process_free(NULL);
	sbx_result_free(NULL);
	ck_assert_ptr_nonnull(owned_policy("{}"));
}
END_TEST

START_TEST(a_null_object_is_a_bad_argument)
{
	const char *const *list;
	sbx_manager *manager;
	sbx_exec_env *env;
	sbx_process *process;
	sbx_result *result;
	sbx_backend backend;
	char *json;

	FAILS(sbx_manager_new(NULL, &manager, &err), SBX_EINVAL, "");
	FAILS(sbx_select(NULL, NULL, &backend, &err), SBX_EINVAL, "");
	FAILS(sbx_detect(NULL, &backend, &err), SBX_EINVAL, "");
	FAILS(sbx_doctor_json(NULL, &json, &err), SBX_EINVAL, "");
	FAILS(sbx_transform(NULL, owned_spec(ARGV("true")), &env, &err), SBX_EINVAL, "");
	FAILS(sbx_transform(owned_manager(owned_policy("{}")), NULL, &env, &err), SBX_EINVAL, "");
	FAILS(sbx_exec_env_export(NULL, &list, &list, &err), SBX_EINVAL, "");
	FAILS(sbx_exec_env_json(NULL, &json, &err), SBX_EINVAL, "");
	FAILS(sbx_run(NULL, &result, &err), SBX_EINVAL, "");
	FAILS(sbx_spawn(NULL, &process, &err), SBX_EINVAL, "");
	FAILS(sbx_process_wait(NULL, 0, &result, &err), SBX_EINVAL, "");
	FAILS(sbx_process_signal(NULL, 1, &err), SBX_EINVAL, "");
	FAILS(sbx_process_cancel(NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_process_resize(NULL, 24, 80, &err), SBX_EINVAL, "");
	FAILS(sbx_result_json(NULL, &json, &err), SBX_EINVAL, "");
}
END_TEST

START_TEST(a_null_output_is_a_bad_argument)
{
	sbx_policy *policy = owned_policy("backend: none");
	sbx_manager *manager = owned_manager(policy);
	sbx_spec *spec = owned_spec(ARGV("touch", "ran"));
	sbx_exec_env *env = owned_transform(manager, spec);

	FAILS(sbx_manager_new(policy, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_select(manager, spec, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_detect(manager, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_doctor_json(manager, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_transform(manager, spec, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_exec_env_json(env, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_run(env, NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_spawn(env, NULL, &err), SBX_EINVAL, "");
	ck_assert(!exists("ran"));
}
END_TEST

TEST_MAIN(ONCE(every_code_has_its_name), ONCE(the_error_is_optional), ONCE(success_stores_no_error),
	  ONCE(an_error_outlives_its_cause), ONCE(every_free_accepts_null),
	  ONCE(a_null_object_is_a_bad_argument), ONCE(a_null_output_is_a_bad_argument))
