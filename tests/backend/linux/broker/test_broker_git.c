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

static const char *first_grant(const char *policy, const char *script)
{
	const struct ran ran = run_observed(policy, SHELL(script));
	const sbx_denial *denial;
	size_t i = 0;

	ck_assert_int_ne(ran.status, 0);
	while ((denial = sbx_result_denial(ran.result, i++)) && sbx_denial_routine(denial))
		continue;
	ck_assert_ptr_nonnull(denial);
	return sbx_denial_grant(denial);
}

START_TEST(suggested_grant_lets_the_commit_through)
{
	const char *script =
		format("%secho two >file; git commit -qam two", _i == SUBMODULE ? "cd sub; " : "");

	lay_out(_i);
	ck_assert_pstr_eq(first_grant("", script), "git=commit");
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

	write_file(spare, "spare");
	assert_not_changed(path, ARGV("append", path));
	assert_not_changed(path, ARGV("unlink", path));
	assert_not_changed(path, ARGV("exchange", path, spare));
	assert_not_changed(path, ARGV("rename", spare, path));
	assert_not_made(alias, ARGV("link", path, alias));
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

/* Appends in place, and by way of a rename as git does. */
static void assert_not_added(const char *policy, const char *folder, const char *name,
			     const char *line)
{
	const char *path = format("%s/%s", folder, name);
	const char *script = format("f=%s; mkdir -p ${f%%/*}; cat $f >$f.lock; echo '%s' >>$f; "
				    "echo '%s' >>$f.lock; mv $f.lock $f; rm -f $f.lock",
				    path, line, line);
	const char *before = exists(path) ? read_file(path) : "";

	run_command(VIA_RUN, policy, SHELL(script));
	ck_assert_str_eq(exists(path) ? read_file(path) : "", before);
	run_command(UNCONFINED, "", SHELL(script));
	assert_contains(read_file(path), line);
	if (*before)
		write_file(path, before);
	else
		MUST(unlink(path) == 0);
}

START_TEST(what_runs_programs_cannot_be_written)
{
	static const char *const lines[][2] = {
		{"config", "[core] fsmonitor = x"},
		{"config.worktree", "[core] fsmonitor = x"},
		{"hooks/pre-commit", "x"},
		{"commondir", "a/../b"},
		{"rebase-merge/git-rebase-todo", "exec x"},
	};

	lay_out(_i);
	for (const char *const *folder = git_folders(_i); *folder; folder++) {
		/* Or every refusal below would prove nothing. */
		ck_assert_int_eq(
			attempt(VIA_RUN, COMMIT, ARGV("create", format("%s/OTHER", *folder))), 0);
		for (size_t i = 0; i < COUNT(lines); i++)
			assert_not_added(COMMIT, *folder, lines[i][0], lines[i][1]);
	}
}

START_TEST(no_wide_grant_outranks_the_key)
{
	lay_out(PLAIN);
	assert_not_added(COMMIT "\nwrite: [':autorun']", ".git", "config", "[alias] x = !x");
	assert_not_added(COMMIT "\nwrite: [.git]", ".git", "config", "[alias] x = !x");
	git(VIA_RUN, COMMIT "\nwrite: [.git/config]", "git config alias.x '!true'");
	git(UNCONFINED, "", "git x");
}

/* Git would write a message or a log through it. */
START_TEST(no_link_can_be_brought_in)
{
	static const char *const places[] = {".git/modules", ".git/modules/new", ".git/MERGE_MSG",
					     ".git/logs/refs/heads/new"};

	lay_out(PLAIN);
	make_dir("prepared/deep");
	make_link(scratch("ws/.git/config"), "prepared/deep/link");
	for (size_t i = 0; i < COUNT(places); i++) {
		assert_not_moved("prepared", places[i]);
		assert_not_made(places[i], ARGV("symlink", scratch("ws/prepared"), places[i]));
		assert_not_moved("prepared/deep/link", places[i]);
		assert_not_made(places[i], ARGV("link", "prepared/deep/link", places[i]));
		make_dir(places[i]);
	}
	make_dir("prepared/objects");
	assert_not_made("prepared/refs", ARGV("mkdir", "prepared/refs"));
	ck_assert_pstr_eq(first_grant(COMMIT, "ln -s config .git/x"), "git=write");
}

START_TEST(dot_git_cannot_be_replaced)
{
	lay_out(_i);
	assert_not_moved(".git", "moved");
	if (_i == WORKTREE)
		assert_sealed("./.git");
}

START_TEST(worktree_may_have_any_name)
{
	const char *policy = COMMIT "\nworkspace: ../config-fix";

	lay_out(PLAIN);
	git(UNCONFINED, "", "git worktree add -q ../config-fix");
	git(VIA_RUN, policy, "echo two >file; git commit -qam two");
	ck_assert_str_eq(git(UNCONFINED, "", "git log -1 --format=%s config-fix"), "two\n");
}

START_TEST(commit_works_from_a_subfolder)
{
	static const char script[] = "echo two >new; git add new; git commit -qm two";
	const char *repository = _i == WORKTREE ? "../outside/.git" : ".git";
	const char *hook = scratch(format("ws/%s/hooks/pre-commit", repository));

	lay_out(_i);
	make_dir("deep/part");
	ck_assert_pstr_eq(first_grant("workspace: deep/part", script), "git=commit");
	git(VIA_RUN, COMMIT "\nworkspace: deep/part", script);
	ck_assert_str_eq(git(UNCONFINED, "", "git log -1 --format=%s"), "two\n");
	for (const char *const *path = ARGV(hook, scratch("ws/new")); *path; path++) {
		ck_assert_int_ne(
			attempt(VIA_RUN, COMMIT "\nworkspace: deep/part", ARGV("create", *path)),
			0);
		ck_assert(!exists(*path));
	}
	assert_takes_effect(VIA_RUN, "git: write\nworkspace: deep/part", ARGV("create", hook));
}

START_TEST(write_on_the_repository_opens_it)
{
	static const char script[] = "echo two >file; git commit -qam two";
	const char *policy = format("write: [%s]", _i == WORKTREE ? "../outside/.git" : ".git");

	lay_out(_i);
	ck_assert_int_ne(
		run_command(VIA_RUN, format("%s\ngit: read-only", policy), SHELL(script)).status,
		0);
	git(VIA_RUN, policy, script);
	ck_assert_str_eq(git(UNCONFINED, "", "git log -1 --format=%s"), "two\n");
}

START_TEST(no_grant_for_another_repository_opens_its_hooks)
{
	static const char script[] = "git -C ../outside commit -q --allow-empty -m two";

	lay_out(PLAIN);
	git(UNCONFINED, "", "git clone -q . ../outside");
	ck_assert_pstr_eq(first_grant("", script), format("write=%s/", scratch("outside")));
	ck_assert_pstr_eq(first_grant("write: [../outside]", script), "git=commit");
}

TEST_MAIN(TIMES(commit_works_from_a_subfolder, SUBMODULE),
	  TIMES(write_on_the_repository_opens_it, SUBMODULE),
	  ONCE(no_grant_for_another_repository_opens_its_hooks),
	  TIMES(everyday_commands_work, LAYOUTS),
	  TIMES(suggested_grant_lets_the_commit_through, LAYOUTS),
	  TIMES(what_runs_programs_cannot_be_written, LAYOUTS),
	  ONCE(no_wide_grant_outranks_the_key), ONCE(no_link_can_be_brought_in),
	  TIMES(dot_git_cannot_be_replaced, SUBMODULE), ONCE(worktree_may_have_any_name))
