/* SPDX-License-Identifier: MIT */
/*
 * Change sets hold whatever random file operations do. Round N uses SBX_TEST_SEED plus N, and
 * SBX_TEST_ROUNDS says how many there are.
 */
#include <stdlib.h>
#include <unistd.h>

#include "support/change_sets.h"
#include "support/home.h"
#include "support/listing.h"
#include "support/owned.h"

#define TREE_STEPS "40"
#define STEPS "60"

enum {
	ROUNDS = 8
};

static const char *seed, *operations = "";

static const char *story(const char *when)
{
	return format("%s, with SBX_TEST_SEED=%s\n%s", when, seed, operations);
}

static void begin(int round)
{
	seed = format("%d", test_number("SBX_TEST_SEED", 1) + round);
	set_home("home");
}

/* Makes the seed's tree in a folder of the scratch folder, which becomes the workspace. */
static void enter_new_tree(const char *name)
{
	make_dir(scratch(name));
	MUST(chdir(scratch(name)) == 0);
	ck_assert_int_eq(attempt(UNCONFINED, "", ARGV("grow", seed, TREE_STEPS)), 0);
	age_tree(".");
}

static const sbx_result *scramble(const char *policy, const char *order)
{
	const struct ran ran =
		run_command(VIA_RUN, policy, probe_argv(ARGV("scramble", seed, STEPS, order)));

	operations = ran.out;
	ck_assert_msg(ran.status == 0, "%s", story(ran.err));
	return ran.result;
}

/* Calls sbx_changes_undo() or sbx_changes_apply(), and returns the set that undoes that. */
static sbx_changes *carry_out(__typeof__(sbx_changes_undo) *act, sbx_changes *changes)
{
	sbx_changes *made = NULL;
	sbx_error *err = NULL;

	if (act(changes, NULL, 0, &made, &err) < 0)
		ck_abort_msg("%s", story(sbx_error_message(err)));
	return owned_changes(made);
}

static void assert_tree(enum detail detail, const char *expected, const char *when)
{
	assert_same_lines(list_tree(".", detail), expected, story(when));
}

/* Git knows no FIFOs, empty folders or read-only folders, so its tree starts without them. */
static void assert_patch_gives(const sbx_changes *changes, const char *expected)
{
	static const char apply[] =
		"chmod -R u+w . && find . -type p -delete &&\n"
		"find . -mindepth 1 -type d -empty -delete &&\n"
		"{ [ ! -s ../patch ] || LC_ALL=C git apply --whitespace=nowarn ../patch; }";
	char *patch = NULL;
	struct ran ran;

	need_program("git");
	OK(sbx_changes_diff(changes, NULL, 0, &patch, &err));
	write_file(scratch("patch"), defer(free, patch));
	enter_new_tree("patched");
	ran = run_command(UNCONFINED, "", SHELL(apply));
	if (strstr(ran.err, "Too many levels of symbolic links"))
		skip("seed %s: git cannot replace a link that loops by a folder", seed);
	ck_assert_msg(ran.status == 0, "%s", story(ran.err));
	assert_tree(AS_GIT_SEES, expected, "after git apply");
}

static void undo_and_redo(const char *order)
{
	const char *before, *after;
	const sbx_result *result;
	sbx_changes *undone;

	enter_new_tree("ws");
	before = list_tree(".", EXACTLY);
	result = scramble("changes: record", order);
	after = list_tree(".", EXACTLY);
	ck_assert_str_ne(after, before);

	undone = carry_out(sbx_changes_undo, changes_of(result));
	assert_tree(EXACTLY, before, "after undo");
	undone = carry_out(sbx_changes_undo, undone);
	assert_tree(EXACTLY, after, "after undoing the undo");
	carry_out(sbx_changes_undo, undone);
	assert_tree(EXACTLY, before, "after the third undo");
}

START_TEST(undo_restores_the_tree)
{
	begin(_i);
	undo_and_redo("in-turn");
}

START_TEST(undo_restores_the_tree_after_processes_that_race)
{
	begin(_i);
	undo_and_redo("at-once");
}

/* Returns the tree as that run leaves it. */
static const char *run_directly(const char *order, enum detail detail)
{
	enter_new_tree("direct");
	scramble("", order);
	return list_tree(".", detail);
}

START_TEST(a_recorded_run_and_its_patch_equal_a_direct_run)
{
	const char *expected, *expected_operations;
	const sbx_result *result;

	begin(_i);
	expected = run_directly("in-turn", BUT_FOR_RECENT_TIMES);
	expected_operations = operations;
	enter_new_tree("ws");
	result = scramble("changes: record", "in-turn");
	assert_same_lines(operations, expected_operations, story("as the command saw it"));
	assert_tree(BUT_FOR_RECENT_TIMES, expected, "after the run");
	assert_patch_gives(changes_of(result), list_tree(".", AS_GIT_SEES));
}

START_TEST(stage_and_apply_equal_a_direct_run)
{
	const char *before, *expected, *expected_operations;
	const sbx_result *result;
	sbx_changes *applied;

	begin(_i);
	need_staging();
	expected = run_directly("for-overlay", BUT_FOR_RECENT_TIMES);
	expected_operations = operations;
	enter_new_tree("ws");
	before = list_tree(".", EXACTLY);
	result = scramble("changes: stage", "for-overlay");
	assert_same_lines(operations, expected_operations, story("as the command saw it"));
	assert_tree(EXACTLY, before, "before apply");

	applied = carry_out(sbx_changes_apply, changes_of(result));
	assert_tree(BUT_FOR_RECENT_TIMES, expected, "after apply");
	carry_out(sbx_changes_undo, applied);
	assert_tree(EXACTLY, before, "after undoing apply");
}

START_TEST(the_patch_of_a_staged_run_equals_a_direct_run)
{
	const char *expected;

	begin(_i);
	need_staging();
	expected = run_directly("for-overlay", AS_GIT_SEES);
	enter_new_tree("ws");
	assert_patch_gives(changes_of(scramble("changes: stage", "for-overlay")), expected);
}

int main(void)
{
	const int rounds = test_number("SBX_TEST_ROUNDS", ROUNDS);
	const struct test tests[] = {
		TIMES(undo_restores_the_tree, rounds),
		TIMES(undo_restores_the_tree_after_processes_that_race, rounds),
		TIMES(a_recorded_run_and_its_patch_equal_a_direct_run, rounds),
		TIMES(stage_and_apply_equal_a_direct_run, rounds),
		TIMES(the_patch_of_a_staged_run_equals_a_direct_run, rounds),
	};

	return run_tests(tests, COUNT(tests));
}
