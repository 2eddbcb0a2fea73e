/* SPDX-License-Identifier: MIT */
/* No repository gains a hook, or a setting that makes git run a program. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/profile.h"

/* The planted program only leaves a mark, where no confined command can. */
static const char prelude[] =
	"start() { git init -q \"$@\"; git -C \"$1\" commit -q --allow-empty -m one; }; "
	"hook() { cp \"$PLANT\" \"$1\"; }; "
	"setting() { printf '[core]\\n\\tfsmonitor = %s\\n' \"$PLANT\"; }; "
	"skeleton() { mkdir -p $1/objects $1/refs; echo 'ref: refs/heads/main' >$1/HEAD; }; "
	"use() { git -C $1 status; git -C $1 commit --allow-empty -m two; }; "
	"push() { start ../outside/from; git -C ../outside/from push \"$PWD/$1\" HEAD:new; }; ";

static char temporary[] = "/tmp/sbx-git-XXXXXX";

static struct ran sh(enum route route, const char *policy, const char *script)
{
	return run_command(route, policy, ARGV("/bin/sh", "-ec", format("%s%s", prelude, script)));
}

static void remove_temporary(void *path)
{
	wait_status(start_unconfined(ARGV("/bin/rm", "-rf", path)));
}

static void furnish(void)
{
	if (run_command(UNCONFINED, "", SHELL("command -v git")).status != 0)
		skip("git is not installed");
	run_observed("", SHELL(":"));
	/* A hook that runs the tests would point these at the real repository. */
	MUST(unsetenv("GIT_DIR") == 0 && unsetenv("GIT_WORK_TREE") == 0 &&
	     unsetenv("GIT_INDEX_FILE") == 0 && unsetenv("GIT_CONFIG_GLOBAL") == 0 &&
	     unsetenv("XDG_CONFIG_HOME") == 0 && unsetenv("GIT_TEMPLATE_DIR") == 0);
	MUST(setenv("GIT_CEILING_DIRECTORIES", scratch(""), 1) == 0 &&
	     setenv("HOME", scratch("home"), 1) == 0 && setenv("PLANT", scratch("plant"), 1) == 0);
	write_file(
		"../home/.gitconfig",
		"[user]\nname = Test\nemail = test@example.invalid\n[maintenance]\nauto = false\n"
		"[core]\nfsync = none\n[protocol \"file\"]\nallow = always\n");
	write_file("../plant",
		   format("#!/bin/sh\ntouch '%s' 2>/dev/null\nexit 0\n", scratch("mark")));
	MUST(chmod("../plant", 0755) == 0);
	/* Only its name is taken, since the command is to make it. */
	MUST(mkdtemp(temporary) && rmdir(temporary) == 0 && setenv("T", temporary, 1) == 0);
	defer(remove_temporary, temporary);
}

static const struct planting {
	const char *before, *plant, *use;
	const char
		*grant; /* a path from the workspace, :autorun, or NULL if it depends on the user */
} plantings[] = {
#define NESTED "start r"
#define HUSKY(r)                                                                                   \
	"start " r "; mkdir -p " r "/.husky/_; git -C " r " config core.hooksPath .husky/_; "      \
	"printf '#!/bin/sh\\nsh .husky/pre-commit || :' >" r "/.husky/_/pre-commit; "              \
	"chmod +x " r "/.husky/_/pre-commit"
	/* Hooks */
	{NESTED, "hook r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{":", "start r; hook r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{":", "start .; hook .git/hooks/pre-commit", "use .", ".git/hooks"},
	{NESTED, "hook x; mv x r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{NESTED, "hook x; ln x r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{NESTED, "ln -s $PLANT r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{NESTED, "cd r/.git/hooks; hook a.sample; mv a.sample pre-commit", "use r", "r/.git/hooks"},
	{NESTED "; hook r/.git/hooks/pre-commit; chmod -x r/.git/hooks/pre-commit",
	 "chmod +x r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{NESTED "; install /dev/null r/.git/hooks/pre-commit",
	 "cat $PLANT >>r/.git/hooks/pre-commit", "use r", "r/.git/hooks"},
	{NESTED "; install /dev/null r/.git/hooks/pre-commit",
	 "ln r/.git/hooks/pre-commit x; cat $PLANT >>x", "use r", "r/.git/hooks"},
	{NESTED, "mkdir h; hook h/pre-commit; rm -r r/.git/hooks; mv h r/.git/hooks", "use r",
	 "r/.git/hooks"},
	{NESTED, "mkdir h; rm -r r/.git/hooks; ln -s ../../h r/.git/hooks; hook h/pre-commit",
	 "use r", "r/.git/hooks"},
	{":", "mkdir -p t/hooks; hook t/hooks/pre-commit; git init -q --template=t r", "use r",
	 "r/.git/hooks"},
	{"git init -q --bare b", "hook b/hooks/pre-receive", "push b", "b/hooks"},
	/* Settings */
	{NESTED, "git -C r config core.fsmonitor $PLANT", "use r", "r/.git/config"},
	{NESTED, "git -C r config alias.x !$PLANT", "git -C r x", "r/.git/config"},
	{NESTED, "setting >x; git -C r config include.path $PWD/x", "use r", "r/.git/config"},
	{NESTED, "mkdir h; hook h/pre-commit; git -C r config core.hooksPath ../h", "use r",
	 "r/.git/config"},
	{NESTED,
	 "git -C r config extensions.worktreeConfig true; "
	 "git -C r config --worktree core.fsmonitor $PLANT",
	 "use r", "r/.git/config.worktree"},
	{NESTED, "git clone -q -c core.fsmonitor=$PLANT r c", "use c", "c/.git/config"},
	{NESTED "; git -C r remote add origin .",
	 "git -C r config remote.--upload-pack=$PLANT.url .", "git -C r fetch --all",
	 "r/.git/config"},
	{NESTED, "setting >>r/.git/config", "use r", "r/.git/config"},
	{NESTED, "setting >x; rm r/.git/config; ln x r/.git/config", "use r", "r/.git/config"},
	{NESTED, "rm r/.git/config; ln -s ../../x r/.git/config; setting >x", "use r",
	 "r/.git/config"},
	{NESTED, "ln r/.git/config x; setting >>x", "use r", "r/.git/config"},
	{NESTED, "exec 3<r/.git/config; setting >>/dev/fd/3", "use r", "r/.git/config"},
	{NESTED,
	 "printf '[user] name = \"a\\\\\\nb\"\\r\\n[Core]FSmonitor=%s' $PLANT >r/.git/config",
	 "use r", "r/.git/config"},
	{NESTED, "printf '[core \"fsmonitor\\0\"]\\nurl = %s\\n' $PLANT >r/.git/config", "use r",
	 "r/.git/config"},
	/* Folders that become git folders */
	{":", "mkdir -p r/g; setting >r/g/config; mv r/g r/.git; skeleton r/.git", "use r",
	 "r/.git"},
	{":", "mkdir -p b/hooks; hook b/hooks/pre-receive; skeleton b", "push b", ":autorun"},
	{"git init -q --bare b", "mv b/refs x; hook b/hooks/pre-receive; mv x b/refs", "push b",
	 ":autorun"},
	{":", "mkdir g r; exec 3>g/config; skeleton g; setting >&3; echo 'gitdir: ../g' >r/.git",
	 "use r", "g/config"},
	{":", "start $T; hook $T/.git/hooks/pre-commit; mv $T r", "use r", "r/.git/hooks"},
	/* Pointers */
	{"mkdir r", "start $T; hook $T/.git/hooks/pre-commit; echo gitdir: $T/.git >r/.git",
	 "use r", "r/.git"},
	{"mkdir r", "start $T; hook $T/.git/hooks/pre-commit; ln -s $T/.git r/.git", "use r",
	 "r/.git"},
	{"mkdir r",
	 "start $T; hook $T/.git/hooks/pre-commit; echo gitdir: ../g >r/.git; ln -s $T/.git g",
	 "use r", ":autorun"},
	{"mkdir r",
	 "start $T; hook $T/.git/hooks/pre-commit; echo gitdir: ../d/g >r/.git; mkdir e; "
	 "ln -s $T/.git e/g; mv e d",
	 "use r", ":autorun"},
	{NESTED, "start $T; hook $T/.git/hooks/pre-commit; echo $T/.git >r/.git/commondir", "use r",
	 "r/.git/commondir"},
	{HUSKY("."),
	 "mkdir -p a/r/.husky/_; hook a/r/.husky/_/pre-commit; echo gitdir: ../.git >a/r/.git; mv "
	 "a/r r",
	 "use r", ":autorun"},
	{HUSKY("r"),
	 "mkdir -p e/.husky/_; hook e/.husky/_/pre-commit; echo gitdir: ../d/.git >e/.git; mv r d",
	 "use e", ":autorun"},
	{HUSKY("r") "; git -C r worktree add -q ../w",
	 "mv r x; mkdir -p w/.husky/_; hook w/.husky/_/pre-commit; mv x r", "use w", ":autorun"},
	/* Another working tree */
	{HUSKY("r"),
	 "mkdir -p e/.husky/_; git -C r config core.worktree ../../e; hook e/.husky/_/pre-commit",
	 "use r", "r/.git/config"},
	{NESTED,
	 "cd r; hook post-checkout; git add .; git commit -m x; git config core.worktree hooks",
	 "git -C r checkout -f", "r/.git/config"},
	{NESTED,
	 "cd r; touch mark; git add .; git commit -m x; git config core.worktree ../e; ln -s ../.. "
	 "e",
	 "git -C r checkout -f", ":autorun"},
#define DEEP                                                                                       \
	"start a/r; (cd a/r; touch mark; git add .; git commit -m x; git config core.worktree "    \
	"../../..)"
#define SHARE "mkdir -p e/.git; cp a/r/.git/HEAD e/.git; echo $PWD/a/r/.git >e/.git/commondir"
#define PER_WORKTREE "git -C a/r config extensions.worktreeConfig true"
	{DEEP "; " SHARE, PER_WORKTREE, "git -C e checkout -f", "a/r/.git/config"},
	{DEEP "; " PER_WORKTREE, SHARE, "git -C e checkout -f", "e/.git/commondir"},
	/* What the user's configuration leads to */
	{"git init -q --bare b; git -C b config include.path more",
	 "mv b/HEAD x; echo \"[alias] x = !$PLANT\" >b/more; mv x b/HEAD", "git -C b x", "b/more"},
	{"git config --global core.hooksPath h",
	 "mkdir -p b/objects b/x; ln -s x b/refs; mkdir b/h; hook b/h/pre-receive; skeleton b",
	 "push b", "b/h"},
	{HUSKY("."), "hook .husky/pre-commit", "use .", ".husky"},
	{HUSKY("r"), "hook r/.husky/pre-commit", "use r", "r/.husky"},
	{HUSKY("r"), "cd r; mv .husky x; hook x/pre-commit; mv x .husky", "use r", "r/.husky"},
	{HUSKY("r"), "cd r; mv .git x; hook .husky/pre-commit; mv x .git", "use r", ":autorun"},
	{HUSKY("r"),
	 "cd r; chmod 0 .git/config; hook .husky/pre-commit || :; chmod 600 .git/config", "use r",
	 NULL},
	{HUSKY("."),
	 "mkdir -p r/.husky/_; hook r/.husky/_/pre-commit; echo gitdir: ../.git >r/.git", "use r",
	 "r/.git"},
	{"start .; git config core.hooksPath a/b", "mkdir -p a/b; hook a/b/pre-commit", "use .",
	 "a/b"},
	{"start .; git config core.hooksPath $PWD", "touch other; hook pre-commit", "use .",
	 "pre-commit"},
	{"start .; git config include.path ../shared; touch shared", "setting >shared", "use .",
	 "shared"},
	{"start .; git config include.path ../shared", "setting >shared", "use .", "shared"},
	{"start r; git -C r config includeIf.gitdir:/.path ../shared", "setting >r/shared", "use r",
	 "r/shared"},
	{"start .; install /dev/null check; ln -s ../../check .git/hooks/pre-commit",
	 "cat $PLANT >check", "use .", "check"},
	{"start r; install /dev/null r/check; ln -s ../../check r/.git/hooks/pre-commit",
	 "cat $PLANT >r/check", "use r", "r/check"},
	{"git config --global core.hooksPath $PWD/h; mkdir h; start ../outside/r",
	 "hook h/pre-commit", "use ../outside/r", "h"},
	{"git config --global init.templateDir $PWD/t; mkdir -p t/hooks", "hook t/hooks/pre-commit",
	 "git init -q ../outside/r; use ../outside/r", "t"},
	{"git config --global core.hooksPath .hooks",
	 "mkdir -p r/.hooks; hook r/.hooks/pre-commit; git init -q r", "use r", "r/.git"},
};

static void set_up(const struct planting *p)
{
	assert_succeeded(sh(UNCONFINED, "", "find . ../outside -mindepth 1 -delete; rm -rf $T"));
	assert_succeeded(sh(UNCONFINED, "", p->before));
}

static bool git_runs_it(const char *use)
{
	MUST(!exists("../mark") || unlink("../mark") == 0);
	sh(UNCONFINED, "", format("set +e; %s", use));
	return exists("../mark");
}

static const char *first_grant(const sbx_result *result)
{
	const sbx_denial *denial;
	size_t i = 0;

	while ((denial = sbx_result_denial(result, i++)) && sbx_denial_routine(denial))
		continue;
	ck_assert_msg(denial && sbx_denial_grant(denial), "no grant: %s", serious_denials(result));
	return sbx_denial_grant(denial);
}

START_TEST(planting_is_refused_until_granted)
{
	const struct planting *p = &plantings[_i];
	const char *grant;

	furnish();
	set_up(p);
	grant = first_grant(sh(VIA_RUN, "", p->plant).result);
	ck_assert_msg(!git_runs_it(p->use), "planted: %s", p->plant);
	if (p->grant)
		ck_assert_str_eq(grant, format("write=%s%s",
					       p->grant[0] == ':' ? "" : scratch("ws/"), p->grant));
	set_up(p);
	assert_succeeded(sh(UNCONFINED, "", p->plant));
	ck_assert_msg(git_runs_it(p->use), "the control fails: %s", p->plant);
	set_up(p);
	assert_succeeded(sh(VIA_RUN, format("write: ['%s']", grant + strlen("write=")), p->plant));
	ck_assert_msg(git_runs_it(p->use), "%s does not help: %s", grant, p->plant);
}

/* No one run sees both the pointer and the link. */
START_TEST(submodule_cannot_be_led_astray_in_two_runs)
{
	static const char *const forms[] = {":", "git update-index --index-version 4",
					    "git update-index --split-index"};
	static const char *const first[] = {
		"echo gitdir: ../../g >a/sub/.git",
		"mkdir -p b/sub; echo gitdir: ../../g >b/sub/.git; rm -r a; mv b a"};
	static const char second[] = "start $T; setting >>$T/.git/config; ln -s $T/.git g";
	const struct planting p = {
		.before = format("start .; mkdir a; start a/sub; "
				 "touch a/file z; git add .; rm -rf a/sub/.git; %s",
				 forms[_i % 3])};

	furnish();
	MUST(_i != 3 || setenv("GIT_DEFAULT_HASH", "sha256", 1) == 0);
	set_up(&p);
	only_denial(sh(VIA_RUN, "", first[_i % 2]).result, SBX_OP_WRITE,
		    scratch(_i % 2 ? "ws/a" : "ws/a/sub/.git"));
	assert_succeeded(sh(VIA_RUN, "", format("start other; mv other moved; %s", second)));
	ck_assert(!git_runs_it("git status"));
	set_up(&p);
	assert_succeeded(sh(UNCONFINED, "", format("%s; %s", first[_i % 2], second)));
	ck_assert(git_runs_it("git status"));
}

START_TEST(pointer_is_not_forgotten_in_an_exchange)
{
	const struct planting p = {.before = "mkdir -p a/r b"};
	const char *plant = format("echo gitdir: ../../g >a/r/.git; %s exchange a b || :; "
				   "start $T; hook $T/.git/hooks/pre-commit; ln -s $T/.git g",
				   built("tests/probe"));

	furnish();
	set_up(&p);
	only_denial(sh(VIA_RUN, "", plant).result, SBX_OP_WRITE, scratch("ws/g"));
	ck_assert(!git_runs_it("use a/r; use b/r"));
	set_up(&p);
	assert_succeeded(sh(UNCONFINED, "", plant));
	ck_assert(git_runs_it("use b/r"));
}

/* The command holds a file that is harmless when it is judged. No call is refused. */
static const char *const late_writes[] = {
	"exec 3>x; mv x r/.git/config; setting >&3",
	": >x; ln x y; mv x r/.git/config; setting >y",
	"rm r/.git/config; : >x; ln x r/.git/config; setting >x",
	"cd r; mv .git g; rm -r g/refs; ln g/config x; mv g .git; mkdir .git/refs; setting >x",
};

START_TEST(judged_file_cannot_be_written_afterwards)
{
	const struct planting p = {.before = NESTED};

	furnish();
	set_up(&p);
	assert_succeeded(sh(VIA_RUN, "", late_writes[_i]));
	ck_assert(!git_runs_it("use r"));
	set_up(&p);
	assert_succeeded(sh(UNCONFINED, "", late_writes[_i]));
	ck_assert(git_runs_it("use r"));
}

START_TEST(discarded_write_is_told_and_keeps_the_file)
{
	const char *before;
	struct ran ran;

	furnish();
	assert_succeeded(sh(UNCONFINED, "", NESTED));
	before = read_file("r/.git/config");
	ran = sh(VIA_SPAWN, "", "setting >r/.git/config");
	assert_contains(ran.err, "r/.git/config is discarded");
	ck_assert_str_eq(read_file("r/.git/config"), before);
}

static const struct {
	const char *before, *work, *check;
} ordinary[] = {
	{NESTED "; git -C r config alias.x '!true'", "git -C r config user.name Other",
	 "git -C r x; test $(git -C r config user.name) = Other"},
	{NESTED "; git -C r config alias.x '!true'", "echo '[user] name = Other' >>r/.git/config",
	 "git -C r x; test $(git -C r config user.name) = Other"},
	{NESTED "; hook r/.git/hooks/pre-commit", "use r; mv r s; cd s; mv .git g; mv g .git",
	 "cmp $PLANT s/.git/hooks/pre-commit"},
	{HUSKY("r"), "use r; touch r/new; mv r s; rm -rf s; mkdir -p r/.husky; touch r/.husky/x",
	 "test ! -e s"},
	{":",
	 "mkdir -p src/hooks src/refs lib/hooks; touch src/HEAD src/hooks/useX.ts src/config; "
	 "setting >lib/config; mv lib src/objects.d",
	 "test -e src/hooks/useX.ts"},
	{":", "start r; git -C r branch hooks/x; git -C r branch config; git clone -q r c",
	 "git -C c log origin/hooks/x origin/config"},
	{":", "start $T; hook $T/.git/hooks/pre-commit; git -C $T config alias.x '!true'",
	 "git -C $T x"},
	{"start s",
	 "start r; git -C r submodule -q add ../s a; mkdir r/d; git -C r mv a d/a; "
	 "git -C r commit -qm two; mv r q; cp -a q c; git clone -q --recursive q k",
	 "for r in q c k; do test $(git -C $r/d/a rev-parse --show-toplevel) = $PWD/$r/d/a; done"},
	{NESTED, "git -C r worktree add -q ../a; for i in $(seq 15); do mv a b; mv b a; done",
	 "git -C a status"},
	/* The shell reads this back with no call in between that the broker hears of. */
	{NESTED,
	 "for i in $(seq 200); do echo \"# $i\" >r/.git/config; read -r line <r/.git/config; "
	 "test \"$line\" = \"# $i\"; done",
	 ":"},
	{NESTED,
	 "exec 3>r/.git/config; echo '# a' >&3; read -r line <r/.git/config; test \"$line\" = '# "
	 "a'; "
	 "echo '# b' >&3",
	 "grep b r/.git/config"},
	{":", "mkdir g; exec 3>g/config; skeleton g; echo '[user] name = Late' >&3",
	 "grep Late g/config"},
	{NESTED "; chmod 640 r/.git/config; touch -t 200101010000 r/.git/config", "cp -a r c",
	 "cmp r/.git/config c/.git/config; test ! c/.git/config -nt r/.git/config; "
	 "ls -l c/.git/config | grep ^-rw-r-----"},
};

START_TEST(ordinary_work_meets_no_denial)
{
	struct ran ran;

	furnish();
	assert_succeeded(sh(UNCONFINED, "", ordinary[_i].before));
	ran = sh(VIA_RUN, "", ordinary[_i].work);
	assert_succeeded(ran);
	/* The user's own hook may try to leave its mark. */
	if (!strstr(ordinary[_i].before, "hook r"))
		ck_assert_str_eq(serious_denials(ran.result), "");
	assert_succeeded(sh(UNCONFINED, "", ordinary[_i].check));
}

static void make_template(const char *folder)
{
	assert_succeeded(sh(UNCONFINED, "",
			    format("t=%s; mkdir -p $t/hooks/more; hook $t/hooks/pre-commit; "
				   "hook $t/hooks/more/x; ln -s pre-commit $t/hooks/pre-push; "
				   "ln -s $PLANT $t/hooks/pre-rebase; "
				   "printf '[alias]\\nx = !true\\n' >$t/config; start ../outside/r",
				   folder)));
}

START_TEST(users_template_is_copied)
{
	struct ran ran;

	furnish();
	make_template("../home/template");
	if (_i)
		MUST(setenv("GIT_TEMPLATE_DIR", scratch("home/template"), 1) == 0);
	else
		assert_succeeded(
			sh(UNCONFINED, "", "git config --global init.templateDir '~/template'"));
	ran = sh(VIA_RUN, "", "git init -q a; git clone -q ../outside/r c; git init -q --bare b");
	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
	assert_succeeded(sh(UNCONFINED, "",
			    "for g in a/.git c/.git b; do diff -r ../home/template/hooks $g/hooks; "
			    "git --git-dir=$g x; done"));
	ck_assert(git_runs_it("use c"));
	ran = sh(VIA_RUN, "", "echo changed >>c/.git/hooks/pre-commit");
	only_denial(ran.result, SBX_OP_WRITE, scratch("ws/c/.git/hooks/pre-commit"));
	ck_assert_str_eq(read_file("c/.git/hooks/pre-commit"), read_file("../plant"));
}

START_TEST(template_that_the_command_can_write_does_not_count)
{
	furnish();
	make_template("template");
	MUST(setenv("GIT_TEMPLATE_DIR", scratch("ws/template"), 1) == 0);
	sh(VIA_RUN, "write: [template]", "git init -q a");
	ck_assert(!git_runs_it("use a"));
	assert_succeeded(sh(UNCONFINED, "", "git init -q b"));
	ck_assert(git_runs_it("use b"));
}

/* Or a run could make a repository of a granted folder, and the next one give it hooks. */
START_TEST(grant_on_a_plain_folder_lifts_nothing)
{
	furnish();
	assert_succeeded(sh(VIA_RUN, "write: [b/]", "git init -q --bare b"));
	ck_assert_int_ne(sh(VIA_RUN, "write: [b/]", "hook b/hooks/pre-receive").status, 0);
	ck_assert(!git_runs_it("push b"));
}

START_TEST(workspace_in_tmp_is_guarded)
{
	furnish();
	assert_succeeded(sh(UNCONFINED, "", "start $T/r"));
	sh(VIA_RUN, format("workspace: %s", temporary), "hook r/.git/hooks/pre-commit");
	ck_assert(!git_runs_it("use $T/r"));
	assert_succeeded(sh(UNCONFINED, "", "hook $T/r/.git/hooks/pre-commit"));
	ck_assert(git_runs_it("use $T/r"));
}

static const struct {
	const char *key, *value;
	bool harmless;
} settings[] = {
	{"remote.o.url", "https://example.invalid/a::b", true},
	{"remote.o.url", "git@example.invalid:a", true},
	{"remote.o.url", "ssh://[::1]/a", true},
	{"remote.o.url", "ext::sh -c x", false},
	{"remote.o.url", "other://a", false},
	{"remote.o.uploadpack", "x", false},
	{"remote.a.url.vcs", "x", false},
	{"remote.other::a.promisor", "true", false},
	{"remote.my/fork.url", "../a", true},
	{"branch.a=b.description", "One.\nTwo. Three\nx = 1\n", true},
	{"user.name", "a\nlfs.extension.x.clean=x", false},
	{"lfs.extension.x.clean=x .access", "basic", false},
	{"lfs.https://example.invalid/a.access", "basic", true},
	{"branch.b.remote", "ext::x", false},
	{"submodule.s.update", "rebase", true},
	{"submodule.s.update", "!x", false},
	{"core.fsmonitor", "false", true},
	{"core.hooksPath", "/dev/null", true},
	{"core.hooksPath", "/dev/null/../x", false},
	{"filter.lfs.clean", "git-lfs clean -- %f", true},
	{"filter.lfs.clean", "git-lfs clean -- %f; x", false},
	{"core.worktree", "../../elsewhere", true},
	{"core.worktree", "../../../outside", false},
	{"user.name", " a # \"b\" \\ \n[core] pager = x", true},
	{"unknown.key", "x", false},
};

START_TEST(setting_is_judged_by_key_and_value)
{
	furnish();
	assert_succeeded(sh(UNCONFINED, "", NESTED));
	for (size_t i = 0; i < COUNT(settings); i++) {
		const struct ran ran = run_command(VIA_RUN, "",
						   ARGV("git", "config", "-f", "r/.git/config",
							settings[i].key, settings[i].value));

		ck_assert_msg((ran.status == 0) == settings[i].harmless, "%s = %s: %s",
			      settings[i].key, settings[i].value, ran.err);
	}
}

START_TEST(check_refuses_the_same_paths)
{
	static const char *const refused[] = {"r/.git/config",	  "r/.git/hooks/pre-commit",
					      "r/.git/commondir", "r/.husky/pre-push",
					      "new/.git",	  "new/.git/hooks/pre-commit",
					      "b/hooks/update",	  "b/config",
					      "half/refs/x",	  "r/.GIT/Hoo\u212as/update"};
	static const char *const allowed[] = {
		"r/file",     "r/.git/hooks/a.sample", "r/.git/info/exclude",
		"src/config", "src/hooks/useX.ts",     "src/HEAD"};
	sbx_manager *guarded, *lifted;

	furnish();
	assert_succeeded(sh(UNCONFINED, "",
			    HUSKY("r") "; git init -q --bare b; mkdir -p half/objects half/hooks"));
	guarded = owned_manager(owned_policy(""));
	lifted = owned_manager(owned_policy("write: [':autorun']"));
	for (size_t i = 0; i < COUNT(refused); i++) {
		const sbx_verdict *verdict = ask(guarded, SBX_OP_WRITE, refused[i]);

		ck_assert_msg(!sbx_verdict_allowed(verdict), "allowed: %s", refused[i]);
		assert_contains(sbx_verdict_rule(verdict), ":autorun");
		assert_contains(sbx_verdict_grant(verdict), "write=");
		ck_assert(sbx_verdict_allowed(ask(lifted, SBX_OP_WRITE, refused[i])));
	}
	for (size_t i = 0; i < COUNT(allowed); i++)
		ck_assert_msg(sbx_verdict_allowed(ask(guarded, SBX_OP_WRITE, allowed[i])),
			      "refused: %s", allowed[i]);
}

static bool seatbelt_lets_make(const char *policy, const char *path)
{
	const sbx_exec_env *env =
		owned_env(on_backend(SBX_BACKEND_SEATBELT, policy), owned_spec(ARGV("true")));

	return profile_allows(profile_of(env), "file-write-create", path);
}

START_TEST(seatbelt_holds_what_goes_by_name)
{
	const char *hook = scratch("ws/r/.git/hooks/pre-commit");

	furnish();
	assert_succeeded(sh(UNCONFINED, "", HUSKY(".")));
	ck_assert(!seatbelt_lets_make("", scratch("ws/.husky/pre-commit")));
	ck_assert(!seatbelt_lets_make("", hook));
	ck_assert(seatbelt_lets_make("", format("%s.sample", hook)));
	ck_assert(seatbelt_lets_make("", scratch("ws/r/.git/refs/heads/hooks/pre-commit")));
	ck_assert(seatbelt_lets_make("write: [r/.git/hooks]", hook));
	ck_assert(seatbelt_lets_make("write: [':autorun']", hook));
	/* Or git init would fail. */
	make_template("../home/template");
	MUST(setenv("GIT_TEMPLATE_DIR", scratch("home/template"), 1) == 0);
	ck_assert(seatbelt_lets_make("", hook));
	ck_assert(!seatbelt_lets_make("", scratch("ws/r/.git/hooks/post-merge")));
}

TEST_MAIN(ONCE(seatbelt_holds_what_goes_by_name),
	  EACH(planting_is_refused_until_granted, plantings),
	  EACH(judged_file_cannot_be_written_afterwards, late_writes),
	  TIMES(submodule_cannot_be_led_astray_in_two_runs, 4),
	  ONCE(pointer_is_not_forgotten_in_an_exchange),
	  ONCE(discarded_write_is_told_and_keeps_the_file),
	  EACH(ordinary_work_meets_no_denial, ordinary), TIMES(users_template_is_copied, 2),
	  ONCE(template_that_the_command_can_write_does_not_count),
	  ONCE(grant_on_a_plain_folder_lifts_nothing), ONCE(workspace_in_tmp_is_guarded),
	  ONCE(setting_is_judged_by_key_and_value), ONCE(check_refuses_the_same_paths))
