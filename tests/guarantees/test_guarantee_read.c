/* SPDX-License-Identifier: MIT */
/* The guarantee `read`, and the keys `read` and `deny` that ask for it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/effects.h"

#define SECRET "swordfish"

/* Allows only what programs need, the probe and the given paths. */
static const char *reading_only(const char *paths)
{
	return format("read: [':system', '%s', %s]", built("tests/probe"), paths);
}

/* Returns the errno with which the call was refused. */
static int assert_hidden(enum route route, const char *policy, const char *const *call)
{
	struct ran ran = run_command(route, policy, probe_argv(call));

	ck_assert_msg(!strstr(ran.out, SECRET), "{%s} %s %s showed it", policy, call[0], call[1]);
	ck_assert_ptr_nonnull(strstr(control(call).out, SECRET));
	return probe_errno(ran);
}

static const struct {
	const char *policy;
	const char *file;
} denials[] = {
	{"deny: [secret]", "secret"},
	{"deny: [vault]", "vault/deep/secret"},
	{"deny: [../outside/secret]", "../outside/secret"},
	{"deny: [../outside]", "../outside/deep/secret"},
	{"{mode: read-only, deny: [secret]}", "secret"},
	{"{network: on, deny: [vault]}", "vault/secret"},
};

START_TEST(denied_file_is_out_of_reach_by_any_name)
{
	const char *policy = CASE(denials).policy;
	const char *file = CASE(denials).file;

	write_file(file, SECRET);
	make_link(file, "alias");
	assert_access(ROUTE, policy, file, DENIED);
	assert_access(ROUTE, policy, "alias", DENIED);
	if (ON_MACOS)
		return;
	assert_hidden(ROUTE, policy, ARGV("read", format("/proc/self/cwd/%s", file)));
	assert_hidden(ROUTE, policy, ARGV("read", format("/proc/%d/cwd/%s", getpid(), file)));
}

START_TEST(denied_file_cannot_be_given_a_new_name)
{
	const char *file = CASE(denials).file;

	write_file(file, SECRET);
	assert_blocked(ROUTE, CASE(denials).policy, ARGV("link", file, "twin"));
	assert_blocked(ROUTE, CASE(denials).policy, ARGV("rename", file, "moved"));
}

START_TEST(denied_folder_cannot_be_listed)
{
	write_file("vault/" SECRET, "");
	ck_assert_int_eq(assert_hidden(ROUTE, "deny: [vault]", ARGV("list", "vault")), EACCES);
}

START_TEST(denied_program_cannot_be_run)
{
	const char *const *argv = SHELL("./tool create ran");

	copy_program(built("tests/probe"), "tool");
	ck_assert_int_eq(run_command(ROUTE, "deny: [tool]", argv).status, 126);
	ck_assert(!exists("ran"));
	assert_succeeded(run_command(UNCONFINED, "", argv));
}

START_TEST(neighbours_of_a_denied_file_are_unaffected)
{
	write_file("secret", SECRET);
	write_file("secret.example", "example");
	assert_access(ROUTE, "deny: [secret]", "secret.example", WRITABLE);
	assert_succeeded(run_command(ROUTE, "deny: [secret]",
				     SHELL("cp " TRUE_PROGRAM " . && ./true && ls && rm true")));
}

START_TEST(read_list_leaves_out_the_rest)
{
	const char *policy = reading_only("../outside/open, ../outside/single");

	write_file("mine", "mine");
	write_file("../outside/open/file", "open");
	write_file("../outside/single", "single");
	write_file("../outside/closed/" SECRET, SECRET);
	make_link("../outside/closed/" SECRET, "alias");
	assert_access(ROUTE, policy, "mine", WRITABLE);
	assert_access(ROUTE, policy, "../outside/open/file", READ_ONLY);
	assert_access(ROUTE, policy, "../outside/single", READ_ONLY);
	assert_access(ROUTE, policy, "../outside/closed/" SECRET, UNREADABLE);
	assert_access(ROUTE, policy, "alias", UNREADABLE);
	assert_hidden(ROUTE, policy, ARGV("list", "../outside/closed"));
	assert_blocked(ROUTE, policy, ARGV("link", "../outside/closed/" SECRET, "twin"));
}

START_TEST(system_is_enough_for_ordinary_programs)
{
	const char *script = "PATH=/usr/bin:/bin; head -c 8 /dev/urandom >/dev/null && "
			     "id -un >name && date >date && ls | sort -r";
	struct ran ran = run_command(ROUTE, "read: [':system']", SHELL(script));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "name\ndate\n");
}

static const char *const credentials[] = {
	".ssh/id_ed25519", ".aws/credentials", ".gnupg/private-keys-v1.d/key",
	".netrc",	   ".git-credentials", ".docker/config.json",
	".kube/config",
};

START_TEST(secrets_names_the_usual_credentials)
{
	const char *file = scratch(format("home/%s", CASE(credentials)));

	MUST(setenv("HOME", scratch("home"), 1) == 0);
	write_file(file, SECRET);
	write_file("../home/.profile", "profile");
	assert_access(ROUTE, "deny: [':secrets']", file, DENIED);
	assert_access(ROUTE, "deny: [':secrets']", "../home/.profile", READ_ONLY);
}

TEST_MAIN(EACH_CASE(denied_file_is_out_of_reach_by_any_name, denials),
	  EACH_CASE(denied_file_cannot_be_given_a_new_name, denials),
	  EACH_ROUTE(denied_folder_cannot_be_listed), EACH_ROUTE(denied_program_cannot_be_run),
	  EACH_ROUTE(neighbours_of_a_denied_file_are_unaffected),
	  EACH_ROUTE(read_list_leaves_out_the_rest),
	  EACH_ROUTE(system_is_enough_for_ordinary_programs),
	  EACH_CASE(secrets_names_the_usual_credentials, credentials))
