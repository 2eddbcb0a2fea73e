/* Descriptors and process trees on Linux. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/platform.h"
#include "util/array.h"

struct process {
	pid_t pid;
	pid_t parent;
	bool alive;
	bool ours;
};

bool platform_close_from(int first)
{
	const struct dirent *entry;
	DIR *dir;

	if (syscall(SYS_close_range, first, ~0U, 0) == 0)
		return true;
	dir = opendir("/proc/self/fd");
	if (!dir)
		return false;
	while ((entry = readdir(dir))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd >= first && fd != dirfd(dir))
			close(fd);
	}
	return closedir(dir) == 0;
}

void platform_adopt_orphans(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
}

void platform_die_with_parent(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

static bool read_process(const char *name, struct process *process)
{
	char path[sizeof("/proc//stat") + NAME_MAX];
	struct buf text = {0};
	const char *field;

	snprintf(path, sizeof(path), "/proc/%s/stat", name);
	/* The program's name comes first, and may itself hold a parenthesis. */
	field = buf_add_file(&text, path, 4096) ? strrchr(text.data, ')') : NULL;
	if (field && strlen(field) < strlen(") S 1"))
		field = NULL;
	if (field)
		*process = (struct process){.pid = (pid_t)strtol(name, NULL, 10),
					    .parent = (pid_t)strtol(field + 4, NULL, 10),
					    .alive = field[2] != 'Z'};
	buf_clear(&text);
	return field;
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
		    !read_process(entry->d_name, &process))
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

int64_t platform_signal_tree(int number)
{
	const pid_t self = getpid();
	struct process *list;
	size_t count = list_processes(&list);
	int64_t reached = 0;

	for (bool grew = true; grew;) {
		grew = false;
		for (size_t i = 0; i < count; i++) {
			const struct process key = {.pid = list[i].parent};
			const struct process *parent =
				bsearch(&key, list, count, sizeof(key), by_pid);

			if (list[i].ours || (key.pid != self && !(parent && parent->ours)))
				continue;
			list[i].ours = grew = true;
			/* A zombie gets it too: its other threads may still run. */
			reached += kill(list[i].pid, number) == 0 && list[i].alive;
		}
	}
	free(list);
	return reached;
}
