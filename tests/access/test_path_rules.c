/* SPDX-License-Identifier: MIT */
/* Which rule decides a path, and what a rule for a missing path means. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/owned.h"

static const struct {
	const char *policy;
	const char *file;
	enum access access;
} rules[] = {
	/* A rule covers a file or a tree, by whole names. */
	{"write: [../outside]", "../outside/a/file", WRITABLE},
	{"write: [../outside/file]", "../outside/file", WRITABLE},
	{"write: [../outside/a/]", "../outside/ab/file", READ_ONLY},
	{"protect: [a/b]", "a/bc", WRITABLE},
	{"protect: [./a//b/../b/]", "a/b/file", READ_ONLY},
	{"write: ['~/cache']", "../home/cache/file", WRITABLE},
	{"deny: ['~/file']", "../home/file", DENIED},

	/* The most specific path wins. */
	{"{protect: [a], write: [a/b]}", "a/b/file", WRITABLE},
	{"{protect: [a], write: [a/b/]}", "a/file", READ_ONLY},
	{"{write: [a/b], protect: [a]}", "a/b/file", WRITABLE},
	{"{deny: [a], write: [a/b]}", "a/b/file", WRITABLE},
	{"{deny: [a], write: [a/b/]}", "a/file", DENIED},
	{"{deny: [a], write: [a/b], protect: [a/b]}", "a/b/file", READ_ONLY},
	{"{protect: [a], deny: [a/b]}", "a/b/file", DENIED},
	{"{protect: [a, a/b/c], write: [a/b]}", "a/b/c/file", READ_ONLY},
	{"{deny: [a, a/b/c], write: [a/b]}", "a/b/c/file", DENIED},
	{"{write: [../outside], protect: [../outside/a]}", "../outside/a/file", READ_ONLY},
	{"deny: [..]", "file", WRITABLE},
	{"deny: [..]", "../outside/file", DENIED},

	/* A restriction never opens anything. */
	{"{deny: [a], protect: [a/b]}", "a/b/file", DENIED},
	{"{deny: [a], protect: ['a/*']}", "a/b/file", DENIED},

	/* On a tie the stricter rule wins, in either order. */
	{"{write: [a], protect: [a]}", "a/file", READ_ONLY},
	{"{protect: [a], write: [a/]}", "a/file", READ_ONLY},
	{"{protect: [a], deny: [a]}", "a/file", DENIED},
	{"{deny: [a], protect: [a]}", "a/file", DENIED},
	{"{deny: [a], write: [a]}", "a/file", DENIED},
	{"protect: [.]", "file", READ_ONLY},

	/* Globs are a shell's, anchored at the workspace. */
	{"deny: ['*.pem']", "key.pem", DENIED},
	{"deny: ['*.pem']", "key.pem.txt", WRITABLE},
	{"deny: ['*.pem']", "a/key.pem", WRITABLE},
	{"deny: ['*/key.pem']", "a/key.pem", DENIED},
	{"deny: ['**/*.pem']", "key.pem", DENIED},
	{"deny: ['**/*.pem']", "a/b/c/key.pem", DENIED},
	{"deny: ['**/*.pem']", "../outside/key.pem", READ_ONLY},
	{"deny: ['a/**/.env']", "a/b/c/.env", DENIED},
	{"deny: ['key.?']", "key.1", DENIED},
	{"deny: ['key.[0-4]']", "key.3", DENIED},
	{"deny: ['key.[0-4]']", "key.5", WRITABLE},
	{"deny: ['secret*']", "secrets/a/file", DENIED},
	{"deny: ['../outside/*.pem']", "../outside/key.pem", DENIED},
	{"protect: ['**/*.sqlite']", "a/b/data.sqlite", READ_ONLY},
	{"protect: ['**/*.sqlite']", "a/b/data.sql", WRITABLE},
	{"protect: ['app/[id]']", "app/[id]/page", READ_ONLY},

	/* So are braces. */
	{"deny: ['*.{pem,key}']", "a.pem", DENIED},
	{"deny: ['*.{pem,key}']", "a.key", DENIED},
	{"deny: ['*.{pem,key}']", "a.crt", WRITABLE},
	{"deny: ['.env{,.{local,test}}']", ".env", DENIED},
	{"deny: ['.env{,.{local,test}}']", ".env.test", DENIED},
	{"deny: ['{~/file,other}']", "../home/file", DENIED},
	{"protect: ['{src/one,lib}/*.c']", "src/one/a.c", READ_ONLY},
	{"deny: ['{x,y}']", "{x,y}", DENIED},
	{"deny: ['{x}']", "{x}", DENIED},
	{"deny: ['\\{x,y}/*.pem']", "{x,y}/key.pem", DENIED},
	{"deny: ['\\{x\\,y}']", "x", WRITABLE},

	/* A matching glob beats a more specific grant. */
	{"{deny: ['**/*.pem'], write: [a/key.pem]}", "a/key.pem", DENIED},
	{"{deny: ['secret*'], write: [secrets/a]}", "secrets/a/file", DENIED},
	{"{protect: ['secret*'], write: [secrets/a]}", "secrets/a/file", READ_ONLY},

	/* $TMPDIR */
	{"", "../tmp/file", READ_ONLY},
	{"tmp: shared", "../tmp/file", WRITABLE},
	{"tmp: none", "../tmp/file", READ_ONLY},
	{"mode: read-only", "../tmp/file", READ_ONLY},
};

START_TEST(the_right_rule_decides)
{
	make_dir("../tmp");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0 && setenv("HOME", scratch("home"), 1) == 0);
	write_file(CASE(rules).file, "text");
	make_dir("a/b");
	assert_access(ROUTE, CASE(rules).policy, CASE(rules).file, CASE(rules).access);
}

static bool can_create_in_tmp(enum route route, const char *policy)
{
	char name[] = "/tmp/sbx-test.XXXXXX";

	MUST(mkdtemp(name) && rmdir(name) == 0);

	int error = attempt(route, policy, ARGV("mkdir", name));
	bool created = rmdir(name) == 0;

	ck_assert(created == !error);
	return created;
}

START_TEST(tmp_is_shared_unless_withheld)
{
	ck_assert(can_create_in_tmp(ROUTE, "tmp: shared"));
	ck_assert(!can_create_in_tmp(ROUTE, "tmp: none"));
	ck_assert(!can_create_in_tmp(ROUTE, "mode: read-only"));
}

static const struct {
	const char *policy;
	probe_call call;
} moves[] = {
	{"protect: [a/b/c]", {"rename", "a/b/c", "a/b/moved"}},
	{"protect: [a/b/c]", {"rename", "a/b", "a/moved"}},
	{"protect: [a/b/c]", {"rename", "a", "moved"}},
	{"protect: [a/b/c]", {"exchange", "spare", "a"}},
	{"protect: [a/b/c/file]", {"rename", "a/b/c", "a/b/moved"}},
	{"deny: [a/b/c]", {"rename", "a/b/c", "a/b/moved"}},
	{"deny: [a/b/c]", {"rename", "a", "moved"}},
	{"deny: [a/b/c/file]", {"rename", "a/b", "a/moved"}},
	{"deny: ['a/*/c/file']", {"rename", "a", "moved"}},
	{"{write: [a/b], deny: [a/b/c]}", {"rename", "a", "moved"}},
};

/* The next run would find the files under a name that no rule covers. */
START_TEST(guarded_path_and_its_parents_stay_in_place)
{
	write_file("a/b/c/file", "text");
	make_dir("spare");
	assert_blocked(ROUTE, CASE(moves).policy, CASE(moves).call);
}

START_TEST(parents_of_a_guarded_path_stay_usable)
{
	write_file("a/b/kept", "text");
	assert_succeeded(run_command(ROUTE, "protect: [a/b/kept]",
				     SHELL("touch a/b/new && mv a/b/new a/ && mv a/new .")));
	ck_assert(exists("new"));
}

START_TEST(missing_write_folder_is_created)
{
	assert_takes_effect(ROUTE, "write: [../outside/new/cache/]",
			    ARGV("create", "../outside/new/cache/file"));
	ck_assert(exists("../outside/new/cache/file"));
}

static const char *const grant_keys[] = {"write", "unix_sockets"};

START_TEST(other_missing_grant_is_skipped_with_a_warning)
{
	const char *policy = format("%s: [../outside/absent/file]", CASE(grant_keys));
	struct ran ran = run_command(ROUTE, policy, ARGV("true"));

	assert_succeeded(ran);
	assert_contains(ran.warnings, "outside/absent");
	assert_blocked(ROUTE, policy, ARGV("create", "../outside/absent"));
}

START_TEST(braces_past_the_limit_are_refused)
{
	const char *text = "";
	sbx_exec_env *env = NULL;

	for (int i = 0; i < 40; i++)
		text = format("%s{a,b}", text);
	FAILS(try_transform(owned_policy(format("deny: ['%s']", text)), owned_spec(ARGV("true")),
			    &env, &err),
	      SBX_EPOLICY, "deny", "too many");
	FAILS(try_transform(owned_policy("deny: ['{a,}']"), owned_spec(ARGV("true")), &env, &err),
	      SBX_EPOLICY, "deny", "empty");
}

/* The folder's change time would give away a placeholder that was removed again. */
START_TEST(no_placeholder_appears)
{
	const char *policy = "{deny: [.env, a/absent, '*.pem', ':secrets'], write: [cache]}";

	MUST(setenv("HOME", scratch("outside"), 1) == 0);

	const char *before = snapshot();
	struct ran ran = run_command(ROUTE, policy, ARGV("ls", "-A"));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "");
	ck_assert_str_eq(snapshot(), before);
}

TEST_MAIN(EACH_CASE(the_right_rule_decides, rules), EACH_ROUTE(tmp_is_shared_unless_withheld),
	  EACH_CASE(guarded_path_and_its_parents_stay_in_place, moves),
	  EACH_ROUTE(parents_of_a_guarded_path_stay_usable),
	  EACH_ROUTE(missing_write_folder_is_created),
	  EACH_CASE(other_missing_grant_is_skipped_with_a_warning, grant_keys),
	  ONCE(braces_past_the_limit_are_refused), EACH_ROUTE(no_placeholder_appears))
