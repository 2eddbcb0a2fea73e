/* SPDX-License-Identifier: MIT */
/* Long lists are searched, sorted and mounted in other ways, and must mean what short ones do. */
#include <stdlib.h>

#include "support/owned.h"

enum {
	MANY = 300
};

static void add_many(sbx_policy *policy, const char *key, const char *folder)
{
	for (int i = 0; i < MANY; i++)
		OK(sbx_policy_set(policy, key, format("%s/%d", folder, i), &err));
}

/* Each with the place at which the command sees "a". */
static const char *const layouts[][2] = {
	{"", "a"},
	{"hermetic: true", "a"},
	{"mounts: ['a:b:rw']", "b"},
};

START_TEST(each_protected_path_is_itself_and_read_only)
{
	sbx_policy *policy = owned_policy(layouts[_i][0]);

	add_many(policy, "protect", "a");
	for (int i = 0; i < MANY; i++)
		write_file(format(i % 2 ? "a/%d" : "a/%d/file", i), format("%d\n", i));

	const struct ran ran = run_under(
		VIA_RUN, policy,
		SHELL(format("cd %s && for n in *; do f=$n; [ -f $f ] || f=$n/file; "
			     "read -r text <$f && [ $text = $n ] && ! true >>$f || exit; done; "
			     "! mv 0 moved && ! rm 1 && touch new && ls | wc -l",
			     layouts[_i][1])));

	ck_assert_str_eq(ran.out, format("%d\n", MANY + 1));
	ck_assert(exists("a/new"));
}

START_TEST(each_warning_is_given_once_and_in_order)
{
	sbx_policy *policy = owned_policy("");
	sbx_result *result = NULL;
	int found = 0;

	add_many(policy, "write", "absent");
	add_many(policy, "write", "absent");
	OK(sbx_run(owned_transform(owned_manager(policy), owned_spec(ARGV("true"))), &result,
		   &err));
	for (const char *const *warning = sbx_result_warnings(result); *warning; warning++)
		if (strstr(*warning, "absent/"))
			assert_contains(*warning, format("absent/%d:", found++));
	ck_assert_int_eq(found, MANY);
	sbx_result_free(result);
}

/* "a-b" sorts between "a" and "a/link". */
START_TEST(a_planted_link_is_found_among_the_grants)
{
	sbx_policy *policy = owned_policy(
		"write: [../outside/a, ../outside/a-b, ../outside/a/link, ../outside/ab/link]");

	add_many(policy, "write", "../outside/more");
	for (int i = 0; i < MANY; i++)
		make_dir(format("../outside/more/%d", i));
	for (const char *const *name = ARGV("a-b", "first", "second"); *name; name++)
		make_dir(format("../outside/%s", *name));
	make_link("../first", "../outside/a/link");
	make_link("../second", "../outside/ab/link");
	ck_assert(!policy_allows(policy, SBX_OP_WRITE, "../outside/first/file"));
	ck_assert(policy_allows(policy, SBX_OP_WRITE, "../outside/second/file"));
}

START_TEST(the_last_setting_of_a_variable_counts)
{
	sbx_policy *policy = owned_policy("");

	MUST(setenv("NAME_0", "the host's", 1) == 0);
	for (int i = 0; i < 2 * MANY; i++)
		OK(sbx_policy_set(policy, "env.set", format("NAME_%d=%d", i % MANY, i), &err));

	const char *const *variables = sbx_exec_env_command_env(
		owned_transform(owned_manager(policy), owned_spec(ARGV("true"))));

	for (int i = 0; i < MANY; i++)
		ck_assert_pstr_eq(value_in(variables, format("NAME_%d", i)),
				  format("%d", MANY + i));
}

TEST_MAIN(EACH(each_protected_path_is_itself_and_read_only, layouts),
	  ONCE(each_warning_is_given_once_and_in_order),
	  ONCE(a_planted_link_is_found_among_the_grants),
	  ONCE(the_last_setting_of_a_variable_counts))
