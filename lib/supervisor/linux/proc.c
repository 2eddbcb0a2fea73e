#include "supervisor/linux/proc.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/array.h"

enum {
	MOST_NAMESPACES = 33 /* the kernel nests no deeper */
};

static struct process *disowned;
static size_t disowned_count;

pid_t proc_self(void)
{
	char self[32] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 ? (pid_t)strtol(self, NULL, 10)
								  : 0;
}

/* Its id in each namespace, from that of /proc inwards. Gives how many there are. */
static size_t read_ids(pid_t pid, pid_t ids[MOST_NAMESPACES])
{
	static const char label[] = "\nNSpid:";
	struct buf text = {0};
	char *at = proc_read_file(pid, "status", &text) ? strstr(buf_text(&text), label) : NULL;
	size_t count = 0;

	if (at)
		at += strlen(label);
	while (at && *at == '\t' && count < MOST_NAMESPACES)
		ids[count++] = (pid_t)strtol(at, &at, 10);
	buf_clear(&text);
	return count;
}

pid_t proc_local_id(pid_t pid)
{
	/* Kept, since killing has to outrun forking. No one who asks forks into a new namespace. */
	static size_t depth;
	pid_t ids[MOST_NAMESPACES];

	if (!depth)
		depth = read_ids(proc_self(), ids);
	/* A kernel without PID namespaces lists none. */
	if (depth <= 1)
		return depth || proc_self() == getpid() ? pid : 0;
	return read_ids(pid, ids) >= depth ? ids[depth - 1] : 0;
}

bool proc_signal(pid_t pid, int number)
{
	const pid_t id = proc_local_id(pid);

	return id > 0 && kill(id, number) == 0;
}

bool proc_read_file(pid_t pid, const char *name, struct buf *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
	return buf_add_file(text, path, 1 << 16);
}

static bool read_stat(pid_t pid, const char *file, struct process *process)
{
	enum {
		PARENT = 4,
		TERMINAL = 7,
		THREADS = 20,
		STARTED = 22,
		RESIDENT = 24,
		BLOCKED = 32,
		CAUGHT = 34
	}; /* as proc(5) numbers them */
	int64_t fields[CAUGHT + 1] = {0};
	struct buf text = {0};
	/* The program's name comes first, and may itself hold a parenthesis. */
	char *at = proc_read_file(pid, file, &text) ? strrchr(text.data, ')') : NULL;
	const char *name = at ? strchr(text.data, '(') : NULL;
	const bool ok = name && strlen(at) > strlen(") S ");

	*process = (struct process){.pid = pid};
	if (ok) {
		snprintf(process->name, sizeof(process->name), "%.*s", (int)(at - name - 1),
			 name + 1);
		process->state = at[2];
		at += strlen(") S");
		for (int i = PARENT; i <= CAUGHT; i++)
			fields[i] = strtoll(at, &at, 10);
		process->parent = (pid_t)fields[PARENT];
		process->terminal = (uint32_t)fields[TERMINAL];
		process->threads = fields[THREADS];
		process->started = fields[STARTED];
		process->resident = fields[RESIDENT];
		process->handled = fields[BLOCKED] | fields[CAUGHT];
		process->alive = process->state != 'Z' || process->threads > 1;
	}
	buf_clear(&text);
	return ok;
}

bool proc_read(pid_t pid, struct process *process)
{
	return read_stat(pid, "stat", process);
}

static bool is_running(const struct process *thread)
{
	return thread->state == 'R' || thread->state == 'D';
}

bool proc_is_running(const struct process *process)
{
	bool running = is_running(process);
	const struct dirent *entry;
	struct process thread;
	char path[32];
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/task", (int)process->pid);
	dir = running || process->threads < 2 ? NULL : opendir(path);
	while (dir && !running && (entry = readdir(dir))) {
		snprintf(path, sizeof(path), "task/%.10s/stat", entry->d_name);
		running = entry->d_name[0] != '.' && read_stat(process->pid, path, &thread) &&
			  is_running(&thread);
	}
	if (dir)
		closedir(dir);
	return running;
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

	return proc_read(pid, &process) ? process.terminal : 0;
}

bool proc_read_children(struct buf *ids)
{
	return buf_add_file(ids, "/proc/thread-self/children", 1 << 16);
}

void proc_disown_children(void)
{
	struct buf ids = {0};
	char *at = proc_read_children(&ids) ? ids.data : NULL;
	struct process *grown;

	disowned_count = 0;
	for (pid_t pid; at && (pid = (pid_t)strtol(at, &at, 10)) > 0 &&
			(grown = array_grow(disowned, disowned_count, sizeof(*grown)));) {
		disowned = grown;
		disowned_count += proc_read(pid, &disowned[disowned_count]);
	}
	buf_clear(&ids);
}

bool proc_is_disowned(pid_t pid)
{
	struct process now;

	for (size_t i = 0; i < disowned_count; i++)
		if (disowned[i].pid == pid)
			return proc_read(pid, &now) && now.started == disowned[i].started;
	return false;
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
		    !proc_read((pid_t)strtol(entry->d_name, NULL, 10), &process))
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

size_t proc_list_tree(struct process **members)
{
	const pid_t self = proc_self();
	size_t count = list_processes(members), kept = 0;
	struct process *list = *members;

	for (bool grew = self > 0; grew;) {
		grew = false;
		for (size_t i = 0; i < count; i++) {
			const struct process key = {.pid = list[i].parent};
			const struct process *parent =
				bsearch(&key, list, count, sizeof(key), by_pid);

			if (!list[i].ours && (key.pid == self ? !proc_is_disowned(list[i].pid)
							      : parent && parent->ours))
				list[i].ours = grew = true;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (list[i].ours)
			list[kept++] = list[i];
	return kept;
}
