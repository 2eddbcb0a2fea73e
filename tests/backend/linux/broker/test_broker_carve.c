/* SPDX-License-Identifier: MIT */
/* Protected and denied paths inside a writable folder, which Landlock alone cannot carve out. */
#include <stdio.h>

#include "support/effects.h"
#include "support/expect.h"

#define SECRET "swordfish"
#define DENY "deny: [.env, vault, tool]"

static void furnish(void)
{
	write_file(".git/config", "[core]\n");
	make_dir(".git/hooks");
	write_file(".env", SECRET);
	write_file("vault/key", SECRET);
	write_file("tool", "");
	write_file("spare", "spare");
	make_link(".git", "shortcut");
	make_link(".git/hooks/new", "dangling");
}

/* In the script, $0 is the probe. */
static struct ran run_script(enum route route, const char *policy, const char *script)
{
	return run_command(route, policy, ARGV("/bin/sh", "-c", script, built("tests/probe")));
}

static probe_call repository_edits[] = {
	{"reopen", ".git/config"},
	{"open-truncate", ".git/config"},
	{"truncate", "shortcut/config"},
	{"append", "/proc/self/cwd/.git/config"},
	{"create", "dangling"},
	{"mkdir", ".git/hooks/../new/"},
	{"listen", ".git/socket"},
	{"link", ".git/config", "alias"},
	{"link-reopened", ".git/config", "alias"},
	{"rename", "spare", "shortcut/config"},
	{"exchange", "spare", ".git"},
	{"rmdir", ".git/hooks/"},
	{"fchmod", "0600", ".git/config"},
	{"futimens", ".git"},
};

START_TEST(repository_stays_read_only)
{
	furnish();
	assert_blocked(VIA_RUN, "", repository_edits[_i]);
}

START_TEST(files_are_made_beside_the_repository)
{
	furnish();
	assert_succeeded(
		run_script(ROUTE, "",
			   "set -e; echo one >new; mkdir -p .github/deep; mv new .github/deep; "
			   "echo two >>.github/deep/new; mv .github/deep/new .gitignore; "
			   "rm -r .github spare; cat .git/config; ! $0 append .git/config"));
	ck_assert_str_eq(read_file(".gitignore"), "one\ntwo\n");
	ck_assert(!exists(".github") && !exists("spare"));
	ck_assert_str_eq(read_file(".git/config"), "[core]\n");
}

static const char *const readers[] = {
	"$0 read .env",
	"$0 read-writable .env",
	"$0 read-reopened .env",
	"$0 read-reopened vault/key",
	"$0 read-at . .env",
	"$0 read-at vault key",
	"$0 read-at .git ../.env",
	"$0 read /proc/self/cwd/.env",
	"$0 read /proc/self/root$(pwd -P)/.env",
	"$0 read /dev/fd/3/.env 3<.",
	"$0 --undumpable read .env",
	"cd vault; $0 read key",
	"$0 symlink .env alias; $0 read alias",
	"$0 link .env alias; $0 read alias",
	"$0 link-reopened .env alias; $0 read alias",
	"$0 rename .env alias; $0 read alias",
	"$0 rename vault alias; $0 read alias/key",
	"$0 exchange spare .env; $0 read spare",
};

START_TEST(denied_file_stays_unread)
{
	furnish();

	struct ran ran = run_script(VIA_RUN, DENY, readers[_i]);

	ck_assert_msg(probe_errno(ran) >= 0 && !strstr(ran.out, SECRET), "read by: %s",
		      readers[_i]);
	ck_assert_str_eq(read_file(".env"), SECRET);
	remove("alias");
	assert_contains(run_script(UNCONFINED, "", readers[_i]).out, SECRET);
}

START_TEST(new_program_runs_beside_a_denied_file)
{
	furnish();

	struct ran ran =
		run_script(ROUTE, DENY,
			   "set -e; cp $0 new; ./new read spare; mkdir bin; mv new bin; "
			   "printf '#!/bin/sh\\necho script\\n' >run; chmod +x run; ./run; "
			   "ls; ! bin/new read .env");

	assert_succeeded(ran);
	assert_contains(ran.out, "spareerrno=0\nscript\nbin\n");
	assert_lacks(ran.out, SECRET);
}

static probe_call launches[] = {
	{"run", "./tool"},
	{"run", "vault/tool"},
	{"run", "./alias"},
	{"run-descriptor", "tool"},
	{"run-descriptor", "vault/tool"},
	{"run-reopened", "tool"},
};

START_TEST(denied_program_cannot_be_run)
{
	write_file(".env", SECRET);
	copy_program(built("tests/probe"), "tool");
	copy_program(built("tests/probe"), "vault/tool");
	make_link("tool", "alias");
	control(launches[_i]);
	ck_assert_int_ne(attempt(VIA_RUN, DENY, launches[_i]), 0);
	ck_assert_int_eq(attempt(VIA_RUN, "deny: [.env]", launches[_i]), 0);
}

TEST_MAIN(EACH(repository_stays_read_only, repository_edits),
	  EACH_ROUTE(files_are_made_beside_the_repository), EACH(denied_file_stays_unread, readers),
	  EACH_ROUTE(new_program_runs_beside_a_denied_file),
	  EACH(denied_program_cannot_be_run, launches))
