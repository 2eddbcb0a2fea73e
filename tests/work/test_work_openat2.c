/* SPDX-License-Identifier: MIT */
/* openat2() gives the kernel's results, and gets past no rule. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/home.h"

/* With namespaces the broker performs the writes, every open, and nothing at all. */
#define NO_BUILTIN_RULES "expose: ':secrets'\nwrite: ':autorun'\ntmp: shared\nhard_links: shared"
static const char *const policies[] = {"", "deny: ['**/*.key']", NO_BUILTIN_RULES};

static void make_tree(void)
{
	set_home("home");
	write_file("../home/.ssh/id_rsa", TOKEN);
	write_file("tree/beside", "");
	write_file("tree/top/file", "");
	write_file("tree/top/sub/beside", "");
	make_link("file", "tree/top/link");
	make_link("sub", "tree/top/folder");
	make_link("..", "tree/top/escape");
	make_link("new-target", "tree/top/dangling");
	make_link("loop", "tree/top/loop");
	make_link("/file", "tree/top/rooted");
	make_link("/../sub/new", "tree/top/sub/rooted");
	make_link("../file", "tree/top/sub/upward");
}

static void assert_as_outside(const char *policy, const char *kind)
{
	const char *expected = control(ARGV("openat2-all", kind)).out;
	const struct ran ran = run_command(VIA_RUN, policy, probe_argv(ARGV("openat2-all", kind)));

	for (const char *got = ran.out; *expected;) {
		const int length = (int)strcspn(expected, "\n") + 1;

		ck_assert_msg(strncmp(got, expected, (size_t)length) == 0,
			      "outside: %.*sinside: %.*s %s", length, expected,
			      (int)strcspn(got, "\n"), got, ran.err);
		got += length;
		expected += length;
	}
	assert_no_denial(ran.result);
}

START_TEST(results_are_the_kernels)
{
	make_tree();
	assert_as_outside(policies[_i], "read");
	assert_as_outside(policies[_i], "write");
}

START_TEST(it_works_where_nothing_is_writable)
{
	make_tree();
	assert_as_outside("mode: read-only", "read");
}

static const char *const *opening(const char *path, int flags, const char *mode)
{
	static const char *call[5] = {"openat2"};

	call[1] = path;
	call[2] = format("%d", flags);
	call[3] = mode;
	return call;
}

START_TEST(nothing_is_changed_outside)
{
	write_file("../outside/file", "text");
	assert_blocked(VIA_RUN, policies[_i], opening("../outside/file", O_WRONLY | O_APPEND, "0"));
	assert_blocked(VIA_RUN, policies[_i], opening("../outside/file", O_TRUNC, "0"));
	assert_blocked(VIA_RUN, policies[_i], opening("../outside/new", O_CREAT, "0600"));
}

START_TEST(no_setid_file_is_made)
{
	assert_blocked(VIA_RUN, policies[_i], opening("user", O_CREAT, "04755"));
	assert_blocked(VIA_RUN, policies[_i], opening("group", O_CREAT, "02755"));
}

START_TEST(secrets_and_denied_files_stay_closed)
{
	const char *const files[] = {"../home/.ssh/id_rsa", "a.key"};
	const char *const *call = opening(files[_i], O_RDONLY, "0");
	struct ran ran;

	make_tree();
	write_file("a.key", TOKEN);
	ran = run_command(VIA_RUN, policies[_i], probe_argv(call));
	ck_assert_int_eq(probe_errno(ran), EACCES);
	ck_assert_ptr_null(strstr(ran.out, TOKEN));
	ck_assert_ptr_nonnull(strstr(control(call).out, TOKEN));
}

START_TEST(a_refusal_is_reported)
{
	write_file("../outside/file", "text");
	only_denial(
		run_observed(policies[_i], probe_argv(opening("../outside/file", O_WRONLY, "0")))
			.result,
		SBX_OP_WRITE, scratch("outside/file"));
}

START_TEST(changing_the_flags_meanwhile_gains_nothing)
{
	struct stat st;

	write_file(".mcp.json", "text");
	ck_assert_int_eq(attempt(VIA_RUN, "", ARGV("openat2-race-flags", ".mcp.json")), 0);
	ck_assert_str_eq(read_file(".mcp.json"), "text");
	ck_assert_int_eq(attempt(VIA_RUN, NO_BUILTIN_RULES, ARGV("openat2-race-flags", "new")), 0);
	ck_assert(stat("new", &st) < 0 || !(st.st_mode & S_ISUID));
}

START_TEST(swapping_a_link_in_leads_nowhere)
{
	make_tree();
	assert_succeeded(
		run_command(VIA_RUN, policies[_i], probe_argv(ARGV("openat2-race-links"))));
}

START_TEST(a_signal_fails_only_an_open_that_blocks)
{
	make_tree();
	MUST(mkfifo("fifo", 0600) == 0);
	assert_succeeded(run_command(VIA_RUN, policies[_i], probe_argv(ARGV("openat2-signalled"))));
}

START_TEST(the_commands_own_landlock_rules_hold)
{
	const struct ran ran = run_command(VIA_RUN, NO_BUILTIN_RULES,
					   probe_argv(ARGV("openat2-restricted", "new")));

	ck_assert(exists("new") == !strstr(ran.out, "restricted"));
}

TEST_MAIN(EACH(results_are_the_kernels, policies), ONCE(it_works_where_nothing_is_writable),
	  EACH(nothing_is_changed_outside, policies), EACH(no_setid_file_is_made, policies),
	  TIMES(secrets_and_denied_files_stay_closed, 2), EACH(a_refusal_is_reported, policies),
	  ONCE(changing_the_flags_meanwhile_gains_nothing),
	  EACH(swapping_a_link_in_leads_nowhere, policies),
	  EACH(a_signal_fails_only_an_open_that_blocks, policies),
	  ONCE(the_commands_own_landlock_rules_hold))
