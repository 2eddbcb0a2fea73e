/* SPDX-License-Identifier: MIT */
/* `caches` and `state`: what a command writes in a cache stays with its workspace. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/expect.h"
#include "support/home.h"
#include "support/support.h"

#define ROUTE ((enum route)_i)
#define START "set -eu; c=${XDG_CACHE_HOME:-$HOME/.cache}; "
#define SHELF "home/.local/state/sbx/caches"

static const char *in(enum route route, const char *policy, const char *script)
{
	const struct ran ran = run_command(route, policy, SHELL(format(START "%s", script)));

	ck_assert_msg(ran.status == 0, "%s: status %d: %.2000s", script, ran.status, ran.err);
	return ran.out;
}

static const char *inside(const char *script)
{
	return in(VIA_RUN, "", script);
}

static const char *outside(const char *script)
{
	return in(UNCONFINED, "", script);
}

static const char *sbx(const char *words)
{
	return outside(format("%s %s", built("bin/sbx"), words));
}

static const char *files_of(const char *policy)
{
	return in(VIA_RUN, policy, "printf %s \"${c%/*}\"");
}

/* Every name, mode, time and byte of the host's caches. */
static const char *snapshot(void)
{
	return outside("cd; find . -mindepth 1 -path ./.local -prune -o -printf '%p %m %T@ %n\\n' "
		       "-type f -exec cksum {} + | sort");
}

/* A kernel may give one time to all that happens within a tick. */
static void await_next_tick(void)
{
	outside("touch ../t0 ../t1; until [ -n \"$(find ../t1 -newer ../t0)\" ]; do touch ../t1; "
		"done");
}

static void furnish_cache(void)
{
	set_home("home");
	write_file("../home/.cache/tool/old", "host\n");
	write_file("../home/.cache/tool/v1/deep/entry", "host\n");
}

START_TEST(a_write_stays_with_its_workspace)
{
	furnish_cache();

	const char *before = snapshot();

	in(ROUTE, "", "echo mine >$c/new; echo mine >>$c/tool/old; echo mine >$c/tool/v1/deep/new");
	ck_assert_str_eq(in(ROUTE, "", "cd $c; cat new tool/old tool/v1/deep/*"),
			 "mine\nhost\nmine\nhost\nmine\n");
	ck_assert_str_eq(snapshot(), before);
	ck_assert_str_eq(
		in(ROUTE, "workspace: ../outside", "cd $c; ls . tool/v1/deep; cat tool/old"),
		".:\ntool\n\ntool/v1/deep:\nentry\nhost\n");
}

static const char *const changes[] = {
	"rm -rf $c/tool/v1; test ! -e $c/tool/v1; test -e $c/tool/old",
	"rm -rf $c/tool; test ! -e $c/tool",
	"rm $c/tool/old; test ! -e $c/tool/old",
	"mv $c/tool/v1 $c/tool/v2; echo x >>$c/tool/v2/deep/entry; grep host $c/tool/v2/deep/entry",
	"echo x >$c/tool/old; test \"$(cat $c/tool/old)\" = x",
	"chmod 700 $c/tool/old; test -x $c/tool/old",
	"touch -d 2001-01-01 $c/tool/old; grep host $c/tool/old",
	"ln $c/tool/old $c/second; test ! -L $c/second; echo x >>$c/second",
	"mkdir -p $c/tool/v1/deep/a/b; test -w $c/tool/v1/deep/entry",
	"! rmdir $c/tool/v1 2>/dev/null && test -e $c/tool/v1/deep/entry",
	"git init -q $c/clone; echo x >$c/clone/.git/hooks/pre-commit",
};

START_TEST(what_the_host_has_can_be_changed)
{
	furnish_cache();

	const char *before = snapshot();

	inside(changes[_i]);
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(what_is_moved_out_is_no_link)
{
	furnish_cache();
	MUST(symlink(".", "../home/.cache/tool/v1/self") == 0);

	const char *before = snapshot();

	inside("mv $c/tool/old $c/tool/v1 .; test ! -e $c/tool/old; test ! -e $c/tool/v1");
	ck_assert_str_eq(snapshot(), before);
	ck_assert_str_eq(outside("rm -r $c; cat old v1/deep/entry; find . -type l"),
			 "host\nhost\n./v1/self\n");
}

START_TEST(a_database_of_the_hosts_can_be_written)
{
	static const char add[] = "/usr/bin/python3 -c \"import sqlite3, os\n"
				  "os.makedirs('$c/tool', exist_ok=True)\n"
				  "db = sqlite3.connect('$c/tool/db.db', isolation_level=None)\n"
				  "db.execute('create table if not exists t (n)')\n"
				  "db.execute('insert into t values (1)')\n"
				  "print(*db.execute('select count(*) from t').fetchone())\"";

	set_home("home");
	ck_assert_str_eq(outside(add), "1\n");
	ck_assert_str_eq(inside(add), "2\n");
	ck_assert_str_eq(inside(add), "3\n");
	ck_assert_str_eq(outside(add), "2\n");
}

START_TEST(a_copied_database_follows_the_host_until_it_is_written)
{
	set_home("home");
	write_file("../home/.cache/pre-commit/db.db", "1\n");
	inside("test $(realpath $PRE_COMMIT_HOME/db.db) = $PRE_COMMIT_HOME/db.db");
	await_next_tick();
	outside("cd $c/pre-commit; echo 2 >new; mv new db.db");
	inside("echo 3 >>$PRE_COMMIT_HOME/db.db");
	await_next_tick();
	outside("cd $c/pre-commit; echo 4 >new; mv new db.db");
	ck_assert_str_eq(inside("cat $PRE_COMMIT_HOME/db.db"), "2\n3\n");
}

START_TEST(the_hosts_later_changes_show)
{
	furnish_cache();
	inside("mkdir $c/tool/both $c/draft; echo mine >$c/tool/both/a; echo mine >$c/draft/a; "
	       "rm -rf $c/tool/v1; mv $c/draft $c/tool/v1; mkdir -p $npm_config_cache/x");
	await_next_tick();
	write_file("../home/.cache/tool/later", "");
	write_file("../home/.cache/tool/both/b", "");
	write_file("../home/.cache/tool/v1/b", "");
	write_file("../home/.npm/x/b", "");
	MUST(unlink("../home/.cache/tool/old") == 0);
	ck_assert_str_eq(inside("cd $c/tool; test ! -e old; echo mine >old; echo * both/* v1/*; "
				"ls $npm_config_cache/x"),
			 "both later old v1 both/a both/b v1/a\nb\n");
	ck_assert(!exists("../home/.cache/tool/old"));
}

static const char *const closing[][2] = {
	{"", "huggingface/token"},
	{"deny: [~/.cache/tool/v1]", "tool/v1/deep/entry"},
	{"deny: ['~/.cache/**/entry']", "tool/v1/deep/entry"},
	{"deny: [~/.cache]", "tool/old"},
	{"deny: [~/.cache/tool/keys.db]", "tool/keys.db"},
};

START_TEST(no_closed_file_is_shown_or_copied)
{
	const char *policy = closing[_i][0], *name = closing[_i][1];

	furnish_cache();
	write_file("../home/.cache/huggingface/model", "");

	/* The links are made before the file is there. */
	inside("true");
	in(VIA_RUN, policy, "true");
	write_file(format("../home/.cache/%s", name), TOKEN);
	ck_assert_str_eq(in(VIA_RUN, "expose: ':secrets'", format("cat $c/%s", name)), TOKEN);
	ck_assert_str_eq(in(VIA_RUN, policy,
			    format("set +e; f=%s; cat $c/$f; ln -s ~/.cache/$f $c/x.db; "
				   "touch $c/x.db; cat $c/x.db; touch $c/$f; cat $c/$f; true",
				   name)),
			 "");
	ck_assert_str_eq(outside(format("grep -rl " TOKEN " %s || true", files_of(policy))), "");
}

START_TEST(a_planted_link_leads_no_further_than_the_policy)
{
	furnish_cache();
	write_file("../home/.ssh/id_rsa", TOKEN);
	write_file("../outside/file", "host");
	ck_assert_str_eq(inside("ln -s ~/.cache/../.ssh $c/keys; touch $c/keys/id_rsa || true; "
				"cat $c/keys/id_rsa || true; echo x >$c/tool/new; "
				"rm -rf $c/tool; ln -s ~/../outside $c/tool; "
				"! echo x >$c/tool/file"),
			 "");
	await_next_tick();
	write_file("../home/.cache/tool/later", "");
	inside("true");
	ck_assert_str_eq(outside("ls ../outside; cat ../outside/file"), "file\nhost");
}

/* A mirror's links are not judged, so it must be of a folder that the command cannot change. */
START_TEST(only_the_hosts_caches_are_mirrored)
{
	furnish_cache();
	write_file("../outside/file", "host");
	inside("ln -s ~/.cache/../../outside $c/other; ! touch $c/other/new && test -L $c/other");
}

static const char *const closing_later[] = {"deny: [~/.cache/tool/keys.db, ~/.cache/tool/keys]",
					    "deny: [~/.cache/tool]",
					    "deny: ['~/.cache/**/keys*']",
					    "deny: ['~/**/keys*']",
					    "deny: [../outside/alias/tool]",
					    "deny: [~/.cache]",
					    "{read: [':system'], caches: private}"};

START_TEST(a_later_deny_covers_earlier_copies)
{
	const char *policy = closing_later[_i];

	furnish_cache();
	write_file("../home/.cache/tool/keys.db", TOKEN);
	write_file("../home/.cache/tool/keys", TOKEN);
	MUST(symlink("../home/.cache", "../outside/alias") == 0);
	inside("touch $c/tool/keys; ln $c/tool/keys $c/second");

	const char *read = format("cat $c/tool/keys* $c/second %s/xdg/second || :", files_of(""));

	ck_assert_str_eq(in(VIA_RUN, policy, read), "");
	in(VIA_RUN, policy, "echo mine >$c/own");
	ck_assert_str_eq(in(VIA_RUN, policy, "cat $c/own"), "mine\n");
	ck_assert_str_eq(in(VIA_RUN, "deny: [../outside/other, '**/.env']", read),
			 TOKEN TOKEN TOKEN TOKEN);
}

/* A policy, and what an earlier run under another has left in the workspace. */
static const char *const redirecting[][2] = {
	{"state: state", "ln -s ../outside state"},
	{"{state: a/state, mode: read-only, caches: private}", "ln -s ../outside a"},
	{"state: state", "mkdir state; ln -s ../../outside state/caches"},
	{"{state: state, mode: read-only, caches: private}",
	 "f=$(echo state/caches/*/files); rm -r $f; ln -s $PWD/../outside $f"},
};

START_TEST(no_run_redirects_the_state_of_the_next)
{
	const char *policy = redirecting[_i][0];

	furnish_cache();
	in(VIA_RUN, policy, "echo x >$c/f");
	outside(_i < 3 ? "rm -rf state a" : "true");
	inside(redirecting[_i][1]);

	const struct ran ran = run_command(VIA_RUN, policy, SHELL(START "mkdir -p $c/new"));

	assert_contains(ran.warnings, "link");
	ck_assert_str_eq(outside("ls -A ../outside"), "");
}

START_TEST(no_run_redirects_a_shared_cache)
{
	set_home("home");
	MUST(setenv("UV_CACHE_DIR", scratch("ws/uv"), 1) == 0);
	inside("ln -s ../outside uv");
	in(VIA_RUN, "{mode: read-only, caches: shared}", "! touch uv/new");
	ck_assert(!exists("../outside/new"));
}

START_TEST(a_stopped_run_stalls_no_other)
{
	furnish_cache();

	const int list = open(format("%s.mirrors", files_of("")), O_RDWR | O_CLOEXEC);

	MUST(list >= 0 && flock(list, LOCK_EX) == 0);
	ck_assert_str_eq(inside("echo mine >>$c/tool/v1/deep/entry; cat $c/tool/v1/deep/entry"),
			 "host\nmine\n");
	close(list);
}

START_TEST(a_database_is_not_replaced_while_it_is_in_use)
{
	static const char show[] = "cat $PRE_COMMIT_HOME/db.db*";

	set_home("home");
	write_file("../home/.cache/pre-commit/db.db", "1\n");
	write_file("../home/.cache/pre-commit/db.db-wal", "the host's log\n");
	MUST(mkfifo("go", 0600) == 0 && mkfifo("ready", 0600) == 0);

	sbx_spec *spec = make_spec(SHELL("echo >ready; cat go"));
	sbx_exec_env *env = make_env("", spec);
	const pid_t run = start_exported(env);

	read_file("ready");
	await_next_tick();
	outside("cd $c/pre-commit; echo 2 >new; mv new db.db");
	ck_assert_str_eq(inside(show), "1\n");
	outside(": >go");
	ck_assert_int_eq(wait_status(run), 0);
	ck_assert_str_eq(inside(show), "2\n");
	inside("echo log >$PRE_COMMIT_HOME/db.db-wal");
	await_next_tick();
	outside("cd $c/pre-commit; echo 3 >new; mv new db.db");
	ck_assert_str_eq(inside(show), "2\nlog\n");
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

START_TEST(clean_spares_folders_that_are_no_caches)
{
	set_home("home");
	write_file("../" SHELF "/sixteen-letters-/file", "kept");
	write_file("../" SHELF "/0123456789abcdef/file", "kept");
	inside("true");
	sbx("cache clean");
	ck_assert_str_eq(outside("cat ../" SHELF "/*/file"), "keptkept");
}

static const char *const around_state[] = {"", "workspace: ../home", "mode: read-only",
					   "expose: ':secrets'", "write: [~/.local]"};

START_TEST(the_state_is_closed)
{
	set_home("home");

	const char *other = in(VIA_RUN, "workspace: ../outside", "echo x >$c/f; printf %s $c/f");
	const char *policy = around_state[_i];

	ck_assert(exists(other));
	ck_assert_int_ne(attempt(VIA_RUN, policy, ARGV("read", other)), 0);
	in(VIA_RUN, policy,
	   format("! echo y >%s && ! mkdir %s/new && ! mv ~/.local ~/moved", other,
		  scratch(SHELF)));
	ck_assert_str_eq(read_file(other), "x\n");
	inside("! cat $c/../../workspace && ! touch $c/../../files.mirrors && ! mv ${c%/*} "
	       "$c/../../x");
}

START_TEST(a_home_in_a_temporary_folder_is_no_different)
{
	furnish_cache();
	MUST(setenv("TMPDIR", scratch(""), 1) == 0);
	inside("echo mine >>$c/tool/old; ! touch $c/../../workspace");
	ck_assert_str_eq(inside("cat $c/tool/old"), "host\nmine\n");
	ck_assert_str_eq(read_file("../home/.cache/tool/old"), "host\n");
}

START_TEST(the_way_to_them_is_no_denial)
{
	set_home("home");

	const struct ran ran = run_command(VIA_RUN, "deny: [.env]", SHELL(START "mkdir -p $c/a/b"));

	assert_succeeded(ran);
	ck_assert_ptr_null(sbx_result_denial(ran.result, 0));
}

START_TEST(no_hook_gets_from_them_to_the_workspace)
{
	set_home("home");
	inside("git init -q $c/clone; echo x >$c/clone/.git/hooks/pre-commit; mv $c/clone . || "
	       "true");
	ck_assert(!exists("clone/.git/hooks/pre-commit"));
}

START_TEST(variables_are_followed)
{
	set_home("home");
	write_file("../outside/mod/old", "host\n");
	write_file("../outside/m2/old", "host\n");
	MUST(setenv("GOMODCACHE", scratch("outside/mod"), 1) == 0 &&
	     setenv("MAVEN_OPTS", format("-Dmaven.repo.local=%s -X", scratch("outside/m2")), 1) ==
		     0 &&
	     setenv("UV_CACHE_DIR", scratch("outside/missing"), 1) == 0 &&
	     setenv("CARGO_HOME", scratch("ws/cargo"), 1) == 0 && setenv("GOCACHE", "off", 1) == 0);
	ck_assert_str_eq(in(VIA_RUN, "env: {set: {GOPATH: /set}}",
			    "for d in $GOMODCACHE ${MAVEN_OPTS##*=} $UV_CACHE_DIR; do "
			    "mkdir -p $d; echo mine >>$d/old; cat $d/old; done; "
			    "echo ${CARGO_HOME#$PWD} $GOCACHE $GOPATH"),
			 "host\nmine\nhost\nmine\nmine\n/cargo off /set\n");
	ck_assert_str_eq(outside("cd ../outside; ls; cat */old"), "m2\nmod\nhost\nhost\n");
}

/* As pip and bun do. */
START_TEST(tools_that_resolve_their_cache_find_it_writable)
{
	set_home("home");
	write_file("../home/.cache/pip/old", "host\n");
	write_file("../home/.bun/install/cache/old", "host\n");
	ck_assert_str_eq(inside("for d in $c/pip $BUN_INSTALL_CACHE_DIR; do cd -P $d; "
				"echo mine >new; cat old new; done"),
			 "host\nmine\nhost\nmine\n");
}

/* A file, a setting in it, and where the tool then looks. */
static const char *const settings[][3] = {
	{".npmrc", "; cache=/a\ncache-min=1\ncache = ~/moved \n", "$npm_config_cache"},
	{".npmrc", "store-dir=\"${HOME}/moved\"\r\n", "$npm_config_store_dir"},
	{".config/go/env", "GOMODCACHE=~/moved", "$GOMODCACHE"},
	{".m2/settings.xml",
	 "<settings><localRepository>${user.home}/moved</localRepository><!--\n"
	 "<localRepository>/path/to/local/repo</localRepository>\n--></settings>",
	 "${MAVEN_OPTS##*=}"},
};

START_TEST(settings_are_followed)
{
	set_home("home");
	write_file("../home/moved/old", "host\n");
	write_file(format("../home/%s", settings[_i][0]), settings[_i][1]);
	ck_assert_str_eq(inside(format("d=%s; echo mine >>$d/old; cat $d/old", settings[_i][2])),
			 "host\nmine\n");
	ck_assert_str_eq(read_file("../home/moved/old"), "host\n");
}

START_TEST(the_workspaces_settings_open_nothing)
{
	set_home("home");
	inside("echo cache=$PWD/../outside >.npmrc");
	in(VIA_RUN, "caches: shared", "! touch ../outside/new");
}

static const char *const opening[] = {"caches: shared", "write: [~/.cache/]",
				      "write: [~/.cache/tool/]"};

START_TEST(a_policy_can_open_the_hosts_cache)
{
	furnish_cache();
	write_file("../home/.cargo/bin/cargo", "");
	in(VIA_RUN, opening[_i], "echo mine >$c/tool/new; ! touch ~/.cargo/bin/cargo");
	ck_assert_str_eq(read_file("../home/.cache/tool/new"), "mine\n");
}

START_TEST(deny_and_protect_win)
{
	set_home("home");
	write_file("../home/.cargo/registry/file", "host");
	in(VIA_RUN, "{caches: shared, deny: [~/.cargo]}", "! cat ~/.cargo/registry/file");
	in(VIA_RUN, "{caches: shared, protect: [~/.cargo]}", "! touch ~/.cargo/registry/new");
	in(VIA_RUN, "caches: shared", "touch ~/.cargo/registry/new");
	in(VIA_RUN, "deny: ['~']", "test -z \"${XDG_CACHE_HOME:-}\"");
}

static const char *const without[] = {"caches: none", "mode: read-only", "read: [':system']",
				      "mode: danger-full-access", "env: {inherit: none}"};

START_TEST(some_policies_have_none)
{
	set_home("home");
	ck_assert_str_eq(run_command(VIA_RUN, without[_i], SHELL("echo $XDG_CACHE_HOME")).out,
			 "\n");
	ck_assert_str_eq(outside("ls -A ~"), "");
	in(VIA_RUN, "{mode: read-only, caches: private}", "echo x >$c/f");
}

START_TEST(a_command_starts_without_a_home)
{
	set_home("home");
	MUST(rmdir("../home") == 0);
	inside("true");
	ck_assert(!exists("../home"));
	write_file("../home/.local", "no folder");
	inside("true");
	assert_contains(run_command(VIA_RUN, "caches: private", SHELL("true")).warnings, "state");
	in(VIA_RUN, "state: ../outside/state", "echo x >$c/f");
	ck_assert(exists("../outside/state/caches"));
}

START_TEST(eight_runs_at_once_lose_nothing)
{
	enum {
		RUNS = 8
	};
	pid_t runs[RUNS];

	set_home("home");
	outside("for d in $(seq 20); do mkdir -p $c/t/$d; echo host >$c/t/$d/log; done");
	for (int i = 0; i < RUNS; i++) {
		sbx_spec *spec = make_spec(
			SHELL(format(START "for d in $(seq 20); do read -r x <$c/t/$d/log; "
					   "echo %d >$c/t/$d/%d; echo %d >>$c/t/$d/log; done",
				     i, i, i)));
		sbx_exec_env *env = make_env("", spec);

		runs[i] = start_exported(env);
		sbx_exec_env_free(env);
		sbx_spec_free(spec);
	}
	for (int i = 0; i < RUNS; i++)
		ck_assert_int_eq(wait_status(runs[i]), 0);
	ck_assert_str_eq(inside("cat $c/t/*/log | wc -l; cat $c/t/*/? | wc -l"), "180\n160\n");
	ck_assert_str_eq(outside("cat $c/t/*/* | wc -l"), "20\n");
}

START_TEST(a_resident_helper_keeps_them_too)
{
	static const char *const scripts[] = {"echo 1 >>$c/tool/old", "grep 1 $c/tool/old",
					      "grep 1 $c/tool/old; cat $c/tool/later"};

	furnish_cache();

	sbx_manager *manager = make_manager("linux: {resident: true}");

	for (size_t i = 0; i < COUNT(scripts); i++) {
		sbx_spec *spec = make_spec(SHELL(format(START "%s", scripts[i])));
		sbx_exec_env *env = NULL;
		sbx_error *err = NULL;

		await_next_tick();
		if (i == 2)
			write_file("../home/.cache/tool/later", "");
		require_ok(sbx_transform(manager, spec, &env, &err), &err);
		assert_succeeded(run_env(VIA_RUN, env));
		sbx_exec_env_free(env);
		sbx_spec_free(spec);
	}
	sbx_manager_free(manager);
}

START_TEST(check_and_explain_follow)
{
	set_home("home");

	const char *files = files_of("");

	sbx("cache clean");
	assert_contains(sbx(format("check write %s/xdg/f", files)), "caches: private");
	assert_contains(sbx(format("check read %s/x || true", scratch(SHELF))), "is closed");
	assert_contains(sbx("explain"), "XDG_CACHE_HOME");
	ck_assert_ptr_null(strstr(sbx("explain --set caches=none"), "caches"));
}

START_TEST(clean_removes_whatever_was_planted)
{
	furnish_cache();
	write_file("../outside/file", "");
	inside("head -c 3000000 /dev/urandom >$c/big; cd $c; ln -s ~/../outside link; "
	       "mkdir -p shut/in ro/in $(seq -s / 200); mkfifo fifo; chmod 0 shut; chmod -R a-w "
	       "ro");

	const char *other = files_of("workspace: ../outside");
	const char *before = snapshot();

	assert_contains(sbx("cache list | grep '/ws$'"), "M  ");
	assert_contains(sbx("cache list --json"),
			outside(format("f=%s; printf %%s ${f%%/*}", other)));
	sbx("cache clean .");
	ck_assert(exists(other));
	ck_assert_ptr_null(strstr(sbx("cache list"), scratch("ws")));
	sbx("cache clean");
	ck_assert_str_eq(outside("ls -A ../" SHELF "; ls ../outside"), "file\n");
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(clean_spares_those_in_use)
{
	set_home("home");
	MUST(mkfifo("go", 0600) == 0 && mkfifo("ready", 0600) == 0);

	sbx_spec *spec = make_spec(SHELL(START "echo >$c/f; echo >ready; cat go; test -e $c/f"));
	sbx_exec_env *env = make_env("", spec);
	const pid_t run = start_exported(env);

	read_file("ready");
	assert_contains(sbx("cache clean 2>&1 || true"), "a run is using");
	outside(": >go");
	ck_assert_int_eq(wait_status(run), 0);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

START_TEST(those_of_gone_and_unused_workspaces_are_dropped)
{
	enum {
		MOST_RUNS = 50 /* a sweep that is cut short goes on in the next */
	};

	set_home("home");
	outside("mkdir ../gone ../unused");

	const char *kept = files_of("workspace: ../outside"),
		   *gone = files_of("workspace: ../gone"),
		   *unused = files_of("workspace: ../unused");

	outside(format("rmdir ../gone; touch -d '40 days ago' %s/../workspace", unused));
	for (int i = 0; strcmp(outside("ls ../" SHELF " | wc -l"), "2\n") != 0; i++) {
		ck_assert_int_lt(i, MOST_RUNS);
		inside("true");
	}
	ck_assert(exists(kept) && !exists(gone) && !exists(unused));
}

/* A tool, what downloads a dependency outside and then hides its source, and an offline build. */
static const char *const projects[][3] = {
	{"go",
	 "v=../proxy/example.org/dep/@v; d=example.org/dep@v1.0.0; mkdir -p $v $d; "
	 "echo 'module example.org/dep' | tee $v/v1.0.0.mod >$d/go.mod; printf 42 >$d/n; "
	 "printf 'package dep\\nimport _ \"embed\"\\n//go:embed n\\nvar N string\\n' >$d/d.go; "
	 "printf 'go 1.18\\n' | tee -a $v/v1.0.0.mod >>$d/go.mod; "
	 "/usr/bin/python3 -c \"import zipfile, glob\n"
	 "with zipfile.ZipFile('$v/v1.0.0.zip', 'w') as z:\n"
	 " for f in glob.glob('$d/*'): z.write(f)\"; rm -r example.org; "
	 "echo '{\"Version\":\"v1.0.0\"}' >$v/v1.0.0.info; "
	 "printf 'module app\\ngo 1.18\\nrequire example.org/dep v1.0.0\\n' >go.mod; "
	 "printf 'package main\\nimport \"example.org/dep\"\\nfunc main() { println(dep.N) }' "
	 ">m.go; "
	 "GOSUMDB=off GOPROXY=file://$PWD/../proxy go mod tidy; rm -r ../proxy",
	 "mkdir -p $(go env GOMODCACHE)/example.org/new; GOPROXY=off go run . 2>&1"},
	{"cargo",
	 "p() { mkdir -p $1/src; printf '[package]\\nname=\"%s\"\\nversion=\"1.0.0\"\\n' $2 "
	 ">$1/Cargo.toml; }; p ../dep dep; p . app; echo 'pub const N: u8 = 42;' "
	 ">../dep/src/lib.rs; "
	 "(cd ../dep; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a); "
	 "printf '[dependencies]\\ndep={git=\"file://%s/dep\"}\\n' ${PWD%/*} >>Cargo.toml; "
	 "echo 'fn main() { println!(\"{}\", dep::N) }' >src/main.rs; cargo fetch; "
	 "cd ../dep; echo >>src/lib.rs; git -c user.name=a -c user.email=a@b commit -qam b; "
	 "mv ../dep ../new; ln -s ws/dep ../dep",
	 "cargo run -q --offline; ln -s ../new dep; cargo update -q; cargo fetch -q"},
	{"npm",
	 "mkdir package; echo '{\"name\":\"dep\",\"version\":\"1.0.0\"}' >package/package.json; "
	 "echo 'module.exports = 42' >package/index.js; tar czf dep.tgz package; "
	 "npm cache add --offline ./dep.tgz; i=$(openssl sha512 -binary dep.tgz | base64 -w0); "
	 "rm -r package dep.tgz; d='\"dependencies\":{\"dep\":\"1.0.0\"}'; echo {$d} "
	 ">package.json; "
	 "echo '{\"lockfileVersion\":3,\"packages\":{\"\":{'$d'},\"node_modules/dep\":{\"version\":"
	 "\"1.0.0\",\"resolved\":\"https://registry.invalid/"
	 "dep.tgz\",\"integrity\":\"sha512-'$i'\"}}}' "
	 ">package-lock.json",
	 "npm ci --offline --no-audit --no-update-notifier >&2; node -p 'require(\"dep\")'"},
	{"mvn",
	 "r=~/.m2/repository/org/example/base/1; mkdir -p $r; "
	 "m='<project><modelVersion>4.0.0</modelVersion>'; "
	 "id='<groupId>org.example</groupId><artifactId>base</artifactId><version>1</version>'; "
	 "echo \"$m$id<packaging>pom</packaging></project>\" >$r/base-1.pom; "
	 "echo \"$m<parent>$id<relativePath/></parent><artifactId>app</artifactId></project>\" "
	 ">pom.xml",
	 "mvn -q -o validate >&2; echo 42"},
	/* These two print the answer only if the host's build cache was hit. */
	{"go", "echo 'module app' >go.mod; echo 'package app' >a.go; go build",
	 "go build -x 2>&1 | grep -q /compile || echo 42; echo 'const N = 1' >>a.go; go build"},
	{"ccache", "echo 'int a;' >a.c; ccache cc -c a.c",
	 "CCACHE_STATSLOG=log ccache cc -c a.c; grep -q cache_hit log && echo 42"},
};

START_TEST(a_project_builds_offline)
{
	const char *const *project = projects[_i];

	/* Where cargo is rustup's, its toolchains stay in the real home folder. */
	if (getenv("HOME"))
		MUST(setenv("RUSTUP_HOME", format("%s/.rustup", getenv("HOME")), 0) == 0);
	set_home("home");
	if (!in_ci() &&
	    run_command(UNCONFINED, "", SHELL(format("command -v %s", project[0]))).status)
		skip("this user has no %s", project[0]);
	outside(project[1]);

	const char *before = snapshot();

	ck_assert_str_eq(inside(project[2]), "42\n");
	ck_assert_str_eq(snapshot(), before);
}

static const char *const exposing[] = {"expose: ':secrets'", "expose: ~/.cargo/credentials.toml"};

START_TEST(an_exposed_secret_is_not_left_for_the_next_run)
{
	set_home("home");
	write_file("../home/.cargo/credentials.toml", TOKEN);
	ck_assert_str_eq(in(VIA_RUN, exposing[_i],
			    "cd $CARGO_HOME; touch credentials.toml || :; cat credentials.toml"),
			 TOKEN);
	ck_assert_str_eq(inside("cat $CARGO_HOME/credentials.toml || :"), "");
}

START_TEST(a_run_that_is_killed_as_it_writes_spoils_nothing)
{
	furnish_cache();
	outside("for i in $(seq 50); do mkdir $c/$i; echo host >$c/$i/entry; done");

	const char *before = snapshot();

	/* The second process goes on copying until the end of the run kills it. */
	in(VIA_RUN, "limits.linger: 0",
	   "for i in $(seq 50); do : >>$c/$i/entry; done & until [ ! -L $c/3 ]; do :; done");
	ck_assert_str_eq(inside("for i in $(seq 50); do : >>$c/$i/entry; done; "
				"cat $c/*/entry | grep -cx host"),
			 "50\n");
	ck_assert_str_eq(snapshot(), before);
}

TEST_MAIN(EACH(an_exposed_secret_is_not_left_for_the_next_run, exposing),
	  ONCE(a_run_that_is_killed_as_it_writes_spoils_nothing),
	  TIMES(a_write_stays_with_its_workspace, ROUTES),
	  EACH(what_the_host_has_can_be_changed, changes),
	  ONCE(a_database_of_the_hosts_can_be_written),
	  ONCE(a_copied_database_follows_the_host_until_it_is_written),
	  ONCE(the_hosts_later_changes_show), EACH(no_closed_file_is_shown_or_copied, closing),
	  ONCE(a_planted_link_leads_no_further_than_the_policy),
	  ONCE(only_the_hosts_caches_are_mirrored),
	  EACH(a_later_deny_covers_earlier_copies, closing_later),
	  EACH(no_run_redirects_the_state_of_the_next, redirecting),
	  ONCE(no_run_redirects_a_shared_cache), ONCE(what_is_moved_out_is_no_link),
	  EACH(settings_are_followed, settings), ONCE(the_workspaces_settings_open_nothing),

	  ONCE(tools_that_resolve_their_cache_find_it_writable),
	  ONCE(a_stopped_run_stalls_no_other), ONCE(a_database_is_not_replaced_while_it_is_in_use),
	  ONCE(clean_spares_folders_that_are_no_caches), EACH(the_state_is_closed, around_state),
	  ONCE(a_home_in_a_temporary_folder_is_no_different), ONCE(the_way_to_them_is_no_denial),
	  ONCE(no_hook_gets_from_them_to_the_workspace), ONCE(variables_are_followed),
	  EACH(a_policy_can_open_the_hosts_cache, opening), EACH(some_policies_have_none, without),
	  ONCE(deny_and_protect_win), ONCE(a_command_starts_without_a_home),
	  ONCE(eight_runs_at_once_lose_nothing), ONCE(a_resident_helper_keeps_them_too),
	  ONCE(check_and_explain_follow), ONCE(clean_removes_whatever_was_planted),
	  ONCE(clean_spares_those_in_use), ONCE(those_of_gone_and_unused_workspaces_are_dropped),
	  EACH(a_project_builds_offline, projects))
