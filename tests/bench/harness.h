/* SPDX-License-Identifier: MIT */
/* What the benchmarks share. Each starts in its workspace, and exits on any failure. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <sbx.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SHELL(script) ((const char *[]){"/bin/sh", "-c", (script), NULL})

struct contender {
	const char *name;
	void (*run)(void *context); /* one sample */
	void *context;
	void (*reset)(void); /* if set, runs before each sample, and is not timed */
	/* Medians, set by bench_compare(). */
	double wall_ms;
	double cpu_ms;
};

/*
 * Samples the contenders in turn, and prints their medians with ratios to the first.
 * $BENCH_ROUNDS overrides rounds. Every process that a sample starts must end by itself.
 */
void bench_compare(const char *title, struct contender *contenders, size_t count, size_t rounds);

/* While set, a sample does not wait for our children, whose CPU time it then leaves out. */
void bench_keep_children(bool keep);

/* Runs argv, a NULL-terminated list of strings, with posix_spawnp(). It must exit with 0. */
void bench_spawn(void *argv);

/* The same under `denials: MODE` and more policy, on our own streams. It must report that mode. */
void bench_confine(const char *mode, const char *more, const char *const *argv);

/* Runs /bin/true, which must succeed on that back end. */
void bench_run_true(sbx_manager *manager, sbx_backend backend);

/* The policy is YAML. */
sbx_manager *bench_manager(const char *text);

/* For bench_spawn(): /bin/true in bubblewrap's nearest equivalent of the default policy. */
void *bench_bubblewrap(void);

/* Makes the folder "home" the home folder, and enters a new repository in "project". */
void bench_enter_project(void);

/* Makes src, where `make UNITS=PATTERN` builds those of its nine C files into ../out. */
void bench_make_sources(void);

/* Makes 100,000 small files, in folders that are named by numbers. */
void bench_make_files(void);

/* The number after a label at the start of a line, or -1. */
long bench_proc_number(const char *path, const char *label);

/* Ours, and that of every descendant that has been reaped. */
double bench_cpu_ms(void);

/* With $BENCH_ROUNDS at 1 a benchmark only shows that it works, and so does less in a round. */
bool bench_is_brief(void);

/* Exits with the error's message, if there is an error. */
void bench_check(const sbx_error *error);

#endif
