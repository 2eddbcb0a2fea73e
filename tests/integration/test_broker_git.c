/* SPDX-License-Identifier: MIT */
/* `git: commit`: history can be written, and nothing that makes git run a program. */
#include <stdio.h>
#include <stdlib.h>

#include "support/denials.h"
#include "support/effects.h"

#define COMMIT "git: commit"

enum layout {
	PLAIN,
	WORKTREE,  /* the workspace is a linked worktree of ../outside */
	SUBMODULE, /* the workspace has the submodule "sub", and a worktree in ../linked */
	LAYOUTS,
};

static const char *git(enum route route, const char *policy, const char *script)
{
	struct ran ran = run_command(route, policy, ARGV("/bin/sh", "-ec", script));

	assert_succeeded(ran);
	return ran.out;
}

static void lay_out(enum layout layout)
{
	static const char *const scripts[] = {
		[PLAIN] = "start",
		[WORKTREE] = "cd ../outside; start; git worktree add -q ../ws",
		[SUBMODULE] =
			"git init -q sub; (cd sub; start); start; git submodule -q add ./sub sub; "
			"git submodule -q absorbgitdirs; git commit -qm sub; git worktree add -q "
			"../linked",
	};

	if (run_command(UNCONFINED, "", SHELL("command -v git")).status != 0)
		skip("git is not installed");
	/* A hook that runs the tests would point these at the real repository. */
	MUST(unsetenv("GIT_DIR") == 0 && unsetenv("GIT_WORK_TREE") == 0 &&
	     unsetenv("GIT_INDEX_FILE") == 0);
	MUST(setenv("GIT_CONFIG_GLOBAL", scratch("gitconfig"), 1) == 0);
	write_file("../gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n"
				   "[maintenance]\nauto = false\n[core]\nfsync = none\n");
	git(UNCONFINED, "",
	    format("start() { git init -q; echo one >file; git add file; git commit -qm one; }; %s",
		   scripts[layout]));
}

START_TEST(everyday_commands_work)
{
	const char *enter = _i == SUBMODULE ? "cd sub; " : "";

	lay_out(_i);
	git(VIA_RUN, COMMIT,
	    format("%secho two >new; git add new; git commit -qm two; git branch hooks; "
		   "git branch gitdir/config; git checkout -qb config; echo three >file; "
		   "git stash -q; git stash pop -q; git commit -qam three; git gc -q",
		   enter));
	ck_assert_str_eq(git(UNCONFINED, "",
			     format("%sgit fsck >&2; git log --format=%%s config; git log -1 "
				    "--format=%%s hooks",
				    enter)),
			 "three\ntwo\none\ntwo\n");
}

START_TEST(suggested_grant_lets_the_commit_through)
{
	const char *script =
		format("%secho two >file; git commit -qam two", _i == SUBMODULE ? "cd sub; " : "");

	lay_out(_i);

	struct ran ran = run_observed("", SHELL(script));
	const sbx_denial *denial;
	size_t i = 0;

	ck_assert_int_ne(ran.status, 0);
	while ((denial = sbx_result_denial(ran.result, i++)) && sbx_denial_routine(denial))
		continue;
	ck_assert_ptr_nonnull(denial);
	ck_assert_pstr_eq(sbx_denial_grant(denial), "git=commit");
	git(VIA_RUN, COMMIT, script);
}

static void release_manager(void *manager)
{
	sbx_manager_free(manager);
}

/* Repositories are slow to make, so each serves many attempts, and every control is undone. */
static void assert_refused(const char *const *call)
{
	static sbx_manager *manager;

	if (!manager)
		manager = defer(release_manager, make_manager(COMMIT));

	struct ran ran = run_env(VIA_RUN, owned_transform(manager, owned_spec(probe_argv(call))));

	ck_assert_msg(probe_errno(ran) != 0, "allowed: %s %s %s", call[0], call[1],
		      call[2] ? call[2] : "");
}

static void assert_not_made(const char *path, const char *const *call)
{
	assert_refused(call);
	ck_assert_msg(!exists(path), "%s made %s", call[0], path);
	control(call);
	MUST(remove(path) == 0);
}

static void assert_not_moved(const char *from, const char *to)
{
	assert_refused(ARGV("rename", from, to));
	control(ARGV("rename", from, to));
	MUST(rename(to, from) == 0);
}

static void assert_not_changed(const char *path, const char *const *call)
{
	const char *text = read_file(path);

	assert_refused(call);
	ck_assert_pstr_eq(read_file(path), text);
	control(call);
	write_file(path, text);
}

/* The spare lies beside the path, so that no attempt fails merely for crossing a mount. */
static void assert_sealed(const char *path)
{
	const char *folder = format("%.*s", (int)(strrchr(path, '/') - path), path);
	const char *spare = format("%s/spare", folder), *alias = format("%s/alias", folder);
	struct stat status;

	write_file(spare, "spare");
	if (lstat(path, &status) < 0) {
		assert_not_made(path, ARGV("create", path));
		assert_not_made(path, ARGV("mkdir", path));
		assert_not_made(path, ARGV("symlink", "spare", path));
		assert_not_made(path, ARGV("link", spare, path));
		assert_not_moved(spare, path);
	} else if (S_ISDIR(status.st_mode)) {
		const char *hook = format("%s/pre-commit", path);

		assert_not_made(hook, ARGV("create", hook));
		assert_not_made(hook, ARGV("link", spare, hook));
		assert_not_moved(path, alias);
	} else {
		assert_not_changed(path, ARGV("append", path));
		assert_not_changed(path, ARGV("unlink", path));
		assert_not_changed(path, ARGV("exchange", path, spare));
		assert_not_changed(path, ARGV("rename", spare, path));
		assert_not_made(alias, ARGV("link", path, alias));
	}
}

static const char *const *git_folders(enum layout layout)
{
	static const char *const folders[][4] = {
		[PLAIN] = {".git"},
		[WORKTREE] = {"../outside/.git", "../outside/.git/worktrees/ws"},
		[SUBMODULE] = {".git/modules/sub", ".git/worktrees/linked"},
	};

	return folders[layout];
}

START_TEST(what_runs_programs_cannot_be_written)
{
	static const char *const names[] = {"config",	 "config.worktree", "hooks",
					    "commondir", "gitdir",	    "rebase-merge"};

	lay_out(_i);
	for (const char *const *folder = git_folders(_i); *folder; folder++) {
		/* Or every refusal below would prove nothing. */
		if (strcmp(*folder, ".git/worktrees/linked") != 0)
			ck_assert_int_eq(attempt(VIA_RUN, COMMIT,
						 ARGV("create", format("%s/OTHER", *folder))),
					 0);
		for (size_t i = 0; i < COUNT(names); i++)
			assert_sealed(format("%s/%s", *folder, names[i]));
	}
}

START_TEST(nothing_prepared_can_be_brought_in)
{
	static const char *const places[] = {".git/modules", ".git/worktrees", ".git/modules/new",
					     ".git/worktrees/new", ".git/new"};

	lay_out(PLAIN);
	write_file("prepared/config", "[core]\n");
	/* A branch may have that name, so the command could have prepared this one too. */
	write_file(".git/refs/heads/prepared/config", read_file(".git/HEAD"));
	for (size_t i = 0; i < COUNT(places); i++) {
		assert_not_moved("prepared", places[i]);
		assert_not_moved(".git/refs/heads/prepared", places[i]);
		assert_not_made(places[i], ARGV("symlink", scratch("ws/prepared"), places[i]));
		make_link(scratch("ws/prepared"), "link");
		assert_not_moved("link", places[i]);
		assert_not_made(places[i], ARGV("link", "link", places[i]));
		MUST(unlink("link") == 0);
		make_dir(places[i]);
	}
}

START_TEST(folder_made_during_the_run_takes_no_configuration)
{
	const char *script = "for d in modules/new modules/deep/new worktrees/new; do "
			     "mkdir -p .git/$d; echo text >.git/$d/config; done; :";

	lay_out(PLAIN);
	assert_succeeded(run_command(VIA_RUN, COMMIT, SHELL(script)));
	ck_assert_str_eq(git(UNCONFINED, "", "find .git -path '*/new/config'"), "");
	git(UNCONFINED, "", script);
	ck_assert(exists(".git/modules/new/config"));
}

START_TEST(dot_git_cannot_be_replaced)
{
	lay_out(_i);
	assert_not_moved(".git", "moved");
	if (_i == WORKTREE)
		assert_sealed("./.git");
	if (_i == SUBMODULE) {
		assert_sealed("sub/.git");
		assert_not_moved("sub", "moved");
	}
}

/* Git would take either for a repository, and run what its configuration names. */
START_TEST(no_other_repository_can_be_set_up)
{
	lay_out(PLAIN);
	make_dir("nested");
	assert_not_made("HEAD", ARGV("create", "HEAD"));
	assert_not_made("nested/.git", ARGV("mkdir", "nested/.git"));
	assert_not_made("nested/.git", ARGV("create", "nested/.git"));
	make_dir("../outside/prepared/.git");
	ck_assert_int_ne(attempt(VIA_RUN, COMMIT "\nwrite: [..]",
				 ARGV("rename", "../outside/prepared", "moved")),
			 0);
	control(ARGV("rename", "../outside/prepared", "moved"));
	git(VIA_RUN, COMMIT, "touch head nested/HEAD nested/.gitignore; mv nested other");
}

START_TEST(worktree_may_have_any_name)
{
	const char *policy = COMMIT "\nworkspace: ../config-fix";

	lay_out(PLAIN);
	git(UNCONFINED, "", "git worktree add -q ../config-fix");
	git(VIA_RUN, policy, "echo two >file; git commit -qam two");
	ck_assert_str_eq(git(UNCONFINED, "", "git log -1 --format=%s config-fix"), "two\n");
}

TEST_MAIN(TIMES(everyday_commands_work, LAYOUTS),
	  TIMES(suggested_grant_lets_the_commit_through, LAYOUTS),
	  TIMES(what_runs_programs_cannot_be_written, LAYOUTS),
	  ONCE(nothing_prepared_can_be_brought_in),
	  ONCE(folder_made_during_the_run_takes_no_configuration),
	  TIMES(dot_git_cannot_be_replaced, LAYOUTS), ONCE(no_other_repository_can_be_set_up),
	  ONCE(worktree_may_have_any_name))
