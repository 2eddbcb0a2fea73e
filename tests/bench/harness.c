/* SPDX-License-Identifier: MIT */
#include "harness.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS_PER_WARM_UP 25

static double clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static bool keeps_children;

void bench_keep_children(bool keep)
{
	keeps_children = keep;
}

double bench_cpu_ms(void)
{
	struct rusage children;

	getrusage(RUSAGE_CHILDREN, &children);
	return clock_ms(CLOCK_PROCESS_CPUTIME_ID) +
	       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1e3 +
	       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e3;
}

static void sample(const struct contender *contender, double *wall, double *cpu)
{
	double cpu_before = bench_cpu_ms();
	double wall_before = clock_ms(CLOCK_MONOTONIC);

	contender->run(contender->context);
	*wall = clock_ms(CLOCK_MONOTONIC) - wall_before;
	/* A process left to finish alone is charged to this sample, and cannot slow the next. */
	while (!keeps_children && wait(NULL) > 0)
		;
	*cpu = bench_cpu_ms() - cpu_before;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double percentile(double *samples, size_t count, size_t percent)
{
	qsort(samples, count, sizeof(*samples), compare_doubles);
	return samples[count * percent / 100];
}

static size_t rounds_wanted(size_t fallback)
{
	const char *text = getenv("BENCH_ROUNDS");
	char *end;
	long rounds;

	if (!text)
		return fallback;
	rounds = strtol(text, &end, 10);
	if (*end || rounds < 1 || rounds > 1000000)
		errx(EXIT_FAILURE, "BENCH_ROUNDS must be from 1 to 1000000");
	return rounds;
}

bool bench_is_brief(void)
{
	return rounds_wanted(0) == 1;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(EXIT_FAILURE, "calloc");
	return memory;
}

/* Contender i's samples start at i * rounds. */
static void measure(const struct contender *contenders, size_t count, size_t rounds, double *wall,
		    double *cpu)
{
	size_t *order = allocate(count, sizeof(*order));
	size_t warm_up = bench_is_brief() ? 0 : rounds / ROUNDS_PER_WARM_UP + 1;
	unsigned short seed[3] = {0};

	/* Adopt orphans, so that sample() can wait for them. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1))
		err(EXIT_FAILURE, "become a subreaper");
	for (size_t round = 0; round < warm_up + rounds; round++) {
		size_t slot = round < warm_up ? 0 : round - warm_up;

		/* Shuffled, so that no contender always meets another's deferred kernel work. */
		for (size_t i = 0; i < count; i++) {
			size_t other = nrand48(seed) % (i + 1);

			order[i] = order[other];
			order[other] = i;
		}
		for (size_t i = 0; i < count; i++) {
			size_t at = order[i] * rounds + slot;

			if (contenders[order[i]].reset)
				contenders[order[i]].reset();
			sample(&contenders[order[i]], &wall[at], &cpu[at]);
		}
	}
	free(order);
}

/*
 * The median of each round's own ratio, which the machine's drift does not reach, and the ranks
 * between which the true median lies with 95% confidence.
 */
static void print_paired(const double *wall, const double *first, size_t rounds)
{
	double *ratios = allocate(rounds, sizeof(*ratios));
	size_t reach = 0;

	for (size_t i = 0; i < rounds; i++)
		ratios[i] = wall[i] / first[i];
	while (reach * reach < rounds && reach < (rounds - 1) / 2)
		reach++;
	printf(" %8.3f", percentile(ratios, rounds, 50));
	printf(" (%.3f to %.3f)\n", ratios[rounds / 2 - reach], ratios[rounds / 2 + reach]);
	free(ratios);
}

void bench_compare(const char *title, struct contender *contenders, size_t count, size_t rounds)
{
	double *wall, *cpu, *sorted;

	rounds = rounds_wanted(rounds);
	wall = allocate(count * rounds, sizeof(*wall));
	cpu = allocate(count * rounds, sizeof(*cpu));
	sorted = allocate(rounds, sizeof(*sorted));
	measure(contenders, count, rounds, wall, cpu);

	printf("\n%s, %zu rounds\n", title, rounds);
	printf("  %-14s %10s %8s %8s %8s %8s\n", "", "median ms", "ratio", "p90 ms", "CPU ms",
	       "paired");
	for (size_t i = 0; i < count; i++) {
		struct contender *contender = &contenders[i];

		memcpy(sorted, wall + i * rounds, rounds * sizeof(*sorted));
		contender->wall_ms = percentile(sorted, rounds, 50);
		contender->cpu_ms = percentile(cpu + i * rounds, rounds, 50);
		printf("  %-14s %10.3f %8.2f %8.3f %8.3f", contender->name, contender->wall_ms,
		       contender->wall_ms / contenders[0].wall_ms, percentile(sorted, rounds, 90),
		       contender->cpu_ms);
		print_paired(wall + i * rounds, wall, rounds);
	}
	free(sorted);
	free(wall);
	free(cpu);
}

void bench_spawn(void *argv)
{
	char *const *words = argv;
	int status;
	pid_t pid;

	errno = posix_spawnp(&pid, words[0], NULL, NULL, words, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		err(EXIT_FAILURE, "%s", words[0]);
	if (status)
		errx(EXIT_FAILURE, "%s failed", words[0]);
}

void bench_confine(const char *mode, const char *more, const char *const *argv)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_spec *spec = NULL;
	sbx_result *result = NULL;
	sbx_error *error = NULL;

	if (sbx_policy_parse(more, &policy, &error) ||
	    sbx_policy_set(policy, "denials", mode, &error) ||
	    sbx_manager_new(policy, &manager, &error) || sbx_spec_new(argv, &spec, &error) ||
	    sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_INHERIT, &error) ||
	    sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_INHERIT, &error) ||
	    sbx_run_escalating(manager, spec, &result, &error))
		bench_check(error);
	if (sbx_result_status(result) != 0 ||
	    sbx_result_denials_observed(result) != (strcmp(mode, "observe") == 0))
		errx(EXIT_FAILURE, "%s failed, or did not run under denials: %s", argv[0], mode);
	sbx_result_free(result);
	sbx_spec_free(spec);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
}

void bench_run_true(sbx_manager *manager, sbx_backend backend)
{
	static const char *const true_argv[] = {"/bin/true", NULL};
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *error = NULL;

	if (sbx_spec_new(true_argv, &spec, &error) || sbx_transform(manager, spec, &env, &error) ||
	    sbx_run(env, &result, &error))
		bench_check(error);
	if (sbx_result_status(result) != 0 || sbx_result_backend(result) != backend)
		errx(EXIT_FAILURE, "%s failed, or was not confined", true_argv[0]);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

sbx_manager *bench_manager(const char *text)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_error *error = NULL;

	if (sbx_policy_parse(text, &policy, &error) || sbx_manager_new(policy, &manager, &error))
		bench_check(error);
	sbx_policy_free(policy);
	return manager;
}

void *bench_bubblewrap(void)
{
	static char workspace[PATH_MAX], git[PATH_MAX];
	/* clang-format off */
	static const char *argv[] = {
		"/usr/bin/bwrap", "--unshare-all", "--die-with-parent",
		"--ro-bind", "/", "/",
		"--dev", "/dev",
		"--proc", "/proc",
		"--bind", "/tmp", "/tmp",
		"--bind", workspace, workspace,
		"--ro-bind", git, git,
		"/bin/true", NULL,
	};
	/* clang-format on */

	if (!*git && (!realpath(".", workspace) || !realpath(".git", git)))
		err(EXIT_FAILURE, "the current directory must be a git repository");
	return argv;
}

long bench_proc_number(const char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	char text[256];
	long value = -1;

	while (file && value < 0 && fgets(text, sizeof(text), file))
		if (strncmp(text, label, strlen(label)) == 0)
			value = strtol(text + strlen(label), NULL, 10);
	if (file)
		fclose(file);
	return value;
}

void bench_check(const sbx_error *error)
{
	if (error)
		errx(EXIT_FAILURE, "%s", sbx_error_message(error));
}

void bench_enter_project(void)
{
	char *home = realpath("home", NULL);

	if (!home || setenv("HOME", home, 1) < 0 || unsetenv("XDG_STATE_HOME") < 0 ||
	    chdir("project") < 0)
		err(EXIT_FAILURE, "enter the project");
	free(home);
	bench_spawn(SHELL("git init --quiet"));
}

void bench_make_sources(void)
{
	static const char script[] =
		"set -e; mkdir src; cd src\n"
		"for unit in $(seq 8); do\n"
		"  printf '#include <%s.h>\\n' stdio stdlib string >unit$unit.c\n"
		"  for step in $(seq 20); do\n"
		"    echo \"int f${unit}_$step(const char *s, int n) { int sum = 0;\"\n"
		"    echo \"for (int i = 0; i < n; i++) sum += atoi(s + i % $step) * "
		"(int)strlen(s);\"\n"
		"    echo 'return printf(\"%d\", sum); }'\n"
		"  done >>unit$unit.c\n"
		"done\n"
		"echo 'int main(void) { return 0; }' >main.c\n"
		"printf '%s\\n\\t%s\\n' >Makefile \\\n"
		"  '../out/program: $(patsubst %.c,../out/%.o,$(wildcard $(UNITS).c))' 'cc -o $@ "
		"$^' \\\n"
		"  '../out/%.o: %.c' 'cc -O2 -c -o $@ $<'\n";

	bench_spawn(SHELL(script));
}

void bench_make_files(void)
{
	static const char script[] = "for folder in $(seq $0); do\n"
				     "  mkdir $folder; (cd $folder; seq 100 | split -l 1 -a 3)\n"
				     "done\n";

	bench_spawn(
		(const char *[]){"/bin/sh", "-ec", script, bench_is_brief() ? "10" : "1000", NULL});
}
