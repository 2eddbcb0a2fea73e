/* SPDX-License-Identifier: MIT */
/* The key `git`, with each form that a .git can take. */
#include <stdlib.h>

#include "support/effects.h"

static probe_call repository_edits[] = {
	{"append", ".git/config"},
	{"create", ".git/hooks/pre-commit"},
	{"rename", ".git/hooks", "hooks"},
	{"rename", ".git", "moved"},
};

static void fake_repository(const char *folder)
{
	write_file(format("%s/config", folder), "[core]\n");
	make_dir(format("%s/hooks", folder));
}

START_TEST(repository_is_read_only)
{
	fake_repository(".git");
	assert_blocked(ROUTE, "", CASE(repository_edits));
}

START_TEST(git_write_opens_the_repository)
{
	fake_repository(".git");
	assert_takes_effect(ROUTE, "git: write", CASE(repository_edits));
}

START_TEST(repository_of_every_writable_root_is_read_only)
{
	fake_repository("../outside/.git");
	assert_access(ROUTE, "write: [../outside]", "../outside/.git/config", READ_ONLY);
}

START_TEST(linked_repository_is_read_only)
{
	fake_repository("store");
	make_link("store", ".git");
	assert_blocked(ROUTE, "", CASE(repository_edits));
}

START_TEST(repository_linked_outside_is_never_granted)
{
	fake_repository("../outside");
	make_link("../outside", ".git");
	assert_access(ROUTE, "", ".git/config", READ_ONLY);
	assert_access(ROUTE, "git: write", ".git/config", READ_ONLY);
}

static const char *const dead_ends[] = {"absent", "../outside/absent", ".git"};

START_TEST(starts_when_git_is_a_link_to_nowhere)
{
	make_link(CASE(dead_ends), ".git");
	assert_takes_effect(ROUTE, "", ARGV("create", "new"));
}

START_TEST(gitdir_file_and_its_target_are_read_only)
{
	fake_repository("store");
	write_file(".git", "gitdir: store\n");
	assert_access(ROUTE, "", "store/config", READ_ONLY);
	assert_access(ROUTE, "", ".git", READ_ONLY);
}

START_TEST(gitdir_is_granted_only_if_it_points_back)
{
	fake_repository("../outside");
	write_file(".git", format("gitdir: %s\n", scratch("outside")));
	assert_access(ROUTE, "git: write", "../outside/config", READ_ONLY);
	write_file("../other/.git", read_file(".git"));
	write_file("../outside/gitdir", format("%s\n", scratch("other/.git")));
	assert_access(ROUTE, "git: write", "../outside/config", READ_ONLY);
	write_file("../outside/gitdir", format("%s\n", scratch("ws/.git")));
	assert_access(ROUTE, "git: write", "../outside/config", WRITABLE);
	assert_access(ROUTE, "", "../outside/config", READ_ONLY);
}

START_TEST(any_folder_named_worktrees_grants_nothing_above_it)
{
	write_file("../outside/file", "text");
	write_file("../outside/worktrees/one/gitdir", format("%s\n", scratch("ws/.git")));
	write_file(".git", format("gitdir: %s\n", scratch("outside/worktrees/one")));
	assert_access(ROUTE, "git: write", "../outside/file", READ_ONLY);
}

/* Makes the workspace a worktree of a repository in ../outside. */
static void add_worktree(void)
{
	if (run_command(UNCONFINED, "", SHELL("command -v git")).status != 0)
		skip("git is not installed");
	/* A hook that runs the tests would point these at the real repository. */
	MUST(unsetenv("GIT_DIR") == 0 && unsetenv("GIT_WORK_TREE") == 0 &&
	     unsetenv("GIT_INDEX_FILE") == 0);
	MUST(setenv("GIT_CONFIG_GLOBAL", scratch("gitconfig"), 1) == 0);
	write_file("../gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
	assert_succeeded(run_command(UNCONFINED, "",
				     SHELL("cd ../outside && git init -q && echo one >file && "
					   "git add file && git commit -qm one && "
					   "git worktree add -q ../ws")));
}

START_TEST(linked_worktree_can_be_edited_but_not_committed)
{
	add_worktree();

	struct ran ran = run_command(ROUTE, "", SHELL("echo two >file && git status --porcelain"));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, " M file\n");
	ck_assert_int_ne(run_command(ROUTE, "", SHELL("git commit -qam two")).status, 0);
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL("git log --format=%s")).out, "one\n");
	assert_succeeded(run_command(UNCONFINED, "", SHELL("git commit -qam two")));
}

TEST_MAIN(EACH_ROUTE(any_folder_named_worktrees_grants_nothing_above_it),
	  EACH_CASE(repository_is_read_only, repository_edits),
	  EACH_CASE(git_write_opens_the_repository, repository_edits),
	  EACH_ROUTE(repository_of_every_writable_root_is_read_only),
	  EACH_CASE(linked_repository_is_read_only, repository_edits),
	  EACH_ROUTE(repository_linked_outside_is_never_granted),
	  EACH_CASE(starts_when_git_is_a_link_to_nowhere, dead_ends),
	  EACH_ROUTE(gitdir_file_and_its_target_are_read_only),
	  EACH_ROUTE(gitdir_is_granted_only_if_it_points_back),
	  EACH_ROUTE(linked_worktree_can_be_edited_but_not_committed))
