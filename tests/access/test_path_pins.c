/* SPDX-License-Identifier: MIT */
/* What a rule leads through, and what it covers, stays in place while a command runs. */
#include <stdio.h>
#include <sys/socket.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"
#include "support/server.h"

START_TEST(a_workspace_in_a_writable_folder_cannot_be_moved)
{
	make_dir("inner");
	assert_blocked(ROUTE, "{workspace: inner, write: [..]}",
		       ARGV("rename", scratch("ws/inner"), scratch("ws/old")));
}

START_TEST(a_folder_that_a_rule_leaves_by_dots_cannot_be_moved)
{
	make_dir("sub");
	write_file("key", "text");
	assert_blocked(ROUTE, "deny: [sub/../key]", ARGV("rename", "sub", "old"));
}

START_TEST(a_listed_socket_cannot_be_swapped)
{
	unix_server("listed", SOCK_STREAM);
	unix_server("other", SOCK_STREAM);
	assert_blocked(ROUTE, "unix_sockets: [listed]", ARGV("rename", "other", "listed"));
}

START_TEST(hooks_behind_a_link_are_protected)
{
	write_file("hooks/pre-commit", "text");
	make_link("../hooks", ".git/hooks");
	assert_access(ROUTE, "", "hooks/pre-commit", READ_ONLY);
}

START_TEST(a_link_left_by_a_wider_policy_is_not_followed)
{
	write_file("../outside/file", "text");
	make_link("../outside", "out");
	assert_access(ROUTE, "{mode: read-only, write: [out]}", "../outside/file", READ_ONLY);
}

START_TEST(a_link_within_the_workspace_does_not_open_the_repository)
{
	write_file(".git/hooks/hook", "text");
	make_link(".git/hooks", "out");
	assert_access(ROUTE, "{mode: read-only, write: [out]}", ".git/hooks/hook", READ_ONLY);
}

START_TEST(a_gitdir_cannot_point_back_through_a_planted_link)
{
	write_file("../outside/.git/worktrees/tree/gitdir",
		   format("%s\n", scratch("ws/tree/.git")));
	write_file("../outside/.git/config", "text");
	write_file(".git", format("gitdir: %s\n", scratch("outside/.git/worktrees/tree")));
	make_link(".", "tree");
	assert_access(ROUTE, "git: write", "../outside/.git/config", READ_ONLY);
}

START_TEST(a_link_does_not_open_a_denied_file)
{
	static const char *const policies[] = {
		"{deny: [../outside], protect: [vendor]}",
		"{deny: [../outside], mode: read-only, read: [/, vendor]}",
	};

	write_file("../outside/key", "text");
	make_link("../outside/key", "vendor");
	for (size_t i = 0; i < COUNT(policies); i++)
		assert_access(ROUTE, policies[i], "../outside/key", DENIED);
}

START_TEST(the_workspaces_repository_is_protected_under_a_writable_parent)
{
	write_file(".git/config", "text");
	assert_access(ROUTE, "{mode: read-only, write: [..]}", ".git/config", READ_ONLY);
}

START_TEST(a_deep_rule_needs_few_mounts)
{
	const char *path = "a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q/r/s/t/key";

	write_file(path, "text");
	assert_access(ROUTE, "deny: ['**/key']", path, DENIED);
}

START_TEST(a_denied_file_that_the_host_replaces_is_covered_again)
{
	const char *script =
		"touch up; " AWAIT_GO "; i=0; "
		"while cat key >/dev/null && [ $((i += 1)) -lt 200 ]; do sleep 0.05; done; "
		"cat key";

	write_file("key", "old");
	write_file("next", "new");

	sbx_process *process = owned_spawn("deny: [key]", owned_spec(SHELL(script)));

	await_path("up");
	MUST(rename("next", "key") == 0);
	write_file("go", "");
	assert_exited(owned_wait(process), 1);
	ck_assert_str_eq(read_file("key"), "new");
}

/* The mount that a descriptor was opened on decides whether root can change its file's mode. */
START_TEST(an_empty_input_does_not_lead_to_the_hosts_device)
{
	const char *script = "id=$(sed -n 's/^mnt_id:[^0-9]*//p' /proc/self/fdinfo/0); "
			     "grep \"^$id \" /proc/self/mountinfo | cut -d' ' -f6";

	if (!namespaces_in_use())
		skip("without namespaces the broker judges fchmod() by the path, and no mount "
		     "does");
	assert_contains(sbx_result_stdout(owned_script("", script), NULL), "ro,");
	assert_contains(sbx_result_stdout(owned_script("backend: none", script), NULL), "rw,");
}

TEST_MAIN(EACH_ROUTE(a_workspace_in_a_writable_folder_cannot_be_moved),
	  EACH_ROUTE(a_folder_that_a_rule_leaves_by_dots_cannot_be_moved),
	  EACH_ROUTE(a_listed_socket_cannot_be_swapped),
	  EACH_ROUTE(hooks_behind_a_link_are_protected),
	  EACH_ROUTE(a_link_left_by_a_wider_policy_is_not_followed),
	  EACH_ROUTE(a_link_within_the_workspace_does_not_open_the_repository),
	  EACH_ROUTE(a_gitdir_cannot_point_back_through_a_planted_link),
	  EACH_ROUTE(a_link_does_not_open_a_denied_file),
	  EACH_ROUTE(the_workspaces_repository_is_protected_under_a_writable_parent),
	  EACH_ROUTE(a_deep_rule_needs_few_mounts),
	  ONCE(a_denied_file_that_the_host_replaces_is_covered_again),
	  ONCE(an_empty_input_does_not_lead_to_the_hosts_device))
