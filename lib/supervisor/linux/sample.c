/* Measuring the tree against the limits that no cgroup holds. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "supervisor/platform.h"

static int64_t kb_after(const struct buf *text, const char *label)
{
	const char *at = strstr(buf_text(text), label);

	return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

/* A process whose first thread has exited shows its memory only through another. */
static bool read_rollup(const struct process *process, struct buf *text)
{
	const struct dirent *entry;
	bool ok = process->resident && proc_read_file(process->pid, "smaps_rollup", text);
	char path[32];
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/task", (int)process->pid);
	dir = ok || process->threads < 2 ? NULL : opendir(path);
	while (dir && !ok && (entry = readdir(dir)))
		ok = proc_read_file((pid_t)strtol(entry->d_name, NULL, 10), "smaps_rollup", text);
	if (dir)
		closedir(dir);
	return ok;
}

/* Pages that processes share count once, and those that a file could give back not at all. */
static int64_t exact_kb(const struct process *members, size_t count, int64_t shm_kb,
			int64_t page_kb)
{
	int64_t own = 0, shared = 0;

	for (size_t i = 0; i < count; i++) {
		struct buf text = {0};

		if (!read_rollup(&members[i], &text) && errno == EACCES)
			own += members[i].resident * page_kb;
		own += kb_after(&text, "Pss_Anon:") + kb_after(&text, "SwapPss:");
		shared += kb_after(&text, "Pss_Shmem:");
		buf_clear(&text);
	}
	return own + (shared > shm_kb ? shared : shm_kb);
}

static int64_t memory_kb(const struct run *run, const struct process *members, size_t count,
			 int64_t peak_kb)
{
	const int64_t page_kb = sysconf(_SC_PAGESIZE) / 1024;
	int64_t shm_kb = 0, most_kb = 0;
	struct statvfs dev;
	bool hidden = false;

	/* Our own /dev holds nothing but the files of /dev/shm. */
	if (run->plan.access.namespaces && statvfs("/dev", &dev) == 0)
		shm_kb = (int64_t)((dev.f_blocks - dev.f_bfree) * dev.f_frsize / 1024);
	for (size_t i = 0; i < count; i++) {
		most_kb += members[i].resident * page_kb;
		hidden |= members[i].alive && !members[i].resident;
	}
	/*
	 * The exact figure walks page tables, so it is only worth taking if it could be a
	 * record.
	 */
	return most_kb + shm_kb > peak_kb || hidden ? exact_kb(members, count, shm_kb, page_kb) : 0;
}

void platform_sample_tree(const struct run *run, int64_t limits, struct tree_usage *usage)
{
	struct process *members;
	size_t count = proc_list_tree(&members);
	int64_t threads = 0, kb;

	for (size_t i = 0; i < count; i++)
		threads += members[i].threads;
	if (limits & BIT(GUARANTEE_PROCESSES) && (!count || threads > run->plan.processes))
		usage->hit = GUARANTEE_PROCESSES;
	if (limits & BIT(GUARANTEE_MEMORY)) {
		kb = memory_kb(run, members, count, usage->peak_kb);
		if (kb > usage->peak_kb)
			usage->peak_kb = kb;
		if (!count || kb > run->plan.memory / 1024)
			usage->hit = GUARANTEE_MEMORY;
	}
	free(members);
}
