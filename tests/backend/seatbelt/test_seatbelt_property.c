/* SPDX-License-Identifier: MIT */
/* Holds the Seatbelt profile against sbx_check(), over random trees and policies. */
#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "support/denials.h"
#include "support/profile.h"
#include "support/random.h"

enum {
	ROUNDS = 120,
	PATHS = 30,
};

static sbx_manager *manager;
static struct profile profile;

static bool allowed(sbx_op op, const char *path)
{
	const sbx_verdict *verdict = ask(manager, op, path);

	/* Only the broker can judge a .git by what is written to it. */
	return sbx_verdict_allowed(verdict) ||
	       strstr(sbx_verdict_rule(verdict), "git's hooks and settings");
}

static void expect(bool decided, bool wanted, const char *operation, const char *path)
{
	ck_assert_msg(decided == wanted, "the profile %s %s %s\n%s", decided ? "allows" : "refuses",
		      operation, path, story());
}

static void expect_all(const char *const *operations, const char *path, bool wanted)
{
	for (; *operations; operations++)
		expect(profile_allows(profile, *operations, path), wanted, *operations, path);
}

static const char *folder_of(const char *path)
{
	return dirname(format("%s", path));
}

static void compare_existing(const char *path)
{
	const sbx_verdict *reading = ask(manager, SBX_OP_READ, path);
	bool writable = allowed(SBX_OP_WRITE, path);

	expect_all(ARGV("file-read-data", "file-read-xattr", "file-clone", "file-map-executable"),
		   path, sbx_verdict_allowed(reading));
	if (strstr(sbx_verdict_rule(reading), "deny: "))
		ck_assert_int_eq(
			profile_refusal(profile, "file-read-data", ARGV(format("path=%s", path))),
			EACCES);
	expect_all(ARGV("file-write-data", "file-write-mode", "file-write-owner",
			"file-write-times", "file-write-xattr", "file-link"),
		   path, writable);
	expect(profile_connects(profile, path), allowed(SBX_OP_SOCKET, path), "connect", path);
	if (type_of(path) == S_IFREG) {
		expect_all(ARGV("process-exec"), path, allowed(SBX_OP_EXEC, path));
		expect_all(ARGV("file-write-unlink"), path,
			   writable && allowed(SBX_OP_WRITE, folder_of(path)));
	}
	for (const char *at = path; at[1]; at = folder_of(at)) {
		/* Renaming it, or any folder above, would take it out from under its rule. */
		if (!writable)
			expect_all(ARGV("file-write-unlink"), at, false);
		if (sbx_verdict_allowed(reading))
			expect_all(ARGV("file-read-metadata"), at, true);
	}
}

static void compare_missing(const char *path)
{
	bool wanted = allowed(SBX_OP_WRITE, path);

	expect_all(ARGV("file-write-create"), path, wanted);
	expect(profile_binds(profile, path), wanted, "bind", path);
}

START_TEST(the_profile_agrees_with_check)
{
	grow_tree(_i);

	sbx_policy *policy = random_policy();

	set_and_tell(policy, "backend", "seatbelt");
	set_and_tell(policy, "network", below(2) ? "on" : "off");
	for (size_t left = below(3); left > 0; left--)
		set_and_tell(policy, "unix_sockets", any_entry());
	manager = owned_manager(policy);
	profile = profile_of(owned_transform(manager, owned_spec(ARGV("true"))));
	for (int i = 0; i < PATHS; i++) {
		/* Seatbelt sees a path with its links followed. */
		const char *path = sbx_verdict_target(ask(manager, SBX_OP_READ, random_path()));

		if (exists(path))
			compare_existing(path);
		else
			compare_missing(path);
	}
}

TEST_MAIN(TIMES(the_profile_agrees_with_check, ROUNDS))
