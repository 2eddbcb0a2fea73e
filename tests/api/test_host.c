/* SPDX-License-Identifier: MIT */
/* The library as a guest in an awkward host. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"

/* Uses all three streams and the exit code. */
static void check_round_trip(sbx_manager *manager, int code)
{
	sbx_spec *spec =
		owned_spec(SHELL("read code; echo out $code; echo err $code >&2; exit $code"));
	const char *input = format("%d\n", code);

	OK(sbx_spec_set_input(spec, input, strlen(input), &err));

	const sbx_result *result = run_env(VIA_RUN, owned_transform(manager, spec)).result;

	assert_exited(result, code);
	ck_assert(strcmp(sbx_result_stdout(result, NULL), format("out %s", input)) == 0);
	ck_assert(strcmp(sbx_result_stderr(result, NULL), format("err %s", input)) == 0);
}

static sbx_manager *manager_on(int backend)
{
	return owned_manager(owned_policy(on_backend(backend, "")));
}

enum {
	THREADS = 32
};

static struct {
	pthread_barrier_t start;
	sbx_manager *manager;
	sbx_exec_env *lister;
} crowd;

static void *launch_in_crowd(void *code)
{
	pthread_barrier_wait(&crowd.start);
	check_round_trip(crowd.manager, *(int *)code);

	const char *descriptors = run_env(VIA_RUN, crowd.lister).out;

	ck_assert_str_eq(descriptors, "0\n1\n2\n3\n");
	return NULL;
}

/* The fourth descriptor is the listing's own. */
#define LIST_DESCRIPTORS ARGV("ls", "/proc/self/fd")

START_TEST(many_threads_launch_at_once)
{
	pthread_t threads[THREADS];
	int codes[THREADS];

	crowd.lister = owned_env(on_backend(_i, ""), owned_spec(LIST_DESCRIPTORS));
	/* A fresh manager, so that the threads also race to probe the host. */
	crowd.manager = manager_on(_i);
	pthread_barrier_init(&crowd.start, NULL, THREADS);
	for (int i = 0; i < THREADS; i++) {
		codes[i] = i;
		ck_assert_int_eq(pthread_create(&threads[i], NULL, launch_in_crowd, &codes[i]), 0);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
END_TEST

START_TEST(sigchld_may_be_ignored)
{
	MUST(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
	check_round_trip(manager_on(_i), 7);
	assert_killed(owned_script(on_backend(_i, ""), "kill -KILL $$"), SBX_OUTCOME_SIGNALED,
		      SIGKILL);
	MUST(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}
END_TEST

static void reap_everything(int signal_number)
{
	int saved = errno;

	(void)signal_number;
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	errno = saved;
}

START_TEST(handlers_may_interrupt_and_reap)
{
	struct sigaction action = {.sa_handler = reap_everything};

	MUST(sigaction(SIGCHLD, &action, NULL) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
	for (int code = 0; code < 10; code++)
		check_round_trip(manager_on(_i), code);
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}
END_TEST

START_TEST(the_standard_descriptors_may_be_closed)
{
	sbx_spec *inheriting = owned_spec(LIST_DESCRIPTORS);
	int saved[3];

	OK(sbx_spec_set_stream(inheriting, SBX_STDIN, SBX_STREAM_INHERIT, &err));
	OK(sbx_spec_set_stream(inheriting, SBX_STDERR, SBX_STREAM_INHERIT, &err));
	for (int fd = 0; fd < 3; fd++) {
		saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
		close(fd);
	}
	check_round_trip(manager_on(_i), 7);
	assert_exited(owned_run(on_backend(_i, ""), inheriting), 0);

	sbx_process *process =
		owned_spawn(on_backend(_i, ""), owned_spec(SHELL("echo live; exec " LINGER)));

	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "live");
	for (int fd = 0; fd < 3; fd++) {
		/* The host's next printf() would land in whatever the library had put there. */
		ck_assert_msg(fcntl(fd, F_GETFD) < 0, "the library took descriptor %d", fd);
		dup2(saved[fd], fd);
	}
}
END_TEST

static void *launch_and_leave(void *backend)
{
	sbx_process *process = owned_spawn(on_backend(*(int *)backend, ""),
					   owned_spec(SHELL("echo live; " AWAIT_GO "; exit 7")));

	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "live");
	return process;
}

START_TEST(the_launching_thread_may_end)
{
	pthread_t thread;
	void *process = NULL;

	ck_assert_int_eq(pthread_create(&thread, NULL, launch_and_leave, &_i), 0);
	pthread_join(thread, &process);
	ck_assert(!readable_within(sbx_process_fd(process), 100));
	write_file("go", "");
	assert_exited(owned_wait(process), 7);
}
END_TEST

static bool forked;

static void note_fork(void)
{
	forked = true;
}

/* Twice ulimit's default. Only a part is touched, to spare small machines. */
START_TEST(a_large_heap_is_neither_copied_nor_charged)
{
	const size_t size = (size_t)4 << 30, touched = 128 << 20;
	char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (heap == MAP_FAILED)
		skip("cannot map 4G: %s", strerror(errno));
	memset(heap, 1, touched);
	pthread_atfork(note_fork, NULL, NULL);

	const sbx_result *result = owned_script(on_backend(_i, ""), ":");

	assert_exited(result, 0);
	ck_assert(!forked);
	ck_assert_int_lt(sbx_result_max_rss_kb(result), touched / 1024 / 2);
	munmap(heap, size);
}
END_TEST

/* On none, the exported argv is the bare command, and the library has no say in how it starts. */
static const struct {
	sbx_backend backend;
	enum route route;
} launches[] = {
	{SBX_BACKEND_NONE, VIA_RUN},	  {SBX_BACKEND_ULIMIT, VIA_RUN},
	{SBX_BACKEND_SECCOMP, VIA_RUN},	  {SBX_BACKEND_ULIMIT, VIA_SPAWN},
	{SBX_BACKEND_SECCOMP, VIA_SPAWN},
};

static const char *output_of(int launch, const char *const *argv)
{
	return run_command(launches[launch].route, on_backend(launches[launch].backend, ""), argv)
		.out;
}

START_TEST(no_stray_descriptor_reaches_the_command)
{
	int fd = open("../outside", O_RDONLY);

	MUST(fd >= 0 && dup2(fd, 200) == 200);
	assert_contains(run_command(UNCONFINED, "", LIST_DESCRIPTORS).out, "200\n");
	ck_assert_str_eq(output_of(_i, LIST_DESCRIPTORS), "0\n1\n2\n3\n");
}
END_TEST

START_TEST(no_ignored_or_blocked_signal_reaches_the_command)
{
	const char *const *argv = ARGV("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status");
	const int ignored[] = {SIGHUP, SIGINT, SIGPIPE, SIGTTOU, SIGXFSZ, SIGRTMAX};
	sigset_t all;

	for (size_t i = 0; i < COUNT(ignored); i++)
		MUST(signal(ignored[i], SIG_IGN) != SIG_ERR);
	sigfillset(&all);
	MUST(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	assert_lacks(run_command(UNCONFINED, "", argv).out, "0000000000000000");
	ck_assert_str_eq(output_of(_i, argv),
			 "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}
END_TEST

static const char *matches(const char *pattern)
{
	glob_t found = {0};
	const char *names = glob(pattern, GLOB_BRACE, NULL, &found) == 0
				    ? as_lines((const char *const *)found.gl_pathv)
				    : "";

	globfree(&found);
	return names;
}

static _Noreturn void be_host(enum route route, const sbx_exec_env *env)
{
	sbx_process *process = NULL;

	if (route == VIA_SPAWN)
		start_exported(env);
	else
		OK(sbx_spawn(env, &process, &err));
	sleep(45);
	_exit(EXIT_FAILURE);
}

START_TEST(killing_the_host_leaves_nothing)
{
	int liveness = make_liveness_fifo();

	make_dir("../tmp");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	/* Orphans come here, so having no children proves that the helper is gone too. */
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);

	const sbx_exec_env *env =
		owned_env(on_backend(launches[_i].backend, "limits: {kill_delay: 100ms}"),
			  owned_spec(SHELL(HOLD_LIVENESS_FIFO "trap '' TERM HUP; setsid " LINGER
							      " & : >ready; wait")));
	pid_t host = fork();

	MUST(host >= 0);
	if (host == 0)
		be_host(launches[_i].route, env);
	await_path("ready");
	MUST(kill(host, SIGKILL) == 0);
	ck_assert_msg(readable_within(liveness, PATIENCE_MS), "the command outlived its host");
	while (wait(NULL) > 0)
		continue;
	ck_assert_int_eq(errno, ECHILD);
	ck_assert_str_eq(matches("../*/{*,.[!.]*}"), "../ws/liveness\n../ws/ready\n");
}
END_TEST

static const char *status_line(const char *label)
{
	const char *status = read_file("/proc/self/status");
	const char *line = strstr(status, format("\n%s:", label));

	assert_contains(status, label);
	return format("%.*s", (int)strcspn(line + 1, "\n") + 1, line);
}

static const char *host_state(void)
{
	int subreaper = 0;

	MUST(prctl(PR_GET_CHILD_SUBREAPER, &subreaper) == 0);

	const char *state = format("%s\n%s%s%s%d %d %d", (char *)defer(free, getcwd(NULL, 0)),
				   as_lines((const char *const *)environ),
				   matches("/proc/self/fd/*"), read_file("/proc/self/limits"),
				   subreaper, getpgrp(), prctl(PR_GET_DUMPABLE));

	for (const char *const *label = ARGV("Umask", "Threads", "SigPnd", "ShdPnd", "SigBlk",
					     "SigIgn", "SigCgt", "CapEff", "NoNewPrivs", "Seccomp");
	     *label; label++)
		state = format("%s%s", state, status_line(*label));
	return state;
}

/* Goes through a run, a failed set-up and an abandoned process, and frees everything. */
static void use_library(int backend)
{
	sbx_spec *spec = make_spec(SHELL("exec <&-; echo out; echo err >&2"));
	sbx_process *process = NULL;
	sbx_result *result = NULL;

	make_dir("sub");
	OK(sbx_spec_set_cwd(spec, "sub", &err));
	OK(sbx_spec_set_env(spec, "ADDED", "1", &err));
	OK(sbx_spec_set_input(spec, format("%200000s", ""), 200000, &err));

	sbx_exec_env *env = make_env(
		on_backend(backend, backend == SBX_BACKEND_NONE ? "" : "limits: {file_size: 1M}"),
		spec);

	OK(sbx_run(env, &result, &err));
	sbx_result_free(result);
	OK(sbx_spawn(env, &process, &err));
	sbx_process_free(process);
	MUST(rmdir("sub") == 0);
	FAILS(sbx_run(env, &result, &err), SBX_ESETUP, "sub");
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

START_TEST(the_host_is_left_as_it_was)
{
	const char *before = host_state();

	use_library(_i);

	const char *after = host_state();

	while (*before && *before == *after)
		before++, after++;
	/* Only the start of the difference, to keep the environment out of logs. */
	ck_assert_msg(*before == *after, "\"%.20s\" became \"%.20s\"", before, after);
	ck_assert_msg(waitpid(-1, NULL, WNOHANG | __WALL) < 0, "a child was left behind");
}
END_TEST

START_TEST(the_library_prints_nothing)
{
	int out = dup(STDOUT_FILENO), log = open("log", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	int errors = dup(STDERR_FILENO);

	MUST(out >= 0 && errors >= 0 && log >= 0);
	MUST(dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0);
	use_library(_i);
	MUST(dup2(out, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0);
	ck_assert_str_eq(read_file("log"), "");
}
END_TEST

START_TEST(the_hosts_own_children_are_left_alone)
{
	pid_t child = start_unconfined(SHELL("exit 9"));
	siginfo_t info;

	MUST(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
	use_library(_i);
	ck_assert_int_eq(wait_status(child), 9);
}
END_TEST

TEST_MAIN(TIMES(many_threads_launch_at_once, BACKENDS), TIMES(sigchld_may_be_ignored, BACKENDS),
	  TIMES(handlers_may_interrupt_and_reap, BACKENDS),
	  TIMES(the_standard_descriptors_may_be_closed, BACKENDS),
	  TIMES(the_launching_thread_may_end, BACKENDS),
	  TIMES(a_large_heap_is_neither_copied_nor_charged, BACKENDS),
	  EACH(no_stray_descriptor_reaches_the_command, launches),
	  EACH(no_ignored_or_blocked_signal_reaches_the_command, launches),
	  EACH(killing_the_host_leaves_nothing, launches),
	  TIMES(the_host_is_left_as_it_was, BACKENDS), TIMES(the_library_prints_nothing, BACKENDS),
	  TIMES(the_hosts_own_children_are_left_alone, BACKENDS))
