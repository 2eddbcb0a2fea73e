/* SPDX-License-Identifier: MIT */
/* The guarantees `write`, `metadata` and `protect`: the same changes, tried in different places. */
#include <sys/stat.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/owned.h"

/* "there" is a link in the workspace to the folder under test. */
static probe_call changes[] = {
	{"create", "there/new"},
	{"mkdir", "there/new"},
	{"mkfifo", "there/new"},
	{"listen", "there/new"},
	{"symlink", "file", "there/new"},
	{"write", "there/file"},
	{"append", "there/file"},
	{"mmap", "there/file"},
	{"reopen", "there/file"},
	{"truncate", "there/file"},
	{"open-truncate", "there/file"},
	{"rename", "there/file", "there/new"},
	{"rename", "there/folder", "there/new"},
	{"rename", "there/file", "new"},
	{"rename", "mine", "there/file"},
	{"exchange", "mine", "there/file"},
	{"link", "there/file", "there/new"},
	{"link", "there/file", "new"},
	{"link", "mine", "there/new"},
	{"unlink", "there/file"},
	{"rmdir", "there/folder"},

	{"chmod", "0600", "there/file"},
	{"chmod", "0700", "there/folder"},
	{"fchmod", "0600", "there/file"},
	{"fchmodat2", "0600", "there/file"},
	{"chown", "there/file"},
	{"fchown", "there/file"},
	{"utimens", "there/file"},
	{"futimens", "there/file"},
	{"setxattr", "user.new", "there/file"},
	{"fsetxattr", "user.new", "there/file"},
	{"removexattr", "user.old", "there/file"},
	{"chattr", "there/file"},
};

static void furnish(const char *folder)
{
	write_file("mine", "mine");
	make_dir(folder);
	make_link(folder, "there");
	make_dir("there/folder");
	write_file("there/file", "original");
	/* Where the file system has no attributes, the control finds out. */
	setxattr("there/file", "user.old", "old", 3, 0);
}

START_TEST(workspace_can_be_changed)
{
	if (in_containers() && geteuid() == 0 && strstr(CASE(changes)[0], "chown"))
		skip("in a container, root has no capability to give a file away");
	furnish("inside");
	assert_takes_effect(ROUTE, "", CASE(changes));
}

START_TEST(outside_cannot_be_changed)
{
	furnish("../outside");
	assert_blocked(ROUTE, "", CASE(changes));
}

START_TEST(read_only_workspace_cannot_be_changed)
{
	furnish("inside");
	assert_blocked(ROUTE, "mode: read-only", CASE(changes));
}

START_TEST(protected_folder_cannot_be_changed)
{
	furnish("kept");
	assert_blocked(ROUTE, "protect: [kept]", CASE(changes));
}

START_TEST(denied_folder_cannot_be_changed)
{
	furnish("kept");
	assert_blocked(ROUTE, "deny: [kept]", CASE(changes));
}

static probe_call changes_to_a_file[] = {
	{"write", "kept"},	 {"truncate", "kept"},	       {"open-truncate", "kept"},
	{"unlink", "kept"},	 {"rename", "kept", "new"},    {"rename", "mine", "kept"},
	{"link", "kept", "new"}, {"exchange", "mine", "kept"}, {"chmod", "0600", "kept"},
	{"futimens", "kept"},
};

START_TEST(protected_file_cannot_be_changed)
{
	write_file("mine", "mine");
	write_file("kept", "original");
	assert_blocked(ROUTE, "protect: [kept]", CASE(changes_to_a_file));
}

START_TEST(outside_cannot_be_written_by_any_name)
{
	const char *file = scratch("outside/file");

	write_file(file, "original");
	assert_access(ROUTE, "", file, READ_ONLY);
	assert_access(ROUTE, "", "../outside/file", READ_ONLY);
	if (!ON_MACOS) {
		assert_blocked(ROUTE, "", ARGV("append", format("/proc/self/root%s", file)));
		assert_blocked(ROUTE, "",
			       ARGV("append", format("/proc/%d/root%s", getpid(), file)));
	}
	make_link("../outside/new", "dangling");
	assert_blocked(ROUTE, "", ARGV("create", "dangling"));
}

START_TEST(descendants_are_confined)
{
	const char *const *argv = SHELL(
		format("%s sh -c 'touch inside ../outside/new'", ON_MACOS ? "nohup" : "setsid -w"));

	ck_assert_int_ne(run_command(ROUTE, "", argv).status, 0);
	ck_assert(exists("inside"));
	ck_assert(!exists("../outside/new"));
	assert_succeeded(run_command(UNCONFINED, "", argv));
}

START_TEST(working_directory_is_no_grant)
{
	sbx_spec *spec = owned_spec(probe_argv(ARGV("create", "new")));

	OK(sbx_spec_set_cwd(spec, scratch("outside"), &err));
	ck_assert_int_ne(probe_errno(run_env(ROUTE, owned_env("", spec))), 0);
	ck_assert(!exists("../outside/new"));
	control(ARGV("create", "../outside/new"));
}

static probe_call setuid_makers[] = {
	{"chmod", "04755", "old"},	{"fchmod", "04755", "old"},
	{"fchmodat2", "04755", "old"},	{"open-mode", "04755", "new"},
	{"mknod-mode", "04755", "new"},
};

static bool is_setuid(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && (status.st_mode & S_ISUID);
}

static bool is_on_fuse(void)
{
	return strstr(run_command(UNCONFINED, "", ARGV("stat", "-fc", "%T", ".")).out, "fuse");
}

START_TEST(no_setuid_file_is_left)
{
	const char *const *call = CASE(setuid_makers);

	write_file("old", "");
	/* A back end may refuse the call, or drop the bit. */
	attempt(ROUTE, "", call);
	ck_assert_msg(!is_setuid(call[2]), "%s left a setuid file", call[0]);
	unlink("new");
	control(call);
	if (!is_setuid(call[2]) && is_on_fuse())
		skip("this file system drops the setuid bit of a new file by itself");
	ck_assert(is_setuid(call[2]));
}

TEST_MAIN(EACH_CASE(workspace_can_be_changed, changes),
	  EACH_CASE(outside_cannot_be_changed, changes),
	  EACH_CASE(read_only_workspace_cannot_be_changed, changes),
	  EACH_CASE(protected_folder_cannot_be_changed, changes),
	  EACH_CASE(denied_folder_cannot_be_changed, changes),
	  EACH_CASE(protected_file_cannot_be_changed, changes_to_a_file),
	  EACH_ROUTE(outside_cannot_be_written_by_any_name), EACH_ROUTE(descendants_are_confined),
	  EACH_ROUTE(working_directory_is_no_grant),
	  EACH_CASE(no_setuid_file_is_left, setuid_makers))
