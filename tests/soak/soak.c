/* SPDX-License-Identifier: MIT */
/*
 * Makes SOAK_RUNS trials on THREADS threads. The main thread meanwhile interrupts them with
 * signals, kills helpers, and changes the umask, which makes every resident manager replace its
 * spare helper. Then come SOAK_COMMANDS trials in one live sandbox, and SOAK_SANDBOXES live
 * sandboxes at once. SBX_TEST_SEED repeats the trials of an earlier soak, though not their timing.
 */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "soak.h"

enum {
	LEGS = 4,
	CROWDED_LEG = 2, /* all threads use the first manager */
	RUNS_PER_KILL = 50,
	RUNS_PER_UMASK = 40,
	MOST_WRONG = 20,
	/* The spare is a supervisor, an init and a command. The last one used is not yet reaped. */
	PROCESSES_PER_SPARE = 4,
	DESCRIPTORS_PER_SPARE = 3,
	IDLE_REAPERS = 4,
	/* Supervisor, proxy, init, spawner and the reapers. */
	PROCESSES_PER_SANDBOX = 4 + IDLE_REAPERS,
};

/* What the tally has besides the outcomes. */
enum {
	ABANDONED = SBX_OUTCOME_NOT_EXECUTABLE + 1,
	HELPER_KILLED,
	ENDINGS
};

static struct setting settings[] = {
	{RESIDENT, .kill_delay_ms = AMPLE_MS},
	{0, .kill_delay_ms = AMPLE_MS},
	{LIMITED | PRIVATE_TMP | AUDITED, .kill_delay_ms = 20},
	{RESIDENT | PRIVATE_TMP | AUDITED, .kill_delay_ms = 20},
	{RESIDENT | LIMITED | RENEWED, .kill_delay_ms = 0},
	{RESIDENT | MORTAL, .kill_delay_ms = 20},
	{BARE, .kill_delay_ms = AMPLE_MS},
	{BARE | LIMITED | AUDITED | RENEWED, .kill_delay_ms = 20},
	{BARE | RESIDENT, .kill_delay_ms = 0},
	{ULIMIT, .kill_delay_ms = AMPLE_MS},
	{ULIMIT | LIMITED | AUDITED, .kill_delay_ms = 20},
	{LIVE | AUDITED, .kill_delay_ms = 20},
	{LIVE | BARE | AUDITED, .kill_delay_ms = 20},
};

enum {
	LIVE_SETTINGS = 2,
	ONE_SHOT_SETTINGS = COUNT(settings) - LIVE_SETTINGS
};

static struct world world;
static const char *policies[COUNT(settings)];
static long leg_end;
/* The settings that are in use. */
static struct setting *leg_first = settings;
static size_t leg_settings;
static atomic_long next_number, finished, wrong, tally[ENDINGS];
/* For each trial, 1 + the ending that the audit log has yet to show, or 0. */
static unsigned char *unrecorded;

static struct worker {
	pthread_t thread;
	atomic_long number, since; /* of its trial; since is 0 once it has left */
} workers[THREADS];

static long seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + 1;
}

static long variable(const char *name, long fallback)
{
	const char *text = getenv(name);

	return text && *text ? strtol(text, NULL, 0) : fallback;
}

static void tell(const struct trial *t, const char *what)
{
	char *json = NULL;

	if (t->result)
		sbx_result_json(t->result, &json, NULL);
	printf("WRONG in %s: %s\n  policy %s\n  spawned %d, piped %d, lingers %d, forks %d, "
	       "ignores SIGTERM %d, timeout %d ms, interference %d, signal %d\n"
	       "  script \"%s\", output \"%s\" and \"%s\"\n  %s\n",
	       t->token, what, policies[t->setting - settings], t->spawned, t->piped, t->lingers,
	       t->forks, t->ignores_term, t->timeout_ms, t->interference, t->signal, t->script,
	       t->output[0], t->output[1],
	       t->error ? sbx_error_message(t->error)
	       : json	? json
			: "");
	sbx_string_free(json);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (long number; PEEK(wrong) < MOST_WRONG && (number = BUMP(next_number)) < leg_end;) {
		struct trial t = {.number = number};
		const char *what;
		int ending;

		atomic_store_explicit(&worker->number, number, memory_order_relaxed);
		atomic_store_explicit(&worker->since, seconds_now(), memory_order_relaxed);
		trial_draw(&t, &world, leg_first, leg_settings);
		trial_run(&t, &world);
		if ((what = verdict(&t))) {
			BUMP(wrong);
			tell(&t, what);
		}
		ending = t.error    ? HELPER_KILLED
			 : t.result ? (int)sbx_result_outcome(t.result)
				    : ABANDONED;
		BUMP(tally[ending]);
		unrecorded[number] = t.setting->traits & AUDITED ? 1 + ending : 0;
		sbx_result_free(t.result);
		sbx_error_free(t.error);
		BUMP(finished);
	}
	atomic_store_explicit(&worker->since, 0, memory_order_relaxed);
	return NULL;
}

static void kill_a_helper(void)
{
	const int pidfd = census_find_child(MORTAL_NAME, false);

	if (pidfd < 0)
		return;
	BUMP(world.kills.begun);
	syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
	while (poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, -1) < 0 && errno == EINTR)
		;
	BUMP(world.kills.ended);
	close(pidfd);
}

static void change_umask(void)
{
	umask(UMASK_AFTER(BUMP(world.umask_changes.begun) + 1));
	BUMP(world.umask_changes.ended);
}

static bool any_works(void)
{
	bool any = false;

	for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
		const long since = PEEK(worker->since);
		struct trial t = {.number = PEEK(worker->number)};

		any |= since != 0;
		if (!since || seconds_now() - since < HANG_SECONDS)
			continue;
		trial_draw(&t, &world, leg_first, leg_settings);
		tell(&t, "it hangs");
		ck_abort_msg("%s hangs", t.token);
	}
	return any;
}

/* Gives the most descriptors that it saw open. */
static long run_leg(long end, bool changes_umask)
{
	long next_kill = PEEK(finished), next_umask = next_kill, peak = 0;

	next_number = leg_end;
	leg_end = end;
	for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
		worker->since = seconds_now();
		MUST(pthread_create(&worker->thread, NULL, work, worker) == 0);
	}
	while (any_works()) {
		usleep(2000);
		pthread_kill(workers[lrand48() % THREADS].thread, SIGUSR1);
		if (PEEK(finished) >= next_kill + RUNS_PER_KILL) {
			const long open = census_descriptors();

			peak = open > peak ? open : peak;
			next_kill += RUNS_PER_KILL;
			kill_a_helper();
		}
		if (changes_umask && PEEK(finished) >= next_umask + RUNS_PER_UMASK) {
			next_umask += RUNS_PER_UMASK;
			change_umask();
		}
	}
	for (struct worker *worker = workers; worker < workers + THREADS; worker++)
		pthread_join(worker->thread, NULL);
	ck_assert_msg(wrong == 0, "%ld wrong results", (long)wrong);
	return peak;
}

static void check_record(const char *line)
{
	json_t *record = json_loads(line, 0, NULL);
	const char *outcome = json_string_value(json_object_get(record, "outcome"));
	const char *token = strstr(line, "\"srun-");
	const long number = token ? strtol(token + strlen("\"srun-"), NULL, 10) : leg_end;
	const int ending = number < leg_end ? unrecorded[number] - 1 : -1;

	if (!outcome || ending < 0 ||
	    (ending != ABANDONED && strcmp(outcome, sbx_outcome_name(ending)) != 0))
		ck_abort_msg("this record is torn, repeated or wrong: %s", line);
	unrecorded[number] = 0;
	json_decref(record);
}

static void check_audit_log(void)
{
	FILE *log = fopen(world.audit_log, "re");
	char line[4 * PATH_MAX];

	MUST(log != NULL);
	while (fgets(line, sizeof(line), log))
		check_record(line);
	fclose(log);
	for (long number = 0; number < leg_end; number++)
		if (unrecorded[number])
			ck_abort_msg("run-%ld has no record", number);
}

/* A manager collects the helpers that it has used when it next launches. */
static void launch_once(sbx_manager *manager)
{
	sbx_spec *spec = make_spec(ARGV(world.actor, "x0"));
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;

	OK(sbx_transform(manager, spec, &env, &err));
	OK(sbx_run(env, &result, &err));
	ck_assert_int_eq(sbx_result_status(result), 0);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

static void open_managers(void)
{
	for (size_t i = 0; i < ONE_SHOT_SETTINGS; i++) {
		sbx_policy *policy = NULL;

		if (settings[i].manager)
			continue;
		OK(sbx_policy_parse(policies[i], &policy, &err));
		OK(sbx_manager_new(policy, &settings[i].manager, &err));
		sbx_policy_free(policy);
		/* It would remember a probe of the host that we had killed. */
		if (settings[i].traits & MORTAL)
			launch_once(settings[i].manager);
	}
}

/* Gives how many spares there should be afterwards. */
static long close_managers(bool all)
{
	long spares = 0;

	for (struct setting *s = settings; s < settings + COUNT(settings); s++) {
		if (all || s->traits & RENEWED) {
			sbx_manager_free(s->manager);
			s->manager = NULL;
		}
		spares += s->manager && s->traits & RESIDENT;
	}
	return spares;
}

/* Some of the tidying up goes on after a run has returned, so this waits for the counts to fall. */
static void come_to_rest(const long most[HOLDINGS], long counts[HOLDINGS])
{
	for (const long began = seconds_now();; usleep(20000)) {
		int over = 0, orphan;

		for (struct setting *s = settings; s < settings + COUNT(settings); s++)
			if (s->manager && s->traits & RESIDENT)
				launch_once(s->manager);
		/* The children of a helper that we killed are ours to reap. */
		if ((orphan = census_find_child(MORTAL_NAME, true)) >= 0)
			close(orphan);
		census_take(&world, counts);
		while (over < HOLDINGS && counts[over] <= most[over])
			over++;
		if (over == HOLDINGS)
			break;
		ck_assert_msg(seconds_now() - began < PATIENCE_MS / 1000,
			      "growth in %s: %ld, and not at most %ld", holding_names[over],
			      counts[over], most[over]);
	}
	MUST(truncate(world.audit_log, 0) == 0);
}

static void print_counts(const char *title, const long counts[HOLDINGS])
{
	printf("%8s", title);
	for (int i = 0; i < HOLDINGS; i++)
		printf("  %*ld", (int)strlen(holding_names[i]), counts[i]);
	putchar('\n');
}

static const char *policy_for(const struct setting *setting)
{
	const int traits = setting->traits;

	return format("{backend: %s, tmp: %s, %slimits: {kill_delay: %dms%s}, "
		      "linux: {resident: %s, namespaces: %s, helper: '%s'}}",
		      traits & ULIMIT ? "ulimit" : "auto",
		      traits & PRIVATE_TMP ? "private" : "shared",
		      traits & AUDITED ? format("audit: '%s', ", world.audit_log) : "",
		      setting->kill_delay_ms,
		      traits & LIMITED ? format(", memory: %ld, processes: %ld", world.memory,
						world.processes)
				       : "",
		      traits & RESIDENT ? "true" : "false", traits & BARE ? "off" : "auto",
		      traits & MORTAL ? scratch(MORTAL_NAME) : built("libexec/sbx-helper"));
}

static void on_signal(int number)
{
	(void)number;
}

static void set_up(void)
{
	world.seed = variable("SBX_TEST_SEED", time(NULL));
	world.actor = built("tests/soak/actor");
	world.outside = scratch("outside");
	world.audit_log = scratch("audit.log");
	world.tmp_file = format("/tmp/sbx-soak-%d", getpid());
	world.memory = (1L << 30) + getpid() % 10007 * 65536L;
	world.processes = 10000 + getpid() % 10007;
	srand48(world.seed);
	write_file(world.audit_log, "");
	write_file(scratch("mounted"), MOUNTED_TEXT);
	copy_program(built("libexec/sbx-helper"), scratch(MORTAL_NAME));
	make_dir(scratch("tmp"));
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	for (size_t i = 0; i < COUNT(settings); i++)
		policies[i] = policy_for(&settings[i]);
	/* So that whatever outlives its parent is still counted. */
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
	/* Without SA_RESTART. */
	MUST(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
}

/* The first leg fills the caches of the C library and of the managers. */
static void bound_memory(long most[HOLDINGS], const long first[HOLDINGS])
{
	/* Only a sanitizer's allocator shows an empty heap, and its own memory does grow. */
	if (!first[HEAP_BYTES])
		return;
	most[HEAP_BYTES] = first[HEAP_BYTES] + 16 * 1024;
	most[RESIDENT_KB] = first[RESIDENT_KB] + 4 * 1024;
}

static void print_tally(long peak)
{
	for (int ending = 0; ending < ENDINGS; ending++)
		if (tally[ending])
			printf("%ld %s, ", (long)tally[ending],
			       ending == ABANDONED	 ? "abandoned"
			       : ending == HELPER_KILLED ? "lost their helper"
							 : sbx_outcome_name(ending));
	printf("%ld helpers killed, %ld changes of umask, at most %ld descriptors\n",
	       (long)world.kills.ended, (long)world.umask_changes.ended, peak);
}

/* Gives the counts from before any run, and bounds that leave memory and the helpers' own open. */
static void begin(const char *name, long runs, long before[HOLDINGS], long most[HOLDINGS])
{
	set_up();
	MUST((unrecorded = defer(free, calloc((size_t)runs, 1))) != NULL);
	printf("%s=%ld SBX_TEST_SEED=%ld, as user %d\n%8s", name, runs, world.seed, getuid(),
	       "runs");
	for (int i = 0; i < HOLDINGS; i++)
		printf("  %s", holding_names[i]);
	putchar('\n');
	census_take(&world, before);
	print_counts("0", before);
	for (int i = 0; i < HOLDINGS; i++)
		most[i] = i == HEAP_BYTES || i == RESIDENT_KB ||
					  (i >= SUPERVISOR_KB && i <= INNER_DESCRIPTORS)
				  ? LONG_MAX
				  : before[i];
}

static void end(const long before[HOLDINGS], long most[HOLDINGS])
{
	long now[HOLDINGS];

	most[DESCRIPTORS] = before[DESCRIPTORS];
	most[FILES] = before[FILES];
	most[PROCESSES] = 0;
	come_to_rest(most, now);
	print_counts("freed", now);
}

START_TEST(soak)
{
	const long runs = variable("SOAK_RUNS", 100000);
	long before[HOLDINGS], most[HOLDINGS], now[HOLDINGS], peak = 0;

	ck_assert_msg(runs >= 3L * THREADS * LEGS, "SOAK_RUNS is too small to fill the threads");
	begin("SOAK_RUNS", runs, before, most);
	/* The folder for temporary files stands while a sandbox does. */
	most[FILES]++;
	for (int leg = 1; leg <= LEGS; leg++) {
		char title[32];
		long open, spares;

		open_managers();
		leg_settings = leg == CROWDED_LEG ? 1 : ONE_SHOT_SETTINGS;
		/* In the last legs spares are left to grow old. */
		open = run_leg(runs * leg / LEGS, leg <= LEGS / 2);
		peak = open > peak ? open : peak;
		alarm(HANG_SECONDS);
		check_audit_log();
		spares = close_managers(false);
		most[DESCRIPTORS] = before[DESCRIPTORS] + DESCRIPTORS_PER_SPARE * spares;
		most[PROCESSES] = PROCESSES_PER_SPARE * spares;

		come_to_rest(most, now);
		alarm(0);
		if (leg == 1)
			bound_memory(most, now);
		snprintf(title, sizeof(title), "%ld", leg_end);
		print_counts(title, now);
	}
	alarm(HANG_SECONDS);
	close_managers(true);
	end(before, most);
	print_tally(peak);
	ck_assert_int_eq(finished, runs);
}
END_TEST

static sbx_sandbox *start_live(const char *policy, const char *name)
{
	sbx_manager *manager = make_manager(policy);
	sbx_sandbox *sandbox = NULL;

	OK(sbx_sandbox_start(manager, name, &sandbox, &err));
	sbx_manager_free(manager);
	return sandbox;
}

/* How many reapers are idle, and how high a heap has once reached, is a matter of chance. */
static void bound_helpers(long most[HOLDINGS], const long first[HOLDINGS])
{
	most[SUPERVISOR_KB] = first[SUPERVISOR_KB] + THREADS * 128L;
	most[SUPERVISOR_DESCRIPTORS] = first[SUPERVISOR_DESCRIPTORS] + 2L * IDLE_REAPERS + 2;
	most[SUPERVISOR_SLOTS] = 512;
	most[INNER_KB] = first[INNER_KB] + 256;
	most[INNER_DESCRIPTORS] = first[INNER_DESCRIPTORS] + 2;
}

START_TEST(commands_of_one_sandbox)
{
	const long runs = variable("SOAK_COMMANDS", 10000);
	long before[HOLDINGS], most[HOLDINGS], now[HOLDINGS], peak = 0;
	char title[32];

	begin("SOAK_COMMANDS", runs, before, most);
	leg_first = &settings[ONE_SHOT_SETTINGS + _i];
	leg_settings = 1;
	umask(UMASK_AFTER(0));
	leg_first->sandbox = start_live(policies[leg_first - settings], NULL);
	most[DESCRIPTORS] += 2;
	most[FILES]++;
	most[PROCESSES] = PROCESSES_PER_SANDBOX;
	for (int leg = 1; leg <= LEGS; leg++) {
		const long open = run_leg(runs * leg / LEGS, false);

		peak = open > peak ? open : peak;
		alarm(HANG_SECONDS);
		check_audit_log();
		come_to_rest(most, now);
		alarm(0);
		if (leg == 1) {
			bound_memory(most, now);
			bound_helpers(most, now);
		}
		snprintf(title, sizeof(title), "%ld", leg_end);
		print_counts(title, now);
	}
	alarm(HANG_SECONDS);
	OK(sbx_sandbox_stop(leg_first->sandbox, &err));
	sbx_sandbox_free(leg_first->sandbox);
	end(before, most);
	print_tally(peak);
	ck_assert_int_eq(finished, runs);
}
END_TEST

static void expect_output(sbx_sandbox *sandbox, const char *const *argv, const char *output)
{
	sbx_spec *spec = make_spec(argv);
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;

	OK(sbx_sandbox_transform(sandbox, spec, &env, &err));
	OK(sbx_run(env, &result, &err));
	ck_assert_str_eq(sbx_result_stdout(result, NULL), output);
	ck_assert_int_eq(sbx_result_status(result), 0);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

static bool is_listening(unsigned int port)
{
	const struct sockaddr_in at = {.sin_family = AF_INET,
				       .sin_port = htons((uint16_t)port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const bool is_taken = bind(fd, (const struct sockaddr *)&at, sizeof(at)) < 0;

	close(fd);
	return is_taken;
}

/* Each has a process in the background and a port, and ends in one of three ways. */
START_TEST(sandboxes_at_once)
{
	const long count = variable("SOAK_SANDBOXES", 200);
	struct member {
		sbx_sandbox *sandbox;
		unsigned int port;
	} *all = defer(free, calloc((size_t)count, sizeof(*all)));
	long before[HOLDINGS], most[HOLDINGS], now[HOLDINGS];

	MUST(all && setenv("XDG_STATE_HOME", scratch("state"), 1) == 0);
	write_file("../state/sbx/sandboxes/.lock", "");
	begin("SOAK_SANDBOXES", count, before, most);
	alarm(2 * HANG_SECONDS);
	for (long i = 0; i < count; i++) {
		all[i].sandbox =
			start_live(format("{ports: ['0:3000'], caches: none, env: {set: "
					  "[N=%ld]}, linux: {namespaces: %s, helper: '%s'}}",
					  i, i % 4 ? "auto" : "off", built("libexec/sbx-helper")),
				   i % 3 ? NULL : format("box-%ld", i));
		OK(sbx_sandbox_host_port(all[i].sandbox, 3000, &all[i].port, &err));
		expect_output(all[i].sandbox,
			      ARGV(world.actor, format("f%d", 2000000 * HANG_SECONDS), "x0"), "");
	}
	census_take(&world, now);
	print_counts("started", now);
	for (long i = 0; i < count; i++) {
		ck_assert(is_listening(all[i].port));
		expect_output(all[i].sandbox, SHELL("printf $N"), format("%ld", i));
	}
	for (long i = 0; i < count; i++) {
		if (i % 3 != 2)
			OK(sbx_sandbox_stop(all[i].sandbox, &err));
		sbx_sandbox_free(all[i].sandbox);
	}
	/* The supervisors of the named ones have come to us. Each port ends with its process. */
	while (wait(NULL) > 0)
		;
	end(before, most);
}
END_TEST

int main(int argc, char **argv)
{
	const struct test tests[] = {ONCE(soak), TIMES(commands_of_one_sandbox, LIVE_SETTINGS),
				     ONCE(sandboxes_at_once)};

	/* mallinfo2() counts a thread's cache and each new arena as memory in use. */
	if (argc && !getenv("GLIBC_TUNABLES") &&
	    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=4", 1) ==
		    0)
		execv(argv[0], argv);
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* Each trial has a time limit, in place of Check's for the whole. */
	setenv("CK_TIMEOUT_MULTIPLIER", "0", 1);
	return run_tests(tests, COUNT(tests));
}
