/* SPDX-License-Identifier: MIT */
/* Limits on a whole tree. Root gets a cgroup where the host has one, and other users sampling. */
#include <stdlib.h>

#include "support/owned.h"

/*
 * A script that is to be stopped waits for that, however late a busy machine starts its processes
 * or takes a sample. Each holder has 40M, so alone none comes near the limit.
 */
#define HOLDERS(count, seconds)                                                                    \
	"for i in $(seq " #count "); do "                                                          \
	"perl -e 'vec($x, 40 << 20, 8) = 1; sleep " #seconds "' & all=\"$all $!\"; done; "         \
	"for one in $all; do wait $one || exit; done; touch done"

#define SLEEPERS(count, seconds)                                                                   \
	"for i in $(seq " #count "); do sleep " #seconds " & done; wait; touch done"

#define FILL_SHM(seconds) "head -c 120M /dev/zero >/dev/shm/big && sleep " #seconds " && touch done"

static const char *const limiting[] = {"seccomp", "ulimit"};

static const char *reach_of(const char *backend, const char *limit)
{
	const json_t *entry;
	char *json = NULL;
	size_t i;

	OK(sbx_doctor_json(owned_manager(owned_policy("")), &json, &err));
	defer(free, json);

	const json_t *backends = member(parse_object(json), "backends");

	json_array_foreach (backends, i, entry)
		if (strcmp(member_text(entry, "name"), backend) == 0)
			return json_string_value(
				member(member(member(entry, "guarantees"), limit), "reach"));
	return NULL;
}

static void assert_stopped_by(const sbx_result *result, const char *key)
{
	ck_assert_str_eq(sbx_outcome_name(sbx_result_outcome(result)), "limit");
	ck_assert_pstr_eq(sbx_result_limit(result), key);
	ck_assert(!exists("done"));
}

START_TEST(memory_binds_the_whole_tree)
{
	const sbx_result *result = owned_script("limits: {memory: 100M}", HOLDERS(4, 20));

	assert_stopped_by(result, "limits.memory");
	ck_assert_int_ge(sbx_result_max_rss_kb(result), 90 << 10);
	ck_assert(sbx_result_cpu_ms(result) > 0);
	result = owned_script("limits: {memory: 400M}", HOLDERS(4, 2));
	assert_exited(result, 0);
	ck_assert_pstr_eq(sbx_result_limit(result), NULL);
}
END_TEST

START_TEST(memory_binds_an_exported_run)
{
	ck_assert_int_ne(
		run_command(VIA_SPAWN, "limits: {memory: 100M}", SHELL(HOLDERS(4, 20))).status, 0);
	ck_assert(!exists("done"));
}
END_TEST

START_TEST(shared_pages_count_once)
{
	assert_exited(owned_script("limits: {memory: 100M}",
				   "perl -e 'vec($x, 40 << 20, 8) = 1; fork; fork; fork; sleep 1'"),
		      0);
}
END_TEST

START_TEST(files_in_dev_shm_count_as_memory)
{
	assert_stopped_by(owned_script("limits: {memory: 60M}", FILL_SHM(20)), "limits.memory");
	assert_exited(owned_script("limits: {memory: 300M}", FILL_SHM(1)), 0);
}
END_TEST

START_TEST(processes_binds_the_whole_tree)
{
	const char *policy = format("{backend: %s, limits: {processes: 8}}", limiting[_i]);

	assert_stopped_by(owned_script(policy, SLEEPERS(12, 20)), "limits.processes");
	assert_exited(owned_script(policy, SLEEPERS(7, 1)), 0);
}
END_TEST

START_TEST(the_command_cannot_blind_the_sampler)
{
	assert_stopped_by(owned_script("limits: {memory: 100M}",
				       "prlimit -p $PPID --nofile=4:4; " HOLDERS(4, 20)),
			  "limits.memory");
}
END_TEST

/* CPU time cannot exceed the share of the time that passed, however busy the machine is. */
START_TEST(cpus_is_held_or_refused_by_name)
{
	const char *policy =
		format("{backend: %s, limits: {cpus: 0.1, timeout: 2s}}", limiting[_i]);
	const sbx_spec *spin =
		owned_spec(ARGV("bash", "-c", "while [ $SECONDS -lt 45 ]; do :; done"));
	sbx_exec_env *env = NULL;

	if (!reach_of(limiting[_i], "limits.cpus")) {
		FAILS(sbx_transform(owned_manager(owned_policy(policy)), spin, &env, &err),
		      SBX_EUNSUPPORTED, "limits.cpus", "cgroup");
		return;
	}

	const sbx_result *result = owned_run(policy, spin);

	ck_assert_double_gt(sbx_result_cpu_ms(result), 0);
	ck_assert_double_lt(sbx_result_cpu_ms(result), 0.15 * sbx_result_wall_ms(result));
}
END_TEST

START_TEST(a_presets_cpus_is_best_effort)
{
	const sbx_result *result =
		owned_script(format("{backend: %s, limits: {preset: low}}", limiting[_i]), "true");
	bool warned = strstr(as_lines(sbx_result_warnings(result)), "limits.cpus");

	assert_exited(result, 0);
	ck_assert(warned == !reach_of(limiting[_i], "limits.cpus"));
}
END_TEST

START_TEST(no_cgroup_is_left)
{
	const char *reach = reach_of("seccomp", "limits.memory"), *name;

	if (strcmp(reach, "tree") != 0)
		skip("this user may not create a cgroup, so memory is %s", reach);
	name = sbx_result_stdout(
		owned_script(
			"limits: {memory: 100M}",
			"sleep 45 & line=$(grep -E '(:memory|^0:):.*/sbx-' /proc/self/cgroup); "
			"path=/sys/fs/cgroup/$(echo $line | cut -d: -f2- | tr -d :); "
			"test -d $path && printf %s $path"),
		NULL);
	assert_contains(name, "/sbx-");
	ck_assert(!exists(name));
}
END_TEST

static const char *const runtimes[][2] = {
	{"java", "echo 'class A { public static void main(String[] a) { System.out.println(6 * 7); "
		 "} }' >A.java && java A.java"},
	{"node", "node -e 'const m = new WebAssembly.Memory({initial: 42}); "
		 "console.log(m.buffer.byteLength >> 16)'"},
	{"gofmt", "echo 'package p;const n=42' | gofmt | tail -c 3"},
};

START_TEST(runtimes_run_under_medium)
{
	const char *const *runtime = runtimes[_i / 2];

	if (run_command(UNCONFINED, "", SHELL(format("command -v %s", runtime[0]))).status != 0)
		skip("%s is not installed", runtime[0]);
	assert_stdout(
		owned_script(format("{backend: %s, limits: {preset: medium}}", limiting[_i % 2]),
			     runtime[1]),
		"42\n");
}
END_TEST

TEST_MAIN(ONCE(memory_binds_the_whole_tree), ONCE(memory_binds_an_exported_run),
	  ONCE(shared_pages_count_once), ONCE(files_in_dev_shm_count_as_memory),
	  EACH(processes_binds_the_whole_tree, limiting),
	  ONCE(the_command_cannot_blind_the_sampler),
	  EACH(cpus_is_held_or_refused_by_name, limiting),
	  EACH(a_presets_cpus_is_best_effort, limiting), ONCE(no_cgroup_is_left),
	  TIMES(runtimes_run_under_medium, 2 * COUNT(runtimes)))
