/* Descriptors and process trees on Linux. */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/linux/proc.h"
#include "helper/platform.h"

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

bool platform_has_strays(void)
{
	return false;
}

void platform_die_with_parent(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

int64_t platform_signal_tree(int number)
{
	struct process *tree;
	size_t count = proc_list_tree(&tree);
	int64_t reached = 0;

	for (size_t i = 0; i < count; i++)
		reached += kill(tree[i].pid, number) == 0 && tree[i].alive;
	free(tree);
	return reached;
}
