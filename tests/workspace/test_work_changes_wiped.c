/* SPDX-License-Identifier: MIT */
/* The accidents that `sbx changes undo` is for, in a workspace of SBX_TEST_FILES files. */
#include <stdio.h>
#include <stdlib.h>

#include "support/change_sets.h"
#include "support/home.h"
#include "support/listing.h"
#include "support/owned.h"

enum {
	FILES = 300,
	FILES_IN_A_FOLDER = 100,
};

static void shell(const char *script)
{
	assert_succeeded(run_command(UNCONFINED, "", SHELL(script)));
}

static void fill_workspace(void)
{
	const long files = test_number("SBX_TEST_FILES", FILES);

	need_program("git");
	set_home("home");
	for (long i = 0; i < files; i++) {
		const long folder = i / FILES_IN_A_FOLDER;
		char path[64];
		FILE *file;

		if (i % FILES_IN_A_FOLDER == 0)
			make_dir(format("data/%ld/%ld", folder / 10, folder));
		snprintf(path, sizeof(path), "data/%ld/%ld/%ld", folder / 10, folder, i);
		file = fopen(path, "we");
		if (!file || fputs(path, file) < 0 || fclose(file) != 0)
			ck_abort_msg("cannot write %s", path);
	}
	shell("set -e; mkdir src empty; echo 'int main;' >src/main.c; echo '*.o' >.gitignore\n"
	      "echo object >src/main.o; echo notes >notes; chmod 600 notes; ln notes data/notes\n"
	      "ln -s src/main.c link; ln -s nowhere dangling\n"
	      "git init -q; git add .gitignore src link\n"
	      "git -c user.name=test -c user.email=test@example.org commit -qm first");
	age_tree(".");
}

/* rm also fails, at what the policy keeps of .git. */
static const char *const accidents[] = {"rm -rf ./* ./.[!.]*", "git clean -qxfd"};

static const sbx_result *wipe(const char *policy, const char *accident)
{
	const struct ran ran =
		run_command(VIA_RUN, policy,
			    SHELL(format("%s; [ ! -e data ] && [ ! -e src/main.o ]", accident)));

	assert_succeeded(ran);
	return ran.result;
}

static void assert_all_deleted(const sbx_result *result)
{
	sbx_change_kind kind;
	const char *path;
	int deleted = 0;

	for (size_t i = 0; (path = sbx_result_change(result, i, &kind)); i++)
		deleted += kind == SBX_CHANGE_DELETED && strncmp(path, "data/", 5) == 0;
	ck_assert_int_ge(deleted, test_number("SBX_TEST_FILES", FILES));
	ck_assert(!exists("data") && !exists("notes") && !exists("empty"));
}

START_TEST(a_recorded_accident_is_undone)
{
	const sbx_result *result;
	const char *before;

	fill_workspace();
	before = list_tree(".", EXACTLY);
	result = wipe("changes: record", accidents[_i]);
	assert_all_deleted(result);
	OK(sbx_changes_undo(changes_of(result), NULL, 0, NULL, &err));
	assert_same_lines(list_tree(".", EXACTLY), before, "after undo");
}

START_TEST(a_staged_accident_is_applied_and_undone)
{
	const sbx_result *result;
	sbx_changes *applied = NULL;
	const char *before;

	need_staging();
	fill_workspace();
	before = list_tree(".", EXACTLY);
	result = wipe("changes: stage", accidents[_i]);
	assert_same_lines(list_tree(".", EXACTLY), before, "before apply");
	OK(sbx_changes_apply(changes_of(result), NULL, 0, &applied, &err));
	assert_all_deleted(result);
	OK(sbx_changes_undo(owned_changes(applied), NULL, 0, NULL, &err));
	assert_same_lines(list_tree(".", EXACTLY), before, "after undo");
}

/* The random operations leave everything readable. */
START_TEST(files_that_were_closed_to_their_owner_are_restored)
{
	static const char script[] = "echo more >>src/main.c && echo new >src/new &&\n"
				     "find data src notes -depth -exec chmod 0 {} +";
	const bool staged = _i;
	sbx_changes *changes;
	const char *before;
	struct ran ran;

	if (staged)
		need_staging();
	fill_workspace();
	before = list_tree(".", EXACTLY);
	ran = run_command(VIA_RUN, staged ? "changes: stage" : "changes: record", SHELL(script));
	assert_succeeded(ran);
	changes = changes_of(ran.result);
	if (staged) {
		OK(sbx_changes_apply(changes, NULL, 0, &changes, &err));
		owned_changes(changes);
	}
	shell("[ \"$(stat -c %a data src notes | uniq)\" = 0 ]");
	OK(sbx_changes_undo(changes, NULL, 0, NULL, &err));
	assert_same_lines(list_tree(".", EXACTLY), before, "after undo");
}

TEST_MAIN(EACH(a_recorded_accident_is_undone, accidents),
	  EACH(a_staged_accident_is_applied_and_undone, accidents),
	  TIMES(files_that_were_closed_to_their_owner_are_restored, 2))
