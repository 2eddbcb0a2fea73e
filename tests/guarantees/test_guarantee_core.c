/* SPDX-License-Identifier: MIT */
/* No core dump leaves the sandbox. These tests never change core_pattern: tests/guest does. */
#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/owned.h"

#define PATTERN "/proc/sys/kernel/core_pattern"
#define CRASH "kill -SEGV $$"

static void need_linux_host(void)
{
	skip_on_macos("core_pattern is Linux's");
	if (in_containers())
		skip("an image's init and shell report a crash in their own ways");
}

static void allow_dumps(void)
{
	struct rlimit limit;

	MUST(getrlimit(RLIMIT_CORE, &limit) == 0);
	if (limit.rlim_max != RLIM_INFINITY)
		skip("this host has a hard limit on core dumps");
	limit.rlim_cur = limit.rlim_max;
	MUST(setrlimit(RLIMIT_CORE, &limit) == 0);
}

static int count_files(const char *folder)
{
	glob_t found = {0};
	const int rc = glob(format("%s/*", folder), GLOB_ERR, NULL, &found);
	const int count = (int)found.gl_pathc;

	MUST(rc == 0 || rc == GLOB_NOMATCH);
	globfree(&found);
	return count;
}

static const char *need_collected_dumps(void)
{
	const char *folder = getenv("SBX_TEST_DUMPS");

	if (!folder)
		skip("it needs a core_pattern of its own, which only `make test-kernels` sets");
	allow_dumps();
	return folder;
}

static void need_relative_pattern(void)
{
	const char *pattern;

	need_linux_host();
	pattern = read_file(PATTERN);
	if (!pattern || strchr("|@\n", pattern[0]) || strchr(pattern, '/'))
		skip("this host's core_pattern is not a plain file name");
	allow_dumps();
}

static const char *const crashes[] = {
	CRASH,
	"ulimit -c unlimited; " CRASH,
	"ulimit -c 0; " CRASH,
	"ulimit -S -c 0; sh -c '" CRASH "'; " CRASH,
};

START_TEST(host_collects_no_dump)
{
	const char *folder = need_collected_dumps();
	const int before = count_files(folder);
	const struct ran ran = run_command(ROUTE, "", SHELL(CASE(crashes)));

	ck_assert_int_eq(ran.status, 128 + SIGSEGV);
	ck_assert_str_eq(strstr(ran.err, "ulimit") ? ran.err : "", "");
	ck_assert_int_eq(count_files(folder), before);
	/* A limit of 0 stops a file, but not a handler. */
	run_command(UNCONFINED, "", SHELL(read_file(PATTERN)[0] == '|' ? CASE(crashes) : CRASH));
	ck_assert_int_gt(count_files(folder), before);
}

START_TEST(core_file_is_made_in_the_workspace)
{
	static const char no_broker[] =
		"{write: ':autorun', tmp: shared, hard_links: shared, caches: none}";

	need_relative_pattern();
	if (!namespaces_in_use() || has_test_setting("landlock_abi=0") || getenv("SBX_TEST_LIVE"))
		skip("where the broker writes for the command, the kernel can make no file for it");
	ck_assert_int_eq(run_command(ROUTE, no_broker, SHELL("ulimit -c 0; " CRASH)).status,
			 128 + SIGSEGV);
	ck_assert_int_eq(count_files("."), 0);
	ck_assert_int_eq(run_command(ROUTE, no_broker, SHELL("ulimit -c unlimited; " CRASH)).status,
			 128 + SIGSEGV);
	ck_assert_int_eq(count_files("."), 1);
}

START_TEST(core_file_is_not_made_outside)
{
	const char *const *argv = SHELL("cd ../outside && " CRASH);

	need_relative_pattern();
	ck_assert_int_eq(run_command(ROUTE, "", argv).status, 128 + SIGSEGV);
	ck_assert_int_eq(count_files("../outside"), 0);
	run_command(UNCONFINED, "", argv);
	ck_assert_int_eq(count_files("../outside"), 1);
}

static bool crash_is_dumped(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0) == pid);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
	return WCOREDUMP(status);
}

START_TEST(helper_passes_the_signal_on_and_dumps_nothing)
{
	sbx_spec *spec = owned_spec(SHELL(CRASH));
	sbx_exec_env *env;

	if (getenv("SBX_TEST_DUMPS"))
		allow_dumps();
	else
		need_relative_pattern();
	env = make_env("", spec);
	ck_assert(!crash_is_dumped(start_exported(env)));
	ck_assert(crash_is_dumped(start_unconfined(SHELL(CRASH))));
	sbx_exec_env_free(env);
}

#ifdef __linux__

/* The kernel keeps its own. With a mount over part of /proc, the sandbox can have no namespaces. */
static const char *pretend_pattern(const char *pattern)
{
	write_file("../pattern", pattern);
	if (unshare(CLONE_NEWNS) < 0)
		skip("cannot make a mount namespace: %s", strerror(errno));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	MUST(mount("../pattern", PATTERN, NULL, MS_BIND, NULL) == 0);
	return "linux: {namespaces: off}";
}

#else

static const char *pretend_pattern(const char *pattern)
{
	return pattern;
}

#endif

static const struct {
	const char *pattern, *limits;
	bool has_memory;
} patterns[] = {
	{"core\n", "0 0\n", true},
	{"|/handler\n", "1 1\n", true},
	{"/var/crash/core\n", "1 1\n", true},
	{"@/run/socket\n", "1 1\n", false},
};

START_TEST(limit_follows_the_pattern_and_stays)
{
	const char *script = "set -e; ulimit -c unlimited; ulimit -c 0; ulimit -n 50; "
			     "test $(ulimit -n) = 50; cat /proc/self/coredump_filter >&2; "
			     "awk '/core file/ { print $5, $6 }' /proc/self/limits";
	struct ran ran;

	need_linux_host();
	allow_dumps();
	ran = run_command(ROUTE, pretend_pattern(CASE(patterns).pattern), SHELL(script));
	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, CASE(patterns).limits);
	ck_assert_str_eq(ran.err, CASE(patterns).has_memory
					  ? read_file("/proc/self/coredump_filter")
					  : "00000000\n");
}

START_TEST(no_call_moves_the_limit)
{
	const char *const *argv = probe_argv(ARGV("lower-core"));

	need_linux_host();
	allow_dumps();
	ck_assert(strstr(run_command(VIA_RUN, pretend_pattern("|/handler\n"), argv).out,
			 "limit 1\n"));
	ck_assert(strstr(run_command(UNCONFINED, "", argv).out, "limit 0\n"));
}

TEST_MAIN(ONCE(no_call_moves_the_limit), EACH_CASE(host_collects_no_dump, crashes),
	  EACH_ROUTE(core_file_is_made_in_the_workspace), EACH_ROUTE(core_file_is_not_made_outside),
	  ONCE(helper_passes_the_signal_on_and_dumps_nothing),
	  EACH_CASE(limit_follows_the_pattern_and_stays, patterns))
