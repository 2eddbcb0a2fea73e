/* Descriptors and process trees on Linux. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "supervisor/platform.h"

bool platform_close_from(int first)
{
	const struct dirent *entry;
	bool listed;
	DIR *dir;

	if (syscall(SYS_close_range, first, ~0U, 0) == 0)
		return true;
	dir = opendir("/proc/self/fd");
	if (!dir)
		return false;
	while ((errno = 0, entry = readdir(dir))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd >= first && fd != dirfd(dir))
			close(fd);
	}
	listed = errno == 0;
	return closedir(dir) == 0 && listed;
}

void platform_adopt_orphans(void)
{
	proc_disown_children();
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

/*
 * A process that keeps forking and exiting outruns a scan of /proc, but each heir is handed to
 * us.
 */
static void kill_children(void)
{
	enum {
		MOST_ROUNDS = 1000
	};
	size_t known = 0;

	/*
	 * Nothing is reaped meanwhile, so the list only grows, and no id in it can be used
	 * again.
	 */
	for (int round = 0; round < MOST_ROUNDS; round++) {
		struct buf list = {0};
		bool grew = proc_read_children(&list) && list.length > known;
		char *at = grew ? list.data + known : NULL;

		for (pid_t pid; at && (pid = (pid_t)strtol(at, &at, 10)) > 0;)
			if (!proc_is_disowned(pid))
				proc_signal(pid, SIGKILL);
		known = list.length;
		buf_clear(&list);
		if (!grew)
			break;
	}
}

int64_t platform_signal_tree(int number)
{
	struct process *members;
	int64_t reached = 0;
	size_t count;

	if (number == SIGKILL)
		kill_children();
	count = proc_list_tree(&members);

	for (size_t i = 0; i < count; i++)
		reached += proc_signal(members[i].pid, number) && members[i].alive;
	free(members);
	return reached;
}
