/* SPDX-License-Identifier: MIT */
/* changes: record. Each kind of change is listed in the result, and can be taken back. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/expect.h"
#include "support/home.h"
#include "support/killing.h"
#include "support/live_sandbox.h"

#define RECORD "changes: record\n"
#define LIFTED                                                                                     \
	RECORD "expose: ':secrets'\nwrite: ':autorun'\ntmp: shared\nhard_links: shared\n"          \
	       "caches: none\ngit: write\ndenials: infer\n"

static void set_up(void)
{
	set_home("home");
	MUST(setenv("probe", probe_argv(ARGV("read"))[0], 1) == 0);
	assert_succeeded(
		run_command(UNCONFINED, "",
			    SHELL("mkdir -p d/e empty && echo a >a && echo b >b && echo f >d/e/f "
				  "&& ln -s a l && "
				  "echo h >h && ln h d/h && echo o >../outside/o && "
				  "find . ../outside -exec touch -h -d @1000000000 {} +")));
}

/* Names, kinds, modes, targets, times and bytes. */
static const char *tree(void)
{
	return run_command(UNCONFINED, "",
			   SHELL("{ find . ../outside -mindepth 1 -printf '%p %y %m %l %T@\\n' "
				 "-type f -exec cksum {} +; } | sort"))
		.out;
}

static const char *changes_of(const sbx_result *result)
{
	const char *text = "", *path;
	sbx_change_kind kind;

	for (size_t i = 0; (path = sbx_result_change(result, i, &kind)); i++)
		text = format("%s%s%c:%s", text, i ? " " : "", *sbx_change_kind_name(kind), path);
	return text;
}

static int try_undo(const char *policy, const char *id, sbx_error **err)
{
	sbx_manager *manager = make_manager(policy);
	sbx_changes *changes = NULL;
	int rc = sbx_changes_open(manager, id, &changes, err);

	if (rc == 0)
		rc = sbx_changes_undo(changes, NULL, 0, NULL, err);
	sbx_changes_free(changes);
	sbx_manager_free(manager);
	return rc;
}

static void undo(const char *policy, const sbx_result *result)
{
	ck_assert_ptr_nonnull(sbx_result_changes_id(result));
	OK(try_undo(policy, sbx_result_changes_id(result), &err));
}

static void assert_undone(const char *policy, const char *script, const char *expected)
{
	const char *before = tree();
	const struct ran ran = run_command(VIA_RUN, policy, SHELL(script));

	ck_assert_msg(ran.status == 0, "%s: %s%s", script, ran.out, ran.err);
	if (expected)
		ck_assert_str_eq(changes_of(ran.result), expected);
	ck_assert_str_ne(tree(), before);
	undo(policy, ran.result);
	ck_assert_str_eq(tree(), before);
}

static const struct {
	const char *script, *listed;
} kinds[] = {
	{"echo x >a; echo x >>b; echo x >n", "m:a m:b a:n"},
	{"$probe mmap a; $probe truncate b; $probe open-truncate d/e/f", "m:a m:b m:d/e/f"},
	{"rm a l; rmdir empty", "d:a d:empty d:l"},
	{"mv a b; echo x >>b", "d:a m:b"},
	{"$probe exchange a b; echo x >>a", "m:a m:b"},
	{"$probe exchange d empty", NULL},
	{"mv d z; echo x >>z/e/f; rm z/h", NULL},
	{"ln a n; rm a; echo x >>n", "d:a a:n"},
	{"ln -s b s; mkfifo p; mkdir m; $probe own-stream u", NULL},
	{"chmod 700 a d; $probe fchmod 600 b", "m:a m:b m:d"},
	{"touch a; $probe futimens b; touch -h l", NULL},
	{"echo x >>h", "m:d/h m:h"},
	{"rm h; echo x >>d/h", "m:d/h d:h"},
	{"exec 3<>a; rm a; echo x >&3", "d:a"},
	{"exec 3<a; rm a; echo x >/proc/self/fd/3", "d:a"},
	/* With O_PATH, which no lease shows. */
	{"perl -e 'sysopen(F, q(a), 010000000) && unlink(q(a)) or die; "
	 "$p = q(/proc/self/fd/) . fileno(F); exit(open(G, q(>), $p) || chmod(0, $p))'",
	 "d:a"},
	{"t=$(mktemp -d); mkdir $t/s; echo x >$t/s/f; mv $t n; t=$(mktemp -d); mv a d $t; "
	 "echo x >>$t/a; rm -r $t",
	 NULL},
	{"t=$(mktemp -d); ln a $t/a || cp a $t/a; echo x >>$t/a; rm -r $t b", NULL},
	{"rm -r ./*; mkdir a; echo x >d", NULL},
};

START_TEST(each_kind_of_change_is_undone)
{
	set_up();
	assert_undone(_i % 2 ? LIFTED : RECORD, kinds[_i / 2].script, kinds[_i / 2].listed);
}
END_TEST

START_TEST(what_the_git_guard_writes_is_undone)
{
	need_program("git");
	set_up();
	assert_undone(RECORD,
		      "git init -q d && git -C d config user.name x && echo '#' >>d/.git/config",
		      NULL);
}
END_TEST

START_TEST(a_file_that_is_linked_from_outside_is_undone)
{
	set_up();
	MUST(link("h", "../outside/h") == 0);
	assert_undone(RECORD, "echo x >>h", "m:d/h m:h");
}
END_TEST

START_TEST(other_writable_paths_are_covered)
{
	set_up();
	assert_undone(RECORD "write: ../outside\n", "mv a ../outside/o",
		      format("m:%s d:a", scratch("outside/o")));
	assert_undone(RECORD "write: ../outside/o\n", "sed -i s/o/x/ ../outside/o",
		      format("m:%s", scratch("outside/o")));

	const struct ran ran =
		run_command(VIA_RUN, RECORD "write: ../made/\n", SHELL("echo x >../made/n"));

	ck_assert_str_eq(changes_of(ran.result), format("a:%s", scratch("made/n")));
}
END_TEST

START_TEST(temporary_files_and_caches_leave_no_set)
{
	set_up();

	const struct ran ran = run_command(
		VIA_RUN, RECORD,
		SHELL("set -e; t=$(mktemp); echo x >$t; rm $t; echo x >$XDG_CACHE_HOME/c; "
		      "cat a >/dev/null; echo x >/dev/stdout"));

	assert_succeeded(ran);
	ck_assert_ptr_null(sbx_result_changes_id(ran.result));
	FAILS(try_undo(RECORD, NULL, &err), SBX_EINVAL, "");
}
END_TEST

START_TEST(a_workspace_in_tmp_is_covered)
{
	char folder[] = "/tmp/sbx-test-XXXXXX";

	set_up();
	MUST(mkdtemp(folder) && chdir(folder) == 0);

	const struct ran ran = run_command(VIA_RUN, RECORD, SHELL("echo x >n"));
	const int undone = try_undo(RECORD, NULL, NULL), left = unlink("n");

	MUST(chdir(scratch("ws")) == 0 && rmdir(folder) == 0);
	ck_assert_str_eq(changes_of(ran.result), "a:n");
	ck_assert(undone == 0 && left < 0);
}
END_TEST

START_TEST(the_command_cannot_reach_the_sets)
{
	const char *policy = format("%sstate: %s\n", _i ? LIFTED : RECORD, scratch("ws/state"));
	const char *look = "rm a; grep -rq a state/changes || echo x >state/changes/x";

	set_up();
	ck_assert_int_ne(run_command(VIA_RUN, policy, SHELL(look)).status, 0);
	assert_succeeded(run_command(UNCONFINED, "", SHELL(look)));
}
END_TEST

START_TEST(a_write_on_the_state_leaves_the_sets_read_only)
{
	const char *policy = RECORD "state: ../state\nwrite: ../state";

	set_up();
	make_dir("../state");
	assert_succeeded(run_command(VIA_RUN, policy, SHELL("echo x >../state/x")));
	run_command(VIA_RUN, policy, SHELL("cd ../state; echo x >changes/x; mv changes moved"));
	ck_assert(!exists("../state/changes/x") && !exists("../state/moved"));
}
END_TEST

static const char *const unsafe[] = {"state: link", "state: ../outside/link\nwrite: ../outside"};

START_TEST(a_state_that_the_command_could_choose_is_refused)
{
	sbx_result *result;

	set_up();
	make_dir("../state");
	make_link(scratch("state"), "link");
	make_link(scratch("state"), "../outside/link");

	sbx_exec_env *env =
		owned_env(format(RECORD "%s\n", unsafe[_i]), owned_spec(ARGV("rm", "a")));

	FAILS(sbx_run(env, &result, &err), SBX_EPOLICY, "changes: ");
	ck_assert(exists("a"));
}
END_TEST

/* The helper's limit on the size of a file stands for a full disk. */
START_TEST(a_change_that_cannot_be_kept_is_refused)
{
	struct rlimit limit;

	set_up();
	assert_succeeded(run_command(UNCONFINED, "", SHELL("yes | head -c 3000000 >large")));

	const char *before = tree();

	MUST(getrlimit(RLIMIT_FSIZE, &limit) == 0);
	MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, limit.rlim_max}) == 0);

	const struct ran ran = run_command(VIA_RUN, RECORD, probe_argv(ARGV("truncate", "large")));

	MUST(setrlimit(RLIMIT_FSIZE, &limit) == 0);
	ck_assert_int_eq(probe_errno(ran), EFBIG);
	assert_contains(as_lines(sbx_result_warnings(ran.result)), "large was refused");
	ck_assert_str_eq(tree(), before);
}
END_TEST

START_TEST(the_json_and_the_audit_line_list_the_changes)
{
	char *text;

	set_up();

	const struct ran ran = run_command(VIA_RUN, RECORD "audit: ../log\n", ARGV("rm", "a"));

	OK(sbx_result_json(ran.result, &text, &err));
	for (int i = 0; i < 2; i++) {
		const json_t *object = parse_object(i ? text : read_file("../log"));

		ck_assert_str_eq(member_json(object, "changes"),
				 "[{\"path\":\"a\",\"kind\":\"deleted\"}]");
		ck_assert_str_eq(member_text(object, "changes_id"),
				 sbx_result_changes_id(ran.result));
	}
	sbx_string_free(text);
}
END_TEST

static const char *const unable[] = {"backend: ulimit", "backend: none",
				     "mode: danger-full-access"};

START_TEST(other_back_ends_refuse_the_key)
{
	sbx_policy *policy = make_policy(format(RECORD "%s\n", unable[_i]));
	sbx_spec *spec = make_spec(ARGV("true"));
	sbx_exec_env *env = NULL;

	FAILS(try_transform(policy, spec, &env, &err), SBX_EUNSUPPORTED, "changes");
	sbx_spec_free(spec);
	sbx_policy_free(policy);
}
END_TEST

START_TEST(exported_resident_and_nested_runs_are_recorded)
{
	set_up();
	setenv("LSAN_OPTIONS", "detect_leaks=0", 1);

	const char *before = tree();

	assert_succeeded(run_command(VIA_SPAWN, RECORD, ARGV("rm", "a")));
	OK(try_undo(RECORD, NULL, &err));
	undo(RECORD, run_script(warm_resident(RECORD), "rm a"));
	ck_assert_str_eq(tree(), before);
	assert_undone(RECORD,
		      format("%s run --json --set changes=record -- rm a | grep -q deleted",
			     built("bin/sbx")),
		      "d:a");
}
END_TEST

static const struct killing kills[] = {{FIRST_HELPER, HOST_WAITS}, {EVERY_PROCESS, HOST_DIES}};

START_TEST(a_killed_run_can_be_undone)
{
	set_up();

	const char *before = tree();
	sbx_spec *spec = make_spec(SHELL("rm a; echo x >b; mv d z; touch ready; " AWAIT_GO));
	sbx_exec_env *env = make_env(RECORD, spec);

	run_and_kill(env, &kills[_i]);
	unlink("go");
	OK(try_undo(RECORD, NULL, &err));
	ck_assert_str_eq(tree(), before);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}
END_TEST

START_TEST(a_cancelled_run_lists_its_changes)
{
	set_up();

	sbx_spec *spec = make_spec(SHELL("rm a; touch ready; " LINGER));
	sbx_exec_env *env = make_env(RECORD, spec);
	sbx_process *process;

	OK(sbx_spawn(env, &process, &err));
	await_path("ready");
	OK(sbx_process_cancel(process, &err));
	undo(RECORD, await_result(process));
	ck_assert_str_eq(read_file("a"), "a\n");
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}
END_TEST

START_TEST(each_live_command_has_its_own_set)
{
	set_up();

	const char *policy = RECORD "write: ../outside\n";
	sbx_sandbox *sandbox = start_sandbox(RECORD, NULL);
	const sbx_result *first = run_in(sandbox, SHELL("echo 1 >a")).result;

	OK(sbx_sandbox_grant(sandbox, "write=../outside", &err));

	const sbx_result *second = run_in(sandbox, SHELL("echo 2 >a; rm ../outside/o")).result;

	ck_assert_ptr_null(sbx_result_changes_id(run_in(sandbox, ARGV("true")).result));
	ck_assert_str_eq(changes_of(first), "m:a");
	undo(policy, second);
	ck_assert_str_eq(read_file("a"), "1\n");
	ck_assert_str_eq(read_file("../outside/o"), "o\n");
	undo(policy, first);
	ck_assert_str_eq(read_file("a"), "a\n");
}
END_TEST

/* Undoing the earlier command would take back what the later one wrote. */
START_TEST(commands_at_once_keep_their_changes_apart)
{
	set_up();

	sbx_sandbox *sandbox = start_sandbox(RECORD, NULL);
	sbx_process *slow =
		spawn_in(sandbox, make_spec(SHELL("echo 1 >a; touch ready; " AWAIT_GO)));

	await_path("ready");

	const sbx_result *quick = run_in(sandbox, SHELL(_i ? "echo 2 >>a" : "echo 2 >b")).result;

	write_file("go", "");

	const sbx_result *result = await_result(slow);

	ck_assert_str_eq(changes_of(result), "m:a a:ready");
	ck_assert_str_eq(changes_of(quick), _i ? "m:a" : "m:b");
	if (_i)
		FAILS(try_undo(RECORD, sbx_result_changes_id(result), &err), SBX_EREFUSED, "a");
	else
		undo(RECORD, result);
	ck_assert_str_eq(read_file(_i ? "a" : "b"), _i ? "1\n2\n" : "2\n");
}
END_TEST

START_TEST(background_changes_have_a_set_of_their_own)
{
	set_up();

	sbx_sandbox *sandbox = start_sandbox(RECORD, NULL);

	run_in(sandbox, SHELL("exec 3>>a; (" AWAIT_GO "; echo late >&3; rm b; mkdir done) &"));

	assert_succeeded(run_in(sandbox, ARGV("rm", "a")));
	write_file("go", "");
	await_path("done");

	const sbx_result *next = run_in(sandbox, ARGV("true")).result;
	const char *id = strstr(as_lines(sbx_result_warnings(next)), "change set is ");

	ck_assert_ptr_null(sbx_result_changes_id(next));
	ck_assert_ptr_nonnull(id);
	id += strlen("change set is ");
	OK(try_undo(RECORD, NULL, &err));
	ck_assert_str_eq(read_file("a"), "a\n");
	OK(try_undo(RECORD, format("%.*s", (int)strcspn(id, "\n"), id), &err));
	ck_assert_str_eq(read_file("b"), "b\n");
}
END_TEST

START_TEST(a_log_that_another_process_writes_is_not_undone_unasked)
{
	set_up();

	sbx_sandbox *sandbox = start_sandbox(RECORD, NULL);

	run_in(sandbox, SHELL("exec 3>>a; (" AWAIT_GO "; echo late >&3; mkdir done) &"));

	const sbx_result *result =
		run_in(sandbox,
		       SHELL("echo x >>a; touch go; until [ -e done ]; do sleep 0.02; done"))
			.result;

	FAILS(try_undo(RECORD, sbx_result_changes_id(result), &err), SBX_EREFUSED, "a");
	ck_assert_str_eq(read_file("a"), "a\nx\nlate\n");
}
END_TEST

TEST_MAIN(TIMES(each_kind_of_change_is_undone, 2 * COUNT(kinds)),
	  ONCE(what_the_git_guard_writes_is_undone),
	  ONCE(a_file_that_is_linked_from_outside_is_undone),
	  ONCE(other_writable_paths_are_covered), ONCE(temporary_files_and_caches_leave_no_set),
	  ONCE(a_workspace_in_tmp_is_covered), TIMES(the_command_cannot_reach_the_sets, 2),
	  ONCE(a_write_on_the_state_leaves_the_sets_read_only),
	  EACH(a_state_that_the_command_could_choose_is_refused, unsafe),
	  ONCE(a_change_that_cannot_be_kept_is_refused),
	  ONCE(the_json_and_the_audit_line_list_the_changes),
	  EACH(other_back_ends_refuse_the_key, unable),
	  ONCE(exported_resident_and_nested_runs_are_recorded),
	  EACH(a_killed_run_can_be_undone, kills), ONCE(a_cancelled_run_lists_its_changes),
	  ONCE(each_live_command_has_its_own_set),
	  TIMES(commands_at_once_keep_their_changes_apart, 2),
	  ONCE(background_changes_have_a_set_of_their_own),
	  ONCE(a_log_that_another_process_writes_is_not_undone_unasked))
