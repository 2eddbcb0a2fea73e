/* SPDX-License-Identifier: MIT */
/* What is observed of refused calls on files, and of filtered calls. */
#include "support/denials.h"
#include "support/effects.h"

static const struct {
	probe_call call;
	const char *target;
} writes[] = {
	{{"create", "../outside/new"}, "outside/new"},
	{{"append", "../outside/file"}, "outside/file"},
	{{"reopen", "../outside/file"}, "outside/file"},
	{{"mmap", "../outside/file"}, "outside/file"},
	{{"truncate", "../outside/file"}, "outside/file"},
	{{"open-truncate", "../outside/file"}, "outside/file"},
	{{"mkdir", "../outside/new"}, "outside/new"},
	{{"mkdir", "../outside/new/"}, "outside/new"},
	{{"mkfifo", "../outside/new"}, "outside/new"},
	{{"listen", "../outside/new"}, "outside/new"},
	{{"symlink", "file", "../outside/new"}, "outside/new"},
	{{"link", "mine", "../outside/new"}, "outside/new"},
	{{"rename", "mine", "../outside/new"}, "outside/new"},
	{{"rename", "../outside/file", "new"}, "outside/file"},
	{{"unlink", "../outside/file"}, "outside/file"},
	{{"rmdir", "../outside/empty"}, "outside/empty"},
	{{"chmod", "0600", "../outside/file"}, "outside/file"},
	{{"chown", "../outside/file"}, "outside/file"},
	{{"utimens", "../outside/file"}, "outside/file"},
	{{"setxattr", "user.test", "../outside/file"}, "outside/file"},
	{{"append", "to-file"}, "outside/file"},
	{{"create", "dangling"}, "outside/new"},
	{{"create", "to-empty/../new"}, "outside/new"},
	{{"unlink", "../outside/to-mine"}, "outside/to-mine"},
	{{"create", "../outside/a \"b\"\n\xff"}, "outside/a \"b\"\n\xff"},
};

START_TEST(a_refused_write_names_its_resolved_target)
{
	write_file("mine", "text");
	write_file("../outside/file", "text");
	make_dir("../outside/empty");
	make_link("../outside/file", "to-file");
	make_link("../outside/empty", "to-empty");
	make_link("../outside/new", "dangling");
	make_link("../ws/mine", "../outside/to-mine");

	const sbx_result *result = run_observed("", probe_argv(writes[_i].call)).result;
	const sbx_denial *denial = only_denial(result, SBX_OP_WRITE, scratch(writes[_i].target));

	ck_assert_str_eq(sbx_denial_program(denial), "probe");
	ck_assert_int_eq(sbx_denial_count(denial), 1);
	ck_assert(sbx_result_denied(result));
	control(writes[_i].call);
}

START_TEST(a_swallowed_error_is_listed_and_counted)
{
	struct ran ran = run_observed(
		"",
		SHELL("exec 2>/dev/null; for i in 1 2 3; do true >../outside/new; done; exit 0"));
	const sbx_denial *denial = only_denial(ran.result, SBX_OP_WRITE, scratch("outside/new"));

	assert_exited(ran.result, 0);
	assert_stderr(ran.result, "");
	ck_assert_int_eq(sbx_denial_count(denial), 3);
	ck_assert_str_eq(sbx_denial_program(denial), "sh");
	ck_assert(!sbx_result_denied(ran.result));
}

START_TEST(each_program_has_its_own_entry)
{
	const sbx_result *result =
		run_observed("", SHELL("mkdir ../outside/new; mkfifo ../outside/new")).result;
	const char *line = format("write %s\n", scratch("outside/new"));

	ck_assert_str_eq(serious_denials(result), format("%s%s", line, line));
	ck_assert_str_eq(sbx_denial_program(sbx_result_denial(result, 0)), "mkdir");
	ck_assert_str_eq(sbx_denial_program(sbx_result_denial(result, 1)), "mkfifo");
}

static const struct {
	const char *link_flag;
	const char *body;
} programs[] = {
	{"-static", "return creat(\"../outside/new\", 0644) < 0;"},
	{"", "return openat(open(\"../outside\", O_RDONLY), \"new\", O_CREAT | O_RDWR, 0644) < 0;"},
	{"", "return fchdir(open(\"../outside\", O_RDONLY)) == 0 && creat(\"new\", 0644) < 0;"},
	{"", "creat(\"../outside/new\", 0644); fputs(\"Keine Berechtigung\", stderr); return 1;"},
};

START_TEST(the_program_need_not_cooperate)
{
	const char *program = compile_main("quiet", programs[_i].link_flag, programs[_i].body);
	const sbx_result *result = run_observed("", ARGV(program)).result;

	ck_assert_str_eq(
		sbx_denial_program(only_denial(result, SBX_OP_WRITE, scratch("outside/new"))),
		"quiet");
	ck_assert(sbx_result_denied(result));
}

START_TEST(a_grandchild_resolves_against_its_own_folder)
{
	make_dir("../outside/deep");

	struct ran ran = run_observed("", SHELL("sh -c 'cd ../outside/deep; mkdir ../new; :'; :"));

	ck_assert_str_eq(
		sbx_denial_program(only_denial(ran.result, SBX_OP_WRITE, scratch("outside/new"))),
		"mkdir");
}

static const struct {
	const char *policy;
	const char *script;
	sbx_op op;
	const char *target;
} reads[] = {
	{"deny: [keys/a.pem]", "cat keys/a.pem", SBX_OP_READ, "ws/keys/a.pem"},
	{"deny: [keys]", "cat keys/a.pem", SBX_OP_READ, "ws/keys/a.pem"},
	{"deny: [keys]", "cat link", SBX_OP_READ, "ws/keys/a.pem"},
	{"deny: [keys]", "ls keys", SBX_OP_READ, "ws/keys"},
	{"deny: [keys]", "cd keys", SBX_OP_READ, "ws/keys"},
	{"deny: ['**/*.pem']", "cat keys/a.pem", SBX_OP_READ, "ws/keys/a.pem"},
	{"deny: [keys]", "echo >>keys/a.pem", SBX_OP_WRITE, "ws/keys/a.pem"},
	{"deny: [../outside]", "echo >../outside/new", SBX_OP_WRITE, "outside/new"},
	{"deny: [../outside/true]", "../outside/true", SBX_OP_EXEC, "outside/true"},
	{"read: [':system']", "cat ../outside/true", SBX_OP_READ, "outside/true"},
	{"read: [':system']", "ls ../outside", SBX_OP_READ, "outside"},
	{"read: [':system']", "../outside/true", SBX_OP_EXEC, "outside/true"},
};

START_TEST(deny_and_read_are_observed)
{
	write_file("keys/a.pem", "text");
	make_link("keys/a.pem", "link");
	copy_program("/bin/true", "../outside/true");

	const sbx_result *result = run_observed(reads[_i].policy, SHELL(reads[_i].script)).result;

	only_denial(result, reads[_i].op, scratch(reads[_i].target));
	ck_assert(sbx_result_denied(result));
}

/* "-2" is the probe's own keyring, which ends with it. */
static const struct {
	probe_call call;
	const char *name;
	bool routine;
} filtered[] = {
	{{"key-add", "-2"}, "add_key", false},
	{{"fchmod", "04700", "mine"}, "fchmod", false},
	{{"key-read", "-2"}, "keyctl", true},
};

START_TEST(a_filtered_call_is_named)
{
	write_file("mine", "");

	const sbx_result *result = run_observed("", probe_argv(filtered[_i].call)).result;
	const sbx_denial *denial = sbx_result_denial(result, 0);

	assert_exited(result, 1);
	ck_assert(denial && !sbx_result_denial(result, 1));
	ck_assert_int_eq(sbx_denial_op(denial), SBX_OP_SYSCALL);
	ck_assert_str_eq(sbx_denial_target(denial), filtered[_i].name);
	ck_assert_str_eq(sbx_denial_program(denial), "probe");
	ck_assert_pstr_eq(sbx_denial_grant(denial), NULL);
	ck_assert_int_eq(sbx_denial_routine(denial), filtered[_i].routine);
	ck_assert_int_eq(sbx_result_denied(result), !filtered[_i].routine);
}

TEST_MAIN(EACH(a_refused_write_names_its_resolved_target, writes),
	  ONCE(a_swallowed_error_is_listed_and_counted), ONCE(each_program_has_its_own_entry),
	  EACH(the_program_need_not_cooperate, programs),
	  ONCE(a_grandchild_resolves_against_its_own_folder),
	  EACH(deny_and_read_are_observed, reads), EACH(a_filtered_call_is_named, filtered))
