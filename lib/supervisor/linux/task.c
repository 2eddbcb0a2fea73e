#include "supervisor/linux/task.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"

static int64_t number_after(const struct buf *text, const char *label, int base)
{
	char *at = text->length ? strstr(text->data, label) : NULL;
	int64_t number = -1;

	if (at)
		at += strlen(label);
	while (at && *at == '\t')
		number = (int64_t)strtoull(at + 1, &at, base);
	return number;
}

int64_t task_number(pid_t pid, const char *file, const char *label, int base)
{
	struct buf text = {0};
	int64_t number = proc_read_file(pid, file, &text) ? number_after(&text, label, base) : -1;

	buf_clear(&text);
	return number;
}

int64_t task_umask(pid_t tid, int64_t *threads)
{
	struct buf text = {0};
	const int64_t mask =
		proc_read_file(tid, "status", &text) ? number_after(&text, "\nUmask:", 8) : -1;

	*threads = number_after(&text, "\nThreads:", 10);
	buf_clear(&text);
	return mask;
}

char task_state(pid_t tid)
{
	static const char label[] = "\nState:\t";
	struct buf text = {0};
	const char *at =
		proc_read_file(tid, "status", &text) ? strstr(buf_text(&text), label) : NULL;
	char state = 0;

	if (at)
		state = at[strlen(label)];
	buf_clear(&text);
	return state;
}

struct signal_sets task_signals(pid_t tid)
{
	const uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
				    SIGNAL_BIT(SIGWINCH);
	struct signal_sets sets = {0};
	struct buf text = {0};

	if (proc_read_file(tid, "status", &text)) {
		sets.caught = (uint64_t)number_after(&text, "\nSigCgt:", 16);
		sets.ignored = (uint64_t)number_after(&text, "\nSigIgn:", 16) |
			       (by_default & ~sets.caught);
	}
	buf_clear(&text);
	return sets;
}

bool task_ids_are_ours(void)
{
	return proc_self() == getpid();
}

bool task_has_executed(pid_t process)
{
	enum {
		FLAGS = 9,	   /* as proc(5) numbers the fields */
		FORKED_ONLY = 0x40 /* PF_FORKNOEXEC */
	};
	struct buf text = {0};
	const char *at =
		proc_read_file(process, "stat", &text) ? strrchr(buf_text(&text), ')') : NULL;
	bool executed;

	for (int field = 2; at && field < FLAGS; field++)
		at = strchr(at + 1, ' ');
	executed = at && !(strtoul(at, NULL, 10) & FORKED_ONLY);
	buf_clear(&text);
	return executed;
}

pid_t task_find_thread(pid_t process, bool (*is_sought)(pid_t tid, void *context), void *context)
{
	const struct dirent *entry;
	pid_t found = 0;
	char path[32];
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/task", (int)process);
	dir = opendir(path);
	while (dir && !found && (entry = readdir(dir))) {
		const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid > 0 && is_sought(tid, context))
			found = tid;
	}
	if (dir)
		closedir(dir);
	return found;
}

static bool has_inner_id(pid_t tid, void *inner)
{
	return task_number(tid, "status", "\nNSpid:", 10) == *(pid_t *)inner;
}

/* Our own children are in our namespace, but for init, so they are passed over. */
pid_t task_find_inner(pid_t inner)
{
	struct process *members;
	size_t count = proc_list_tree(&members);
	pid_t found = 0;

	while (!found && count--)
		if (members[count].parent != getpid())
			found = task_find_thread(members[count].pid, has_inner_id, &inner);
	free(members);
	return found;
}
