/* SPDX-License-Identifier: MIT */
/* What observer and broker cost: a C build makes few trapped calls, and tar makes many. */
#include "harness.h"

static const char make_archive[] =
	"set -e\n"
	"for folder in $(seq 100); do\n"
	"  mkdir -p src/files/$folder\n"
	"  for file in $(seq 100); do echo $file >src/files/$folder/$file; done\n"
	"done\n"
	"tar -C src -cf src/files.tar files; rm -r src/files\n";

static void run_inferring(void *argv)
{
	bench_confine("infer", "", argv);
}

static void run_observing(void *argv)
{
	bench_confine("observe", "", argv);
}

static void run_on_older_landlock(void *argv)
{
	bench_confine("observe", "linux: {landlock_abi: 4}", argv);
}

static void run_without_namespaces(void *argv)
{
	bench_confine("observe", "linux: {namespaces: off}", argv);
}

static void run_with_neither(void *argv)
{
	bench_confine("observe", "linux: {namespaces: off, landlock_abi: 4}", argv);
}

static void empty_output(void)
{
	bench_spawn(SHELL("rm -rf out && mkdir out"));
}

static void compare(const char *title, const char **argv)
{
	struct contender contenders[] = {
		{.name = "unconfined", .run = bench_spawn},
		{.name = "inferred", .run = run_inferring},
		{.name = "observed", .run = run_observing},
		{.name = "ABI 4", .run = run_on_older_landlock},
		{.name = "no namespaces", .run = run_without_namespaces},
		{.name = "both", .run = run_with_neither},
	};

	for (size_t i = 0; i < COUNT(contenders); i++) {
		contenders[i].context = argv;
		contenders[i].reset = empty_output;
	}
	bench_compare(title, contenders, COUNT(contenders), 21);
}

static void run_beside_launch(void *argv)
{
	bench_spawn(argv);
	run_observing(SHELL(":"));
}

/* Rounds have to be short for the machine to hold its speed, so both sides pay for a launch. */
static void compare_short_builds(void)
{
	const char **argv = SHELL("MAKEFLAGS= exec make -s -j2 -C src 'UNITS=*[n12]'");
	struct contender contenders[] = {
		{"unconfined", run_beside_launch, argv, .reset = empty_output},
		{"observed", run_observing, argv, .reset = empty_output},
	};

	bench_compare("A C build of 3 files, with a launch on both sides", contenders,
		      COUNT(contenders), 301);
}

int main(void)
{
	bench_make_sources();
	/* Under `make bench`, the outer make's flags and job server must not reach this one. */
	compare("A C build of 9 files, make -j2",
		SHELL("MAKEFLAGS= exec make -s -j2 -C src 'UNITS=*'"));
	compare_short_builds();
	bench_spawn(SHELL(make_archive));
	compare("Unpacking 10,000 small files", SHELL("exec tar -C out -xf src/files.tar"));
	bench_spawn(SHELL("rm -r src out"));
	return 0;
}
