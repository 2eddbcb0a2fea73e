/* SPDX-License-Identifier: MIT */
/* What `changes: record` and `changes: stage` add to a launch and to a C build. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

enum {
	DIRECT,
	RECORD,
	STAGE,
	SETTINGS
};

static const char *const names[SETTINGS] = {"direct", "record", "stage"};
static sbx_manager *managers[SETTINGS];
static const char *const *build_argv;
/* The set that the last build left, and the manager that made it. */
static sbx_result *last_result;
static sbx_manager *last_manager;

static void launch(void *manager)
{
	bench_run_true(manager, SBX_BACKEND_SECCOMP);
}

static void build(void *manager)
{
	sbx_spec *spec = NULL;
	sbx_error *error = NULL;

	if (sbx_spec_new(build_argv, &spec, &error) ||
	    sbx_run_escalating(manager, spec, &last_result, &error))
		bench_check(error);
	if (sbx_result_status(last_result) != 0 ||
	    !sbx_result_changes_id(last_result) != (manager == managers[DIRECT]))
		errx(EXIT_FAILURE, "the build failed, or left no change set: %s",
		     sbx_result_stderr(last_result, NULL));
	last_manager = manager;
	sbx_spec_free(spec);
}

/* Staged sets would pile up. Recorded ones stay, so that the clock sees what limits them. */
static void drop_staged_set(void)
{
	sbx_changes *changes = NULL;
	sbx_error *error = NULL;

	if (last_result && last_manager == managers[STAGE] &&
	    (sbx_changes_open(last_manager, sbx_result_changes_id(last_result), &changes, &error) ||
	     sbx_changes_drop(changes, &error)))
		bench_check(error);
	sbx_changes_free(changes);
	sbx_result_free(last_result);
	last_result = NULL;
}

static void compare(const char *title, void (*run)(void *), size_t rounds)
{
	struct contender contenders[SETTINGS];

	for (size_t i = 0; i < SETTINGS; i++)
		contenders[i] =
			(struct contender){names[i], run, managers[i], .reset = drop_staged_set};
	bench_compare(title, contenders, SETTINGS, rounds);
	drop_staged_set();
	if (run == launch)
		printf("  record adds %.2f ms, and stage %.2f ms; the target is 1 ms\n",
		       contenders[RECORD].wall_ms - contenders[DIRECT].wall_ms,
		       contenders[STAGE].wall_ms - contenders[DIRECT].wall_ms);
}

/* With -B each build replaces the files of the one before, which record then has to keep. */
static void compare_builds(const char *title, const char *units, size_t rounds)
{
	const char *argv[] = {"env", "MAKEFLAGS=", "make", "-sB", "-j2", "-C", "src", units, NULL};

	build_argv = argv;
	bench_spawn((void *)argv);
	compare(title, build, rounds);
	build_argv = NULL;
}

int main(void)
{
	bench_spawn(SHELL("mkdir home project project/out"));
	bench_enter_project();
	managers[DIRECT] = bench_manager("changes: direct");
	managers[RECORD] = bench_manager("changes: record");
	managers[STAGE] = bench_manager("changes: stage");

	bench_make_sources();
	compare("Launch with change sets, in a small workspace", launch, 300);
	compare_builds("A C build of 9 files with change sets", "UNITS=*", 21);
	compare_builds("A C build of 3 files with change sets", "UNITS=*[n12]", 61);
	bench_make_files();
	/* Otherwise the kernel writes them out during the rounds. */
	bench_spawn(SHELL("sync -f ."));
	compare("Launch with change sets, among 100,000 files", launch, 300);

	for (size_t i = 0; i < SETTINGS; i++)
		sbx_manager_free(managers[i]);
	bench_spawn(SHELL("cd .. && chmod -R u+rwX home && rm -rf project home"));
	return 0;
}
