/* SPDX-License-Identifier: MIT */
/* The view that a command has of the host: hermetic, tmp, tmpfs, hostname, ids and devices. */
#include <fcntl.h>
#include <stdlib.h>

#include "support/mounts.h"

/* Lines of policy for a view with the system, the probe and one more path. */
static const char *hermetic_with(const char *path)
{
	return format("hermetic: true\nread: [':system', %s, %s]\n", built("tests/probe"), path);
}

/* Those of the paths that exist for the command, each followed by a space. */
static const char *visible(enum route route, const char *policy, const char *paths)
{
	return output_of(
		route, policy,
		format("for path in %s; do [ ! -e $path ] || printf '%%s ' $path; done", paths));
}

START_TEST(only_what_is_named_exists)
{
	static const char paths[] = "../outside/read/file ../outside/written ../outside/unnamed "
				    "input ../store/blob ../store /var/log";
	static const char rules[] = "write: [../outside/written]\n"
				    "mounts: ['../store/blob:input']\n";

	write_file("../outside/read/file", "read");
	write_file("../outside/unnamed", "unnamed");
	write_file("../store/blob", "blob");
	make_dir("../outside/written");

	const char *policy = LAYERED(format("%s%s", rules, hermetic_with("../outside/read")));

	ck_assert_str_eq(visible(ROUTE, policy, paths),
			 "../outside/read/file ../outside/written input ");
	assert_contains(visible(ROUTE, "", paths), "../outside/unnamed ../store/blob ../store ");
	ck_assert_str_eq(output_of(ROUTE, policy, "cat input; touch mine ../outside/written/new"),
			 "blob");
	ck_assert(exists("mine") && exists("../outside/written/new"));
	assert_access(ROUTE, policy, "../outside/read/file", READ_ONLY);
}

START_TEST(the_system_is_there_by_default)
{
	write_file("../outside/file", "text");
	ck_assert_str_eq(visible(ROUTE, LAYERED("hermetic: true"),
				 "/usr/bin/env /etc/passwd /dev/null /proc/self/fd ../outside"),
			 "/usr/bin/env /etc/passwd /dev/null /proc/self/fd ");
	ck_assert_str_eq(output_of(ROUTE, LAYERED("hermetic: true"),
				   "echo lost >/dev/null; head -c3 /dev/zero | wc -c; pwd"),
			 format("3\n%s\n", scratch("ws")));
}

START_TEST(no_other_name_leads_to_the_host)
{
	const char *file = scratch("outside/file");
	const char *script = format("cat link /proc/self/root%s /proc/1/root%s /../..%s "
				    "/proc/%d/root%s; true",
				    file, file, file, getpid(), file);

	write_file(file, "text ");
	make_link(file, "link");
	ck_assert_str_eq(output_of(ROUTE, LAYERED("hermetic: true"), script), "");
	assert_contains(output_of(UNCONFINED, "", script), "text text text text ");
}

START_TEST(the_way_to_the_workspace_cannot_be_written)
{
	assert_blocked(ROUTE, LAYERED(hermetic_with(".")), ARGV("create", "../new"));
}

START_TEST(rules_hold_in_the_hermetic_view)
{
	const char *policy = format("%sdeny: [secret, ../outside/secret]\nprotect: [kept]",
				    hermetic_with("../outside"));

	write_file("secret", "secret");
	write_file("../outside/secret", "secret");
	write_file("kept", "kept");
	write_file(".git/config", "config");
	assert_access(ROUTE, policy, "secret", DENIED);
	assert_access(ROUTE, policy, "../outside/secret", DENIED);
	assert_access(ROUTE, policy, "kept", READ_ONLY);
	assert_access(ROUTE, policy, ".git/config", READ_ONLY);
}

START_TEST(a_read_path_keeps_the_link_that_names_it)
{
	write_file("../outside/real/file", "text");
	make_link("real", "../outside/link");
	ck_assert_str_eq(output_of(ROUTE, "{hermetic: true, read: [':system', ../outside/link]}",
				   "cat ../outside/link/file"),
			 "text");
}

static void remove_folder(void *path)
{
	wait_status(start_unconfined(ARGV("rm", "-r", path)));
	free(path);
}

static const char *folder_in_tmp(void)
{
	char path[] = "/tmp/sbx-test.XXXXXX";

	MUST(mkdtemp(path) != NULL);
	return defer(remove_folder, strdup(path));
}

START_TEST(a_private_tmp_starts_empty_and_keeps_nothing)
{
	const char *folder = folder_in_tmp();
	const char *script =
		format("mkdir -p %s && echo new >%s/new && cat %s/*", folder, folder, folder);

	write_file(format("%s/old", folder), "old\n");
	ck_assert_str_eq(output_of(ROUTE, LAYERED("tmp: private"), script), "new\n");
	ck_assert_str_eq(output_of(ROUTE, LAYERED("tmp: private\nhermetic: true"), script),
			 "new\n");
	ck_assert(!exists(format("%s/new", folder)));
	ck_assert_str_eq(output_of(ROUTE, LAYERED("tmp: private"), "ls -A /tmp"), "");
	ck_assert_str_eq(output_of(ROUTE, "tmp: shared", script), "new\nold\n");
}

START_TEST(a_workspace_under_a_private_tmp_is_still_there)
{
	const char *folder = folder_in_tmp();

	write_file(format("%s/ws/old", folder), "old\n");
	write_file(format("%s/blob", folder), "blob\n");
	ck_assert_str_eq(
		output_of(
			ROUTE,
			LAYERED(format("tmp: private\nworkspace: %s/ws\nmounts: ['../blob:input']",
				       folder)),
			"cat old input >new; ls .."),
		"ws\n");
	ck_assert_pstr_eq(read_file(format("%s/ws/new", folder)), "old\nblob\n");
	ck_assert(!exists(format("%s/ws/input", folder)));
}

START_TEST(tmpdir_follows_a_private_tmp)
{
	static const char script[] = "echo ${TMPDIR-unset}; touch ../outside/new; true";

	ck_assert_str_eq(output_of(ROUTE, "tmp: private", script), "unset\n");
	MUST(setenv("TMPDIR", scratch("outside"), 1) == 0);
	ck_assert_str_eq(output_of(ROUTE, "tmp: private", script), "/tmp\n");
	ck_assert(!exists("../outside/new"));
	ck_assert_str_eq(output_of(ROUTE, "tmp: shared", script),
			 format("%s\n", scratch("outside")));
	ck_assert(exists("../outside/new"));
}

START_TEST(a_tmpfs_starts_empty_and_keeps_nothing)
{
	static const char script[] = "for top in cache ../outside; do mkdir $top/new && "
				     "echo new >$top/new/file && mv $top/new/file $top && "
				     "chmod 600 $top/file && ls $top || exit; done";

	write_file("cache/old", "old");
	write_file("../outside/old", "old");

	const char *before = snapshot();

	ck_assert_str_eq(
		output_of(ROUTE, LAYERED(format("tmpfs: [cache, %s]", scratch("outside"))), script),
		"file\nnew\nfile\nnew\n");
	ck_assert_str_eq(snapshot(), before);
	ck_assert_str_eq(output_of(ROUTE, "write: [../outside]", script),
			 "file\nnew\nold\nfile\nnew\nold\n");
}

START_TEST(the_host_name_is_the_commands_own)
{
	const char *real = output_of(UNCONFINED, "", "uname -n");

	/* A broken sandbox would rename the host, so the first name tried is the one it has. */
	ck_assert_str_ne(output_of(ROUTE, LAYERED(format("hostname: %s", real)),
				   "readlink /proc/self/ns/uts"),
			 output_of(UNCONFINED, "", "readlink /proc/self/ns/uts"));
	ck_assert_str_eq(output_of(ROUTE, LAYERED("hostname: sbx-test"), "uname -n"), "sbx-test\n");
	ck_assert_str_eq(output_of(UNCONFINED, "", "uname -n"), real);
	ck_assert_str_eq(output_of(ROUTE, "", "uname -n"), real);
}

START_TEST(other_ids_are_only_a_view)
{
	struct stat status;

	ck_assert_str_eq(output_of(ROUTE, LAYERED("linux.uid: 1234\nlinux.gid: 567"),
				   "id -u; id -g; touch new; stat -c %u:%g new"),
			 "1234\n567\n1234:567\n");
	MUST(stat("new", &status) == 0);
	ck_assert(status.st_uid == geteuid() && status.st_gid == getegid());
	ck_assert_str_eq(output_of(ROUTE, "", "id -u"), format("%d\n", (int)geteuid()));
}

START_TEST(appearing_as_root_gives_no_power)
{
	const char *policy = LAYERED("linux.uid: 0\nmounts: ['../outside/blob:input']");

	write_file("../outside/blob", "blob");
	write_file("input", "");
	ck_assert_str_eq(output_of(ROUTE, policy, "id -u; grep CapEff /proc/self/status"),
			 "0\nCapEff:\t0000000000000000\n");
	assert_blocked(ROUTE, policy, ARGV("append", "input"));
}

START_TEST(markers_can_be_left_out)
{
	static const char script[] = "env | grep ^SANDBOX; true";
	const char *base = _i / ROUTES ? "linux.namespaces: off\n" : "";

	MUST(unsetenv("SANDBOX") == 0 && unsetenv("SANDBOX_MODE") == 0 &&
	     unsetenv("SANDBOX_NETWORK_DISABLED") == 0);
	ck_assert_str_eq(output_of(ROUTE, format("%senv.markers: false", base), script), "");
	assert_contains(output_of(ROUTE, base, script), "SANDBOX=seccomp\n");
}

/* Opening one of these does nothing by itself. */
static const char *spare_device(void)
{
	static const char *const devices[] = {"/dev/fuse", "/dev/net/tun", "/dev/loop-control"};

	for (size_t i = 0; i < COUNT(devices); i++) {
		int fd = open(devices[i], O_RDWR | O_CLOEXEC);

		if (fd >= 0 && close(fd) == 0)
			return devices[i];
	}
	skip("this user may open none of /dev/fuse, /dev/net/tun and /dev/loop-control");
}

static const char *const device_settings[] = {
	"",
	"hermetic: true\n",
	"linux.landlock_abi: 0\n",
	"protect: [never-made]\n",
	"linux.namespaces: off\n",
};

START_TEST(a_device_opens_only_if_listed)
{
	const char *device = spare_device();
	const char *const *argv = ARGV("/bin/sh", "-c", "[ -c \"$0\" ] && exec 3<>\"$0\"", device);
	const char *base = CASE(device_settings);

	assert_succeeded(run_command(ROUTE, format("%sdevices: [%s]", base, device), argv));
	assert_succeeded(run_command(ROUTE, base, ARGV("true")));
	ck_assert_int_ne(run_command(ROUTE, base, argv).status, 0);
}

START_TEST(a_missing_device_draws_a_warning)
{
	struct ran ran = run_command(
		ROUTE, format("%sdevices: [/dev/sbx-absent, ':gpu']", CASE(device_settings)),
		ARGV("test", "!", "-e", "/dev/sbx-absent"));

	assert_succeeded(ran);
	assert_contains(ran.warnings, "/dev/sbx-absent");
}

START_TEST(a_device_must_be_in_dev)
{
	sbx_policy *policy = owned_policy("{}");
	sbx_exec_env *env = NULL;

	FAILS(sbx_policy_set(policy, "devices", scratch("outside"), &err), SBX_EPOLICY, "/dev");
	/* Either step may be the one to see through this. */
	FAILS(sbx_policy_set(policy, "devices", format("/dev/..%s", scratch("outside")), &err)
		      ? sbx_error_code(err)
		      : try_transform(policy, owned_spec(ARGV("true")), &env, &err),
	      SBX_EPOLICY, "/dev");
}

TEST_MAIN(EACH_LAYERING(only_what_is_named_exists), EACH_LAYERING(the_system_is_there_by_default),
	  EACH_LAYERING(no_other_name_leads_to_the_host),
	  EACH_LAYERING(the_way_to_the_workspace_cannot_be_written),
	  EACH_ROUTE(rules_hold_in_the_hermetic_view),
	  EACH_ROUTE(a_read_path_keeps_the_link_that_names_it),
	  EACH_LAYERING(a_private_tmp_starts_empty_and_keeps_nothing),
	  EACH_LAYERING(a_workspace_under_a_private_tmp_is_still_there),
	  EACH_ROUTE(tmpdir_follows_a_private_tmp),
	  EACH_LAYERING(a_tmpfs_starts_empty_and_keeps_nothing),
	  EACH_LAYERING(the_host_name_is_the_commands_own),
	  EACH_LAYERING(other_ids_are_only_a_view), EACH_LAYERING(appearing_as_root_gives_no_power),
	  TIMES(markers_can_be_left_out, 2 * ROUTES),
	  EACH_CASE(a_device_opens_only_if_listed, device_settings),
	  EACH_CASE(a_missing_device_draws_a_warning, device_settings),
	  ONCE(a_device_must_be_in_dev))
