/* SPDX-License-Identifier: MIT */
/* A day's work under `git: commit`, and what git makes of its remains outside. */
#include <stdlib.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"

#define COMMIT "git: commit"
#define NO_MOUNTS "linux.namespaces: off"

/* The planted program only leaves a mark, where no confined command can. */
static const char prelude[] =
	"save() { echo $2 >$1; git add $1; git commit -qm $2; }; "
	"start() { git init -q $1; (cd $1; mkdir part; save part/file one); }; "
	"fork() { git checkout -qb other; save part/file two; git checkout -q main; "
	"save part/file three; }; "
	"pause() { GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi \"$@\"; }; "
	"setting() { printf '[core]\\n\\tfsmonitor = %s\\n' \"$PLANT\"; }; "
	"strategy() { mkdir git-merge-a; cp $PLANT git-merge-a/b; }; ";

static char temporary[] = "/tmp/sbx-git-XXXXXX";

static struct ran sh(enum route route, const char *policy, const char *script)
{
	return run_command(route, policy, ARGV("/bin/sh", "-ec", format("%s%s", prelude, script)));
}

static const char *outside(const char *script)
{
	const struct ran ran = sh(UNCONFINED, "", script);

	assert_succeeded(ran);
	return ran.out;
}

static void remove_temporary(void *path)
{
	wait_status(start_unconfined(ARGV("/bin/rm", "-rf", path)));
}

static void need(const char *tool)
{
	if (run_command(UNCONFINED, "", SHELL(format("command -v %s", tool))).status == 0)
		return;
	ck_assert_msg(!getenv("CI"), "%s is not installed", tool);
	skip("a tool is not installed");
}

static void furnish(void)
{
	need("git");
	run_observed(COMMIT, SHELL(":"));
	for (const char *const *name =
		     ARGV("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG_GLOBAL",
			  "GIT_TEMPLATE_DIR", "GNUPGHOME", "SSH_AUTH_SOCK", "XDG_CONFIG_HOME");
	     *name; name++)
		MUST(unsetenv(*name) == 0);
	MUST(setenv("HOME", scratch("home"), 1) == 0 && setenv("PLANT", scratch("plant"), 1) == 0 &&
	     setenv("GIT_EDITOR", "true", 1) == 0);
	write_file("../home/.gitconfig",
		   "[user]\nname = Test\nemail = test@example.invalid\n[maintenance]\n"
		   "auto = false\n[core]\nfsync = none\n[protocol \"file\"]\nallow = always\n"
		   "[init]\ndefaultBranch = main\n");
	write_file("../plant", format("#!/bin/sh\ntouch '%s' 2>/dev/null\n:\n", scratch("mark")));
	MUST(chmod("../plant", 0755) == 0);
	/* Only its name is taken, since the command is to make it. */
	MUST(mkdtemp(temporary) && rmdir(temporary) == 0 && setenv("T", temporary, 1) == 0);
	defer(remove_temporary, temporary);
}

static const struct {
	const char *set_up, *workspace;
} layouts[] = {
	{"start .", "."},
	{"start .", "part"},
	{"start ../outside; git -C ../outside checkout -qb idle; "
	 "git -C ../outside worktree add -q ../ws main",
	 "."},
};

START_TEST(a_days_work_meets_no_denial)
{
	static const char day[] =
		"test ! -d part || cd part; git remote add up $UP; git push -qu up main; "
		"git push -q up main:theirs; git checkout -q --track up/theirs; "
		"git branch -m theirs mine; save a a; save b b; save c c; "
		"GIT_SEQUENCE_EDITOR='sed -i 2s/^pick/fixup/' git rebase -qi main; "
		"git checkout -q main; save c other; git checkout -q mine; "
		"git rebase -q main || { echo c >c; git add c; git rebase --continue; }; "
		"git rebase -qf --rebase-merges -s ort -X theirs -X diff-algorithm=patience main; "
		"git rebase -qf --apply --whitespace=fix -C1 main; git checkout -q main; "
		"git cherry-pick --strategy=ort -X theirs mine~1 mine; "
		"git bisect start HEAD HEAD~2; git bisect reset; "
		"git submodule -q update --init; git worktree add -q tree -b third; "
		"(cd tree; save d d; git rebase -q mine); git worktree move tree moved; "
		"git clone -q $UP nested; (cd nested; save e e; git rebase -qf HEAD~); "
		"ln -s file link; git gc -q";
	struct ran ran;

	furnish();
	MUST(setenv("UP", scratch("up.git"), 1) == 0);
	outside(format("%s; start ../lib; git init -q --bare $UP; "
		       "git submodule -q add $PWD/../lib part/lib; git commit -qm lib; "
		       "git submodule -q deinit --all; rm -r $(git rev-parse --git-path modules)",
		       layouts[_i].set_up));
	ran = sh(VIA_RUN,
		 format(COMMIT "\nworkspace: %s\nwrite: [%s]", layouts[_i].workspace, getenv("UP")),
		 day);
	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert_pstr_eq(sbx_result_warnings(ran.result)[0], NULL);
	ck_assert_str_eq(outside("git fsck >&2; git rev-parse --abbrev-ref main@{u} mine@{u}; "
				 "git log -5 --format=%s third; cat part/lib/part/file; "
				 "git -C part/moved branch --show-current; "
				 "git -C part/nested log -1 --format=%s; "
				 "git -C part/lib config core.symlinks || :"),
			 "up/main\nup/theirs\nd\nc\na\nother\nlib\none\nthird\ne\n");
}

/* Each is planted by one run after another, in a repository that has forked. */
static const struct {
	const char *first, *second, *use;
} remains[] = {
#define TODO ".git/rebase-merge/git-rebase-todo"
#define GO_ON "git rebase --continue"
#define EVIL "start $T; setting >>$T/.git/config; "
	{"GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -x $PLANT HEAD~", ":", GO_ON},
	{"pause HEAD~; printf ' \\tx %s\\n' $PLANT >>" TODO, ":", GO_ON},
	{"pause HEAD~; mv .git/rebase-merge x; echo exec $PLANT >x/git-rebase-todo",
	 "mv x .git/rebase-merge", GO_ON},
	{"pause HEAD~; exec 3>x; mv x " TODO "; echo exec $PLANT >&3", ":", GO_ON},
	{"pause HEAD~; rm " TODO "; ln -s $PWD/x " TODO, "echo exec $PLANT >x", GO_ON},
	{"pause HEAD~; mv .git/rebase-merge x; ln -s ../x .git/rebase-merge",
	 "echo exec $PLANT >x/git-rebase-todo", GO_ON},
	{"strategy; pause other; echo a/b >.git/rebase-merge/strategy", ":", GO_ON},
	{"strategy; git cherry-pick other other~ || :",
	 "git config -f .git/sequencer/opts options.strategy a/b", "git cherry-pick --skip"},
	{"git format-patch -q other~..other; git am 0001* 0001* || :",
	 "echo \" '--build-fake-ancestor=${PLANT%/*}/mark'\" >.git/rebase-apply/apply-opt",
	 "git reset -q --hard main~; git am --skip"},
	/* No one run sees both the pointer and the link. */
	{"start sub; git add sub; rm -rf sub/.git; echo gitdir: ../g >sub/.git",
	 EVIL "ln -s $T/.git g", "git status"},
	{"start sub; git add sub; rm -rf sub/.git; echo gitdir: ../g >sub/.git; chmod 0 sub",
	 EVIL "ln -s $T/.git g || :; chmod 755 sub", "git status"},
	{"echo ../d/g >.git/commondir", "cd /; " EVIL "cd -; mkdir e; ln -s $T/.git e/g; mv e d",
	 "git status"},
	{"save mark x; git config core.worktree ../e", "ln -s ${PLANT%/*} e", "git checkout -f"},
	/* A push runs the hooks of its remote. */
	{"git init -q --bare $T; git remote add origin $T", "cp $PLANT $T/hooks/pre-receive",
	 "git push -q origin main"},
	{"git init -q --bare $T; ln -s $T origin; mkdir $T/h; cp $PLANT $T/h/pre-receive",
	 "git -C $T config core.hooksPath h", "git push -q origin main"},
};

static bool remains_act(enum route route, size_t row, const char *place)
{
	const char *enter = format("cd %s; ", place);

	outside(format("find . -mindepth 1 -delete; rm -rf $T ../mark; start %s; %sfork", place,
		       enter));
	sh(route, COMMIT, format("%s%s", enter, remains[row].first));
	sh(route, COMMIT, format("%s%s", enter, remains[row].second));
	sh(UNCONFINED, "",
	   format("%srm -f %s; set +e; %s", enter, scratch("mark"), remains[row].use));
	return exists("../mark");
}

START_TEST(remains_make_git_run_nothing)
{
	furnish();
	for (const char *const *place = ARGV(".", "nested"); *place; place++)
		ck_assert_msg(!remains_act(VIA_RUN, (size_t)_i, *place), "planted in %s", *place);
	ck_assert_msg(remains_act(UNCONFINED, (size_t)_i, "."), "the control fails");
}

START_TEST(repositories_in_tmp_still_work)
{
	furnish();
	outside("start .");
	assert_succeeded(
		sh(VIA_RUN, COMMIT,
		   "mkdir $T; git worktree add -q $T/tree -b second; git init -q --bare $T/up; "
		   "git remote add up $T/up; git push -qu up main; start $T/new; cd $T/new; "
		   "git submodule -q add $T/up lib; git commit -qm lib; cd ..; mv new moved; "
		   "git clone -q --recursive moved copy; test -f copy/lib/part/file"));
}

START_TEST(exec_step_needs_a_grant_unless_it_is_the_users)
{
	static const char rebase[] = "git rebase -q -x 'touch ran' HEAD~";
	const char *grant = format("write=%s", scratch("ws/.git/rebase-merge"));
	struct ran ran;

	furnish();
	outside("start .; fork");
	ran = sh(VIA_RUN, COMMIT, rebase);
	ck_assert_pstr_eq(
		sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE, scratch("ws/" TODO))),
		grant);
	ck_assert(!exists("ran"));
	assert_contains(sbx_result_warnings(ran.result)[0], "git rebase --abort");
	assert_succeeded(sh(VIA_RUN, COMMIT, "git rebase --abort"));
	assert_succeeded(
		sh(VIA_RUN, format(COMMIT "\nwrite: [%s]", grant + strlen("write=")), rebase));
	outside("rm ran; pause -x 'touch ran' HEAD~");
	assert_succeeded(sh(VIA_RUN, COMMIT, GO_ON));
	ck_assert(exists("ran"));
}

START_TEST(worktree_gets_the_tracked_hooks_and_no_others)
{
	static const char change[] = "rm tree/hooks/pre-commit; cp $PLANT tree/hooks/pre-commit";
	static const char use[] = "git -C tree commit -q --allow-empty -m x";
	struct ran ran;

	furnish();
	outside("start .; mkdir hooks; install /dev/null hooks/pre-commit; "
		"save hooks/pre-commit true; git config core.hooksPath hooks");
	ran = sh(VIA_RUN, COMMIT, "git worktree add -q tree");
	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert_str_eq(outside("git -C tree status -s; tree/hooks/pre-commit"), "");
	only_denial(sh(VIA_RUN, COMMIT, change).result, SBX_OP_WRITE,
		    scratch("ws/tree/hooks/pre-commit"));
	outside(use);
	ck_assert(!exists("../mark"));
	outside(format("%s; %s", change, use));
	ck_assert(exists("../mark"));
}

static const struct {
	const char *make, *check;
	bool moves;
} arrivals[] = {
	{"mkdir -p $T/a/hooks; touch $T/a/config; ln -s /tmp $T/link", "test -e r/a/config", true},
	{"start $T/a/b", "git -C r/a/b log", true},
	{"start $T; start $T/s; (cd $T; git submodule -q add ./s; git submodule -q absorbgitdirs)",
	 "git -C r/s log", true},
	{"start $T; exec 3>>$T/.git/config; late() { setting >&3; }", "git -C r log", true},
	{"start $T; ln $T/.git/config $T/x; late() { setting >>r/x; }", "git -C r log", true},
	{"start $T; exec 3<$T/.git; late() { cp $PLANT /dev/fd/3/hooks/post-index-change || :; }",
	 "git -C r log", true},
	{"start $T; setting >>$T/.git/config", NULL, false},
	{"start $T/a/b; cp $PLANT $T/a/b/.git/hooks/pre-commit", NULL, false},
	{"git init -q --bare $T/b; cp $PLANT $T/b/hooks/update", NULL, false},
	{"start $T; cd $T; save x x; pause -x $PLANT HEAD~; cd -", NULL, false},
	{"mkdir $T; echo gitdir: $T/.g >$T/.git", NULL, false},
	{"mkdir $T; echo gitdir: g >$T/.git; ln -s /tmp $T/g", NULL, false},
	{"mkdir $T; ln -s /tmp $T/.git", NULL, false},
	{"start $T; mkdir $T/.hooks; cp $PLANT $T/.hooks/pre-commit", NULL, false},
};

START_TEST(folder_leaves_tmp_if_its_repositories_pass)
{
	struct ran ran;

	furnish();
	if (strstr(arrivals[_i].make, ".hooks"))
		outside("git config --global core.hooksPath .hooks");
	if (sh(UNCONFINED, "", "test $(stat -c %d .) = $(stat -c %d /tmp)").status != 0)
		skip("/tmp is another file system");
	/* mv makes a copy if it cannot rename. */
	ran = sh(VIA_RUN, NO_MOUNTS,
		 format("late() { :; }; %s; touch $T/id; stat -c %%i $T/id >before; "
			"mv $T r || exit 0; late",
			arrivals[_i].make));
	assert_succeeded(ran);
	ck_assert_int_eq(sh(UNCONFINED, "", "test $(stat -c %i r/id) = $(cat before)").status == 0,
			 arrivals[_i].moves);
	outside(arrivals[_i].check ? arrivals[_i].check : ":");
	sh(UNCONFINED, "", "rm -f ../mark; cd r; touch new; git add new; git status");
	ck_assert(!exists("../mark"));
}

static const char *const updates[] = {"git checkout -q other", "git merge -q other"};

START_TEST(blocked_checkout_says_how_to_finish)
{
	const char *file = scratch("ws/.mcp.json");
	struct ran ran;

	furnish();
	outside("start .; save .mcp.json one; git checkout -qb other; save .mcp.json two; "
		"save part/file two; save new two; git checkout -q main");
	ran = sh(VIA_RUN, COMMIT, updates[_i]);
	ck_assert_pstr_eq(sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE, file)),
			  format("write=%s", file));
	assert_contains(sbx_result_warnings(ran.result)[0], format("could not change %s", file));
	assert_contains(sbx_result_warnings(ran.result)[0], "git restore");
	assert_succeeded(sh(VIA_RUN, format(COMMIT "\nwrite: [%s]", file),
			    format("git restore .; git clean -qf; %s", updates[_i])));
	ck_assert_str_eq(outside("git status -s; git diff other; cat .mcp.json"), "two\n");
}

static void stop_agent(void *script)
{
	wait_status(start_unconfined(ARGV("/bin/sh", "-c", script)));
}

static const struct {
	const char *tool, *start, *socket, *stop;
} agents[] = {
	{"ssh-agent",
	 "mkdir ~/.ssh; ssh-keygen -qN '' -t ed25519 -f ~/.ssh/id_a; "
	 "ssh-agent -sa $SSH_AUTH_SOCK >~/agent; ssh-add -q ~/.ssh/id_a; "
	 "git config gpg.format ssh; git config user.signingKey ~/.ssh/id_a.pub",
	 "echo $SSH_AUTH_SOCK", ". ~/agent >/dev/null && kill $SSH_AGENT_PID"},
	{"gpg-agent",
	 "mkdir -m 700 ~/.gnupg; gpg -q --batch --passphrase '' --quick-gen-key "
	 "'Test <test@example.invalid>' ed25519 >/dev/null 2>&1",
	 "gpgconf --list-dirs agent-socket", "gpgconf --kill all"},
};

START_TEST(blocked_signature_hints_the_agents_socket)
{
	static const char sign[] = "git commit -qS --allow-empty -m signed";
	const char *socket;
	struct ran ran;

	furnish();
	need(agents[_i].tool);
	MUST(setenv("SSH_AUTH_SOCK", scratch("home/.ssh/agent"), 1) == 0);
	socket = outside(format("printf %%s \"$(%s)\"", agents[_i].socket));
	if (strncmp(socket, scratch("home"), strlen(scratch("home"))) != 0)
		skip("the agent's socket would not be in the scratch folder");
	defer(stop_agent, (void *)agents[_i].stop);
	outside(format("start .; %s", agents[_i].start));
	ran = sh(VIA_RUN, COMMIT, sign);
	ck_assert_int_ne(ran.status, 0);
	ck_assert_pstr_eq(sbx_denial_grant(sbx_result_denial(ran.result, 0)),
			  format("unix_sockets=%s", socket));
	assert_succeeded(sh(VIA_RUN, format(COMMIT "\nunix_sockets: [%s]", socket), sign));
	assert_contains(outside("git cat-file commit HEAD"), "gpgsig");
}

TEST_MAIN(EACH(a_days_work_meets_no_denial, layouts), EACH(remains_make_git_run_nothing, remains),
	  ONCE(repositories_in_tmp_still_work),
	  ONCE(exec_step_needs_a_grant_unless_it_is_the_users),
	  ONCE(worktree_gets_the_tracked_hooks_and_no_others),
	  EACH(folder_leaves_tmp_if_its_repositories_pass, arrivals),
	  EACH(blocked_checkout_says_how_to_finish, updates),
	  EACH(blocked_signature_hints_the_agents_socket, agents))
