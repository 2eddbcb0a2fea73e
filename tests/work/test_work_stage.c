/* SPDX-License-Identifier: MIT */
/* changes: stage. The command sees its own changes, and the host sees none until they are applied.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/expect.h"
#include "support/home.h"
#include "support/listing.h"
#include "support/live_sandbox.h"

#define STAGE "changes: stage\n"

static void set_up(void)
{
	skip_on_macos("it has no overlays");
	if (!namespaces_in_use() || in_containers())
		skip("stage needs namespaces of its own");
	set_home("home");
}

static const char *host(const char *script)
{
	const struct ran ran = run_command(UNCONFINED, "", SHELL(script));

	ck_assert_msg(ran.status == 0, "%s: %s", script, ran.err);
	return ran.out;
}

static struct ran succeeded(struct ran ran)
{
	ck_assert_msg(ran.status == 0, "status %d: %s%s", ran.status, ran.out, ran.err);
	return ran;
}

static struct ran stage(const char *policy, const char *script)
{
	return run_command(VIA_RUN, format(STAGE "%s", policy), SHELL(script));
}

static const char *changes_of(struct ran ran)
{
	const char *text = "", *path;
	sbx_change_kind kind;

	for (size_t i = 0; (path = sbx_result_change(ran.result, i, &kind)); i++)
		text = format("%s%c %s\n", text, "AMD"[kind], path);
	return text;
}

static void free_changes(void *changes)
{
	sbx_changes_free(changes);
}

static sbx_changes *newest_under(const char *policy)
{
	sbx_manager *manager = make_manager(policy);
	sbx_changes *changes = NULL;

	OK(sbx_changes_open(manager, NULL, &changes, &err));
	sbx_manager_free(manager);
	return defer(free_changes, changes);
}

static sbx_changes *newest(void)
{
	return newest_under(STAGE);
}

static void apply(void)
{
	OK(sbx_changes_apply(newest(), NULL, 0, NULL, &err));
}

static void assert_refused(const char *policy, const char *words)
{
	sbx_policy *parsed = make_policy(format(STAGE "%s", policy));
	sbx_spec *spec = make_spec(SHELL("echo x >ran"));
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *error = NULL;

	if (try_transform(parsed, spec, &env, &error) == 0)
		ck_assert_int_lt(sbx_run(env, &result, &error), 0);
	assert_contains(sbx_error_message(error), "changes");
	assert_contains(sbx_error_message(error), words);
	ck_assert(!exists("ran"));
	sbx_error_free(error);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	sbx_policy_free(parsed);
}

START_TEST(is_refused_without_namespaces)
{
	set_home("home");
	assert_refused("linux: {namespaces: off}", "changes");
}

static const char *const scripts[] = {
	"echo more >>a; rm b; mkdir n; echo new >n/f; ln -s a l; chmod 755 d/f",
	"rm -r d; mkdir d; echo other >d/g",
	"rm -r d; echo file >d; rm a; mkdir a; echo in >a/f",
	"perl -e 'rename \"d\", \"moved\" or die $!'; echo more >>moved/e/f",
	"chmod 555 d/e; perl -e 'rename \"d\", \"empty\" or die $!'; chmod 755 empty/e",
	"perl -e 'rename \"d\", \"x\" and rename \"x/e\", \"d\" or die $!'",
	"perl -e 'rename \"d\", \"x\" and rename \"x\", \"d\" or die $!'; echo more >>a",
	"echo more >>one; cmp one two",
	"exec 3>>d/f; perl -e 'rename \"d\", \"x\" or die $!'; echo late >&3",
	"chmod 700 d .; touch -d 2001-01-01 a; mkdir gone; echo x >gone/f; rm -r gone",
};

START_TEST(applied_it_equals_a_direct_run)
{
	static const char fill[] =
		"mkdir -p d/e empty; for f in a b one d/f d/e/f; do echo $f >$f; "
		"done; ln one two";

	set_up();
	need_program("perl");
	host(format("%s; cd ../outside; %s", fill, fill));
	host(format("set -e; cd ../outside; %s", scripts[_i]));

	const char *before = list_tree(".", EXACTLY);

	succeeded(stage("", format("set -e; %s; diff -r . ../outside", scripts[_i])));
	assert_same_lines(list_tree(".", EXACTLY), before, scripts[_i]);
	apply();
	assert_same_lines(list_tree(".", BUT_FOR_RECENT_TIMES),
			  list_tree("../outside", BUT_FOR_RECENT_TIMES), scripts[_i]);
}

START_TEST(a_run_that_changes_nothing_leaves_nothing)
{
	set_up();
	write_file("a", "a\n");

	const struct ran ran = succeeded(stage("", "cat a; : >>a; echo x >b; rm b"));

	ck_assert_ptr_null(sbx_result_changes_id(ran.result));
	ck_assert_str_eq(host("find ../home -name 'layer*'"), "");
}

START_TEST(every_writable_path_is_staged)
{
	set_up();
	write_file("../outside/folder/f", "old\n");
	write_file("../outside/files/saved", "old\n");
	write_file("../outside/files/other", "old\n");
	make_dir("../outside/parent");

	const char *before = list_tree("../outside", EXACTLY);

	succeeded(stage("write: [., ../outside/folder, ../outside/files/saved, "
			"../outside/files/missing, ../outside/parent/made/]",
			"set -e; cd ../outside; echo new >folder/f; sed -i s/old/new/ files/saved\n"
			"echo new >files/missing; echo new >../ws/f; mv ../ws/f parent/made/f\n"
			"grep -q new files/saved; ! echo new >files/other"));
	assert_same_lines(list_tree("../outside", EXACTLY), before, "");
	OK(sbx_changes_apply(newest_under("write: [., ../outside]"), NULL, 0, NULL, &err));
	ck_assert_str_eq(host("cd ../outside; cat folder/f files/saved files/missing parent/made/f "
			      "files/other"),
			 "new\nnew\nnew\nnew\nold\n");
}

START_TEST(the_state_may_lie_in_the_workspace)
{
	set_up();
	set_home("ws");

	const struct ran ran = succeeded(stage("", "echo x >f && cd .local/state/sbx && ! mkdir "
						   "changes/x && ! cat changes/*/*/journal"));

	ck_assert_str_eq(changes_of(ran), "A f\n");
	ck_assert(!exists("f"));
	apply();
	ck_assert(exists("f"));
}

START_TEST(what_cannot_be_covered_is_refused)
{
	set_up();
	assert_refused("write: [/]", "is mounted at");
	assert_refused("write: [., /sys]", "is mounted at");
	write_file("../tmp/f", "");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	assert_refused("write: [., ../tmp/f]", "single file");
}

/* The host has no such repository, so only the staged view shows what these names are. */
START_TEST(the_guards_hold_on_the_staged_view)
{
	set_up();
	need_program("git");
	write_file("kept/f", "old\n");
	write_file("secret", "old\n");

	const struct ran ran = succeeded(
		stage("protect: [kept]\ndeny: [secret]",
		      "git init -q --bare bare && git init -q sub && mkdir plain plain/hooks && "
		      "echo x >plain/hooks/pre-commit || exit\n"
		      "mkdir plain/objects plain/refs\n"
		      "echo x >bare/hooks/pre-commit; echo x >sub/.git/hooks/pre-commit\n"
		      "git -C sub config core.fsmonitor x; cp bare/HEAD plain/HEAD\n"
		      "echo x >kept/f; mv kept moved; cat secret; rm -f secret; echo x >.mcp.json\n"
		      "mknod whiteout c 0 0; true"));

	ck_assert_ptr_nonnull(sbx_result_denial(ran.result, 0));
	ck_assert_str_eq(ran.out, "");
	apply();
	ck_assert(exists("bare/HEAD") && !exists("bare/hooks/pre-commit"));
	ck_assert(!exists("sub/.git/hooks/pre-commit"));
	ck_assert(!exists("plain/HEAD") || !exists("plain/refs"));
	ck_assert(!exists(".mcp.json") && !exists("whiteout"));
	assert_lacks(read_file("sub/.git/config"), "fsmonitor");
	ck_assert_str_eq(host("cat kept/f secret"), "old\nold\n");
}

START_TEST(overlay_attributes_neither_count_nor_leak)
{
	set_up();
	need_program("python3");
	write_file("d/kept", "old\n");
	write_file("d/f", "old\n");
	succeeded(stage(
		"", "echo new >d/f; "
		    "python3 -c 'import os; os.setxattr(\"d\", \"user.overlay.opaque\", b\"y\")'"
		    "; test -e d/kept"));
	apply();
	ck_assert_str_eq(host("cat d/kept d/f; python3 -c 'import os; "
			      "print([a for a in os.listxattr(\"d\") + os.listxattr(\"d/f\") "
			      "if \"overlay\" in a])'"),
			 "old\nnew\n[]\n");
}

START_TEST(what_the_host_changed_meanwhile_is_a_conflict)
{
	set_up();
	write_file("a", "old\n");
	succeeded(stage("", "echo staged >a; echo staged >b"));
	write_file("a", "the host's\n");
	FAILS(sbx_changes_apply(newest(), NULL, 0, NULL, &err), SBX_EREFUSED, "a");
	ck_assert_str_eq(read_file("a"), "the host's\n");
	ck_assert(!exists("b"));
}

/* An overlay keeps what it has looked up, so the command may not see what the host has saved. */
START_TEST(what_the_host_saved_unseen_is_not_overwritten)
{
	static const char *const names[] = {"old", "new"};

	set_up();
	write_file("old", "old\n");

	sbx_sandbox *sandbox = start_sandbox(STAGE, NULL);

	run_in(sandbox, SHELL("cat old new"));
	host(format("echo saved >draft; mv draft %s", names[_i]));
	succeeded(run_in(sandbox, SHELL(format("echo staged >>%s", names[_i]))));
	OK(sbx_sandbox_stop(sandbox, &err));
	sbx_changes_apply(newest(), NULL, 0, NULL, NULL);
	assert_contains(read_file(names[_i]), "saved\n");
}

/* The granted file puts an overlay on the home folder. */
START_TEST(caches_and_the_audit_log_stay_the_hosts)
{
	set_up();

	sbx_sandbox *sandbox =
		start_sandbox(STAGE "write: [., ~/granted]\naudit: ../home/audit.log", NULL);

	succeeded(run_in(sandbox, SHELL("echo x >~/granted && echo x >$XDG_CACHE_HOME/kept")));
	OK(sbx_sandbox_grant(sandbox, "write=.mcp.json", &err));
	OK(sbx_sandbox_stop(sandbox, &err));
	ck_assert(!exists("../home/granted"));
	assert_contains(host("find ../home -name kept"), "/caches/");
	assert_contains(read_file("../home/audit.log"), ".mcp.json");
}

START_TEST(a_live_sandbox_accumulates)
{
	char *patch = NULL;

	set_up();
	write_file("a", "old\n");
	write_file("kept/f", "old\n");

	sbx_sandbox *sandbox = start_sandbox(STAGE, NULL);

	ck_assert_str_eq(changes_of(run_in(sandbox, SHELL("echo new >a; echo x >b; echo x >c"))),
			 "M a\nA b\nA c\n");
	ck_assert_str_eq(changes_of(run_in(sandbox, SHELL("cat a >>b; rm c kept/f"))),
			 "M a\nA b\nD kept/f\n");
	OK(sbx_changes_diff(newest(), NULL, 0, &patch, &err));
	assert_contains(patch, "+x\n+new\n");
	free(patch);
	FAILS(sbx_changes_apply(newest(), NULL, 0, NULL, &err), SBX_EREFUSED, "stop");
	FAILS(sbx_sandbox_grant(sandbox, "write=../outside/made/", &err), SBX_EUNSUPPORTED,
	      "changes: stage");
	ck_assert(!exists("../outside/made"));
	OK(sbx_sandbox_grant(sandbox, "write=.mcp.json", &err));
	succeeded(run_in(sandbox, SHELL("echo x >.mcp.json && ! echo x >../outside/f")));
	ck_assert(!exists("b") && !exists(".mcp.json") && !exists("../outside/f"));
	OK(sbx_sandbox_stop(sandbox, &err));
	OK(sbx_changes_apply(newest(), ARGV("a", "b", "kept"), 0, NULL, &err));
	ck_assert_str_eq(host("cat a b; ls kept"), "new\nx\nnew\n");
}

/* The last changes are in the upper layer alone when the helper dies. */
START_TEST(a_killed_helper_loses_nothing)
{
	set_up();
	write_file("a", "old\n");
	write_file("d/f", "old\n");

	sbx_sandbox *sandbox = start_sandbox(STAGE, NULL);
	sbx_spec *spec = make_spec(SHELL("echo new >a; rm -r d c; mkdir d; echo new >d/g\n"
					 ": >$XDG_CACHE_HOME/done; sleep 50"));
	sbx_result *result = NULL;

	succeeded(run_in(sandbox, SHELL("echo x >c")));

	sbx_process *process = spawn_in(sandbox, spec);

	host("until [ -n \"$(find ../home -name done 2>/dev/null)\" ]; do sleep 0.02; done");
	MUST(kill((pid_t)sandbox_number(sandbox, "pid"), SIGKILL) == 0);
	sbx_process_wait(process, -1, &result, NULL);
	sbx_result_free(result);
	sbx_sandbox_stop(sandbox, NULL);
	apply();
	ck_assert_str_eq(host("cat a d/*; ls . d"), "new\nnew\n.:\na\nd\n\nd:\ng\n");
}

TEST_MAIN(ONCE(is_refused_without_namespaces), EACH(applied_it_equals_a_direct_run, scripts),
	  ONCE(a_run_that_changes_nothing_leaves_nothing), ONCE(every_writable_path_is_staged),
	  ONCE(the_state_may_lie_in_the_workspace), ONCE(what_cannot_be_covered_is_refused),
	  ONCE(the_guards_hold_on_the_staged_view), ONCE(overlay_attributes_neither_count_nor_leak),
	  ONCE(what_the_host_changed_meanwhile_is_a_conflict), ONCE(a_live_sandbox_accumulates),
	  TIMES(what_the_host_saved_unseen_is_not_overwritten, 2),
	  ONCE(caches_and_the_audit_log_stay_the_hosts), ONCE(a_killed_helper_loses_nothing))
