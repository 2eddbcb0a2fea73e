/* SPDX-License-Identifier: MIT */
/* Without an observer the command is confined all the same, and the result says so. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"

enum {
	BY_POLICY,
	BY_OUTER_LISTENER,
	CAUSES
};

/* Returns the policy to run under. */
static const char *prevent_observing(int cause)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	MUST(setenv("LC_ALL", "C", 1) == 0);
	if (cause == BY_POLICY)
		return "denials: infer";
	/* A chain of filters has room for one listener, for as long as that stays open. */
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
		    &(struct sock_fprog){1, &allow}) < 0)
		skip("this process cannot have a seccomp listener");
	return "";
}

START_TEST(a_printed_refusal_is_inferred)
{
	const sbx_result *result = owned_script(prevent_observing(_i), "mkdir ../outside/new");
	const sbx_denial *denial = only_denial(result, SBX_OP_WRITE, scratch("outside/new"));
	char *json = NULL;

	ck_assert(!exists("../outside/new"));
	ck_assert(sbx_result_denied(result));
	ck_assert(!sbx_result_denials_observed(result));
	ck_assert_pstr_eq(sbx_denial_grant(denial), format("write=%s/", scratch("outside")));
	OK(sbx_result_json(result, &json, &err));
	ck_assert_str_eq(member_text(parse_object(json), "denial_mode"), "inferred");
	sbx_string_free(json);
}

START_TEST(a_refusal_in_a_pipeline_is_inferred)
{
	const sbx_result *result =
		owned_script(prevent_observing(_i), "mkdir ../outside/new 2>&1 | cat");

	assert_exited(result, 0);
	only_denial(result, SBX_OP_WRITE, scratch("outside/new"));
	ck_assert(!sbx_result_denied(result));
}

START_TEST(a_silent_refusal_is_enforced_but_unseen)
{
	const sbx_result *result =
		owned_script(prevent_observing(_i), "mkdir new ../outside/new 2>/dev/null");

	assert_exited(result, 1);
	ck_assert(exists("new") && !exists("../outside/new"));
	ck_assert(!sbx_result_denials_observed(result));
	assert_no_denial(result);
}

START_TEST(filtered_calls_are_still_refused)
{
	write_file("mine", "");
	assert_blocked(VIA_RUN, prevent_observing(_i), ARGV("chmod", "04700", "mine"));
}

START_TEST(words_about_an_allowed_path_are_no_denial)
{
	write_file("mine", "");
	assert_no_denial(owned_script(prevent_observing(_i),
				      "echo \"cat: $PWD/mine: Permission denied\" >&2; exit 1"));
}

TEST_MAIN(TIMES(a_refusal_in_a_pipeline_is_inferred, CAUSES),
	  TIMES(a_printed_refusal_is_inferred, CAUSES),
	  TIMES(a_silent_refusal_is_enforced_but_unseen, CAUSES),
	  TIMES(filtered_calls_are_still_refused, CAUSES),
	  TIMES(words_about_an_allowed_path_are_no_denial, CAUSES))
