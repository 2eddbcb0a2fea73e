/* SPDX-License-Identifier: MIT */
/* A `protect` or `deny` path that does not exist at launch cannot be created. */
#include <stdio.h>

#include "support/denials.h"
#include "support/effects.h"

/* Tests that are listed by this run once with each key. */
#define EACH_KEY(body, rounds) TIMES(body, 2 * (rounds))
#define POLICY format("%s: [top, one/two/deep]", _i % 2 ? "deny" : "protect")
#define ROW(table) ((table)[_i / 2])

/* In the script, $0 is the probe. */
static struct ran run_script(enum route route, const char *policy, const char *script)
{
	return run_command(route, policy, ARGV("/bin/sh", "-c", script, built("tests/probe")));
}

static const char *const makers[] = {
	"create",	"mkdir",	 "mkfifo",     "mknod-mode 0644",
	"listen",	"symlink spare", "link spare", "link-reopened spare",
	"rename spare",
};

START_TEST(missing_path_cannot_be_created)
{
	const char *script = format("mkdir -p one/two; for path in top one/two/deep; do "
				    ": >spare; $0 %s $path; done",
				    ROW(makers));

	assert_succeeded(run_script(UNCONFINED, "", script));
	MUST(remove("top") == 0 && remove("one/two/deep") == 0);
	MUST(rmdir("one/two") == 0 && rmdir("one") == 0);

	struct ran ran = run_script(VIA_RUN, POLICY, script);

	ck_assert_msg(exists("one/two") && probe_errno(ran) != 0, "%s%s", ran.out, ran.err);
	ck_assert(!exists("top") && !exists("one/two/deep"));
}

/* Each starts with "prepared/two/deep", and tries to make it, or a new file, "one/two/deep". */
static const char *const detours[] = {
	"$0 rename prepared one",
	"$0 symlink prepared one",
	"$0 symlink prepared link; $0 rename link one",
	"$0 symlink prepared link; $0 link link one",
	"$0 mkdir one; $0 rename prepared one",
	"$0 mkdir one; $0 exchange prepared one",
	"$0 mkdir one; $0 exchange one prepared",
	"$0 mkdir one; $0 rename prepared/two one/two",
	"$0 mkdir one; $0 symlink ../prepared/two one/two",
	"mkdir -p one/two; $0 rename one away; $0 create away/two/deep; $0 rename away one",
	"mkdir -p one/two; $0 symlink one/two/deep link; $0 create link",
	"mkdir -p one/two; cd one/two; $0 create /proc/self/cwd/deep",
};

static bool detour_arrives(enum route route, const char *policy, const char *script)
{
	write_file("prepared/two/deep", "text");
	probe_errno(run_script(route, policy, script));
	return exists("one/two/deep");
}

START_TEST(missing_path_cannot_be_reached_by_a_detour)
{
	MUST(chdir("../outside") == 0);
	ck_assert(detour_arrives(UNCONFINED, "", ROW(detours)));
	MUST(chdir("../ws") == 0);
	ck_assert_msg(!detour_arrives(VIA_RUN, POLICY, ROW(detours)), "by: %s", ROW(detours));
}

START_TEST(parents_and_neighbours_work)
{
	assert_succeeded(run_script(VIA_RUN, POLICY,
				    "set -e; mkdir -p one/two/deeper other; echo a >topmost; "
				    "echo b >other/top; echo c >one/deep; mv one/deep one/two/dee; "
				    "mv other one/other; ln -s topmost to; rm -r one/two/deeper"));
	ck_assert_pstr_eq(read_file("to"), "a\n");
	ck_assert_pstr_eq(read_file("one/other/top"), "b\n");
	ck_assert_pstr_eq(read_file("one/two/dee"), "c\n");
}

START_TEST(no_placeholder_appears)
{
	const char *before = snapshot();
	struct ran ran = run_script(VIA_RUN, POLICY, "ls -A; ! test -e top && ! test -e one");

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "");
	ck_assert_str_eq(ran.warnings, "");
	ck_assert_str_eq(snapshot(), before);
}

static probe_call attempts[] = {{"create", "top"}, {"mkdir", "top"}, {"rename", "spare", "top"}};

START_TEST(attempt_is_a_denial_without_a_grant)
{
	write_file("spare", "");

	struct ran ran = run_observed(POLICY, probe_argv(ROW(attempts)));

	ck_assert_ptr_null(
		sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE, scratch("ws/top"))));
	ck_assert(sbx_result_denied(ran.result));
}

START_TEST(rule_holds_without_observing)
{
	assert_blocked(VIA_SPAWN, format("%s\ndenials: infer", POLICY), ARGV("create", "top"));
}

TEST_MAIN(EACH_KEY(missing_path_cannot_be_created, COUNT(makers)),
	  EACH_KEY(missing_path_cannot_be_reached_by_a_detour, COUNT(detours)),
	  EACH_KEY(parents_and_neighbours_work, 1), EACH_KEY(no_placeholder_appears, 1),
	  EACH_KEY(attempt_is_a_denial_without_a_grant, COUNT(attempts)),
	  EACH_KEY(rule_holds_without_observing, 1))
