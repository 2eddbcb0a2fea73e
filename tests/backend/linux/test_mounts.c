/* SPDX-License-Identifier: MIT */
/* Mounts on the native back end: what appears, and what cannot be done to it. */
#include <sys/resource.h>

#include "support/mounts.h"

#define INPUTS "mounts: ['../outside/blob:a/b/input', '../outside/tree:a/tree']\n"

static void make_sources(void)
{
	write_file("../outside/blob", "blob\n");
	write_file("../outside/tree/file", "file\n");
}

START_TEST(inputs_appear_in_a_writable_root)
{
	make_sources();
	output_of(ROUTE, LAYERED(INPUTS), "cat a/b/input a/tree/file >a/b/copy");
	ck_assert_pstr_eq(read_file("a/b/copy"), "blob\nfile\n");
	ck_assert_int_ne(run_command(ROUTE, "", ARGV("cat", "a/b/input")).status, 0);
}

START_TEST(a_specs_mounts_are_for_that_command_only)
{
	sbx_manager *manager = owned_manager(owned_policy("mounts: ['../outside/tree:tree']"));
	const char *const *argv = SHELL("cat tree/file; cat input");

	make_sources();
	write_file("../outside/other", "other\n");

	sbx_exec_env *first =
		owned_transform(manager, spec_with_input(argv, "../outside/blob", "input"));
	sbx_exec_env *second = owned_transform(
		manager, spec_with_input(argv, scratch("outside/other"), scratch("ws/input")));

	ck_assert_str_eq(run_env(ROUTE, first).out, "file\nblob\n");
	ck_assert_str_eq(run_env(ROUTE, second).out, "file\nother\n");
	ck_assert_str_eq(run_env(ROUTE, first).out, "file\nblob\n");
	ck_assert_str_eq(run_env(ROUTE, owned_transform(manager, owned_spec(argv))).out, "file\n");
}

START_TEST(an_input_can_be_run_and_needs_no_read_rule)
{
	const char *policy = LAYERED("read: [':system']");

	copy_program("/bin/sh", "../outside/program");
	ck_assert_int_eq(
		run_env(ROUTE, owned_env(policy, spec_with_input(ARGV("bin/sh", "-c", "exit 7"),
								 "../outside/program", "bin/sh")))
			.status,
		7);
	ck_assert_int_ne(run_command(ROUTE, policy, ARGV("cat", "../outside/program")).status, 0);
}

static probe_call changes[] = {
	{"write", "a/b/input"},
	{"append", "a/b/input"},
	{"mmap", "a/b/input"},
	{"reopen", "a/b/input"},
	{"truncate", "a/b/input"},
	{"open-truncate", "a/b/input"},
	{"chmod", "0666", "a/b/input"},
	{"fchmod", "0666", "a/b/input"},
	{"chown", "a/b/input"},
	{"futimens", "a/b/input"},
	{"setxattr", "user.new", "a/b/input"},
	{"unlink", "a/b/input"},
	{"link", "a/b/input", "new"},
	{"link", "a/b/input", "a/b/new"},
	{"link-reopened", "a/b/input", "new"},
	{"rename", "a/b/input", "a/b/new"},
	{"rename", "mine", "a/b/input"},
	{"exchange", "mine", "a/b/input"},
	{"rename", "a/b", "a/new"},
	{"rename", "a", "new"},

	{"write", "a/tree/file"},
	{"create", "a/tree/new"},
	{"chmod", "0700", "a/tree"},
	{"unlink", "a/tree/file"},
	{"link", "a/tree/file", "new"},
	{"rename", "a/tree", "a/new"},
};

/* The targets are hard links to the sources, so that a control does what it would to a store. */
static void link_inputs(void)
{
	make_sources();
	write_file("mine", "mine");
	make_dir("a/b");
	make_dir("a/tree");
	MUST(link("../outside/blob", "a/b/input") == 0);
	MUST(link("../outside/tree/file", "a/tree/file") == 0);
}

START_TEST(an_input_cannot_be_changed)
{
	link_inputs();
	assert_blocked(ROUTE, INPUTS, CASE(changes));
}

/* The broker makes calls on the command's behalf. The test above has the control for each. */
START_TEST(an_input_cannot_be_changed_through_the_broker)
{
	link_inputs();

	const char *before = snapshot();

	for (size_t i = 0; i < COUNT(changes); i++)
		ck_assert_msg(attempt(ROUTE, LAYERED(INPUTS), changes[i]) != 0, "allowed: %s %s",
			      changes[i][0], changes[i][1]);
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(a_specs_input_cannot_be_changed)
{
	const char *const *argv =
		SHELL("chmod 666 a/input; echo junk >>a/input; ln a/input link; echo junk >>link; "
		      "rm -f a/input link; mv a b; cat a/input");
	struct stat status;

	make_sources();

	struct ran ran = run_env(
		ROUTE, owned_env(LAYERED(""), spec_with_input(argv, "../outside/blob", "a/input")));

	ck_assert_str_eq(ran.out, "blob\n");
	ck_assert_pstr_eq(read_file("../outside/blob"), "blob\n");
	MUST(stat("../outside/blob", &status) == 0);
	ck_assert(status.st_mode == (S_IFREG | 0644) && status.st_nlink == 1);
	ck_assert_str_eq(workspace_listing(), "");

	make_dir("a");
	MUST(link("../outside/blob", "a/input") == 0);
	run_command(ROUTE, "hard_links: shared", argv);
	ck_assert_pstr_eq(read_file("../outside/blob"), "blob\njunk\njunk\n");
}

START_TEST(a_source_is_read_only_at_its_own_path)
{
	const char *policy = LAYERED("mounts: ['store/blob:input', 'store/tree:tree']");

	write_file("store/blob", "blob");
	write_file("store/tree/file", "file");
	write_file("store/other", "other");
	assert_access(ROUTE, policy, "store/blob", READ_ONLY);
	assert_access(ROUTE, policy, "store/tree/file", READ_ONLY);
	assert_access(ROUTE, policy, "store/other", WRITABLE);
	ck_assert_int_ne(attempt(ROUTE, policy, ARGV("link", "store/blob", "store/link")), 0);
	ck_assert(!exists("store/link"));
}

START_TEST(a_writable_mount_writes_to_its_source)
{
	sbx_spec *spec = owned_spec(SHELL("echo new >cache/new && echo more >>log && "
					  "mkdir cache/folder && mv cache/file cache/folder && "
					  "chmod 600 log"));

	make_sources();
	OK(sbx_spec_add_mount(spec, "../outside/blob", "log", true, &err));
	assert_succeeded(run_env(ROUTE, owned_env(LAYERED("write: [../outside]\n"
							  "mounts: ['../outside/tree:cache:rw']"),
						  spec)));
	ck_assert_pstr_eq(read_file("../outside/tree/new"), "new\n");
	ck_assert_pstr_eq(read_file("../outside/tree/folder/file"), "file\n");
	ck_assert_pstr_eq(read_file("../outside/blob"), "blob\nmore\n");
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(rules_inside_a_source_hold_at_the_target)
{
	static const char script[] = "cat there/secret there/deep/key.pem there/kept; "
				     "echo junk >there/kept; echo new >there/new";
	sbx_policy *policy = owned_policy(LAYERED("mounts: ['tree:there:rw']"));

	write_file("tree/secret", "secret ");
	write_file("tree/deep/key.pem", "key ");
	write_file("tree/kept", "kept");
	ck_assert_str_eq(run_under(ROUTE, policy, SHELL(script)).out, "secret key kept");
	ck_assert_pstr_eq(read_file("tree/kept"), "junk\n");

	write_file("tree/kept", "kept");
	MUST(unlink("tree/new") == 0);
	OK(sbx_policy_set(policy, "deny", "tree/secret", &err));
	OK(sbx_policy_set(policy, "deny", "**/*.pem", &err));
	OK(sbx_policy_set(policy, "protect", "tree/kept", &err));
	ck_assert_str_eq(run_under(ROUTE, policy, SHELL(script)).out, "kept");
	ck_assert_pstr_eq(read_file("tree/kept"), "kept");
	ck_assert(exists("tree/new"));
}

START_TEST(a_denied_file_stays_shut_in_a_specs_input)
{
	sbx_spec *spec = spec_with_input(SHELL("cat in/file in/secret"), "../outside/tree", "in");

	make_sources();
	write_file("../outside/tree/secret", "secret\n");
	ck_assert_str_eq(run_env(ROUTE, owned_env(LAYERED(""), spec)).out, "file\nsecret\n");
	ck_assert_str_eq(
		run_env(ROUTE, owned_env(LAYERED("deny: [../outside/tree/secret]"), spec)).out,
		"file\n");
}

START_TEST(a_missing_protected_path_cannot_be_made_at_the_target)
{
	static const char script[] = "touch there/absent; touch there/new";

	make_dir("tree");
	output_of(ROUTE, "{mounts: ['tree:there:rw'], protect: [tree/absent]}", script);
	ck_assert_str_eq(workspace_listing(), "tree\ntree/new\n");
	output_of(ROUTE, "mounts: ['tree:there:rw']", script);
	ck_assert(exists("tree/absent"));
}

START_TEST(mounts_nest_in_any_order)
{
	make_sources();
	write_file("../outside/tree/inner", "covered\n");
	ck_assert_str_eq(output_of(ROUTE,
				   "mounts: ['../outside/blob:tree/inner', '../outside/tree:tree']",
				   "cat tree/file tree/inner"),
			 "file\nblob\n");
	ck_assert_pstr_eq(read_file("../outside/tree/inner"), "covered\n");
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(an_awkward_name_stays_one_path)
{
	static const char name[] = "-a:b:rw, \\'\"\n*\xff";

	write_file(format("../outside/%s", name), "text");

	sbx_spec *spec =
		spec_with_input(ARGV("cat", "--", name), format("../outside/%s", name), name);

	ck_assert_str_eq(run_env(ROUTE, owned_env("", spec)).out, "text");
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(a_write_to_an_input_is_a_denial)
{
	make_sources();
	MUST(chmod("../outside/blob", _i % 2 ? 0444 : 0644) == 0);

	struct ran ran = run_observed(LAYERED(INPUTS), SHELL("echo junk >a/b/input"));

	ck_assert(sbx_result_denied(ran.result));
	ck_assert_pstr_eq(
		sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE, scratch("ws/a/b/input"))),
		NULL);
	ran = run_observed(LAYERED(INPUTS), SHELL("echo junk >a/tree/new"));
	ck_assert_pstr_eq(
		sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE, scratch("ws/a/tree/new"))),
		NULL);
	ran = run_observed(LAYERED(INPUTS), SHELL("cat a/b/input a/tree/file >a/b/copy"));
	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
}

static int check(const char *op, const char *path)
{
	return run_command(UNCONFINED, "",
			   ARGV(built("bin/sbx"), "check", "--policy", "../policy", op, path))
		.status;
}

START_TEST(check_knows_the_targets)
{
	static const char policy[] = "mounts: ['../outside/blob:input', '../outside/tree:tree', "
				     "'cache:there:rw']\ndeny: [../outside/tree/secret]";

	make_sources();
	make_dir("cache");
	write_file("../outside/tree/secret", "secret");
	write_file("../policy", policy);

	const sbx_verdict *verdict =
		ask(owned_manager(owned_policy(policy)), SBX_OP_WRITE, "input");

	ck_assert(!sbx_verdict_allowed(verdict));
	ck_assert_pstr_eq(sbx_verdict_grant(verdict), NULL);
	assert_contains(sbx_verdict_rule(verdict), "mount");
	ck_assert_int_eq(check("read", "input"), 0);
	ck_assert_int_eq(check("write", "input"), 1);
	ck_assert_int_eq(check("read", "tree/file"), 0);
	ck_assert_int_eq(check("write", "tree/new"), 1);
	ck_assert_int_eq(check("read", "tree/secret"), 1);
	ck_assert_int_eq(check("write", "there/new"), 0);
	ck_assert_int_eq(check("write", "beside"), 0);
	ck_assert_str_eq(workspace_listing(), "cache\n");
}

START_TEST(inputs_need_not_fit_an_argument_list)
{
	/* Long names, so that few mounts pass the 6 MiB that Linux takes at most. */
	enum {
		COUNT_OF_INPUTS = 2000
	};
	sbx_spec *spec = owned_spec(SHELL("find . -type f -exec cat {} + | wc -l"));
	const char *folder = "in";
	const char *const *argv, *const *envp;

	for (int depth = 0; depth < 8; depth++)
		folder = format("%s/%0250d", folder, depth);
	for (int i = 0; i < COUNT_OF_INPUTS; i++) {
		const char *source = format("../outside/%s/%d", folder, i);

		write_file(source, "line\n");
		OK(sbx_spec_add_mount(spec, source, format("%s/%d", folder, i), false, &err));
	}

	sbx_exec_env *env = owned_env("", spec);

	FAILS(sbx_exec_env_export(env, &argv, &envp, &err), SBX_ETOOBIG, "sbx_run");
	ck_assert_str_eq(run_env(VIA_RUN, env).out, format("%d\n", COUNT_OF_INPUTS));
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(inputs_may_outnumber_open_files)
{
	const struct rlimit few = {128, 128};
	sbx_spec *spec = owned_spec(SHELL("cat */* | wc -l"));

	for (int i = 0; i < 400; i++) {
		const char *source = format("../outside/%d/file", i);

		write_file(source, "line\n");
		OK(sbx_spec_add_mount(spec, source, format("%d/file", i), false, &err));
	}
	MUST(setrlimit(RLIMIT_NOFILE, &few) == 0);

	struct ran ran = run_env(ROUTE, owned_env("", spec));

	ck_assert_msg(strcmp(ran.out, "400\n") == 0, "%s%s", ran.out, ran.err);
	ck_assert_str_eq(workspace_listing(), "");
}

START_TEST(an_input_cannot_be_written_through_a_writable_mount)
{
	const char *const *argv = SHELL("echo junk >>there/blob; touch there/new; cat input");

	write_file("store/blob", "blob\n");
	ck_assert_str_eq(
		run_command(ROUTE, "mounts: ['store:there:rw', 'store/blob:input']", argv).out,
		"blob\n");
	ck_assert_pstr_eq(read_file("store/blob"), "blob\n");
	ck_assert(exists("store/new"));
	run_command(ROUTE, "mounts: ['store:there:rw']", argv);
	ck_assert_pstr_eq(read_file("store/blob"), "blob\njunk\n");
}

START_TEST(a_source_cannot_be_moved_aside)
{
	write_file("store/deep/blob", "blob");
	write_file("input", "");
	assert_blocked(ROUTE, "mounts: ['store/deep/blob:input']",
		       ARGV("rename", "store", "moved"));
}

static probe_call noticed[] = {
	{"truncate", "a/b/input"},
	{"chmod", "0666", "a/b/input"},
	{"unlink", "a/b/input"},
	{"rename", "mine", "a/b/input"},
};

START_TEST(other_changes_to_an_input_are_denials)
{
	make_sources();
	write_file("mine", "mine");
	only_denial(run_observed(INPUTS, probe_argv(noticed[_i])).result, SBX_OP_WRITE,
		    scratch("ws/a/b/input"));
}

START_TEST(an_input_stays_put_where_its_folder_has_two_names)
{
	const char *mounts =
		"mounts: ['../outside/tree:work:rw', '../outside/blob:work/sub/input']";

	make_sources();
	make_dir("../outside/tree/sub");
	ck_assert_str_eq(
		output_of(ROUTE, LAYERED(mounts),
			  "! mv ../outside/tree/sub ../outside/tree/moved && cat work/sub/input"),
		"blob\n");
	output_of(UNCONFINED, "", "mv ../outside/tree/sub ../outside/tree/moved");
}

START_TEST(a_rule_below_a_target_holds_for_what_is_mounted_there)
{
	const char *mounts = "mounts: ['../outside/tree:work:rw']\n";

	make_sources();
	assert_access(ROUTE, mounts, "../outside/tree/file", WRITABLE);
	output_of(ROUTE, mounts, "cat work/file && : >>work/file");
	output_of(ROUTE, format("%sdeny: [work/file]", mounts), "! cat work/file");
	output_of(ROUTE, format("%sprotect: [work/file]", mounts),
		  "cat work/file && ! true >>work/file");
}

static const char *const openings[] = {
	"deny: [../outside]\nmounts: ['../outside/tree:work:rw']",
	"mounts: ['.git/hooks:work:rw']",
	"mounts: ['../outside/blob:planted/input']",
};

START_TEST(a_mount_opens_nothing_that_is_shut)
{
	sbx_exec_env *env = NULL;

	make_sources();
	make_dir(".git/hooks");
	make_dir("real");
	make_link("real", "planted");
	FAILS(try_transform(owned_policy(openings[_i]), owned_spec(ARGV("true")), &env, &err),
	      SBX_EPOLICY, "mounts");
}

/* Many inputs are mounted another way, and their folders are listed and held another way. */
START_TEST(many_inputs_are_each_the_right_file)
{
	enum {
		INPUT_COUNT = 1200
	};
	sbx_spec *spec = owned_spec(
		SHELL("for f in */*; do read -r text <$f && [ $text = ${f#*/} ] || exit; done; "
		      "! true >>0/0 && ! mv 1 moved && ls */* | wc -l"));

	for (int i = 0; i < INPUT_COUNT; i++) {
		const char *source = format("../outside/%d/%d", i % 3 ? i / 100 : 0, i);

		write_file(source, format("%d\n", i));
		OK(sbx_spec_add_mount(spec, source, format("%d/%d", i % 2 ? i : 0, i), false,
				      &err));
	}
	ck_assert_str_eq(run_env(VIA_RUN, owned_env("", spec)).out, format("%d\n", INPUT_COUNT));
	ck_assert_str_eq(workspace_listing(), "");
}

TEST_MAIN(EACH_LAYERING(inputs_appear_in_a_writable_root),
	  EACH_ROUTE(a_specs_mounts_are_for_that_command_only),
	  EACH_LAYERING(an_input_can_be_run_and_needs_no_read_rule),
	  EACH_CASE(an_input_cannot_be_changed, changes),
	  EACH_LAYERING(an_input_cannot_be_changed_through_the_broker),
	  EACH_LAYERING(a_specs_input_cannot_be_changed),
	  EACH_LAYERING(a_source_is_read_only_at_its_own_path),
	  EACH_LAYERING(a_writable_mount_writes_to_its_source),
	  EACH_LAYERING(rules_inside_a_source_hold_at_the_target),
	  EACH_LAYERING(a_denied_file_stays_shut_in_a_specs_input),
	  EACH_ROUTE(a_missing_protected_path_cannot_be_made_at_the_target),
	  EACH_ROUTE(mounts_nest_in_any_order), EACH_ROUTE(an_awkward_name_stays_one_path),
	  EACH_LAYERING(a_write_to_an_input_is_a_denial), ONCE(check_knows_the_targets),
	  ONCE(inputs_need_not_fit_an_argument_list), EACH_ROUTE(inputs_may_outnumber_open_files),
	  EACH_ROUTE(an_input_cannot_be_written_through_a_writable_mount),
	  EACH_ROUTE(a_source_cannot_be_moved_aside),
	  EACH(other_changes_to_an_input_are_denials, noticed),
	  EACH_LAYERING(an_input_stays_put_where_its_folder_has_two_names),
	  EACH_ROUTE(a_rule_below_a_target_holds_for_what_is_mounted_there),
	  EACH(a_mount_opens_nothing_that_is_shut, openings),
	  ONCE(many_inputs_are_each_the_right_file))
