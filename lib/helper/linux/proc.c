#include "helper/linux/proc.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/array.h"

bool proc_read_file(pid_t pid, const char *name, struct buf *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
	return buf_add_file(text, path, 1 << 16);
}

static bool read_process(pid_t pid, struct process *process)
{
	enum {
		PARENT = 4,
		TERMINAL = 7,
		THREADS = 20,
		RESIDENT = 24
	}; /* as proc(5) numbers them */
	int64_t fields[RESIDENT + 1] = {0};
	struct buf text = {0};
	/* The program's name comes first, and may itself hold a parenthesis. */
	char *at = proc_read_file(pid, "stat", &text) ? strrchr(text.data, ')') : NULL;
	bool ok = at && strlen(at) > strlen(") S "), alive = ok && at[2] != 'Z';

	for (int i = PARENT; ok && i <= RESIDENT; i++)
		fields[i] = strtoll(i == PARENT ? at + strlen(") S") : at, &at, 10);
	*process = (struct process){pid,
				    (pid_t)fields[PARENT],
				    (uint32_t)fields[TERMINAL],
				    fields[THREADS],
				    fields[RESIDENT],
				    alive || fields[THREADS] > 1,
				    false};
	buf_clear(&text);
	return ok;
}

pid_t proc_leader(pid_t thread)
{
	struct buf text = {0};
	const char *at =
		proc_read_file(thread, "status", &text) ? strstr(buf_text(&text), "\nTgid:") : NULL;
	pid_t leader = at ? (pid_t)strtol(at + strlen("\nTgid:"), NULL, 10) : thread;

	buf_clear(&text);
	return leader;
}

dev_t proc_terminal(pid_t pid)
{
	struct process process;

	return read_process(pid, &process) ? process.terminal : 0;
}

static int by_pid(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static size_t list_processes(struct process **list)
{
	DIR *dir = opendir("/proc");
	const struct dirent *entry;
	size_t count = 0;

	*list = NULL;
	while (dir && (entry = readdir(dir))) {
		struct process process, *grown;

		if (entry->d_name[0] < '1' || entry->d_name[0] > '9' ||
		    !read_process((pid_t)strtol(entry->d_name, NULL, 10), &process))
			continue;
		grown = array_grow(*list, count, sizeof(process));
		if (!grown)
			break;
		*list = grown;
		grown[count++] = process;
	}
	if (dir)
		closedir(dir);
	if (count)
		qsort(*list, count, sizeof(**list), by_pid);
	return count;
}

size_t proc_list_tree(struct process **tree)
{
	const pid_t self = getpid();
	size_t count = list_processes(tree), kept = 0;
	struct process *list = *tree;

	for (bool grew = true; grew;) {
		grew = false;
		for (size_t i = 0; i < count; i++) {
			const struct process key = {.pid = list[i].parent};
			const struct process *parent =
				bsearch(&key, list, count, sizeof(key), by_pid);

			if (!list[i].ours && (key.pid == self || (parent && parent->ours)))
				list[i].ours = grew = true;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (list[i].ours)
			list[kept++] = list[i];
	return kept;
}
