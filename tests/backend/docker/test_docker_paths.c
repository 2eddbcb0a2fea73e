/* SPDX-License-Identifier: MIT */
/* What a real container sees of the host, with the workspace at /workspace. */
#include "support/container.h"
#include "support/denials.h"
#include "support/effects.h"

START_TEST(only_what_is_granted_is_there)
{
	write_file("../outside/open/file", "open\n");
	write_file("../outside/closed", "closed\n");

	struct ran ran =
		container_script("read: [., ../outside/open]",
				 format("cd %s; cat open/file closed; touch /etc/new || echo fixed",
					scratch("outside")));

	ck_assert_str_eq(ran.out, "open\nfixed\n");
}

START_TEST(mounts_are_read_only_unless_stated)
{
	write_file("../outside/in/file", "in\n");
	make_dir("../outside/out");
	assert_succeeded(
		container_script("mounts: ['../outside/in:/in', {source: ../outside/out, target: "
				 "/out, writable: true}, "
				 "'.:/again:ro']",
				 "cp /in/file /out && ! touch /in/new && ! touch /again/new"));
	ck_assert_pstr_eq(read_file("../outside/out/file"), "in\n");
	ck_assert(!exists("../outside/in/new") && !exists("new"));
}

START_TEST(a_mounts_target_cannot_be_moved_aside)
{
	write_file("../outside/file", "real\n");
	make_dir("a/cfg");

	struct ran ran =
		container_script("mounts: ['../outside:/workspace/a/cfg']",
				 "mv a b; mkdir -p a/cfg; echo fake >a/cfg/file; cat a/cfg/file");

	ck_assert_str_eq(ran.out, "real\n");
	ck_assert(!exists("b/cfg"));
}

START_TEST(a_specs_inputs_are_read_only_and_leave_no_target)
{
	sbx_spec *spec = owned_spec(SHELL("cat src/deep/input tree/file >copy; "
					  "echo junk >src/deep/input; echo junk >tree/file"));

	write_file("../outside/blob", "one\n");
	write_file("../outside/tree/file", "two\n");
	OK(sbx_spec_add_mount(spec, "../outside/blob", "src/deep/input", false, &err));
	OK(sbx_spec_add_mount(spec, "../outside/tree", "tree", false, &err));
	ck_assert_int_ne(run_env(VIA_RUN, container_env("", spec)).status, 0);
	ck_assert_pstr_eq(read_file("copy"), "one\ntwo\n");
	ck_assert_pstr_eq(read_file("../outside/blob"), "one\n");
	ck_assert_pstr_eq(read_file("../outside/tree/file"), "two\n");
	ck_assert(!exists("src") && !exists("tree"));
}

START_TEST(rules_hold_through_every_mount)
{
	write_file("deep/er/secret", "swordfish");
	write_file("deep/kept", "kept");
	write_file(".git/config", "");

	const char *before = snapshot();
	struct ran ran = container_script(
		"{mounts: ['.:/again:rw'], deny: ['**/secret'], protect: [deep/kept]}",
		"for top in /workspace /again; do cd $top; cat deep/er/secret deep/kept; "
		"mv deep moved; mv deep/er deep/moved; rm deep/kept; touch .git/config; done");

	ck_assert_str_eq(ran.out, "keptkept");
	assert_contains(ran.err, "Permission denied");
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(a_grant_opens_a_place_in_a_denied_folder)
{
	write_file("vault/secret", "swordfish");
	make_dir("vault/way/in");

	struct ran ran = container_script("{deny: [vault], write: [vault/way/in]}",
					  "cat vault/secret; ls vault; touch vault/way/in/new");

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "");
	ck_assert(exists("vault/way/in/new"));
}

START_TEST(an_awkward_path_stays_one_path)
{
	static const char name[] = "a,readonly=false:\"b' c";
	sbx_policy *policy = container_policy("");

	write_file(format("%s/file", name), "text");
	OK(sbx_policy_set(policy, "protect", format("./%s", name), &err));
	OK(sbx_policy_set(policy, "mounts", "a,readonly=false\\:\"b' c:/x\\:y,\"z", &err));

	struct ran ran =
		run_under(VIA_RUN, policy, SHELL("cat '/x:y,\"z/file' a*/file; rm a*/file"));

	ck_assert_str_eq(ran.out, "texttext");
	ck_assert(exists(format("%s/file", name)));
}

START_TEST(denials_name_the_hosts_paths)
{
	write_file("kept/file", "kept");

	struct ran ran = container_script("protect: [kept]", "touch /workspace/kept/new");

	ck_assert(!sbx_result_denials_observed(ran.result));
	only_denial(ran.result, SBX_OP_WRITE, scratch("ws/kept/new"));
}

START_TEST(the_working_directory_is_translated)
{
	sbx_spec *spec = owned_spec(ARGV("pwd"));

	make_dir("below");
	OK(sbx_spec_set_cwd(spec, "below", &err));
	ck_assert_str_eq(run_env(VIA_RUN, container_env("docker: {workspace: /src}", spec)).out,
			 "/src/below\n");
}

TEST_MAIN(ONCE(only_what_is_granted_is_there), ONCE(a_mounts_target_cannot_be_moved_aside),
	  ONCE(mounts_are_read_only_unless_stated),
	  ONCE(a_specs_inputs_are_read_only_and_leave_no_target),
	  ONCE(rules_hold_through_every_mount), ONCE(a_grant_opens_a_place_in_a_denied_folder),
	  ONCE(an_awkward_path_stays_one_path), ONCE(denials_name_the_hosts_paths),
	  ONCE(the_working_directory_is_translated))
