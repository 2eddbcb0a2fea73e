/* SPDX-License-Identifier: MIT */
/* linux.resident: what a run gets from the helper, and how long that lives. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/resident.h"

static sbx_process *spawn_script(sbx_manager *manager, const char *script)
{
	sbx_process *process = NULL;
	sbx_exec_env *env = NULL;

	OK(sbx_transform(manager, owned_spec(SHELL(script)), &env, &err));
	OK(sbx_spawn(env, &process, &err));
	sbx_exec_env_free(env);
	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "up\n");
	return process;
}

static void assert_childless(void)
{
	ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static pid_t find_sleeper(void)
{
	for (int waited = 0; waited < PATIENCE_MS; waited += 5, usleep(5000)) {
		const struct family family = family_of(getpid());

		for (size_t i = 0; i < family.count; i++) {
			const char *name = read_file(format("/proc/%d/comm", family.pids[i]));

			if (name && strcmp(name, "sleep\n") == 0)
				return family.pids[i];
		}
	}
	ck_abort_msg("the command never appeared");
	return 0;
}

static const char *const policies[] = {
	"",
	"deny: [secret, '*.pem']",
	"read: [':system']",
	"limits: {memory: 200M, processes: 50, timeout: 40s}",
	"audit: ../outside/log",
	"hosts: [example.invalid]",
	"git: commit",
};

/* False if the host's mounts or that folder changed meanwhile, so that nothing can be told. */
static bool check_readiness(const char *policy, bool namespaces)
{
	const int watch = watch_mounts();
	const long stamp = shared_folder_stamp();
	sbx_manager *manager = make_resident(policy);
	struct family ready = warm_up(manager);
	sbx_process *process = spawn_script(manager, "echo up; exec " LINGER);
	const pid_t command = find_sleeper();
	const bool calm = !mounts_changed(watch) && shared_folder_stamp() == stamp;

	if (calm) {
		ck_assert_int_eq(family_has(&ready, command), namespaces);
		/* Without namespaces only the supervisor is there beforehand. */
		ready = family_of(ready.pids[0]);
		ck_assert(family_has(&ready, command));
	}
	sbx_process_free(process);
	sbx_manager_free(manager);
	assert_childless();
	close(watch);
	return calm;
}

START_TEST(the_command_gets_a_process_that_was_ready)
{
	const bool namespaces = namespaces_in_use();

	write_file("secret/key", "");
	write_file(".git/config", "");
	for (int tries = 1; !check_readiness(policies[_i], namespaces); tries++)
		if (tries == 50)
			skip("this machine's mounts or its /var/tmp keep changing");
}
END_TEST

START_TEST(nothing_of_one_run_is_left_for_the_next)
{
	const char *shared = format("/dev/shm/sbx-test-%d", getpid());
	const char *look = format("test -e %s && echo file; cat /proc/[0-9]*/cmdline 2>/dev/null | "
				  "grep -qa 'sleep.45[.]%d' && echo process; :",
				  shared, getpid());
	const char *leave = format(
		"echo >%s; setsid sh -c ': >began; exec sleep 45.%d' & "
		"until [ -e began ] && grep -qa '^sleep' /proc/$!/cmdline; do sleep 0.01; done; ",
		shared, getpid());
	sbx_manager *manager = warm_resident("");

	assert_stdout(run_script(manager, format("%s%s", leave, look)), "file\nprocess\n");
	for (int i = 0; i < 4; i++)
		assert_stdout(run_script(manager, look), "");
}
END_TEST

START_TEST(runs_at_once_share_no_namespace)
{
	const char *script = "cd /proc/self/ns; readlink user mnt pid net ipc uts";
	sbx_manager *manager;
	sbx_process *first;
	const char *second;
	char *rest;

	if (!namespaces_in_use())
		skip("this host has no namespaces");
	manager = warm_resident("");
	first = spawn_script(manager, format("(%s) >first; echo up; " LINGER, script));
	second = sbx_result_stdout(run_script(manager, script), NULL);
	assert_contains(second, "uts:");
	rest = format("%s", read_file("first"));
	assert_contains(rest, "uts:");
	for (const char *line; *(line = strsep(&rest, "\n"));)
		assert_lacks(second, line);
	sbx_process_free(first);
}
END_TEST

START_TEST(each_run_brings_its_own_spec)
{
	sbx_manager *manager = warm_resident("");
	sbx_spec *spec = owned_spec(SHELL("echo $WORD ${PWD##*/}; wc -c; echo more >&2; exit 3"));
	const size_t size = 1 << 20;
	const sbx_result *result;

	make_dir("below");
	OK(sbx_spec_set_env(spec, "WORD", "one", &err));
	OK(sbx_spec_set_cwd(spec, "below", &err));
	OK(sbx_spec_set_input(spec, defer(free, calloc(1, size)), size, &err));
	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &err));
	result = run_spec(manager, spec);
	assert_exited(result, 3);
	assert_stdout(result, "one below\n1048576\nmore\n");
	result = run_script(manager, "echo $WORD ${PWD##*/}; wc -c; echo more >&2");
	assert_stdout(result, "ws\n0\n");
	assert_stderr(result, "more\n");
	result = run_spec(manager, owned_spec(ARGV("no-such-program")));
	ck_assert_int_eq(sbx_result_outcome(result), SBX_OUTCOME_NOT_FOUND);
}
END_TEST

START_TEST(the_command_inherits_only_its_streams)
{
	/* Not through a shell, which changes its own signal mask. */
	const char *const *signals = ARGV("grep", "^Sig[BI]", "/proc/self/status");
	sbx_manager *manager = warm_resident("");

	assert_stdout(run_script(manager, "ls /proc/$$/fd/; :"), "0\n1\n2\n");
	assert_stdout(run_spec(manager, owned_spec(signals)),
		      "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}
END_TEST

START_TEST(a_file_that_is_given_can_be_opened_again)
{
	sbx_manager *manager = warm_resident("");
	sbx_spec *spec = owned_spec(SHELL("echo again >/dev/stdout"));
	int fd = open("../outside/log", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	OK(sbx_spec_set_stream_fd(spec, SBX_STDOUT, fd, &err));
	assert_exited(run_spec(manager, spec), 0);
	ck_assert_str_eq(read_file("../outside/log"), "again\n");
	ck_assert(sbx_result_denied(run_script(manager, "echo next >../outside/log")));
	ck_assert_str_eq(read_file("../outside/log"), "again\n");
}
END_TEST

START_TEST(a_timeout_and_a_cancel_end_the_tree)
{
	sbx_manager *manager = warm_resident("");
	sbx_spec *spec = owned_spec(SHELL(LINGER));
	const int liveness = make_liveness_fifo();
	sbx_process *process = spawn_script(manager, HOLD_LIVENESS_FIFO LINGER " & echo up; wait");

	OK(sbx_process_cancel(process, &err));
	assert_killed(owned_wait(process), SBX_OUTCOME_CANCELLED, SIGTERM);
	ck_assert(readable_within(liveness, 0));
	sbx_process_free(process);
	OK(sbx_spec_set_timeout(spec, 100, &err));
	ck_assert_int_eq(sbx_result_outcome(run_spec(manager, spec)), SBX_OUTCOME_TIMEOUT);
}
END_TEST

START_TEST(standing_by_uses_neither_time_nor_the_processor)
{
	sbx_manager *manager;
	struct family before;

	write_file("secret/key", "");
	manager =
		make_resident("deny: [secret]\nlimits: {memory: 200M, timeout: 3s, kill_delay: 0}");
	before = warm_up(manager);
	usleep(4200 * 1000);
	ck_assert_int_eq(family_of(getpid()).switches, before.switches);
	assert_exited(run_script(manager, ":"), 0);
	sbx_manager_free(manager);
}
END_TEST

START_TEST(each_run_is_audited)
{
	sbx_manager *manager = warm_resident("audit: ../outside/log");

	assert_exited(run_script(manager, "exit 41"), 41);
	assert_contains(read_file("../outside/log"), "exit 41");
	MUST(rename("../outside/log", "../outside/rotated") == 0);
	assert_exited(run_script(manager, "exit 42"), 42);
	assert_contains(read_file("../outside/log"), "exit 42");
	assert_lacks(read_file("../outside/rotated"), "exit 42");
}
END_TEST

START_TEST(a_process_outlives_its_manager)
{
	sbx_manager *manager = make_resident("");
	const int liveness = make_liveness_fifo();
	sbx_process *first = spawn_script(manager, "echo up; " AWAIT_GO);
	sbx_process *second = spawn_script(manager, HOLD_LIVENESS_FIFO LINGER " & echo up; wait");

	sbx_manager_free(manager);
	write_file("go", "");
	assert_exited(owned_wait(first), 0);
	sbx_process_free(second);
	ck_assert(readable_within(liveness, 0));
	sbx_process_free(first);
	assert_childless();
}
END_TEST

START_TEST(runs_fail_with_the_helper_and_the_next_works)
{
	sbx_manager *manager = warm_resident("");
	const int liveness = make_liveness_fifo();
	sbx_process *process = spawn_script(manager, HOLD_LIVENESS_FIFO LINGER " & echo up; wait");
	const pid_t helper = family_of(getpid()).pids[0];
	const struct family family = family_of(helper);
	sbx_result *result = NULL;

	MUST(kill(helper, SIGKILL) == 0);
	FAILS(sbx_process_wait(process, PATIENCE_MS, &result, &err), SBX_EHELPER, "sbx-helper");
	ck_assert(readable_within(liveness, PATIENCE_MS));
	sbx_process_free(process);
	await_gone(&family);
	assert_stdout(run_script(manager, "echo next"), "next\n");
	warm_up(manager);
}
END_TEST

/* The rounds kill the supervisor, its init or the process that was to be the command. */
START_TEST(losing_an_idle_process_fails_no_run)
{
	sbx_manager *manager = make_resident("");
	const struct family ready = warm_up(manager);
	const pid_t victim = ready.pids[(size_t)_i % ready.count];

	MUST(kill(victim, SIGKILL) == 0);
	await_gone(&(struct family){{victim}, .count = 1});
	for (int i = 0; i < 3; i++)
		assert_exited(run_script(manager, "echo >>runs"), 0);
	ck_assert_str_eq(read_file("runs"), "\n\n\n");
	sbx_manager_free(manager);
	assert_childless();
}
END_TEST

START_TEST(a_signal_to_an_idle_supervisor_ends_no_run)
{
	sbx_manager *manager = make_resident(_i ? "linux.namespaces: off" : "");

	MUST(kill(warm_up(manager).pids[0], SIGTERM) == 0);
	for (int i = 0; i < 3; i++)
		assert_exited(run_script(manager, "sleep 0.05"), 0);
	sbx_manager_free(manager);
}
END_TEST

START_TEST(runs_share_no_open_file)
{
	const char *flags = "grep flags /proc/$$/fdinfo/0";
	sbx_manager *manager = warm_resident("linux.namespaces: off");
	const char *before = sbx_result_stdout(run_script(manager, flags), NULL);
	const char *change = format("dd iflag=nonblock count=0 status=none; %s", flags);

	ck_assert_str_ne(sbx_result_stdout(run_script(manager, change), NULL), before);
	assert_stdout(run_script(manager, flags), before);
}
END_TEST

START_TEST(the_helper_ends_with_its_host)
{
	const int liveness = make_liveness_fifo();
	struct family family;
	pid_t host = fork();

	if (host == 0) {
		spawn_script(warm_resident(""), HOLD_LIVENESS_FIFO "echo up; " LINGER);
		write_file("ready", "");
		_exit((int)sleep(45));
	}
	await_path("ready");
	family = family_of(host);
	ck_assert_uint_ge(family.depth, 3);
	MUST(kill(host, SIGKILL) == 0);
	wait_status(host);
	await_gone(&family);
	ck_assert(readable_within(liveness, 0));
}
END_TEST

START_TEST(both_sides_of_a_fork_can_use_the_manager)
{
	sbx_manager *manager = make_resident("");

	warm_up(manager);
	const pid_t child = fork();
	const char *word = child ? "parent" : "child";

	for (int i = 0; i < 5; i++)
		assert_stdout(run_script(manager, format("printf %s", word)), word);
	if (child == 0) {
		sbx_manager_free(manager);
		assert_childless();
		_exit(0);
	}
	ck_assert_int_eq(wait_status(child), 0);
	warm_up(manager);
	sbx_manager_free(manager);
	assert_childless();
}
END_TEST

/* No assertion here, since Check's are not for threads. Gives NULL if all went well. */
static void *run_many(void *manager)
{
	for (int i = 0; i < 10; i++) {
		const char *word = format("%p-%d", (void *)&i, i);
		sbx_spec *spec = NULL;
		sbx_exec_env *env = NULL;
		sbx_result *result = NULL;
		bool ok = !sbx_spec_new(ARGV("printf", word), &spec, NULL) &&
			  !sbx_transform(manager, spec, &env, NULL) &&
			  !sbx_run(env, &result, NULL) &&
			  strcmp(sbx_result_stdout(result, NULL), word) == 0;

		sbx_result_free(result);
		sbx_exec_env_free(env);
		sbx_spec_free(spec);
		if (!ok)
			return manager;
		/* Each change retires the helper under the other threads. */
		if (i % 4 == 3)
			umask(umask(022) ^ 002);
	}
	return NULL;
}

START_TEST(threads_share_the_helper)
{
	sbx_manager *manager = make_resident("");
	pthread_t threads[8];
	void *failed;

	assert_exited(run_script(manager, ":"), 0);
	for (size_t i = 0; i < COUNT(threads); i++)
		MUST(pthread_create(&threads[i], NULL, run_many, manager) == 0);
	for (size_t i = 0; i < COUNT(threads); i++)
		ck_assert(pthread_join(threads[i], &failed) == 0 && !failed);
	sbx_manager_free(manager);
	assert_childless();
}
END_TEST

TEST_MAIN(EACH(the_command_gets_a_process_that_was_ready, policies),
	  ONCE(nothing_of_one_run_is_left_for_the_next), ONCE(runs_at_once_share_no_namespace),
	  ONCE(each_run_brings_its_own_spec), ONCE(the_command_inherits_only_its_streams),
	  ONCE(a_file_that_is_given_can_be_opened_again), ONCE(a_timeout_and_a_cancel_end_the_tree),
	  ONCE(standing_by_uses_neither_time_nor_the_processor), ONCE(each_run_is_audited),
	  ONCE(a_process_outlives_its_manager), ONCE(runs_fail_with_the_helper_and_the_next_works),
	  TIMES(losing_an_idle_process_fails_no_run, 3),
	  TIMES(a_signal_to_an_idle_supervisor_ends_no_run, 2), ONCE(runs_share_no_open_file),
	  ONCE(the_helper_ends_with_its_host), ONCE(both_sides_of_a_fork_can_use_the_manager),
	  ONCE(threads_share_the_helper))
