/* SPDX-License-Identifier: MIT */
/* A container's life on a real engine: streams, endings, variables, limits and removal. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/container.h"
#include "support/effects.h"
#include "support/killing.h"
#include "support/live.h"

START_TEST(the_container_is_unprivileged)
{
	struct ran ran = container_script(
		"hostname: box",
		"pwd; hostname; echo $SANDBOX $SANDBOX_NETWORK_DISABLED $PPID; touch made /tmp/x; "
		"grep -E 'CapBnd|CapEff|NoNewPrivs|Seccomp:' /proc/self/status | tr -d '\\t'");

	ck_assert_str_eq(ran.out, "/workspace\nbox\ndocker 1 1\nCapEff:0000000000000000\n"
				  "CapBnd:0000000000000000\nNoNewPrivs:1\nSeccomp:2\n");
	ck_assert_str_eq(ran.err, "");
	ck_assert_str_eq(run_command(UNCONFINED, "", ARGV("stat", "-c%u", "made")).out,
			 format("%u\n", geteuid()));
}

/* The input is no terminal, which the kernel says if the request reaches it. */
START_TEST(a_refusal_of_the_native_filter_holds)
{
	const char *control = format("%s type </dev/null", built("tests/probe"));

	ck_assert_int_eq(probe_errno(container_script("", "probe type </dev/null")), EPERM);
	ck_assert_int_eq(probe_errno(run_command(UNCONFINED, "", SHELL(control))), ENOTTY);
}

START_TEST(streams_and_exit_code_pass_through)
{
	sbx_spec *spec = owned_spec(SHELL("cat; echo other >&2; exit 125"));

	OK(sbx_spec_set_input(spec, "typed", 5, &err));

	const sbx_result *result = run_env(VIA_RUN, container_env("", spec)).result;

	assert_exited(result, 125);
	assert_stdout(result, "typed");
	assert_stderr(result, "other\n");
	ck_assert_str_eq(containers_left(), "");
}

START_TEST(a_missing_program_is_not_found)
{
	struct ran ran = run_under(VIA_RUN, container_policy(""), ARGV("no-such-program"));

	ck_assert_int_eq(sbx_result_outcome(ran.result), SBX_OUTCOME_NOT_FOUND);
	ck_assert_int_eq(ran.status, 127);
}

START_TEST(a_missing_image_is_the_policys_fault)
{
	sbx_policy *policy = container_policy("docker: {pull: never}");
	sbx_result *result = NULL;

	OK(sbx_policy_set(policy, "docker.image", "localhost/sbx-test-absent", &err));
	FAILS(sbx_run(owned_transform(owned_manager(policy), owned_spec(ARGV("true"))), &result,
		      &err),
	      SBX_EPOLICY, "docker.image", "is missing");
}

START_TEST(an_engine_failure_is_no_result)
{
	sbx_result *result = NULL;

	/* No engine can mount a folder on the image's file. */
	FAILS(sbx_run(container_env("mounts: ['../outside:/etc/passwd']", owned_spec(ARGV("true"))),
		      &result, &err),
	      SBX_ESETUP, "engine");
	ck_assert_str_eq(containers_left(), "");
}

START_TEST(a_terminal_works)
{
	/* An engine sets the size only once the command runs. */
	sbx_spec *spec = owned_spec(SHELL(
		"size() { i=0; until [ \"$(stty size)\" = \"$1\" ] || [ $((i += 1)) -gt 200 ]; "
		"do sleep 0.05; done; }; size '24 80'; echo ready; read -r word; echo heard; "
		"size '40 100'; echo got $word $(stty size); exit 3"));

	OK(sbx_spec_set_pty(spec, 24, 80, &err));

	sbx_process *process = container_spawn("", spec);
	int terminal = sbx_process_stream_fd(process, SBX_STDOUT);

	read_through(terminal, "ready");
	send_text(sbx_process_stream_fd(process, SBX_STDIN), "hello\n");
	read_through(terminal, "heard");
	OK(sbx_process_resize(process, 40, 100, &err));
	read_through(terminal, "got hello 40 100");
	assert_exited(owned_wait(process), 3);
}

START_TEST(a_signal_reaches_the_command)
{
	sbx_process *process = container_spawn(
		"", owned_spec(SHELL("trap 'exit 7' USR1; touch ready; " AWAIT_GO)));

	await_path("ready");
	OK(sbx_process_signal(process, SIGUSR1, &err));
	assert_exited(owned_wait(process), 7);
}

START_TEST(a_timeout_leaves_no_container)
{
	struct ran ran = container_script("limits: {timeout: 3s, kill_delay: 100ms}",
					  "trap '' TERM; " LINGER);

	assert_killed(ran.result, SBX_OUTCOME_TIMEOUT, SIGKILL);
	ck_assert_str_eq(containers_left(), "");
}

/* The second round does not wait for the command to start. */
START_TEST(a_cancellation_leaves_no_container)
{
	sbx_process *process = container_spawn("", owned_spec(SHELL("touch ready; exec " LINGER)));

	if (_i == 0) {
		await_path("ready");
		ck_assert_str_ne(containers_left(), "");
	}
	OK(sbx_process_cancel(process, &err));
	ck_assert_int_eq(sbx_result_outcome(owned_wait(process)), SBX_OUTCOME_CANCELLED);
	ck_assert_str_eq(containers_left(), "");
}

START_TEST(a_killed_host_leaves_no_container)
{
	const sbx_exec_env *env = container_env("", owned_spec(SHELL("touch ready; " LINGER)));
	pid_t host = fork();

	MUST(host >= 0);
	if (host == 0)
		_exit(setpgid(0, 0) == 0 ? run_env(ROUTE, env).status : 1);
	await_path("ready");
	MUST(kill(-host, SIGKILL) == 0);
	wait_status(host);
	for (int waited = 0; *containers_left() && waited < PATIENCE_MS; waited += 100)
		usleep(100000);
	ck_assert_str_eq(containers_left(), "");
}

START_TEST(variables_arrive_and_steer_nothing)
{
	static const char *const variables[][2] = {
		{"DOCKER_HOST", "unix:///no/engine"},
		{"CONTAINER_HOST", "unix:///no\nengine"},
		{"HOME", "/two\nlines"},
		{"LD_PRELOAD", "/no/library"},
		{"QUOTED", " \"swordfish\" #'$x "},
	};
	sbx_spec *spec = owned_spec(ARGV("env"));
	char *json = NULL;

	MUST(setenv("OF_THE_HOST", "1", 1) == 0);
	for (size_t i = 0; i < COUNT(variables); i++)
		OK(sbx_spec_set_env(spec, variables[i][0], variables[i][1], &err));

	const sbx_exec_env *env = container_env("", spec);
	struct ran ran = run_env(ROUTE, env);

	for (size_t i = 0; i < COUNT(variables); i++)
		assert_contains(ran.out, format("%s=%s\n", variables[i][0], variables[i][1]));
	assert_lacks(ran.out, "OF_THE_HOST");
	assert_lacks(ran.out, "SBX_");
	OK(sbx_exec_env_json(env, &json, &err));

	const json_t *shown = parse_object(defer(free, json));

	assert_lacks(format("%s%s", member_json(shown, "argv"), member_json(shown, "inner")),
		     "swordfish");
}

START_TEST(no_proxy_gets_in_unasked)
{
	write_file("../outside/config.json",
		   "{\"proxies\": {\"default\": {\"httpProxy\": \"http://configured.invalid\"}}}");
	MUST(setenv("DOCKER_CONFIG", scratch("outside"), 1) == 0);
	MUST(setenv("https_proxy", "http://inherited.invalid", 1) == 0);

	struct ran ran = container_script("env: {set: {NO_PROXY: asked}}", "env");

	assert_contains(ran.out, "NO_PROXY=asked\n");
	assert_lacks(ran.out, ".invalid");
}

START_TEST(the_network_is_there_only_if_asked_for)
{
	const char *script = "grep -c '^[a-z0-9]*.00000000' /proc/net/route";
	struct ran online = container_script("network: on", script);

	ck_assert_str_eq(online.out, "1\n");
	assert_contains(online.warnings, "loopback");
	ck_assert_str_eq(container_script("", script).out, "0\n");
}

#define CGROUP(v2, v1) "cat /sys/fs/cgroup/" v2 " /sys/fs/cgroup/" v1 " 2>/dev/null; "

START_TEST(limits_are_in_force)
{
	struct ran ran = container_script(
		"limits: {cpus: 0.5, processes: 40, open_files: 77, cpu_time: 9s}",
		CGROUP("memory.max", "memory/memory.limit_in_bytes")
			CGROUP("pids.max", "pids/pids.max") "ulimit -n; ulimit -t; " CGROUP(
				"cpu.max", "cpu/cpu.cfs_quota_us"));

	assert_contains(ran.out, "2147483648\n41\n77\n9\n50000");
}

START_TEST(a_lost_reader_ends_the_run)
{
	sbx_process *process = container_spawn(
		"", owned_spec(SHELL("for i in $(seq 900); do echo line; sleep 0.05; done")));

	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "line");
	sbx_process_close_stream(process, SBX_STDOUT);
	assert_killed(owned_wait(process), SBX_OUTCOME_SIGNALED, SIGPIPE);
	ck_assert_str_eq(containers_left(), "");
}

static const char *const excesses[][3] = {
	{"limits.memory", "32M", "exec dd if=/dev/zero of=/dev/null bs=128M count=1"},
	{"limits.file_size", "4K", "exec dd if=/dev/zero of=file bs=4K count=4"},
	{"limits.cpu_time", "1s", "exec dd if=/dev/zero of=/dev/null bs=1M count=1000000"},
};

/* The limit leaves room for the threads of the engine's runtime, which count until the exec. */
START_TEST(usage_and_the_limit_on_processes_are_reported)
{
	struct ran ran = container_script("limits: {processes: 16}",
					  "(for i in 1 2 3 4 5 6 7 8 9 a b c d e f g h i j k; do "
					  "sleep 1 & done) 2>/dev/null; exec sleep 1");

	ck_assert_pstr_eq(sbx_result_limit(ran.result), "limits.processes");
	ck_assert(sbx_result_cpu_ms(ran.result) > 0 && sbx_result_max_rss_kb(ran.result) > 0);
	ck_assert_pstr_eq(
		sbx_result_limit(container_script("limits: {processes: 16}", "true").result), NULL);
}

START_TEST(the_limit_that_was_hit_is_named)
{
	const char *const *excess = excesses[_i];
	struct ran ran = container_script(
		format("limits: {%s: %s}", strchr(excess[0], '.') + 1, excess[1]), excess[2]);

	ck_assert_int_eq(sbx_result_outcome(ran.result), SBX_OUTCOME_LIMIT);
	ck_assert_pstr_eq(sbx_result_limit(ran.result), excess[0]);
	ck_assert(!exists("oom"));
}

START_TEST(leftovers_at_work_finish_and_idle_ones_are_named)
{
	struct ran ran = container_script(
		"limits: {linger: 45s}",
		"(i=0; while [ $((i += 1)) -lt 150000 ]; do :; done; seq 3) | sort -r & " LINGER
		" & exit 3");

	if (strstr(as_lines(sbx_result_warnings(ran.result)), "limits.linger"))
		skip("this sbx-helper is not static, and says so");
	assert_exited(ran.result, 3);
	ck_assert_str_eq(ran.out, "3\n2\n1\n");
	assert_contains(ran.err, "ended 1 idle process that the command left running: sleep\n");
}

static const struct killing container_killings[] = {
	{LAST_HELPER, HOST_WAITS}, {BY_NAME, HOST_DIES}, {BY_NAME, HOST_EXPORTED}};

START_TEST(a_killed_helper_leaves_nothing)
{
	make_dir("../outside/runtime");
	MUST(setenv("XDG_RUNTIME_DIR", scratch("outside/runtime"), 1) == 0);
	write_file("secret/key", "");
	write_file("../outside/file", "");
	run_and_kill(container_env("deny: [secret]\nmounts: ['../outside/file:new/file']\n"
				   "audit: ../outside/log",
				   owned_spec(SHELL(": >ready; " LINGER))),
		     &container_killings[_i]);
	assert_one_line("../outside/log");
	ck_assert_str_eq(containers_left(), "");
	ck_assert(!exists("new"));
	assert_lacks(run_command(UNCONFINED, "", ARGV("ls", "../outside/runtime")).out, "sbx-");
}

TEST_MAIN(ONCE(leftovers_at_work_finish_and_idle_ones_are_named),
	  EACH(a_killed_helper_leaves_nothing, container_killings),
	  ONCE(usage_and_the_limit_on_processes_are_reported), ONCE(the_container_is_unprivileged),
	  ONCE(a_refusal_of_the_native_filter_holds), ONCE(streams_and_exit_code_pass_through),
	  ONCE(a_missing_program_is_not_found), ONCE(a_missing_image_is_the_policys_fault),
	  ONCE(an_engine_failure_is_no_result), ONCE(a_terminal_works),
	  ONCE(a_signal_reaches_the_command), ONCE(a_timeout_leaves_no_container),
	  TIMES(a_cancellation_leaves_no_container, 2),
	  EACH_ROUTE(a_killed_host_leaves_no_container),
	  EACH_ROUTE(variables_arrive_and_steer_nothing), ONCE(no_proxy_gets_in_unasked),
	  ONCE(the_network_is_there_only_if_asked_for), ONCE(a_lost_reader_ends_the_run),
	  ONCE(limits_are_in_force), EACH(the_limit_that_was_hit_is_named, excesses))
