/* SPDX-License-Identifier: MIT */
/* Change sets on disk: undo, conflicts, patches, kills, limits and the stored format. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/expect.h"
#include "support/home.h"
#include "support/listing.h"

#define RECORD "changes: record\n"
#define SETS "$HOME/.local/state/sbx/changes"
#define FILES                                                                                      \
	"mkdir -p d/e ro; echo a >a; echo b >d/b; echo c >d/e/c; ln a d/a2; ln -s a l; "           \
	"echo t >t; echo r >ro/r; chmod 555 ro"
#define EDITS                                                                                      \
	"echo more >>a; mv d/e moved; rm d/b t l; mkdir t; echo in >t/in; mkfifo p; "              \
	"chmod 755 ro; rm ro/r; echo s >ro/s; chmod 500 ro"

static const char *run(enum route route, const char *policy, const char *script)
{
	const struct ran ran = run_command(route, policy, SHELL(format("set -eu; %s", script)));

	ck_assert_msg(ran.status == 0, "%s: status %d: %.2000s", script, ran.status, ran.err);
	return route == UNCONFINED ? ran.out : sbx_result_changes_id(ran.result);
}

static const char *host(const char *script)
{
	return run(UNCONFINED, "", script);
}

static const char *recorded(const char *script)
{
	return run(VIA_RUN, RECORD, script);
}

static const char *tree(void)
{
	return list_tree(".", EXACTLY);
}

static const char *start(const char *script)
{
	set_home("home");
	host(script);
	age_tree(".");
	return tree();
}

static void release(void *changes)
{
	sbx_changes_free(changes);
}

static sbx_changes *open_under(const char *policy, const char *id)
{
	sbx_manager *manager = make_manager(policy);
	sbx_changes *changes;

	OK(sbx_changes_open(manager, id, &changes, &err));
	sbx_manager_free(manager);
	return defer(release, changes);
}

static sbx_changes *open_set(const char *id)
{
	return open_under("", id);
}

/* Gives the id of the set that it made. */
static const char *undo(const char *id, const char *const *paths, unsigned int flags)
{
	sbx_changes *made;

	OK(sbx_changes_undo(open_set(id), paths, flags, &made, &err));
	return made ? sbx_changes_id(defer(release, made)) : NULL;
}

static const char *diff(const char *id, unsigned int flags)
{
	char *patch;

	OK(sbx_changes_diff(open_set(id), NULL, flags, &patch, &err));
	return defer(free, patch);
}

static const char *listing(void)
{
	sbx_manager *manager = make_manager("");
	char *json;

	OK(sbx_changes_list_json(manager, &json, &err));
	sbx_manager_free(manager);
	return defer(free, json);
}

START_TEST(undo_restores_and_can_be_undone)
{
	const char *before = start(FILES), *id = recorded(EDITS), *after = tree();
	const char *made = undo(NULL, NULL, 0);

	assert_same_lines(tree(), before, "undone");
	assert_contains(listing(), "\"undone\"");
	ck_assert_ptr_null(undo(id, NULL, 0));
	undo(made, NULL, 0);
	assert_same_lines(tree(), after, "redone");
	ck_assert_str_eq(sbx_changes_id(open_set(NULL)), id);
}
END_TEST

START_TEST(each_undo_goes_one_set_further_back)
{
	const char *trees[3] = {start("echo 0 >f")};
	sbx_manager *manager = make_manager("");
	sbx_changes *none;

	recorded("echo 1 >f; mkdir d; echo 1 >d/g");
	trees[1] = tree();
	recorded("echo 2 >f; echo 2 >d/g; echo 2 >d/h");
	trees[2] = tree();
	recorded("rm -r f d");
	for (size_t i = COUNT(trees); i--;) {
		undo(NULL, NULL, 0);
		assert_same_lines(tree(), trees[i], "going back");
	}
	FAILS(sbx_changes_open(manager, NULL, &none, &err), SBX_EINVAL, "left to undo");
	FAILS(sbx_changes_open(manager, "../x", &none, &err), SBX_EINVAL, "no change set");
	sbx_manager_free(manager);
}
END_TEST

START_TEST(named_paths_are_undone_alone)
{
	start(FILES);
	const char *id = recorded("rm -r d; echo new >t");

	FAILS(sbx_changes_undo(open_set(id), ARGV("typo"), 0, NULL, &err), SBX_EINVAL, "typo");
	undo(id, ARGV("./d/e/c"), 0);
	ck_assert_str_eq(host("cat d/e/c t; ls d"), "c\nnew\ne\n");
	write_file("d/e/c", "edited");
	undo(NULL, NULL, 0);
	ck_assert_str_eq(host("cat d/e/c d/b t"), "editedb\nt\n");
}
END_TEST

static const struct {
	const char *edit, *named;
} conflicts[] = {
	{"cp -p f ../old; echo NEW >f; touch -r ../old f", ": f."},
	{"chmod 700 f", ": f."},
	{"rm f", ": f."},
	{"echo mine >made/mine", "made/mine"},
	{"echo mine >d/gone", "d/gone"},
	{"mv d ../outside/d; ln -s ../outside/d d", ": d"},
};

START_TEST(a_conflict_changes_nothing_and_force_loses_nothing)
{
	start("echo old >f; mkdir d; echo old >d/gone");
	const char *before = list_tree(".", AS_GIT_SEES);
	const char *id = recorded("echo new >f; mkdir made; echo x >made/x; rm d/gone; : >d/new");

	host(conflicts[_i].edit);
	const char *edited = tree(), *contents = list_tree(".", AS_GIT_SEES);
	const char *outside = list_tree("../outside", EXACTLY);
	FAILS(sbx_changes_undo(open_set(id), NULL, 0, NULL, &err), SBX_EREFUSED,
	      conflicts[_i].named);
	assert_same_lines(tree(), edited, "refused");
	const char *made = undo(id, NULL, SBX_CHANGES_FORCE);
	assert_same_lines(list_tree(".", AS_GIT_SEES), before, "forced");
	undo(made, NULL, 0);
	assert_same_lines(list_tree(".", AS_GIT_SEES), contents, "taken back");
	assert_same_lines(list_tree("../outside", EXACTLY), outside, "outside");
}
END_TEST

START_TEST(the_same_bytes_again_are_no_conflict)
{
	const char *before = start("echo old >f");

	recorded("echo new >f");
	host("echo new >f");
	undo(NULL, NULL, 0);
	assert_same_lines(tree(), before, "undone");
}
END_TEST

START_TEST(closed_folders_odd_names_and_holes_are_restored)
{
	start("mkdir -p d/e; echo f >d/e/f; echo n >\"$(printf 'a\\n\\377 %%')\"; "
	      "truncate -s 200M holes; echo end >>holes");
	const char *script = "find . -printf '%p %m %s %T@\\n' | sort; cat d/e/f; tail -c 4 holes";
	const char *before = host(script);
	struct stat st;

	recorded("rm a*; echo x >>holes; echo x >d/e/f; echo x >d/e/g; chmod 0 d/e/* d/e d");
	assert_contains(diff(NULL, SBX_CHANGES_STAT), " d/e/f | +1 -1\n");
	undo(NULL, NULL, 0);
	ck_assert_str_eq(host(script), before);
	MUST(stat("holes", &st) == 0 && st.st_blocks < 4096);
}
END_TEST

START_TEST(a_removed_file_that_is_still_open_is_kept_as_it_was)
{
	const char *before = start("echo old >f");

	recorded("exec 3<f; rm f");
	undo(NULL, NULL, 0);
	assert_same_lines(tree(), before, "undone");
	FILE *file = fopen("f", "r+e");
	MUST(file != NULL);
	recorded("rm f");
	MUST(fputs("NEW", file) >= 0 && fclose(file) == 0);
	undo(NULL, NULL, 0);
	assert_same_lines(tree(), before, "undone");
}
END_TEST

START_TEST(git_applies_the_patch_both_ways)
{
	need_program("git");
	start("seq 3000 >long; seq 2000 >turned; printf x >bare; : >empty; echo m >mode; "
	      "printf 'a\\0b' >bin; cp bin bin2; ln -s long link; ln -s x was; echo f >type; "
	      "echo f >dir; echo s >'s p'; echo q >\"$(printf 'q\"\\n\\377')\"; cp -a . ../copy");
	const char *before = list_tree(".", AS_GIT_SEES);
	const char *id = recorded(
		"sed -i -e 1d -e 9s/^/x/ -e 17d -e '$s/$/y/' long; seq 2000 -1 1 >turned; "
		"printf 'x\\ny' >bare; rm empty bin2 was type dir; : >none; chmod +x mode; "
		"head -c 70000 /dev/urandom >>bin; printf '\\0' >bin3; ln -sf bare link; "
		"echo f >was; ln -s bare type; mkdir dir .git; echo i >dir/i; echo t >>'s p'; "
		"for f in q*; do echo r >>\"$f\"; done; : >'end '; : >.git/x; mkfifo pipe");
	const char *patch = diff(id, 0);
	const char *apply = "cd ../copy; GIT_CEILING_DIRECTORIES=${PWD%/*} git apply";

	assert_contains(patch, "@@ -1,4 +1,3 @@\n-1\n 2\n 3\n 4\n@@ -6,7 +5,7 @@\n");
	assert_contains(patch, "# not in this patch: pipe");
	assert_contains(diff(id, SBX_CHANGES_STAT), " long | +2 -4\n");
	write_file("../patch", patch);
	host(format("rm -r .git pipe; %s ../patch", apply));
	assert_same_lines(list_tree("../copy", AS_GIT_SEES), list_tree(".", AS_GIT_SEES),
			  "applied");
	host(format("%s -R ../patch", apply));
	assert_same_lines(list_tree("../copy", AS_GIT_SEES), before, "reversed");
	undo(id, NULL, 0);
	ck_assert_str_eq(diff(id, 0), patch);
}
END_TEST

START_TEST(diff_says_what_has_changed_since)
{
	char *patch;

	start("echo old >f");
	recorded("echo new >f");
	write_file("f", "NEW\n");
	FAILS(sbx_changes_diff(open_set(NULL), NULL, 0, &patch, &err), SBX_EREFUSED,
	      "f has changed since");
	assert_contains(diff(NULL, SBX_CHANGES_STAT), " f | changed since\n");
}
END_TEST

static bool changes_a_file(long call)
{
#ifdef SYS_renameat
	if (call == SYS_renameat)
		return true;
#endif
	return call == SYS_renameat2 || call == SYS_unlinkat || call == SYS_mkdirat ||
	       call == SYS_linkat || call == SYS_symlinkat || call == SYS_pwrite64 ||
	       call == SYS_fchmod || call == SYS_utimensat;
}

/* Kills an undo or apply just before that step. False if it has fewer. */
static bool kill_at(int step, bool applies)
{
	sbx_changes *changes = open_set(NULL);
	const pid_t pid = fork();
	int status;

	if (pid == 0)
		_exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) ||
		      (applies ? sbx_changes_apply : sbx_changes_undo)(changes, NULL, 0, NULL,
								       NULL));
	MUST(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	for (bool enters = true;; enters = !enters) {
		MUST(ptrace(PTRACE_SYSCALL, pid, NULL, NULL) == 0 &&
		     waitpid(pid, &status, 0) == pid);
		if (WIFEXITED(status)) {
			ck_assert_int_eq(WEXITSTATUS(status), 0);
			return false;
		}
		FILE *file = enters ? fopen(format("/proc/%d/syscall", pid), "re") : NULL;
		char text[16] = "-1";
		MUST(!enters || (file && fgets(text, sizeof(text), file) && fclose(file) == 0));
		if (changes_a_file(strtol(text, NULL, 10)) && step-- == 0)
			break;
	}
	MUST(kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) == pid);
	return true;
}

START_TEST(an_undo_that_is_killed_at_any_step_is_finished)
{
	const char *before = start(FILES), *id = recorded(EDITS), *after = tree();
	int step = 0;

	for (; kill_at(step, false); step++) {
		ck_assert_str_eq(sbx_changes_id(open_set(NULL)), id);
		const char *made = undo(NULL, NULL, 0);

		assert_same_lines(tree(), before, format("finished after step %d", step));
		sbx_changes *again = open_set(undo(made, NULL, 0));
		assert_same_lines(tree(), after, format("redone after step %d", step));
		OK(sbx_changes_drop(again, &err));
		OK(sbx_changes_drop(open_set(made), &err));
	}
	ck_assert_int_gt(step, 40);
}
END_TEST

START_TEST(an_apply_that_is_killed_at_any_step_is_finished)
{
	sbx_changes *made;
	int step = 0;

	if (!namespaces_in_use())
		skip("changes: stage needs namespaces");
	const char *before = start("mkdir d; echo a >a; echo b >d/b");
	sbx_changes *staged = open_set(run(VIA_RUN, "changes: stage", "echo new >a; mv d e"));
	for (; kill_at(step, true); step++) {
		OK(sbx_changes_apply(open_set(NULL), NULL, 0, &made, &err));
		defer(release, made);
		ck_assert_str_eq(host("ls -A; cat a e/b"), "a\ne\nnew\nb\n");
		OK(sbx_changes_drop(open_set(undo(NULL, NULL, 0)), &err));
		OK(sbx_changes_drop(made, &err));
		assert_same_lines(tree(), before, format("undone after step %d", step));
		ck_assert_str_eq(sbx_changes_id(open_set(NULL)), sbx_changes_id(staged));
	}
	ck_assert_int_gt(step, 15);
}
END_TEST

START_TEST(what_the_host_writes_after_a_kill_is_not_lost)
{
	start("echo old >f; echo old >g");
	recorded("echo new >f; echo new >g");
	for (int step = 0; strcmp(read_file("f"), "old\n") != 0; step++) {
		MUST(kill_at(step, false));
		if (strcmp(read_file("f"), "old\n") != 0)
			undo(undo(NULL, NULL, 0), NULL, 0);
	}
	write_file("g", "mine\n");
	FAILS(sbx_changes_undo(open_set(NULL), NULL, 0, NULL, &err), SBX_EREFUSED, ": g.");
	ck_assert_str_eq(host("ls -A; cat f g"), "f\ng\nold\nmine\n");
}
END_TEST

START_TEST(a_journal_that_is_cut_short_still_undoes)
{
	const char *before = start(FILES);

	recorded(EDITS);
	host("set -- " SETS "/*/*/journal; sed -i '/^after /d; /^same /d; /^end$/d' $1; "
	     "printf 'before x f 6' >>$1");
	assert_contains(listing(), "\"interrupted\": true");
	undo(NULL, NULL, 0);
	assert_same_lines(tree(), before, "undone");
}
END_TEST

START_TEST(a_set_that_a_run_is_writing_is_left_alone)
{
	sbx_spec *spec = make_spec(SHELL("rm f; while [ ! -e go ]; do sleep 0.01; done"));
	sbx_result *result;
	sbx_process *process;

	start("echo old >f");
	sbx_exec_env *env = make_env(RECORD, spec);
	OK(sbx_spawn(env, &process, &err));
	host("while [ -e f ]; do sleep 0.01; done");
	FAILS(sbx_changes_undo(open_set(NULL), NULL, 0, NULL, &err), SBX_EREFUSED, "still writing");
	FAILS(sbx_changes_drop(open_set(NULL), &err), SBX_EREFUSED, "still writing");
	write_file("go", "");
	OK(sbx_process_wait(process, -1, &result, &err));
	undo(NULL, NULL, 0);
	ck_assert_str_eq(read_file("f"), "old\n");
	sbx_result_free(result);
	sbx_process_free(process);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}
END_TEST

START_TEST(two_undos_at_once_undo_once)
{
	const char *before = start(FILES);
	sbx_changes *changes = open_set(recorded(EDITS));
	const pid_t pid = fork();

	if (pid == 0)
		_exit(sbx_changes_undo(changes, NULL, 0, NULL, NULL) != 0);
	OK(sbx_changes_undo(changes, NULL, 0, NULL, &err));
	ck_assert_int_eq(wait_status(pid), 0);
	assert_same_lines(tree(), before, "undone");
	ck_assert_str_eq(host("ls " SETS "/*/ | wc -l"), "2\n");
}
END_TEST

START_TEST(the_present_policy_protects_paths)
{
	start("echo old >f; echo old >g");
	const char *id = recorded("echo new >f; echo new >g"), *after = tree();

	FAILS(sbx_changes_undo(open_under("protect: [g]", id), NULL, SBX_CHANGES_FORCE, NULL, &err),
	      SBX_EREFUSED, "let g be written", "protect");
	assert_same_lines(tree(), after, "refused");
}
END_TEST

/* Stores a staged set of one added file, as if a layer had brought it past the guard. */
static sbx_changes *stage_file(const char *folders, const char *path, const char *mode,
			       const char *text)
{
	const char *id = recorded("echo x >>other");

	write_file("../text", text);
	host(format("cd " SETS
		    "/*/%s; cp %s data/9; { echo 'sbx-changes 1'; echo 'set stage 1 - x'; "
		    "for d in %s; do echo before $d - 0 0 0 0 0 0 0 0; "
		    "echo after $d d 755 0 0 0 0 0 0 0; done; echo before %s - 0 0 0 0 0 0 0 0; "
		    "echo after %s f %s 0 0 0 0 %zu 0 9; echo end; } >journal",
		    id, scratch("text"), folders, path, path, mode, strlen(text)));
	return open_set(id);
}

static const struct {
	const char *folders, *path, *text;
} barred[] = {
	{"", ".git/hooks/pre-commit", "true\n"},
	{"n n/.git", "n/.git/config", "[core]\npager = x\n"},
	{"n n/objects n/refs n/hooks", "n/hooks/update", "true\n"},
	{"n", "n/.git", "gitdir: /elsewhere\n"},
	{"", "../outside/f", "x"},
};

START_TEST(a_staged_set_is_not_taken_on_trust)
{
	start("mkdir -p .git/hooks .git/objects .git/refs; echo 'ref: refs/heads/m' >.git/HEAD");
	const char *path = *barred[_i].path == '.' && barred[_i].path[1] == '.'
				   ? scratch(barred[_i].path + 3)
				   : barred[_i].path;

	FAILS(sbx_changes_apply(stage_file(barred[_i].folders, path, "644", barred[_i].text), NULL,
				SBX_CHANGES_FORCE, NULL, &err),
	      SBX_EREFUSED, path, "policy");
	ck_assert(!exists(path) && !exists("n"));
	OK(sbx_changes_apply(stage_file("n n/.git", "n/.git/config", "6755", "[user]\nname = x\n"),
			     NULL, 0, NULL, &err));
	ck_assert_str_eq(host("stat -c %a n/.git/config"), "755\n");
}
END_TEST

START_TEST(old_sets_are_swept_but_not_one_that_waits_to_be_applied)
{
	start("echo old >f");
	const char *old = recorded("echo 1 >f");
	const char *staged = sbx_changes_id(stage_file("", "new", "644", "x"));

	host("touch -d '15 days ago' " SETS "/*/*");
	const char *recent = recorded("echo 2 >f");
	for (int i = 0; i < 100 && strstr(listing(), old); i++) {
		host("rm -f " SETS "/swept");
		recorded("echo 3 >>f");
	}
	assert_lacks(listing(), old);
	assert_contains(listing(), staged);
	assert_contains(listing(), recent);
}
END_TEST

static const char *const curious[] = {"", "expose: [':secrets']\ncaches: none\n", RECORD};

START_TEST(sets_are_closed_to_commands_even_in_the_workspace)
{
	start("echo secret >f");
	const char *policy = format("%sstate: state\n", curious[_i]);

	run(VIA_RUN, RECORD "state: state\n", "rm f");
	const char *kept = host("printf %s state/changes/*/*/data/1");
	ck_assert_str_eq(host(format("cat %s; stat -c %%a state/changes", kept)), "secret\n700\n");
	run(VIA_RUN, policy,
	    format("if cat %s || rm %s || mv state moved || mkdir state/changes/x; then exit 1; fi",
		   kept, kept));
	ck_assert_str_eq(read_file(kept), "secret\n");
}
END_TEST

START_TEST(a_set_of_format_1_opens_and_a_later_one_is_refused)
{
	sbx_manager *manager;
	sbx_changes *later;

	start("echo x >x");
	const char *id = recorded("rm x");
	host(format("cd " SETS "/*/; rm -r %s; cp -R %s 000000000001; cp -R 000000000001 %s; "
		    "chmod -R u+w .; sed -i 1s/1/2/ %s/journal",
		    id, built("tests/fixtures/changes-1"), id, id));
	host("echo 'the new text' >edited; echo added >'a b'; chmod 644 edited 'a b'");
	assert_contains(diff("000000000001", 0), "-old\n+the new text\n");
	undo("000000000001", NULL, 0);
	ck_assert_str_eq(host("ls; cat edited link; stat -c '%a %Y' d d/gone"),
			 "d\nedited\nlink\nold\ngone\n750 1000000000\n600 1000000000\n");
	manager = make_manager("");
	FAILS(sbx_changes_open(manager, id, &later, &err), SBX_EUNSUPPORTED, "later release");
	sbx_manager_free(manager);
}
END_TEST

TEST_MAIN(ONCE(undo_restores_and_can_be_undone), ONCE(each_undo_goes_one_set_further_back),
	  ONCE(named_paths_are_undone_alone),
	  EACH(a_conflict_changes_nothing_and_force_loses_nothing, conflicts),
	  ONCE(the_same_bytes_again_are_no_conflict),
	  ONCE(closed_folders_odd_names_and_holes_are_restored),
	  ONCE(a_removed_file_that_is_still_open_is_kept_as_it_was),
	  ONCE(git_applies_the_patch_both_ways), ONCE(diff_says_what_has_changed_since),
	  ONCE(an_undo_that_is_killed_at_any_step_is_finished),
	  ONCE(an_apply_that_is_killed_at_any_step_is_finished),
	  ONCE(what_the_host_writes_after_a_kill_is_not_lost),
	  ONCE(a_journal_that_is_cut_short_still_undoes),
	  ONCE(a_set_that_a_run_is_writing_is_left_alone), ONCE(two_undos_at_once_undo_once),
	  ONCE(the_present_policy_protects_paths), EACH(a_staged_set_is_not_taken_on_trust, barred),
	  ONCE(old_sets_are_swept_but_not_one_that_waits_to_be_applied),
	  EACH(sets_are_closed_to_commands_even_in_the_workspace, curious),
	  ONCE(a_set_of_format_1_opens_and_a_later_one_is_refused))
