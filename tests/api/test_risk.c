/* SPDX-License-Identifier: MIT */
/* require_for: the isolation that a spec's risk demands. */
#include <stdlib.h>

#include "support/owned.h"

#define RISKY "require_for: [high, critical]\n"

static sbx_spec *at_risk(sbx_risk risk)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_spec_set_risk(spec, risk, &err));
	return spec;
}

static bool agree(void *asked, const sbx_spec *spec, const char *const *grants,
		  const sbx_result *denied)
{
	(void)spec, (void)grants, (void)denied;
	*(bool *)asked = true;
	return true;
}

START_TEST(critical_needs_docker)
{
	sbx_manager *manager;
	sbx_exec_env *env = NULL;

	MUST(setenv("DOCKER_HOST", format("unix://%s", scratch("no-engine")), 1) == 0);
	manager = owned_manager(owned_policy(RISKY));
	FAILS(sbx_transform(manager, at_risk(SBX_RISK_CRITICAL), &env, &err), SBX_EUNSUPPORTED,
	      "fail-closed: risk critical requires docker isolation, but only seccomp is "
	      "available");
	ck_assert_int_eq(sbx_exec_env_backend(owned_transform(manager, at_risk(SBX_RISK_HIGH))),
			 SBX_BACKEND_SECCOMP);
}
END_TEST

START_TEST(a_named_back_end_that_is_too_weak_is_refused)
{
	sbx_manager *manager = owned_manager(owned_policy(RISKY "backend: none"));
	sbx_exec_env *env = NULL;

	FAILS(sbx_transform(manager, at_risk(SBX_RISK_HIGH), &env, &err), SBX_EUNSUPPORTED,
	      "risk high requires ulimit");
	FAILS(sbx_transform(manager, at_risk(SBX_RISK_CRITICAL), &env, &err), SBX_EUNSUPPORTED,
	      "risk critical requires docker");
	ck_assert_int_eq(sbx_exec_env_backend(owned_transform(manager, at_risk(SBX_RISK_MEDIUM))),
			 SBX_BACKEND_NONE);
}
END_TEST

START_TEST(ulimit_will_do_with_a_warning)
{
	const char *policy = _i ? RISKY "backend: ulimit" : RISKY "mode: danger-full-access";
	const sbx_exec_env *env = owned_env(policy, at_risk(SBX_RISK_HIGH));

	ck_assert_int_eq(sbx_exec_env_backend(env), SBX_BACKEND_ULIMIT);
	assert_contains(as_lines(sbx_exec_env_warnings(env)), "isolates nothing");
	assert_lacks(as_lines(sbx_exec_env_warnings(owned_env(policy, at_risk(SBX_RISK_LOW)))),
		     "isolates nothing");
}
END_TEST

START_TEST(a_spec_must_state_its_risk)
{
	sbx_exec_env *env = NULL;

	FAILS(sbx_transform(owned_manager(owned_policy(RISKY)), owned_spec(ARGV("true")), &env,
			    &err),
	      SBX_EREFUSED, "must state its risk");
}
END_TEST

START_TEST(no_approval_overrides_it)
{
	sbx_manager *manager = owned_manager(owned_policy(RISKY));
	sbx_spec *spec = at_risk(SBX_RISK_HIGH);
	sbx_exec_env *env = NULL;
	bool asked = false;

	OK(sbx_manager_set_approver(manager, agree, &asked, &err));
	OK(sbx_spec_set_preference(spec, SBX_PREFERENCE_FORBID, &err));
	FAILS(sbx_transform(manager, spec, &env, &err), SBX_EREFUSED, "require_for");
	ck_assert(!asked);
	OK(sbx_spec_set_risk(spec, SBX_RISK_LOW, &err));
	ck_assert_int_eq(sbx_exec_env_backend(owned_transform(manager, spec)), SBX_BACKEND_NONE);
	ck_assert(asked);
}
END_TEST

TEST_MAIN(ONCE(critical_needs_docker), ONCE(a_named_back_end_that_is_too_weak_is_refused),
	  TIMES(ulimit_will_do_with_a_warning, 2), ONCE(a_spec_must_state_its_risk),
	  ONCE(no_approval_overrides_it))
