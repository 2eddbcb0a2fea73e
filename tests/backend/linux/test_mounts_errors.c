/* SPDX-License-Identifier: MIT */
/* A mount that cannot be made is an error that names it, before anything runs or is created. */
#include "support/mounts.h"

/* Sources are in "../store", so that no path can put the word "outside" in a message. */
#define BASE "deny: [../store/secret, ../store/vault, shut]\n"

static const struct mistake {
	const char *source, *target;
	const char *named, *said;
} mistakes[] = {
	{"../store/absent", "new/input", "store/absent", "No such file"},
	{"../store/dangling", "new/input", "store/", "No such file"},
	{"../store/blob", "../beyond/new", "beyond/new", "outside"},
	{"../store/blob", "../beyond/old", "beyond/old", "outside"},
	{"../store/blob", "folder/../../beyond/new", "beyond/new", "outside"},
	{"../store/blob", "way-out/new", "/new", "outside"},
	{"../store/blob", "way-out/old", "/old", "outside"},
	{"../store/blob", "link-out", "", "outside"},
	{"../store/blob", "folder", "folder", "file"},
	{"../store/tree", "plain", "plain", "folder"},
	{"../store/blob", "plain/below", "plain", ""},
	{"../store/blob", "taken", "taken", ""},
	{"../store/blob", "./taken", "taken", ""},
	{"../store/secret", "new/input", "secret", "den"},
	{"../store/vault/key", "new/input", "vault/key", "den"},
	{"../store/alias", "new/input", "", "den"},
	{"../store/blob", "shut/input", "shut/input", "den"},
};

static sbx_policy *furnish(void)
{
	sbx_policy *policy = owned_policy(BASE "mounts: ['../store/good:taken']");

	write_file("../store/good", "good");
	write_file("../store/blob", "blob");
	write_file("../store/secret", "secret");
	write_file("../store/vault/key", "key");
	write_file("../beyond/old", "old");
	write_file("plain", "plain");
	make_dir("../store/tree");
	make_dir("folder");
	make_dir("shut");
	make_link("nothing", "../store/dangling");
	make_link("secret", "../store/alias");
	make_link("../beyond", "way-out");
	make_link("../beyond/old", "link-out");
	add_test_settings(policy);
	assert_succeeded(run_under(VIA_RUN, policy, ARGV("test", "-s", "taken")));
	return policy;
}

static void assert_refused(const sbx_policy *policy, const sbx_spec *spec, const char *named,
			   const char *said)
{
	const char *before = snapshot();
	sbx_exec_env *env = NULL;

	FAILS(try_transform(policy, spec, &env, &err), SBX_EPOLICY, named, said);
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(a_policys_bad_mount_is_refused)
{
	const struct mistake *row = &mistakes[_i];
	sbx_policy *policy = furnish();
	const char *mount = format("%s:%s", row->source, row->target);

	/* The text alone shows this mistake, so it does not get as far as a transform. */
	if (strstr(row->target, "..")) {
		FAILS(sbx_policy_set(policy, "mounts", mount, &err), SBX_EPOLICY, row->named,
		      row->said);
		return;
	}
	OK(sbx_policy_set(policy, "mounts", mount, &err));
	assert_refused(policy, owned_spec(ARGV("true")), row->named, row->said);
}

START_TEST(a_specs_bad_mount_is_refused)
{
	const struct mistake *row = &mistakes[_i];

	assert_refused(furnish(), spec_with_input(ARGV("true"), row->source, row->target),
		       row->named, row->said);
}

START_TEST(a_missing_target_needs_a_place_that_can_be_written)
{
	sbx_policy *policy = furnish();

	OK(sbx_policy_set(policy, "mounts", format("../store/blob:%s", scratch("beyond/new")),
			  &err));
	assert_refused(policy, owned_spec(ARGV("true")), scratch("beyond/new"), "outside");
	OK(sbx_policy_set(policy, "write", "../beyond", &err));
	assert_succeeded(run_under(VIA_RUN, policy, ARGV("test", "-s", "../beyond/new")));
}

START_TEST(a_specs_target_must_be_in_the_workspace)
{
	/* The second only starts like the workspace's path. */
	const char *target = scratch(_i ? "ws-too/old" : "beyond/old");
	sbx_policy *policy = furnish();

	write_file(target, "old");
	OK(sbx_policy_set(policy, "write", target, &err));
	assert_refused(policy, spec_with_input(ARGV("true"), "../store/blob", target), target,
		       "outside");
}

START_TEST(a_spec_cannot_mount_its_way_to_writing)
{
	const char *source = _i ? "kept" : "../beyond";
	sbx_spec *spec = owned_spec(ARGV("touch", "there/new"));
	sbx_policy *policy = furnish();

	make_dir("kept");
	OK(sbx_policy_set(policy, "protect", "kept", &err));
	OK(sbx_spec_add_mount(spec, source, "there", true, &err));
	assert_refused(policy, spec, _i ? "kept" : "beyond", "writ");
	assert_succeeded(run_env(VIA_RUN, owned_env("write: [../beyond]", spec)));
	ck_assert(exists(format("%s/new", source)));
}

START_TEST(bad_arguments_are_refused)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	ck_assert_int_eq(sbx_spec_add_mount(NULL, "a", "b", false, NULL), SBX_EINVAL);
	FAILS(sbx_spec_add_mount(spec, NULL, "b", false, &err), SBX_EINVAL, "source");
	FAILS(sbx_spec_add_mount(spec, "a", NULL, false, &err), SBX_EINVAL, "target");
	FAILS(sbx_spec_add_mount(spec, "", "b", false, &err), SBX_EINVAL, "empty");
	FAILS(sbx_spec_add_mount(spec, "a", "", false, &err), SBX_EINVAL, "empty");
	assert_succeeded(run_env(VIA_RUN, owned_env("", spec)));
}

START_TEST(the_command_line_says_what_is_wrong)
{
	furnish();

	struct ran ran = run_command(UNCONFINED, "",
				     ARGV(built("bin/sbx"), "run", "--set", "mounts=absent:input",
					  "--", "touch", "ran"));

	ck_assert_int_eq(ran.status, 125);
	assert_contains(ran.err, scratch("ws/absent"));
	ck_assert(!exists("ran") && !exists("input"));
}

static const char *const needing_namespaces[] = {
	"mounts: ['../outside:there']",
	"tmp: private",
	"tmpfs: [cache]",
	"hostname: box",
	"hermetic: true",
	"linux.uid: 1234",
	"linux.gid: 1234",
};

START_TEST(nothing_is_pretended_without_namespaces)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env = NULL;

	owned_env("linux.namespaces: off", spec);
	FAILS(try_transform(owned_policy(format("backend: seccomp\nlinux.namespaces: off\n%s",
						needing_namespaces[_i])),
			    spec, &env, &err),
	      SBX_EUNSUPPORTED, "mounts");
}

START_TEST(a_specs_mount_is_never_dropped)
{
	sbx_spec *spec = spec_with_input(ARGV("true"), "../outside", "there");
	sbx_exec_env *env = NULL;

	FAILS(try_transform(owned_policy(on_backend(_i, "linux.namespaces: off")), spec, &env,
			    &err),
	      SBX_EUNSUPPORTED, "mounts");
}

TEST_MAIN(EACH(a_policys_bad_mount_is_refused, mistakes),
	  EACH(a_specs_bad_mount_is_refused, mistakes),
	  ONCE(a_missing_target_needs_a_place_that_can_be_written),
	  TIMES(a_specs_target_must_be_in_the_workspace, 2),
	  TIMES(a_spec_cannot_mount_its_way_to_writing, 2), ONCE(bad_arguments_are_refused),
	  ONCE(the_command_line_says_what_is_wrong),
	  EACH(nothing_is_pretended_without_namespaces, needing_namespaces),
	  TIMES(a_specs_mount_is_never_dropped, BACKENDS))
