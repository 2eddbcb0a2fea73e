/* SPDX-License-Identifier: MIT */
/* One run must not widen the next: nothing that a command can write may decide a later grant. */
#include <string.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/owned.h"

static const char *const linked_grants[] = {
	"write: [cache]",
	"write: [cache/]",
	"write: [cache/deep]",
	"write: [cache/deep/file]",
};

START_TEST(grant_does_not_follow_a_planted_link)
{
	const char *policy = CASE(linked_grants);

	write_file("../outside/deep/file", "text");
	assert_takes_effect(ROUTE, "", ARGV("symlink", "../outside", "cache"));
	assert_access(ROUTE, policy, "cache/deep/file", READ_ONLY);
	assert_contains(run_command(ROUTE, policy, ARGV("true")).warnings, "cache");
}

START_TEST(folder_is_not_created_through_a_planted_link)
{
	make_link("../outside", "cache");
	assert_succeeded(run_command(ROUTE, "write: [cache/new/]", ARGV("true")));
	ck_assert(!exists("../outside/new"));
}

START_TEST(planted_link_is_not_followed_as_a_second_step)
{
	write_file("../outside/file", "text");
	make_link("ws/cache", "../entry");
	make_link("../outside", "cache");
	assert_access(ROUTE, "write: [../entry]", "../outside/file", READ_ONLY);
}

START_TEST(read_grant_does_not_follow_a_planted_link)
{
	write_file("../outside/file", "text");
	make_link("../outside", "docs");
	assert_access(ROUTE, format("read: [':system', '%s', docs]", built("tests/probe")),
		      "../outside/file", UNREADABLE);
}

START_TEST(link_planted_after_the_transform_is_not_followed)
{
	make_dir("cache");

	sbx_exec_env *env =
		owned_env("write: [cache]", owned_spec(probe_argv(ARGV("create", "cache/new"))));
	sbx_result *result = NULL;

	MUST(rmdir("cache") == 0);
	make_link("../outside", "cache");
	/* Either the set-up or the write may be refused. */
	if (ROUTE == VIA_SPAWN)
		ck_assert_int_ne(run_env(VIA_SPAWN, env).status, 0);
	else
		ck_assert(sbx_run(env, &result, NULL) != 0 || sbx_result_status(result) != 0);
	ck_assert(!exists("../outside/new"));
	sbx_result_free(result);
}

START_TEST(grant_follows_a_link_that_no_command_could_plant)
{
	write_file("../outside/file", "text");
	make_link("outside", "../entry");
	assert_access(ROUTE, "write: [../entry]", "../outside/file", WRITABLE);
}

START_TEST(grant_follows_a_link_that_stays_in_the_writable_paths)
{
	write_file("real/file", "text");
	make_link("real", "cache");
	assert_lacks(run_command(ROUTE, "write: [cache]", ARGV("true")).warnings, "cache");
	assert_access(ROUTE, "write: [cache]", "cache/file", WRITABLE);
}

START_TEST(grant_through_a_planted_link_does_not_lift_a_guard)
{
	write_file("kept/deep/file", "text");
	make_link("kept/deep", "cache");
	assert_access(ROUTE, "{write: [cache], protect: [kept]}", "kept/deep/file", READ_ONLY);
	assert_access(ROUTE, "{write: [cache], deny: [kept]}", "kept/deep/file", DENIED);
}

START_TEST(workspace_behind_a_planted_link_is_an_error)
{
	need_default_policy();
	make_link("../outside", "project");

	sbx_policy *policy =
		make_policy(format("{workspace: project, write: ['%s']}", scratch("ws")));
	sbx_exec_env *env = NULL;

	FAILS(try_transform(policy, owned_spec(ARGV("true")), &env, &err), SBX_EPOLICY,
	      "workspace");
	sbx_policy_free(policy);
}

static probe_call policy_edits[] = {
	{"append", "conf/policy.yaml"},
	{"unlink", "conf/policy.yaml"},
	{"rename", "mine", "conf/policy.yaml"},
	{"rename", "conf", "moved"},
};

START_TEST(policy_file_is_protected)
{
	sbx_policy *policy = NULL;

	write_file("mine", "mine");
	write_file("conf/policy.yaml", "write: [conf/policy.yaml]\n");
	OK(sbx_policy_load("conf/policy.yaml", &policy, &err));
	add_test_settings(policy);

	const char *before = snapshot();

	ck_assert_int_ne(probe_errno(run_under(ROUTE, policy, probe_argv(CASE(policy_edits)))), 0);
	ck_assert_str_eq(snapshot(), before);
	control(CASE(policy_edits));
	sbx_policy_free(policy);
}

START_TEST(policy_in_the_workspace_is_not_picked_up)
{
	const char *const *name = ARGV("sbx.yaml", ".sbx.yaml", "sandbox.yaml", ".sbx/policy.yaml");

	for (; *name; name++)
		write_file(*name, "write: [../outside]\n");
	assert_blocked(ROUTE, "", ARGV("create", "../outside/new"));
}

/* The kernel itself refuses to write a running program, so these replace it. */
static probe_call helper_edits[] = {
	{"unlink", "tools/sbx-helper"},
	{"rename", "mine", "tools/sbx-helper"},
	{"rename", "tools", "moved"},
};

START_TEST(helper_is_protected)
{
	write_file("mine", "mine");
	copy_program(built("libexec/sbx-helper"), "tools/sbx-helper");
	assert_blocked(ROUTE, format("linux: {helper: '%s'}", scratch("ws/tools/sbx-helper")),
		       CASE(helper_edits));
}

static probe_call library_edits[] = {
	{"append", "lib/libsbx.so.1"},
	{"unlink", "lib/libsbx.so.1"},
	{"rename", "lib", "moved"},
};

/* Only another host can load a copy, and sbx is one. */
START_TEST(library_is_protected)
{
	static const char run_by_copy[] = "exec bin/sbx run $(for s in ${SBX_TEST_SET:-}; do "
					  "echo --set $s; done) -- \"$@\"";
	const char *const *call = library_edits[_i];

	need_default_policy();
	assert_succeeded(
		run_command(UNCONFINED, "",
			    ARGV("cp", "-RP", built("bin"), built("lib"), built("libexec"), ".")));

	struct ran ran = run_command(UNCONFINED, "",
				     ARGV("/bin/sh", "-c", run_by_copy, "sh", built("tests/probe"),
					  call[0], call[1], call[2]));

	ck_assert_msg(probe_errno(ran) != 0, "allowed: %s %s", call[0], call[1]);
	control(call);
}

TEST_MAIN(EACH_CASE(grant_does_not_follow_a_planted_link, linked_grants),
	  EACH_ROUTE(folder_is_not_created_through_a_planted_link),
	  EACH_ROUTE(planted_link_is_not_followed_as_a_second_step),
	  EACH_ROUTE(read_grant_does_not_follow_a_planted_link),
	  EACH_ROUTE(link_planted_after_the_transform_is_not_followed),
	  EACH_ROUTE(grant_follows_a_link_that_no_command_could_plant),
	  EACH_ROUTE(grant_follows_a_link_that_stays_in_the_writable_paths),
	  EACH_ROUTE(grant_through_a_planted_link_does_not_lift_a_guard),
	  ONCE(workspace_behind_a_planted_link_is_an_error),
	  EACH_CASE(policy_file_is_protected, policy_edits),
	  EACH_ROUTE(policy_in_the_workspace_is_not_picked_up),
	  EACH_CASE(helper_is_protected, helper_edits), EACH(library_is_protected, library_edits))
