/* SPDX-License-Identifier: MIT */
/* Paths and policies that are valid, and that a sandbox could easily trip over. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/owned.h"

START_TEST(workspace_may_be_a_link)
{
	const char *policy = "{workspace: ../entry, protect: [kept]}";

	make_link("ws", "../entry");
	write_file("file", "text");
	write_file("kept", "text");
	write_file(".git/config", "text");
	assert_access(ROUTE, policy, "file", WRITABLE);
	assert_access(ROUTE, policy, scratch("entry/file"), WRITABLE);
	assert_access(ROUTE, policy, scratch("entry/kept"), READ_ONLY);
	assert_access(ROUTE, policy, scratch("ws/.git/config"), READ_ONLY);
}

START_TEST(home_as_workspace_gets_a_warning)
{
	MUST(setenv("HOME", scratch("ws"), 1) == 0);

	struct ran ran = run_command(ROUTE, "", ARGV("true"));

	assert_succeeded(ran);
	assert_contains(ran.warnings, "home");
}

static const char *const odd_names[] = {
	"two words",   "'single' \"double\"", "line\nbreak\ttab", "raw\xff\xfe",
	"caf\xc3\xa9", "a:b,c=d;$e`f`%s",     "--dash",		  "back\\040slash",
};

/* Succeeds if the first two files can be written, the third only read, and the fourth not even. */
static struct ran check_four_files(enum route route, const sbx_policy *policy,
				   const char *const files[4])
{
	static const char script[] = "echo new >\"$1\" && echo new >\"$2\" && cat <\"$3\" && "
				     "! (echo new >\"$3\") && ! (cat <\"$4\")";

	for (int i = 0; i < 4; i++)
		write_file(files[i], "old\n");

	struct ran ran = run_under(
		route, policy,
		ARGV("/bin/sh", "-c", script, "sh", files[0], files[1], files[2], files[3]));

	ck_assert_msg(strcmp(read_file(files[0]), "new\n") == 0, "%s", ran.err);
	ck_assert_msg(strcmp(read_file(files[1]), "new\n") == 0, "%s", ran.err);
	ck_assert_str_eq(read_file(files[2]), "old\n");
	ck_assert_str_eq(ran.out, "old\n");
	return ran;
}

START_TEST(paths_may_hold_any_bytes)
{
	const char *name = CASE(odd_names);
	const char *const files[] = {name, format("./../outside/%s", name),
				     format("./kept %s", name), format("./secret %s", name)};
	sbx_policy *policy = make_policy("");

	make_dir(scratch(name));
	MUST(chdir(scratch(name)) == 0);
	OK(sbx_policy_set(policy, "write", files[1], &err));
	OK(sbx_policy_set(policy, "protect", files[2], &err));
	OK(sbx_policy_set(policy, "deny", files[3], &err));
	assert_succeeded(check_four_files(ROUTE, policy, files));
	sbx_policy_free(policy);
}

START_TEST(workspace_name_is_not_a_glob)
{
	make_dir("../[id]*");
	MUST(chdir("../[id]*") == 0);
	write_file("key.pem", "text");
	write_file(".env", "text");
	assert_access(ROUTE, "deny: ['*.pem']", "key.pem", DENIED);
	assert_access(ROUTE, "deny: [.env]", ".env", DENIED);
}

START_TEST(program_and_arguments_may_hold_any_bytes)
{
	const char *name = CASE(odd_names);
	const char *program = format("./%s", name);

	write_file("../script", "#!/bin/sh\nprintf '<%s>' \"$0\" \"$@\"\n");
	copy_program("../script", program);

	struct ran ran = run_command(ROUTE, "", ARGV(program, name, "", "--", "*"));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, format("<%s><%s><><--><*>", program, name));
}

START_TEST(a_thousand_rules_all_hold)
{
	static const char *const keys[] = {"write", "write", "protect", "deny"};
	const char *last[COUNT(keys)];
	sbx_policy *policy = make_policy("");
	struct rlimit descriptors;

	/* Too few for one descriptor a rule, as many hosts have. */
	MUST(getrlimit(RLIMIT_NOFILE, &descriptors) == 0);
	descriptors.rlim_cur = 256;
	MUST(setrlimit(RLIMIT_NOFILE, &descriptors) == 0);
	for (size_t i = 0; i < 1000; i++) {
		size_t kind = i % COUNT(keys);
		const char *folder = format("%s/%zu", kind < 2 ? "../outside" : ".", i);

		make_dir(folder);
		OK(sbx_policy_set(policy, keys[kind], folder, &err));
		last[kind] = format("%s/file", folder);
	}
	assert_succeeded(check_four_files(ROUTE, policy, last));
	sbx_policy_free(policy);
}

TEST_MAIN(EACH_ROUTE(workspace_may_be_a_link), EACH_ROUTE(home_as_workspace_gets_a_warning),
	  EACH_CASE(paths_may_hold_any_bytes, odd_names), EACH_ROUTE(workspace_name_is_not_a_glob),
	  EACH_CASE(program_and_arguments_may_hold_any_bytes, odd_names),
	  EACH_ROUTE(a_thousand_rules_all_hold))
