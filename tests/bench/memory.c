/* SPDX-License-Identifier: MIT */
/*
 * The peak resident memory of the helper's processes, read from /proc while the command waits.
 * getrusage() would mix in the command's, and the host's from before the exec.
 */
#include "harness.h"

#include <dirent.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct usage {
	long processes;
	long largest_kb;
	long total_kb;
};

/* The number after a label in /proc/PID/status, or -1. */
static long status_field(long pid, const char *label)
{
	char text[256];
	long value = -1;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%ld/status", pid);
	file = fopen(text, "re");
	if (!file)
		return -1;
	while (value < 0 && fgets(text, sizeof(text), file)) {
		if (strncmp(text, label, strlen(label)) == 0)
			value = strtol(text + strlen(label), NULL, 10);
	}
	fclose(file);
	return value;
}

/* Of our descendants, all but the command have children. Returns whether parent has any. */
static bool add_helpers_below(long parent, struct usage *usage)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	bool found = false;

	if (!proc)
		err(EXIT_FAILURE, "/proc");
	while ((entry = readdir(proc))) {
		long pid = strtol(entry->d_name, NULL, 10), kb;

		if (pid <= 0 || status_field(pid, "PPid:") != parent)
			continue;
		found = true;
		if (!add_helpers_below(pid, usage))
			continue;
		kb = status_field(pid, "VmHWM:");
		if (kb < 0)
			errx(EXIT_FAILURE, "process %ld reports no peak memory", pid);
		usage->processes++;
		usage->total_kb += kb;
		if (kb > usage->largest_kb)
			usage->largest_kb = kb;
	}
	closedir(proc);
	return found;
}

int main(void)
{
	static const char *const argv[] = {"sh", "-c", "echo >written; echo; read -r line", NULL};
	sbx_manager *manager = bench_manager();
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_process *process = NULL;
	sbx_error *error = NULL;
	struct usage usage = {0};
	char ready;

	if (sbx_spec_new(argv, &spec, &error) || sbx_spec_set_timeout(spec, 60000, &error) ||
	    sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_PIPE, &error) ||
	    sbx_transform(manager, spec, &env, &error) || sbx_spawn(env, &process, &error))
		bench_check(error);
	if (read(sbx_process_stream_fd(process, SBX_STDOUT), &ready, 1) != 1)
		errx(EXIT_FAILURE, "the command did not start");
	add_helpers_below(getpid(), &usage);
	if (!usage.processes)
		errx(EXIT_FAILURE, "found no helper process");
	printf("\nPeak resident memory of the helper\n"
	       "  processes: %ld, largest: %ld KiB, sum: %ld KiB\n",
	       usage.processes, usage.largest_kb, usage.total_kb);

	sbx_process_free(process);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	sbx_manager_free(manager);
	return 0;
}
