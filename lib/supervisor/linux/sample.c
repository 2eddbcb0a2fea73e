/* Measuring the sandbox's processes against the limits that no cgroup holds. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "supervisor/run.h"

static int64_t kb_after(const struct buf *text, const char *label)
{
	const char *at = strstr(buf_text(text), label);

	return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

static bool read_rollup(pid_t tid, void *text)
{
	return proc_read_file(tid, "smaps_rollup", text);
}

/* Pages that processes share count once, and those that a file could give back not at all. */
static int64_t exact_kb(const struct process *members, size_t count, int64_t shm_kb,
			int64_t page_kb)
{
	int64_t own = 0, shared = 0;

	for (size_t i = 0; i < count; i++) {
		const struct process *process = &members[i];
		AUTO_BUF text = {0};

		/* A process whose first thread has exited shows its memory only through another. */
		if (!(process->resident && read_rollup(process->pid, &text)) &&
		    !(process->threads > 1 && task_find_thread(process->pid, read_rollup, &text)) &&
		    errno == EACCES)
			own += process->resident * page_kb;
		own += kb_after(&text, "Pss_Anon:") + kb_after(&text, "SwapPss:");
		shared += kb_after(&text, "Pss_Shmem:");
	}
	return own + MAX(shared, shm_kb);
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
	/* The exact figure walks page tables, so it is taken only if it could be a new peak. */
	return most_kb + shm_kb > peak_kb || hidden ? exact_kb(members, count, shm_kb, page_kb) : 0;
}

void platform_sample(const struct run *run, int64_t limits, struct tree_usage *usage)
{
	struct process *members;
	size_t count = proc_list_tree(&run->processes, &members);
	int64_t threads = 0;

	for (size_t i = 0; i < count; i++)
		threads += members[i].threads;
	if (limits & BIT(GUARANTEE_PROCESSES) && (!count || threads > run_most_processes(run)))
		usage->hit = GUARANTEE_PROCESSES;
	if (limits & BIT(GUARANTEE_MEMORY)) {
		const int64_t kb = memory_kb(run, members, count, usage->peak_kb);

		usage->peak_kb = MAX(usage->peak_kb, kb);
		if (!count || kb > run->plan.memory / 1024)
			usage->hit = GUARANTEE_MEMORY;
	}
	free(members);
}
