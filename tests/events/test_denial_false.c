/* SPDX-License-Identifier: MIT */
/* Failures that the sandbox did not cause, and denials that programs shrug off. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/denials.h"

/* Each ends the same way with no sandbox. */
static const char *const ordinary[] = {
	"cat missing ../outside/missing",
	"cat secret/missing",
	"echo >../outside/missing/file",
	"echo >../outside/file/below",
	"echo >../outside/missing/../new",
	"echo >../outside/full",
	"echo >loop",
	"mkdir -p ../outside/full \"$PWD/a/b\"",
	"mkdir ../outside/full",
	"rm -f ../outside/missing",
	"rmdir ../outside/full",
	"unlink ../outside/full",
	"ln -s file ../outside/file",
	"chmod 600 ../outside/missing",
	"mv ../outside/missing here",
	"echo >mine; mv -n mine ../outside/file; :",
	"./missing",
	"../outside/file",
	"echo >/dev/null; echo >/dev/stdout; echo >/dev/stderr",
	"echo \"FAIL: cannot create $PWD/../outside/new: Permission denied\" >&2; exit 1",
};

START_TEST(an_ordinary_ending_is_no_denial)
{
	write_file("../outside/file", "text");
	write_file("../outside/full/file", "text");
	make_dir("secret");
	make_link("loop", "loop");

	struct ran ran = run_observed("deny: [secret]", SHELL(ordinary[_i]));

	assert_no_denial(ran.result);
	ck_assert_int_eq(ran.status, run_command(UNCONFINED, "", SHELL(ordinary[_i])).status);
}

static const char *const slashed[] = {"../outside/new/", "../outside/file/"};

START_TEST(a_file_named_as_a_folder_is_no_denial)
{
	const char *const *argv = probe_argv(ARGV("create", slashed[_i]));

	write_file("../outside/file", "text");
	assert_no_denial(run_observed("", argv).result);
	ck_assert_int_ne(probe_errno(run_command(UNCONFINED, "", argv)), 0);
}

static const char *const forbidden[] = {
	"echo >mine",		"echo >../outside/file", "cat ../outside/file",
	"mkdir ../outside/new", "rm -f ../outside/file",
};

START_TEST(ordinary_permissions_are_no_denial)
{
	if (geteuid() == 0)
		skip("permissions refuse nothing to root");
	write_file("mine", "text");
	write_file("../outside/file", "text");
	MUST(chmod("mine", 0) == 0 && chmod("../outside/file", 0) == 0 &&
	     chmod("../outside", 0555) == 0);

	struct ran ran = run_observed("read: [':system']", SHELL(forbidden[_i]));

	ck_assert_int_ne(ran.status, 0);
	ck_assert_str_eq(serious_denials(ran.result), "");
}

static const char *const git_readers[] = {
	"git status",
	"git -C . -c color.ui=never status --short",
	"git diff",
};

START_TEST(refreshing_the_git_index_is_routine)
{
	make_repository(".");
	/* A new time on the same content makes git want to rewrite its index. */
	MUST(utimensat(AT_FDCWD, "file", (struct timespec[2]){{.tv_sec = 1}, {.tv_sec = 1}}, 0) ==
	     0);

	struct ran ran = run_observed("", SHELL(format("%s && exit 3", git_readers[_i])));
	const sbx_denial *denial = sbx_result_denial(ran.result, 0);

	assert_exited(ran.result, 3);
	ck_assert_ptr_nonnull(denial);
	ck_assert_str_eq(sbx_denial_target(denial), scratch("ws/.git/index.lock"));
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert(!sbx_result_denied(ran.result));
}

START_TEST(a_bytecode_cache_is_routine)
{
	const sbx_result *result = run_observed("", ARGV("mkdir", "../outside/__pycache__")).result;

	assert_exited(result, 1);
	ck_assert_ptr_nonnull(sbx_result_denial(result, 0));
	ck_assert_str_eq(serious_denials(result), "");
	ck_assert(!sbx_result_denied(result));
}

TEST_MAIN(EACH(an_ordinary_ending_is_no_denial, ordinary),
	  EACH(a_file_named_as_a_folder_is_no_denial, slashed),
	  EACH(ordinary_permissions_are_no_denial, forbidden),
	  EACH(refreshing_the_git_index_is_routine, git_readers), ONCE(a_bytecode_cache_is_routine))
