/* SPDX-License-Identifier: MIT */
/* What the benchmarks share. Each starts in its workspace, and exits on any failure. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <sbx.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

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

/* Runs argv, a NULL-terminated list of strings, with posix_spawnp(). It must exit with 0. */
void bench_spawn(void *argv);

/* The same under `denials: MODE` and more policy, on our own streams. It must report that mode. */
void bench_confine(const char *mode, const char *more, const char *const *argv);

/* Runs /bin/true, which must succeed on that back end. */
void bench_run_true(sbx_manager *manager, sbx_backend backend);

/* A manager for the default policy. */
sbx_manager *bench_manager(void);

/* Exits with the error's message, if there is an error. */
void bench_check(const sbx_error *error);

#endif
