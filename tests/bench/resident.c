/* SPDX-License-Identifier: MIT */
/* Launches through a resident helper: with pauses between them, and back to back. */
#include "harness.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RESIDENT "linux: {resident: true}"

enum {
	PAUSE_US = 10000,
	SETTLE_US = 100000,
	MOST_THREADS = 8,
	BATCH = 200
};

static const char *true_argv[] = {"/bin/true", NULL};
static size_t paced_launches;

static void pause_briefly(void)
{
	usleep(PAUSE_US);
}

static void run_paced(void *manager)
{
	bench_run_true(manager, SBX_BACKEND_SECCOMP);
	paced_launches++;
}

static void compare_paced(void)
{
	sbx_manager *manager = bench_manager(RESIDENT);
	struct contender contenders[] = {
		{.name = "posix_spawn",
		 .run = bench_spawn,
		 .context = true_argv,
		 .reset = pause_briefly},
		{.name = "resident", .run = run_paced, .context = manager, .reset = pause_briefly},
	};
	double before;

	bench_keep_children(true);
	bench_compare("Launch of /bin/true, 10 ms apart", contenders, COUNT(contenders), 500);
	bench_keep_children(false);
	before = bench_cpu_ms();
	sbx_manager_free(manager);
	printf("  with its helper's, a resident launch takes %.3f ms of CPU time\n",
	       contenders[1].cpu_ms + (bench_cpu_ms() - before) / (double)paced_launches);
}

struct batch {
	const char *policy; /* NULL for bubblewrap */
	size_t threads;
	sbx_manager *manager;
	atomic_int left;
};

static void *work(void *context)
{
	struct batch *batch = context;

	while (batch->left-- > 0) {
		if (batch->manager)
			bench_run_true(batch->manager, SBX_BACKEND_SECCOMP);
		else
			bench_spawn(bench_bubblewrap());
	}
	return NULL;
}

static int batch_size(void)
{
	return bench_is_brief() ? 2 * MOST_THREADS : BATCH;
}

/* The manager is made and freed on the clock, so that none of its helper's work is left out. */
static void run_batch(void *context)
{
	struct batch *batch = context;
	pthread_t threads[MOST_THREADS];

	batch->left = batch_size();
	batch->manager = batch->policy ? bench_manager(batch->policy) : NULL;
	for (size_t i = 0; i < batch->threads; i++)
		if ((errno = pthread_create(&threads[i], NULL, work, batch)))
			err(EXIT_FAILURE, "start a thread");
	for (size_t i = 0; i < batch->threads; i++)
		pthread_join(threads[i], NULL);
	sbx_manager_free(batch->manager);
}

/* The kernel takes network namespaces down later, in threads of its own. */
static void settle(void)
{
	usleep(SETTLE_US);
}

static void compare_batches(size_t threads)
{
	struct batch batches[] = {{.threads = threads},
				  {.policy = "{}", .threads = threads},
				  {.policy = RESIDENT, .threads = threads}};
	struct contender contenders[] = {
		{.name = "bubblewrap", .run = run_batch, .context = &batches[0], .reset = settle},
		{.name = "one-shot", .run = run_batch, .context = &batches[1], .reset = settle},
		{.name = "resident", .run = run_batch, .context = &batches[2], .reset = settle},
	};
	char title[80];

	snprintf(title, sizeof(title), "%d launches back to back, threads: %zu", batch_size(),
		 threads);
	bench_compare(title, contenders, COUNT(contenders), 7);
	for (const struct contender *one = contenders; one < contenders + COUNT(contenders); one++)
		printf("  %-14s %4.0f a second, %.2f times bubblewrap's; %.2f ms of CPU time "
		       "each\n",
		       one->name, batch_size() * 1e3 / one->wall_ms,
		       contenders->wall_ms / one->wall_ms, one->cpu_ms / batch_size());
}

int main(void)
{
	bench_bubblewrap();
	compare_paced();
	compare_batches(1);
	compare_batches(MOST_THREADS);
	return 0;
}
