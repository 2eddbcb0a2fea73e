/* SPDX-License-Identifier: MIT */
/* Escalation: what the approver is asked, what its answer allows, and what it never can. */
#include <limits.h>

#include "support/effects.h"
#include "support/owned.h"

#define TOUCH_OUTSIDE ARGV("touch", "../outside/file")

enum {
	ALWAYS = INT_MAX,
	NO_APPROVER = -1,
	MOST_RETRIES = 5
};

/* What the approver was last shown. */
static struct questions {
	int count, yeses;
	const char *argv, *justification, *grants, *target;
	sbx_risk risk;
} asked;

static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *denied)
{
	struct questions *seen = context;
	const char *justification = sbx_spec_justification(spec);

	seen->argv = as_lines(sbx_spec_argv(spec));
	seen->justification = justification ? format("%s", justification) : NULL;
	seen->risk = sbx_spec_risk(spec);
	seen->grants = as_lines(grants);
	seen->target =
		denied ? format("%s", sbx_denial_target(sbx_result_denial(denied, 0))) : NULL;
	return seen->count++ < seen->yeses;
}

/* Its approver agrees so many times. */
static sbx_manager *agreeing(int yeses, const char *text)
{
	sbx_policy *policy = owned_policy(text);

	need_default_policy();
	add_test_settings(policy);

	sbx_manager *manager = owned_manager(policy);

	asked.yeses = yeses;
	if (yeses != NO_APPROVER)
		OK(sbx_manager_set_approver(manager, approve, &asked, &err));
	return manager;
}

static void release_result(void *result)
{
	sbx_result_free(result);
}

static const sbx_result *escalating(sbx_manager *manager, const sbx_spec *spec)
{
	sbx_result *result = NULL;

	OK(sbx_run_escalating(manager, spec, &result, &err));
	return defer(release_result, result);
}

static sbx_spec *requesting(const char *grant, const char *const *argv)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_request_grant(spec, grant, &err));
	return spec;
}

static sbx_spec *forbidding(const char *const *argv)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_set_preference(spec, SBX_PREFERENCE_FORBID, &err));
	return spec;
}

static void assert_refused(sbx_manager *manager, const sbx_spec *spec, const char *why)
{
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;

	FAILS(sbx_transform(manager, spec, &env, &err), SBX_EREFUSED, why);
	FAILS(sbx_run_escalating(manager, spec, &result, &err), SBX_EREFUSED, why);
	ck_assert(!env && !result);
}

START_TEST(the_approver_gets_the_spec_and_the_grants)
{
	sbx_spec *spec = owned_spec(TOUCH_OUTSIDE);

	OK(sbx_spec_set_justification(spec, "to save it", &err));
	OK(sbx_spec_set_risk(spec, SBX_RISK_MEDIUM, &err));
	assert_exited(escalating(agreeing(ALWAYS, ""), spec), 0);
	ck_assert(exists("../outside/file"));
	ck_assert_int_eq(asked.count, 1);
	ck_assert_str_eq(asked.argv, "touch\n../outside/file\n");
	ck_assert_pstr_eq(asked.justification, "to save it");
	ck_assert_int_eq(asked.risk, SBX_RISK_MEDIUM);
	ck_assert_str_eq(asked.grants, format("write=%s\n", scratch("outside/")));
	ck_assert_pstr_eq(asked.target, scratch("outside/file"));
}
END_TEST

static const struct {
	const char *script;
	int code;
} undenied[] = {{"true", 0}, {"cat missing", 1}, {"touch ../outside/file; true", 0}};

START_TEST(only_a_denied_run_is_retried)
{
	const char *script = format("echo >>runs; %s", undenied[_i].script);

	assert_exited(escalating(agreeing(ALWAYS, ""), owned_spec(SHELL(script))),
		      undenied[_i].code);
	ck_assert_int_eq(asked.count, 0);
	ck_assert_str_eq(read_file("runs"), "\n");
}
END_TEST

/* It needs one more grant for each folder, and stops at the first that it lacks. */
static sbx_spec *visiting(int folders)
{
	for (int i = 1; i <= folders; i++)
		make_dir(format("../outside/%d", i));
	return owned_spec(
		SHELL("printf x >>runs; for d in ../outside/*; do touch $d/file || exit; done"));
}

START_TEST(grants_add_up_and_each_is_asked_once)
{
	assert_exited(escalating(agreeing(ALWAYS, ""), visiting(3)), 0);
	ck_assert_str_eq(read_file("runs"), "xxxx");
	ck_assert_int_eq(asked.count, 3);
	ck_assert_str_eq(asked.grants, format("write=%s\n", scratch("outside/3/")));
}
END_TEST

static const struct {
	int yeses, retries, questions;
	const char *why;
} stops[] = {
	{ALWAYS, MOST_RETRIES, MOST_RETRIES, "retries"},
	{0, 0, 1, "refused"},
	{2, 2, 3, "refused"},
	{NO_APPROVER, 0, 0, "no approver"},
};

START_TEST(the_last_denied_run_says_why_it_was_the_last)
{
	const sbx_result *result = escalating(agreeing(stops[_i].yeses, ""), visiting(9));

	ck_assert(sbx_result_denied(result));
	assert_contains(as_lines(sbx_result_warnings(result)), stops[_i].why);
	ck_assert_uint_eq(strlen(read_file("runs")), stops[_i].retries + 1);
	ck_assert_int_eq(asked.count, stops[_i].questions);
	ck_assert(!exists(format("../outside/%d/file", stops[_i].retries + 1)));
}
END_TEST

START_TEST(a_retry_keeps_the_spec_and_the_sandbox)
{
	sbx_spec *spec = owned_spec(SHELL(
		"touch ../outside/file || exit; touch ../beside; cat; echo $WORD $SANDBOX_MODE"));

	OK(sbx_spec_set_input(spec, "in ", 3, &err));
	OK(sbx_spec_set_env(spec, "WORD", "word", &err));
	assert_stdout(escalating(agreeing(ALWAYS, ""), spec), "in word workspace-write\n");
	ck_assert(!exists("../beside"));
}
END_TEST

START_TEST(a_host_can_escalate_step_by_step)
{
	sbx_exec_env *env = owned_transform(agreeing(ALWAYS, ""), owned_spec(TOUCH_OUTSIDE));
	sbx_exec_env *retry = NULL, *again = NULL;

	OK(sbx_escalate(env, run_env(VIA_RUN, env).result, &retry, &err));
	ck_assert_str_eq(as_lines(sbx_exec_env_grants(retry)), asked.grants);
	ck_assert_str_eq(as_lines(sbx_exec_env_grants(env)), "");
	ck_assert_int_ne(run_env(VIA_RUN, env).status, 0);
	assert_succeeded(run_env(VIA_SPAWN, retry));
	FAILS(sbx_escalate(retry, run_env(VIA_RUN, retry).result, &again, &err), SBX_EREFUSED,
	      "denial");
	sbx_exec_env_free(retry);
}
END_TEST

START_TEST(an_approval_does_not_widen_later_runs)
{
	sbx_manager *manager = agreeing(1, "");
	sbx_spec *spec = owned_spec(TOUCH_OUTSIDE);
	sbx_verdict *verdict = NULL;

	assert_exited(escalating(manager, spec), 0);
	ck_assert(sbx_result_denied(run_env(VIA_RUN, owned_transform(manager, spec)).result));
	ck_assert(sbx_result_denied(escalating(manager, spec)));
	ck_assert_int_eq(asked.count, 2);
	OK(sbx_check(manager, SBX_OP_WRITE, "../outside/file", &verdict, &err));
	ck_assert(!sbx_verdict_allowed(verdict));
	sbx_verdict_free(verdict);
}
END_TEST

START_TEST(a_requested_grant_is_asked_for_before_the_run)
{
	sbx_manager *manager = agreeing(1, "");
	sbx_spec *spec = requesting("write=../outside", TOUCH_OUTSIDE);

	OK(sbx_spec_set_justification(spec, "to save it", &err));

	sbx_exec_env *env = owned_transform(manager, spec);

	ck_assert_str_eq(asked.grants, "write=../outside\n");
	ck_assert_pstr_eq(asked.justification, "to save it");
	ck_assert_ptr_null(asked.target);
	ck_assert_pstr_eq(sbx_exec_env_justification(env), "to save it");
	assert_succeeded(run_env(ROUTE, env));
	ck_assert_int_ne(run_env(ROUTE, owned_transform(manager, owned_spec(TOUCH_OUTSIDE))).status,
			 0);
	assert_refused(manager, spec, "refused");
}
END_TEST

static const int unwilling[] = {0, NO_APPROVER};

START_TEST(without_approval_a_request_is_refused)
{
	sbx_manager *manager = agreeing(unwilling[_i], "");

	assert_refused(manager, requesting("write=../outside/new/", ARGV("touch", "ran")),
		       "approver");
	assert_refused(manager, forbidding(ARGV("touch", "ran")), "approver");
	ck_assert(!exists("ran") && !exists("../outside/new"));
}
END_TEST

static const char *const no_grants[] = {
	"",
	"write",
	"wirte=x",
	"network=maybe",
	"backend=none",
	"mode=danger-full-access",
	"waive=read",
	"audit=elsewhere",
	"workspace=..",
	"linux.helper=mine",
};

START_TEST(only_a_grant_can_be_requested)
{
	FAILS(sbx_spec_request_grant(owned_spec(ARGV("true")), no_grants[_i], &err), SBX_EPOLICY,
	      "");
}
END_TEST

START_TEST(an_approved_forbid_runs_unconfined_once)
{
	sbx_manager *manager = agreeing(ALWAYS, "");
	const sbx_result *result = escalating(manager, forbidding(TOUCH_OUTSIDE));

	assert_exited(result, 0);
	ck_assert_int_eq(sbx_result_backend(result), SBX_BACKEND_NONE);
	ck_assert_str_eq(asked.grants, "backend=none\n");
	ck_assert_int_ne(
		run_env(VIA_RUN, owned_transform(manager, owned_spec(TOUCH_OUTSIDE))).status, 0);
}
END_TEST

START_TEST(forbid_overrides_no_deny)
{
	write_file("secret", "hush");
	assert_refused(agreeing(ALWAYS, "deny: [secret]"), forbidding(ARGV("cat", "secret")),
		       "deny");
	assert_refused(agreeing(ALWAYS, "commands: {deny: [cat]}"),
		       forbidding(ARGV("cat", "secret")), "deny");
	ck_assert_int_eq(asked.count, 0);
}
END_TEST

#define VAULT "deny: [../outside/vault]"
#define KEY "../outside/vault/inner/key"
#define USE_KEY SHELL("cat " KEY "; echo changed >>" KEY)

static void make_vault(void)
{
	write_file(KEY, "hush");
	make_link("outside/vault/inner", "../link");
	make_link("../outside/vault/inner", "link");
}

static void assert_key_is_safe(const sbx_result *result)
{
	assert_stdout(result, "");
	ck_assert_int_ne(sbx_result_status(result), 0);
	ck_assert_str_eq(read_file(KEY), "hush");
}

static const struct {
	const char *policy, *grant;
} overrides[] = {
	{VAULT, "write=../outside/vault"},
	{VAULT, "write=../outside/vault/inner/"},
	{VAULT, "write=../outside/vault/new/"},
	{VAULT, "write=" KEY},
	{VAULT, "read=" KEY},
	{VAULT, "write=../ws/../outside/./vault//inner"},
	{VAULT, "write=../link"},
	{VAULT, "read=../link/key"},
	{VAULT, "write=link/"},
	{"deny: [../link]", "write=" KEY},
	{"deny: ['../outside/v*']", "write=" KEY},
	{"deny: ['../outside/**/key']", "read=../link/key"},
};

START_TEST(no_grant_overrides_deny)
{
	make_vault();
	assert_refused(agreeing(ALWAYS, overrides[_i].policy),
		       requesting(overrides[_i].grant, USE_KEY), "deny");
	ck_assert_int_eq(asked.count, 0);
}
END_TEST

START_TEST(a_grant_of_the_parent_leaves_deny_in_force)
{
	make_vault();
	assert_key_is_safe(
		escalating(agreeing(ALWAYS, VAULT), requesting("write=../outside", USE_KEY)));
	ck_assert_int_eq(asked.count, 1);
}
END_TEST

START_TEST(a_grant_of_the_system_leaves_deny_in_force)
{
	sbx_spec *spec = requesting("read=:system", ARGV("test", "-r", "/etc/passwd"));

	assert_exited(escalating(agreeing(ALWAYS, "{read: [/usr]}"), spec), 0);
	assert_exited(escalating(agreeing(ALWAYS, "{read: [/usr], deny: [/etc]}"), spec), 1);
}
END_TEST

START_TEST(a_grant_that_becomes_a_link_leaves_deny_in_force)
{
	sbx_result *result = NULL;

	make_vault();

	sbx_exec_env *env =
		owned_transform(agreeing(ALWAYS, VAULT), requesting("write=cache/", USE_KEY));

	/* As another run in the same workspace may, while the approver thinks. */
	assert_succeeded(run_command(VIA_RUN, VAULT, SHELL("rm -rf cache && mv link cache")));
	if (sbx_run(env, &result, NULL) == 0)
		assert_key_is_safe(defer(release_result, result));
	ck_assert_str_eq(read_file(KEY), "hush");
}
END_TEST

START_TEST(what_deny_refused_is_not_asked_for)
{
	make_vault();
	assert_key_is_safe(escalating(agreeing(ALWAYS, VAULT), owned_spec(USE_KEY)));
	ck_assert_int_eq(asked.count, 0);
}
END_TEST

START_TEST(no_grant_opens_the_audit_log)
{
	sbx_spec *spec = requesting("write=log", SHELL("echo forged | tee -a log"));

	assert_exited(escalating(agreeing(ALWAYS, "audit: log"), spec), 1);
	assert_lacks(read_file("log"), "forged\n");
}
END_TEST

TEST_MAIN(ONCE(a_grant_of_the_system_leaves_deny_in_force),
	  ONCE(the_approver_gets_the_spec_and_the_grants),
	  EACH(only_a_denied_run_is_retried, undenied), ONCE(grants_add_up_and_each_is_asked_once),
	  EACH(the_last_denied_run_says_why_it_was_the_last, stops),
	  ONCE(a_retry_keeps_the_spec_and_the_sandbox), ONCE(a_host_can_escalate_step_by_step),
	  ONCE(an_approval_does_not_widen_later_runs),
	  EACH_ROUTE(a_requested_grant_is_asked_for_before_the_run),
	  EACH(without_approval_a_request_is_refused, unwilling),
	  EACH(only_a_grant_can_be_requested, no_grants),
	  ONCE(an_approved_forbid_runs_unconfined_once), ONCE(forbid_overrides_no_deny),
	  EACH(no_grant_overrides_deny, overrides),
	  ONCE(a_grant_of_the_parent_leaves_deny_in_force),
	  ONCE(a_grant_that_becomes_a_link_leaves_deny_in_force),
	  ONCE(what_deny_refused_is_not_asked_for), ONCE(no_grant_opens_the_audit_log))
