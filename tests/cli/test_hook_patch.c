/* SPDX-License-Identifier: MIT */
/* sbx hook and Codex's apply_patch. No patch is applied. */
#include "test_hook.h"

#define RULES "--deny .env --protect locked --protect shelf "
#define EDIT "\n@@\n-old\n+new\n"

static struct ran patch(const char *options, const char *hunks)
{
	write_file(".env", "old\n");
	write_file("locked", "old\n");
	write_file("open", "old\n");
	make_link("../open", "shelf/link");
	make_link(".", "link");
	write_codex_call("apply_patch", "command",
			 format("*** Begin Patch\n%s\n*** End Patch\n", hunks));
	return hook(options);
}

static const struct {
	const char *hunks, *reason;
} patches[] = {
	{"*** Add File: new/file\n+text", NULL},
	{"*** Update File: open" EDIT "*** End of File", NULL},
	{"*** Update File: open\n*** Move to: moved" EDIT, NULL},
	{"*** Delete File: open", NULL},
	{"*** Add File: ../outside/file\n+text", "outside/file"},
	{"*** Update File: .env" EDIT, "deny: .env"},
	{"*** Delete File: locked", "protect: locked"},
	{"*** Update File: open\n*** Move to: locked" EDIT, "protect: locked"},
	{"*** Update File: locked\n*** Move to: moved" EDIT, "protect: locked"},
	{"*** Add File: a\n+text\n*** Update File: open" EDIT "*** Delete File: locked",
	 "protect: locked"},

	/* White space around a header is dropped, and a name keeps what it starts with. */
	{"*** Delete File: locked \t\r", "protect: locked"},
	{"\t\u3000 *** Delete File: locked\xc2\x85\u00a0", "protect: locked"},
	{"*** Add File: a\n+text\n  *** Delete File: locked", "protect: locked"},
	{"*** Update File: open" EDIT "*** Delete File: open\n *** Delete File: locked",
	 "protect: locked"},
	{"*** Update File: open\r\n*** Move to: locked \r" EDIT, "protect: locked"},
	{"*** Add File:  locked\n+text", NULL},
	{"*** Add File: locked\ufeff\n+text", NULL},

	/* A file's text may look like a header. */
	{"*** Add File: notes\n+*** Delete File: locked", NULL},
	{"*** Update File: open\n@@\n *** Delete File: locked\n-*** Add File: .env", NULL},

	/* A change goes through a link, and a removal takes the link itself. */
	{"*** Update File: shelf/link" EDIT, NULL},
	{"*** Delete File: shelf/link", "protect: shelf"},
	{"*** Update File: shelf/link\n*** Move to: moved" EDIT, "protect: shelf"},
};

START_TEST(each_path_of_a_patch_is_judged)
{
	assert_answer(patch(RULES, patches[_i].hunks), patches[_i].reason);
}
END_TEST

static const struct {
	const char *hunks, *complaint;
} unclear[] = {
	{"", "no file"},
	{"*** Environment ID: other\n*** Delete File: open", "Environment ID"},
	{"*** Update File: open\n*** Copy to: locked", "Copy to"},
	{"*** Delete File: loc\tked", "tab"},
	{"*** Delete File: link\n*** Add File: link/file\n+text", "symbolic link"},
	{"*** Delete File: shelf/link/.", "file's name"},
	{"*** Delete File: shelf/link/a/..", "file's name"},
};

START_TEST(a_patch_that_is_not_understood_blocks)
{
	assert_blocks(patch(RULES, unclear[_i].hunks), unclear[_i].complaint);
}
END_TEST

START_TEST(a_tilde_is_judged_both_ways)
{
	make_dir("../outside/home");
	MUST(setenv("HOME", scratch("outside/home"), 1) == 0);
	assert_answer(patch("", "*** Add File: ~/file\n+text"), "home/file");
	assert_answer(hook("--mode read-only --write ../outside/home"), "ws/~/file");
	assert_answer(hook("--write ../outside/home"), NULL);
}
END_TEST

START_TEST(each_path_is_logged)
{
	reason_of(patch(RULES "--set audit=log", "*** Delete File: open\n*** Delete File: locked"));
	assert_contains(shell("\"$SBX\" audit log --outcome allowed").out, "apply_patch open");
	assert_contains(shell("\"$SBX\" audit log --denied").out, "apply_patch locked");
}
END_TEST

TEST_MAIN(EACH(each_path_of_a_patch_is_judged, patches),
	  EACH(a_patch_that_is_not_understood_blocks, unclear), ONCE(a_tilde_is_judged_both_ways),
	  ONCE(each_path_is_logged))
