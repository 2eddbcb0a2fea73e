/* SPDX-License-Identifier: MIT */
/* Resource limits: the ulimit back end's defaults, and explicit limits on it and on seccomp. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "support/owned.h"

#define KIB 1024LL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

static const char *const limiting[] = {"ulimit", "seccomp"};

static const char *limited(int round, const char *limits)
{
	return format("{backend: %s, limits: {%s}}", limiting[round], limits);
}

struct limit {
	long long soft, hard; /* 0 is unlimited */
};

static struct limit limit_under(enum route route, const char *policy, const char *row)
{
	const char *table = run_command(route, policy, ARGV("cat", "/proc/self/limits")).out;
	char *rest = NULL;

	assert_contains(table, row);

	long long soft = strtoll(strstr(table, row) + strlen(row), &rest, 10);

	return (struct limit){soft, strtoll(rest, NULL, 10)};
}

START_TEST(the_defaults_are_set)
{
	struct limit memory = limit_under(_i, "backend: ulimit", "Max data size");
	struct limit cpu = limit_under(_i, "backend: ulimit", "Max cpu time");
	struct limit file = limit_under(_i, "backend: ulimit", "Max file size");

	ck_assert(memory.soft == 2 * GIB && memory.hard == 2 * GIB);
	ck_assert(file.soft == 100 * MIB && file.hard == 100 * MIB);
	/* The hard limit may leave a moment to act on SIGXCPU. */
	ck_assert(cpu.soft == 300 && cpu.hard >= 300 && cpu.hard <= 305);
}
END_TEST

START_TEST(other_back_ends_have_no_defaults)
{
	for (const char *const *row = ARGV("Max data size", "Max cpu time", "Max file size"); *row;
	     row++) {
		long long hosts = limit_under(UNCONFINED, "", *row).soft;

		ck_assert_int_eq(limit_under(_i, "backend: none", *row).soft, hosts);
		ck_assert_int_eq(limit_under(_i, "backend: seccomp", *row).soft, hosts);
	}
}
END_TEST

static const struct {
	const char *limits, *row;
	long long value;
} settings[] = {
	{"memory: 512M", "Max data size", 512 * MIB},
	{"memory: 3g", "Max data size", 3 * GIB},
	{"memory: 1.5GiB", "Max data size", 1536 * MIB},
	{"memory: 512M", "Max file size", 100 * MIB},
	{"file_size: 12345", "Max file size", 12345},
	{"file_size: 64k", "Max file size", 64 * KIB},
	{"file_size: 5MB", "Max file size", 5 * MIB},
	{"cpu_time: 2m", "Max cpu time", 120},
	{"cpu_time: 500ms", "Max cpu time", 1},
	{"open_files: 40", "Max open files", 40},
	{"preset: low", "Max data size", 256 * MIB},
	{"preset: medium", "Max data size", 512 * MIB},
	{"preset: high", "Max data size", GIB},
	{"preset: max", "Max data size", 2 * GIB},
	{"memory: 300M, preset: low", "Max data size", 300 * MIB},
};

START_TEST(sizes_and_presets_become_limits)
{
	ck_assert_int_eq(
		limit_under(VIA_RUN, limited(0, settings[_i].limits), settings[_i].row).soft,
		settings[_i].value);
}
END_TEST

static void assert_hit(const sbx_result *result, const char *key)
{
	ck_assert_str_eq(sbx_outcome_name(sbx_result_outcome(result)), "limit");
	ck_assert_pstr_eq(sbx_result_limit(result), key);
	ck_assert_int_eq(sbx_result_status(result), 128 + sbx_result_signal(result));
}

#define SPIN "while [ $SECONDS -lt 45 ]; do :; done"

START_TEST(cpu_time_ends_a_busy_command)
{
	assert_hit(owned_run(limited(_i, "cpu_time: 1s"), owned_spec(ARGV("bash", "-c", SPIN))),
		   "limits.cpu_time");
}
END_TEST

START_TEST(ignoring_sigxcpu_does_not_help)
{
	assert_hit(owned_run(limited(0, "cpu_time: 1s"),
			     owned_spec(ARGV("bash", "-c", "trap '' XCPU; " SPIN))),
		   "limits.cpu_time");
}
END_TEST

START_TEST(file_size_stops_a_file_growing)
{
	struct stat status;

	assert_hit(owned_script(limited(_i, "file_size: 10K"), "exec head -c 20000 /dev/zero >big"),
		   "limits.file_size");
	MUST(stat("big", &status) == 0);
	ck_assert_int_eq(status.st_size, 10 * KIB);
}
END_TEST

START_TEST(file_size_does_not_cap_captured_output)
{
	const sbx_result *result = owned_script(limited(_i, "file_size: 1K"), "seq 10000");

	assert_exited(result, 0);
	assert_contains(sbx_result_stdout(result, NULL), "\n10000\n");
}
END_TEST

/* The full pipe makes dd hold its memory, which could otherwise come and go between two samples. */
#define HOLD_64M(seconds)                                                                          \
	"dd if=/dev/zero bs=64M count=1 | { head -c 1 | grep -qa ^ && sleep " #seconds "; }"

START_TEST(memory_refuses_a_large_allocation)
{
	const sbx_result *result = owned_script(limited(_i, "memory: 32M"), HOLD_64M(45));

	ck_assert_int_ne(sbx_result_status(result), 0);
	ck_assert_pstr_eq(sbx_result_limit(result), "limits.memory");
	assert_exited(owned_script(limited(_i, "memory: 128M"), HOLD_64M(0.5)), 0);
}
END_TEST

START_TEST(open_files_refuses_one_more)
{
	/* paste holds all its files open, beside the three streams. */
	const char *script = "paste f f f f f";

	write_file("f", "");
	assert_exited(owned_script(limited(_i, "open_files: 8"), script), 0);
	assert_exited(owned_script(limited(_i, "open_files: 7"), script), 1);
}
END_TEST

START_TEST(a_limit_that_fails_a_call_is_named)
{
	const sbx_result *result;

	write_file("f", "");
	result = owned_script(limited(_i, "open_files: 7"), "paste f f f f f");
	ck_assert_pstr_eq(sbx_result_limit(result), "limits.open_files");
	ck_assert_pstr_eq(sbx_result_limit(owned_script(limited(_i, "open_files: 7"), "false")),
			  NULL);
}
END_TEST

START_TEST(the_command_cannot_raise_a_limit)
{
	const char *policy = limited(_i, "file_size: 1M");

	assert_exited(owned_script(policy, "ulimit -f 1"), 0);
	ck_assert_int_ne(sbx_result_status(owned_script(policy, "ulimit -f 100000")), 0);
}
END_TEST

START_TEST(a_limit_that_cannot_be_set_stops_the_launch)
{
	/* Above the largest value of fs.nr_open, so that not even root may set it. */
	const sbx_exec_env *env =
		owned_env(limited(_i, "open_files: 2147483647"), owned_spec(ARGV("touch", "ran")));
	sbx_result *result = NULL;

	FAILS(sbx_run(env, &result, &err), SBX_ESETUP, "limits.open_files");
	ck_assert_int_eq(run_env(VIA_SPAWN, env).status, 125);
	ck_assert(!exists("ran"));
}
END_TEST

START_TEST(a_default_never_loosens_the_hosts_limit)
{
	MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){50 * MIB, 50 * MIB}) == 0);
	ck_assert_int_eq(limit_under(VIA_RUN, "backend: ulimit", "Max file size").hard, 50 * MIB);
}
END_TEST

/* Each reserves far more address space than it uses, which RLIMIT_AS would not allow. */
static const char *const runtimes[][4] = {
	{"java", "-XX:-UsePerfData", "-version"},
	{"node", "-e", "new WebAssembly.Memory({initial: 1})"},
	{"gofmt", "-l", "."},
};

START_TEST(runtimes_start_under_the_defaults)
{
	const char *const *argv = runtimes[_i];

	if (run_command(UNCONFINED, "", SHELL(format("command -v %s", argv[0]))).status != 0)
		skip("%s is not installed", argv[0]);
	assert_succeeded(run_command(VIA_RUN, "backend: ulimit", argv));
}
END_TEST

TEST_MAIN(TIMES(the_defaults_are_set, ROUTES), TIMES(other_back_ends_have_no_defaults, ROUTES),
	  EACH(sizes_and_presets_become_limits, settings),
	  EACH(cpu_time_ends_a_busy_command, limiting), ONCE(ignoring_sigxcpu_does_not_help),
	  EACH(file_size_stops_a_file_growing, limiting),
	  EACH(file_size_does_not_cap_captured_output, limiting),
	  EACH(memory_refuses_a_large_allocation, limiting),
	  EACH(open_files_refuses_one_more, limiting),
	  EACH(a_limit_that_fails_a_call_is_named, limiting),
	  EACH(the_command_cannot_raise_a_limit, limiting),
	  EACH(a_limit_that_cannot_be_set_stops_the_launch, limiting),
	  ONCE(a_default_never_loosens_the_hosts_limit),
	  EACH(runtimes_start_under_the_defaults, runtimes))
