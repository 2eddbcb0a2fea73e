/* SPDX-License-Identifier: MIT */
/* `hard_links`: a change never reaches a name that the command may not write. */
#include <fcntl.h>
#include <stdio.h>
#ifdef __linux__
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
#endif

#include "support/denials.h"
#include "support/effects.h"
#include "support/live.h"

#define STORE "../outside/stored"
#define SHARED "hard_links: shared"

static void need_broker(void)
{
	skip_on_macos("only the broker copies a linked file");
	if (in_containers())
		skip("only the broker copies a linked file");
}

static const char *sh(enum route route, const char *policy, const char *script)
{
	const struct ran ran = run_command(route, policy, ARGV("/bin/sh", "-ec", script));

	ck_assert_msg(ran.status == 0, "%s: status %d: %s", script, ran.status, ran.err);
	return ran.out;
}

static struct stat status_of(const char *path)
{
	struct stat st;

	MUST(lstat(path, &st) == 0);
	return st;
}

static bool are_linked(const char *a, const char *b)
{
	return status_of(a).st_ino == status_of(b).st_ino;
}

/* All but the change time and the count of links, which any new or lost name alters. */
static const char *state_of(const char *path)
{
	const struct stat st = status_of(path);
	char keys[256] = "";
	int flags = 0;
	ssize_t length = 0;

#ifdef __linux__
	const int fd = open(path, O_RDONLY);

	length = flistxattr(fd, keys, sizeof(keys) - 1);
	ioctl(fd, FS_IOC_GETFLAGS, &flags);
	close(fd);
#endif
	return format("%o %d %lld %x %zd %s %s", (unsigned int)st.st_mode, (int)st.st_uid,
		      (long long)st.st_mtime, flags, length, keys, read_file(path));
}

static void link_from_store(const char *name)
{
	need_broker();
	write_file(STORE, "original\n");
	MUST(utimensat(AT_FDCWD, STORE, (struct timespec[]){{.tv_sec = 99}, {.tv_sec = 99}}, 0) ==
	     0);
	MUST(link(STORE, name) == 0);
}

static probe_call changes[] = {
	{"write", "file"},
	{"append", "file"},
	{"create", "file"},
	{"reopen", "file"},
	{"mmap", "file"},
	{"truncate", "file"},
	{"open-truncate", "file"},
	{"chmod", "0600", "file"},
	{"fchmod", "0600", "file"},
	{"fchmodat2", "0600", "file"},
	{"utimens", "file"},
	{"futimens", "file"},
	{"chattr", "file"},
	{"setxattr", "user.new", "file"},
	{"fsetxattr", "user.new", "file"},
	{"removexattr", "user.old", "file"},
	{"chown", "file"},
	{"fchown", "file"},
};

START_TEST(a_change_goes_to_a_copy)
{
	const char *const *call = CASE(changes), *before;

	/* A control skips the test where the host lacks the call. */
	write_file("file", "text");
	if (strcmp(call[0], "chattr") == 0 || strcmp(call[0], "fchmodat2") == 0)
		control(call);
	MUST(unlink("file") == 0);
	link_from_store("file");
	if (strstr(call[0], "chown") && getuid() != 0)
		skip("only root can change an owner");
	if (strstr(call[0], "xattr"))
		control(ARGV("setxattr", "user.old", "file"));
	before = state_of(STORE);
	/* With namespaces, times are held through a descriptor only if the key is stated. */
	ck_assert_int_eq(
		attempt(ROUTE, strcmp(call[0], "futimens") == 0 ? "hard_links: copy" : "", call),
		0);
	ck_assert_str_eq(state_of(STORE), before);
	ck_assert_str_ne(state_of("file"), before);
	ck_assert_str_eq(sh(UNCONFINED, "", "ls -A"), "file\n");

	MUST(rename("file", "copy") == 0 && link(STORE, "file") == 0);
	control(call);
	ck_assert_str_ne(state_of(STORE), before);
	ck_assert_str_eq(read_file("copy"), read_file(STORE));
	ck_assert_int_eq(status_of("copy").st_mode, status_of(STORE).st_mode);
}

static const struct {
	const char *policy;
	bool reaches;
} policies[] = {
	{"hard_links: copy", false},
	{"write: [':autorun']", false},
	{"write: ['.']", false},
	{"linux.landlock_abi: 1", false},
	{"{write: [../outside], protect: [" STORE "]}", false},
	{"{write: [../outside], protect: ['../outside/st*']}", false},
	{"{write: [../outside], deny: [" STORE "]}", false},
	{SHARED, true},
	{"write: [file]", true},
	{"write: [../outside]", true},
	{"write: [" STORE "]", true},
};

START_TEST(the_policy_says_what_is_outside)
{
	const char *policy = policies[_i].policy;

	link_from_store("file");
	sh(VIA_RUN, policy, "echo more >>file");
	ck_assert_str_eq(read_file("file"), "original\nmore\n");
	ck_assert_str_eq(read_file(STORE),
			 policies[_i].reaches ? "original\nmore\n" : "original\n");
}

START_TEST(a_protected_name_in_the_workspace_is_outside)
{
	need_broker();
	write_file(".git/config", "original\n");
	MUST(link(".git/config", "file") == 0);
	sh(VIA_RUN, "", "echo more >>file");
	ck_assert_str_eq(read_file(".git/config"), "original\n");
	ck_assert_str_eq(read_file("file"), "original\nmore\n");
}

START_TEST(the_copy_is_like_the_original)
{
	const char *before;

	link_from_store("file");
	control(ARGV("setxattr", "user.old", "file"));
	MUST(chmod("file", 0751) == 0 && (getuid() != 0 || chown("file", 4321, 4321) == 0));
	before = state_of(STORE);
	sh(VIA_RUN, "", "umask 777; : >>file");
	ck_assert(!are_linked("file", STORE));
	ck_assert_str_eq(state_of("file"), before);
	ck_assert_int_eq(status_of("file").st_gid, status_of(STORE).st_gid);
}

static bool shows_holes(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const off_t hole = lseek(fd, 0, SEEK_HOLE);

	close(fd);
	return hole >= 0 && hole < status_of(path).st_size;
}

START_TEST(holes_stay_and_set_id_bits_go)
{
	link_from_store("file");
	sh(UNCONFINED, "", "truncate -s 30M file; echo middle >>file; truncate -s 64M file");
	if (!shows_holes("file"))
		skip("this file system does not say where a file's holes are");
	MUST(chmod("file", 04755) == 0);
	sh(VIA_RUN, "", "touch -c file; cmp file " STORE);
	ck_assert_int_le(status_of("file").st_blocks, status_of(STORE).st_blocks + 64);
	ck_assert_int_eq(status_of("file").st_mode, S_IFREG | 0755);
	ck_assert_int_eq(status_of(STORE).st_mode, S_IFREG | 04755);
}

START_TEST(the_copy_gets_every_writable_name)
{
	link_from_store("file");
	sh(UNCONFINED, "", "mkdir -p a/b c; ln file a/b/second; ln file c/third");
	sh(VIA_RUN, _i ? "linux.landlock_abi: 1" : "",
	   "ln file fourth; echo one >>a/b/second; echo two >>file");
	ck_assert_str_eq(read_file(STORE), "original\n");
	ck_assert_str_eq(read_file("c/third"), "original\none\ntwo\n");
	ck_assert_int_eq(status_of("fourth").st_nlink, 4);
}

/* Each leaves "a" and "dir/b" as names of one file. The first write makes the broker search. */
static const char *const linkings[] = {
	"mkdir dir; ln a dir/b",
	"echo >>file; mkdir dir; ln a dir/b",
	"echo >>file; mkdir dir; ln a x; mv x dir/b",
	"mkdir old; ln a old/b; echo >>file; mv old dir",
	"mkdir dir; ln a x; ln x dir/b; echo >>file; rm x",
	"mkdir dir; ln a A; ln a dir/b; ln a \303\251; ln a 'a~'",
};

START_TEST(links_within_the_workspace_stay)
{
	const bool in_earlier_run = _i % 2;
	const char *linking = linkings[_i / 2];
	ino_t inode;

	link_from_store("file");
	write_file("a", "");
	inode = status_of("a").st_ino;
	if (in_earlier_run)
		sh(VIA_RUN, "", linking);
	sh(VIA_RUN, "",
	   format("%s; echo one >>a; chmod 600 dir/b", in_earlier_run ? ":" : linking));
	ck_assert_str_eq(read_file("dir/b"), "one\n");
	ck_assert(status_of("a").st_ino == inode && are_linked("a", "dir/b"));
}

/* What the host does once the broker has searched, and what "other" is to hold in the end. */
static const struct {
	const char *before, *meanwhile, *other, *text;
} interludes[] = {
	{":", "mkdir dir; ln a dir/b", "dir/b", "one\n"},
	{"mkdir old; ln a old/b; sleep 0.1", "mv old dir", "dir/b", "one\n"},
	{"ln a b", "mv b ../outside/b", "../outside/b", ""},
	{"mkdir dir; ln a dir/b", "mv dir ../outside; ln -s ../outside/dir .", "dir/b", ""},
	{"mkdir dir; ln a dir/b", "mv dir/b ../outside; rmdir dir; ln -s . dir; mv a b; ln -s b a",
	 "../outside/b", ""},
	{":", "ln a ../outside/b", "../outside/b", ""},
};

START_TEST(the_host_may_change_links_during_the_run)
{
	sbx_process *process;

	link_from_store("file");
	write_file("a", "");
	sh(UNCONFINED, "", interludes[_i].before);
	process = owned_spawn(
		"", owned_spec(SHELL("echo >>file; : >ready; " AWAIT_GO "; echo one >>a")));
	await_path("ready");
	sh(UNCONFINED, "", interludes[_i].meanwhile);
	write_file("go", "");
	assert_exited(owned_wait(process), 0);
	ck_assert_str_eq(read_file("a"), "one\n");
	ck_assert_str_eq(read_file(interludes[_i].other), interludes[_i].text);
}

static const char *const detours[] = {
	"exec 3<file; rm file; echo more >>/proc/self/fd/3",
	"exec 3<file; rm file; chmod 600 /proc/self/fd/3",
	"exec 3<file; echo >new; mv new file; echo more >>/proc/self/fd/3",
	"exec 3<file; mv file moved; echo more >>/proc/self/fd/3",
	"exec 3<file; ln file second; rm file; echo more >>/proc/self/fd/3",
	"exec 3<file; rm file; ln -L /proc/self/fd/3 again; echo more >>again",
	"exec 3<file; echo one >>file; ln -L /proc/self/fd/3 again; echo two >>again",
	"ln -s file symbolic; echo more >>symbolic",
};

START_TEST(no_detour_reaches_the_outside_name)
{
	const char *script = detours[_i], *before;

	link_from_store("file");
	before = state_of(STORE);
	run_command(VIA_RUN, "", SHELL(format(": >started; %s", script)));
	ck_assert(exists("started"));
	ck_assert_str_eq(state_of(STORE), before);

	sh(UNCONFINED, "", "rm -rf ./*; ln " STORE " file");
	sh(UNCONFINED, "", script);
	ck_assert_str_ne(state_of(STORE), before);
}

static const char *const swaps[] = {
	"rm dir/granted; ln file dir/granted",
	"mv file dir/granted",
	"mkdir new; mv file new/granted; mv dir old; mv new dir",
};

START_TEST(no_linked_file_takes_the_place_of_a_granted_one)
{
	const char *script = format("%s; echo more >>dir/granted", swaps[_i]);

	link_from_store("file");
	write_file("dir/granted", "");
	run_command(VIA_RUN, "write: [dir/granted]", SHELL(script));
	assert_contains(read_file("dir/granted"), "more");
	ck_assert_str_eq(read_file(STORE), "original\n");

	sh(UNCONFINED, "", "rm -rf ./*; mkdir dir; : >dir/granted; ln " STORE " file");
	sh(UNCONFINED, "", script);
	assert_contains(read_file(STORE), "more");
}

START_TEST(an_older_descriptor_leads_to_the_copy)
{
	link_from_store("file");
	sh(VIA_RUN, "", "exec 3<file; chmod 700 /proc/self/fd/3; echo more >>/proc/self/fd/3");
	ck_assert_str_eq(read_file("file"), "original\nmore\n");
	ck_assert_int_eq(status_of("file").st_mode, S_IFREG | 0700);
	ck_assert_str_eq(read_file(STORE), "original\n");
}

START_TEST(a_descriptor_outlives_its_name_as_usual)
{
	need_broker();
	ck_assert_str_eq(sh(VIA_RUN, "",
			    "echo one >a; exec 3<a; ln a b; rm a; echo two >>/proc/self/fd/3; "
			    "rm b; echo three >>/proc/self/fd/3; cat <&3"),
			 "one\ntwo\nthree\n");
}

START_TEST(what_changes_nothing_copies_nothing)
{
	const char *before;

	link_from_store("file");
	MUST(chmod("file", 0444) == 0);
	before = snapshot();
	sh(VIA_RUN, "", "cat file; chmod 444 file; chown $(id -u):$(id -g) file");
	if (getuid() != 0)
		ck_assert_int_ne(attempt(VIA_RUN, "", ARGV("append", "file")), 0);
	ck_assert_str_eq(snapshot(), before);
}

START_TEST(without_a_copy_the_change_is_denied)
{
	const char *name = _i ? "dir/file" : "dir/symbolic";
	const char *const *argv = ARGV("touch", "-h", "-d", "@1", name);
	const char *before;
	struct ran ran;

	if (_i && getuid() == 0)
		skip("root can write in any folder");
	make_dir("dir");
	link_from_store("dir/file");
	make_link("nowhere", "../outside/symbolic");
	MUST(linkat(AT_FDCWD, "../outside/symbolic", AT_FDCWD, "dir/symbolic", 0) == 0);
	MUST(chmod("dir", 0555) == 0);
	before = snapshot();
	ran = run_observed("", argv);
	ck_assert_int_ne(ran.status, 0);
	ck_assert_str_eq(snapshot(), before);
	ck_assert_pstr_eq(sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE,
						       scratch(format("ws/%s", name)))),
			  "hard_links=shared");
	assert_succeeded(run_command(VIA_RUN, SHARED, argv));
	ck_assert_int_eq(status_of(_i ? STORE : "../outside/symbolic").st_mtime, 1);
	MUST(chmod("dir", 0755) == 0);
}

START_TEST(a_mount_of_a_name_is_no_second_name)
{
	link_from_store("file");
	if (!namespaces_in_use())
		skip("mounts need namespaces");
	make_dir("dir");
	make_dir("twin");
	MUST(rename("file", "dir/file") == 0);
	sh(VIA_RUN, "mounts: ['dir:twin:rw']", "ls twin/file; echo more >>dir/file");
	ck_assert_str_eq(read_file("dir/file"), "original\nmore\n");
	ck_assert_str_eq(read_file(STORE), "original\n");
}

static const sbx_verdict *ask_for_tool(const char *policy, const char *path)
{
	sbx_verdict *verdict = NULL;

	OK(sbx_check_tool(owned_manager(owned_policy(policy)), SBX_TOOL_WRITE, NULL, path, &verdict,
			  &err));
	return defer((void (*)(void *))sbx_verdict_free, verdict);
}

START_TEST(a_tool_outside_the_sandbox_is_told_to_copy_first)
{
	link_from_store("file");
	sh(UNCONFINED, "", "mkdir dir; echo >a; ln a dir/b");
	ck_assert(!sbx_verdict_allowed(ask_for_tool("", "file")));
	assert_contains(sbx_verdict_rule(ask_for_tool("", "file")),
			"cp -p FILE FILE.new && mv FILE.new FILE");
	ck_assert(sbx_verdict_allowed(ask_for_tool("", "a")));
	ck_assert(sbx_verdict_allowed(ask_for_tool(SHARED, "file")));
	ck_assert(sbx_verdict_allowed(ask_for_tool("write: [file]", "file")));
	ck_assert(policy_allows(owned_policy(""), SBX_OP_WRITE, "file"));
	sh(VIA_RUN, "", "cp -p file file.new && mv file.new file");
	ck_assert(sbx_verdict_allowed(ask_for_tool("", "file")));
}

START_TEST(only_a_stated_copy_needs_the_broker)
{
	const sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env = NULL;

	FAILS(try_transform(owned_policy(on_backend(_i, "hard_links: copy")), spec, &env, &err),
	      SBX_EUNSUPPORTED, "hard_links");
	owned_transform(owned_manager(owned_policy(on_backend(_i, SHARED))), spec);
	owned_transform(owned_manager(owned_policy(on_backend(_i, ""))), spec);
}

/* A run inside a run has no namespaces, so without Landlock it has no broker. */
START_TEST(a_host_without_a_broker_refuses_a_stated_copy)
{
	static const char script[] =
		"set -- --set linux.landlock_abi=0; "
		"for g in write metadata protect read network sockets process cleanup; do "
		"set -- \"$@\" --set waive=$g; done; \"$0\" run \"$@\" -- touch default; "
		"\"$0\" run \"$@\" --set hard_links=copy -- touch stated";
	struct ran ran;

	need_broker();
	ran = run_command(VIA_RUN, "", ARGV("/bin/sh", "-c", script, built("bin/sbx")));
	ck_assert_msg(exists("default") && !exists("stated"), "%s", ran.err);
	assert_contains(ran.err, "cannot enforce hard_links");
}

TEST_MAIN(ONCE(a_host_without_a_broker_refuses_a_stated_copy),
	  EACH(no_linked_file_takes_the_place_of_a_granted_one, swaps),
	  EACH_CASE(a_change_goes_to_a_copy, changes),
	  EACH(the_policy_says_what_is_outside, policies),
	  ONCE(a_protected_name_in_the_workspace_is_outside), ONCE(the_copy_is_like_the_original),
	  ONCE(holes_stay_and_set_id_bits_go), TIMES(the_copy_gets_every_writable_name, 2),
	  TIMES(links_within_the_workspace_stay, 2 * COUNT(linkings)),
	  EACH(the_host_may_change_links_during_the_run, interludes),
	  EACH(no_detour_reaches_the_outside_name, detours),
	  ONCE(an_older_descriptor_leads_to_the_copy),
	  ONCE(a_descriptor_outlives_its_name_as_usual), ONCE(what_changes_nothing_copies_nothing),
	  TIMES(without_a_copy_the_change_is_denied, 2), ONCE(a_mount_of_a_name_is_no_second_name),
	  ONCE(a_tool_outside_the_sandbox_is_told_to_copy_first),
	  TIMES(only_a_stated_copy_needs_the_broker, SBX_BACKEND_ULIMIT + 1))
