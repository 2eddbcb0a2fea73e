/* SPDX-License-Identifier: MIT */
/*
 * What the helper's processes hold, and what they use while idle, read from /proc. getrusage()
 * would mix in the command's, and the host's from before the exec.
 */
#include "harness.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	CROWD = 1000
};

struct usage {
	long processes;
	long largest_kb, peaks_kb;
	long proportional_kb; /* negative if some process hides it */
	long cpu_ns;
};

static long number(long pid, const char *file, const char *label)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%ld/%s", pid, file);
	return bench_proc_number(path, label);
}

static void add(long pid, struct usage *usage)
{
	const long peak_kb = number(pid, "status", "VmHWM:"),
		   share_kb = number(pid, "smaps_rollup", "Pss:");

	usage->processes++;
	usage->peaks_kb += peak_kb;
	usage->largest_kb = peak_kb > usage->largest_kb ? peak_kb : usage->largest_kb;
	usage->proportional_kb =
		share_kb < 0 || usage->proportional_kb < 0 ? -1 : usage->proportional_kb + share_kb;
	usage->cpu_ns += number(pid, "schedstat", "");
}

/* Of our descendants, only the commands have no child. Returns whether parent has any. */
static bool add_below(long parent, bool with_commands, struct usage *usage)
{
	char path[64], *word = NULL;
	bool found = false;
	size_t size = 0;
	FILE *children;

	snprintf(path, sizeof(path), "/proc/%ld/task/%ld/children", parent, parent);
	children = fopen(path, "re");
	while (children && getdelim(&word, &size, ' ', children) > 0) {
		const long pid = strtol(word, NULL, 10);

		found = true;
		if (add_below(pid, with_commands, usage) || with_commands)
			add(pid, usage);
	}
	free(word);
	if (children)
		fclose(children);
	return found;
}

static struct usage measure(bool with_commands)
{
	struct usage usage = {0};

	add_below(getpid(), with_commands, &usage);
	if (!usage.processes)
		errx(EXIT_FAILURE, "found no helper process");
	return usage;
}

/* A shell that has made an observed call, and waits for its input. */
static sbx_process *start_shell(sbx_manager *manager)
{
	static const char *const argv[] = {"sh", "-c", "echo >written; echo; read -r line", NULL};
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_process *process = NULL;
	sbx_error *error = NULL;
	char ready;

	if (sbx_spec_new(argv, &spec, &error) || sbx_spec_set_timeout(spec, 300000, &error) ||
	    sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_PIPE, &error) ||
	    sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &error) ||
	    sbx_transform(manager, spec, &env, &error) || sbx_spawn(env, &process, &error))
		bench_check(error);
	if (read(sbx_process_stream_fd(process, SBX_STDOUT), &ready, 1) != 1)
		errx(EXIT_FAILURE, "the command did not start");
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return process;
}

static void report_one(void)
{
	sbx_manager *manager = bench_manager("{}");
	sbx_process *process = start_shell(manager);
	const struct usage usage = measure(false);

	printf("\nPeak resident memory of the helper\n"
	       "  processes: %ld, largest: %ld KiB, sum: %ld KiB\n",
	       usage.processes, usage.largest_kb, usage.peaks_kb);
	sbx_process_free(process);
	sbx_manager_free(manager);
}

static void report_crowd(const char *name, const char *policy)
{
	static sbx_process *processes[CROWD];
	const long count = bench_is_brief() ? 20 : CROWD;
	const long available_kb = bench_proc_number("/proc/meminfo", "MemAvailable:");
	sbx_manager *manager = bench_manager(policy);
	struct usage usage;

	for (long i = 0; i < count; i++)
		processes[i] = start_shell(manager);
	usage = measure(true);
	printf("\n%ld %s sandboxes at once, each with a shell\n", count, name);
	if (usage.proportional_kb < 0)
		printf("  proportional memory: only root may read it\n");
	else
		printf("  proportional memory: %ld KiB each\n", usage.proportional_kb / count);
	printf("  fall in the machine's available memory: %ld KiB each\n",
	       (available_kb - bench_proc_number("/proc/meminfo", "MemAvailable:")) / count);
	for (long i = 0; i < count; i++)
		sbx_process_free(processes[i]);
	sbx_manager_free(manager);
	sleep(!bench_is_brief() * 10); /* for the kernel to give its share back */
}

static void report_idle(void)
{
	sbx_manager *manager = bench_manager("linux: {resident: true}");
	struct usage before;

	bench_run_true(manager, SBX_BACKEND_SECCOMP);
	usleep(500000);
	before = measure(true);
	sleep(1);
	printf("\nAn idle resident helper\n  processes: %ld, CPU time in a second: %ld ns\n",
	       before.processes, measure(true).cpu_ns - before.cpu_ns);
	sbx_manager_free(manager);
}

int main(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
		err(EXIT_FAILURE, "raise the limit on open files");
	report_one();
	report_idle();
	report_crowd("one-shot", "{}");
	report_crowd("resident", "linux: {resident: true}");
	return 0;
}
