/* SPDX-License-Identifier: MIT */
/* A rule on a path that does not exist yet holds, or the command is refused. */
#include "support/effects.h"
#include "support/owned.h"

static const char *const policies[] = {
	"protect: [absent]",	      "deny: [absent]",
	"protect: ['abs*']",	      "deny: ['{absent,mine}']",
	"protect: ['{absent,mine}']",
};

START_TEST(missing_path_is_guarded_or_refused)
{
	sbx_exec_env *env = NULL;

	write_file("mine", "mine");
	if (!in_containers()) {
		assert_blocked(ROUTE, CASE(policies), ARGV("create", "absent"));
		return;
	}

	sbx_policy *policy = make_policy(CASE(policies));

	FAILS(try_transform(policy, owned_spec(ARGV("true")), &env, &err), SBX_EPOLICY, "abs",
	      "waive protect");
	sbx_policy_free(policy);
	assert_takes_effect(ROUTE, format("%s\nwaive: [protect]", CASE(policies)),
			    ARGV("create", "absent"));
}

TEST_MAIN(EACH_CASE(missing_path_is_guarded_or_refused, policies))
