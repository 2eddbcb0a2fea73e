#include "supervisor/linux/proc.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "util/array.h"
#include "util/folder.h"

enum {
	MOST_NAMESPACES = 33, /* the kernel nests no deeper */
	FORKED_ONLY = 0x40,   /* PF_FORKNOEXEC */
	/* Fields of `stat`, as proc(5) numbers them. */
	PARENT = 4,
	TERMINAL = 7,
	FLAGS = 9,
	THREADS = 20,
	STARTED = 22,
	RESIDENT = 24,
	BLOCKED = 32,
	CAUGHT = 34
};

pid_t proc_self(void)
{
	char self[32] = "", *at = self;

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 ? proc_next_id(&at) : 0;
}

bool task_ids_are_ours(void)
{
	return proc_self() == getpid();
}

struct proc_path task_path(pid_t tid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", (int)tid, name);
	return path;
}

struct proc_path task_fd_path(pid_t tid, int fd)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/fd/%d", (int)tid, fd);
	return path;
}

struct proc_path link_to(int fd)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

bool task_has_socket(pid_t tid, int fd, const char *protocol)
{
	char name[16] = "";

	return getxattr(task_fd_path(tid, fd).text, "system.sockprotoname", name,
			sizeof(name) - 1) > 0 &&
	       strncmp(name, protocol, strlen(protocol)) == 0;
}

bool proc_read_file(pid_t pid, const char *name, struct buf *text)
{
	return buf_add_file(text, task_path(pid, name).text, 1 << 16);
}

static char *text_after(const struct buf *text, const char *label)
{
	char *at = text->length ? strstr(text->data, label) : NULL;

	return at ? at + strlen(label) : NULL;
}

static int64_t number_after(const struct buf *text, const char *label, int base)
{
	int64_t number = -1;

	for (char *at = text_after(text, label); at && *at == '\t';)
		number = (int64_t)strtoull(at + 1, &at, base);
	return number;
}

int64_t task_number(pid_t pid, const char *file, const char *label, int base)
{
	AUTO_BUF text = {0};

	return proc_read_file(pid, file, &text) ? number_after(&text, label, base) : -1;
}

pid_t proc_leader(pid_t thread)
{
	const int64_t leader = task_number(thread, "status", "\nTgid:", 10);

	return leader < 0 ? thread : (pid_t)leader;
}

int64_t task_umask(pid_t tid, int64_t *threads)
{
	AUTO_BUF text = {0};
	const bool ok = proc_read_file(tid, "status", &text);

	*threads = number_after(&text, "\nThreads:", 10);
	return ok ? number_after(&text, "\nUmask:", 8) : -1;
}

pid_t task_read_parent(pid_t *task)
{
	AUTO_BUF text = {0};
	const pid_t own = *task;

	proc_read_file(own, "status", &text);
	*task = (pid_t)number_after(&text, "\nPPid:", 10);
	return text_after(&text, "\nNSpid:") ? (pid_t)number_after(&text, "\nNSpid:", 10) : own;
}

char task_state(pid_t tid)
{
	AUTO_BUF text = {0};
	const char *at =
		proc_read_file(tid, "status", &text) ? text_after(&text, "\nState:\t") : "";

	return *(at ? at : "");
}

struct signal_sets task_signals(pid_t tid)
{
	const uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
				    SIGNAL_BIT(SIGWINCH);
	AUTO_BUF text = {0};

	if (!proc_read_file(tid, "status", &text))
		return (struct signal_sets){0};
	const uint64_t caught = (uint64_t)number_after(&text, "\nSigCgt:", 16);
	const uint64_t ignored = (uint64_t)number_after(&text, "\nSigIgn:", 16);

	return (struct signal_sets){caught, ignored | (by_default & ~caught)};
}

/* Reads a process's id in each namespace, from that of /proc inwards. Gives how many there are. */
static size_t read_ids(pid_t pid, pid_t ids[MOST_NAMESPACES])
{
	AUTO_BUF text = {0};
	char *at = proc_read_file(pid, "status", &text) ? text_after(&text, "\nNSpid:") : NULL;
	size_t count = 0;

	while (at && *at == '\t' && count < MOST_NAMESPACES)
		ids[count++] = proc_next_id(&at);
	return count;
}

pid_t proc_local_id(struct process_tree *processes, pid_t pid)
{
	pid_t ids[MOST_NAMESPACES];

	/* Kept, since killing has to outrun forking. No caller later forks into a new namespace. */
	if (!processes->depth)
		processes->depth = read_ids(proc_self(), ids);
	/* A kernel without PID namespaces lists none. */
	if (processes->depth <= 1)
		return processes->depth || task_ids_are_ours() ? pid : 0;
	return read_ids(pid, ids) >= processes->depth ? ids[processes->depth - 1] : 0;
}

static bool read_stat(pid_t pid, const char *file, struct process *process)
{
	int64_t fields[CAUGHT + 1] = {0};
	AUTO_BUF text = {0};
	/* The program's name comes first, and may itself hold a parenthesis. */
	char *at = proc_read_file(pid, file, &text) ? strrchr(text.data, ')') : NULL;
	const char *name = at ? strchr(text.data, '(') : NULL;

	*process = (struct process){.pid = pid};
	if (!name || strlen(at) <= strlen(") S "))
		return false;
	snprintf(process->name, sizeof(process->name), "%.*s", (int)(at - name - 1), name + 1);
	process->state = at[2];
	at += strlen(") S");
	for (int i = PARENT; i <= CAUGHT; i++)
		fields[i] = strtoll(at, &at, 10);
	process->parent = (pid_t)fields[PARENT];
	process->terminal = (uint32_t)fields[TERMINAL];
	process->has_executed = !(fields[FLAGS] & FORKED_ONLY);
	process->threads = fields[THREADS];
	process->born = (uint64_t)fields[STARTED];
	process->resident = fields[RESIDENT];
	process->handled = fields[BLOCKED] | fields[CAUGHT];
	process->alive = process->state != 'Z' || process->threads > 1;
	return true;
}

bool proc_read(pid_t pid, struct process *process)
{
	return read_stat(pid, "stat", process);
}

/* The first id among the names in a folder that is sought, or 0. */
static pid_t find_id(const char *folder, bool (*is_sought)(pid_t id, void *context), void *context)
{
	AUTO_DIR *dir = opendir(folder);

	/* Not folder_next(), since callers read the errno that is_sought() leaves. */
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0 && is_sought(id, context))
			return id;
	}
	return 0;
}

pid_t task_find_thread(pid_t process, bool (*is_sought)(pid_t tid, void *context), void *context)
{
	return find_id(task_path(process, "task").text, is_sought, context);
}

static bool is_running(pid_t tid, void *process)
{
	struct process thread;
	char file[32];

	snprintf(file, sizeof(file), "task/%d/stat", (int)tid);
	return read_stat(*(pid_t *)process, file, &thread) && strchr("RD", thread.state);
}

bool proc_is_running(const struct process *process)
{
	pid_t pid = process->pid;

	return strchr("RD", process->state) ||
	       (process->threads > 1 && task_find_thread(pid, is_running, &pid));
}

char *proc_read_children(struct buf *ids)
{
	return buf_add_file(ids, "/proc/thread-self/children", 1 << 16) ? ids->data : NULL;
}

pid_t proc_next_id(char **text)
{
	const long id = *text ? strtol(*text, text, 10) : 0;

	return id > 0 ? (pid_t)id : 0;
}

bool proc_is_disowned(const struct process_tree *processes, pid_t pid)
{
	struct process now;

	for (size_t i = 0; i < processes->count; i++)
		if (processes->known[i].pid == pid)
			return !processes->known[i].born ||
			       (proc_read(pid, &now) && now.born == processes->known[i].born);
	return false;
}

static int by_pid(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

struct process_list {
	struct process *items;
	size_t count;
};

/* True without memory, which ends the listing. */
static bool add_process(pid_t pid, void *context)
{
	struct process_list *list = context;
	struct process *grown = array_grow(list->items, list->count, sizeof(*grown));

	if (grown) {
		list->items = grown;
		list->count += proc_read(pid, &grown[list->count]);
	}
	return !grown;
}

struct descent {
	struct process_list *list;
	pid_t parent;
	bool is_readable;
};

static bool add_children(pid_t tid, void *context)
{
	struct descent *descent = context;
	struct process_list *list = descent->list;
	AUTO_BUF ids = {0};
	char file[40];

	snprintf(file, sizeof(file), "task/%d/children", (int)tid);
	descent->is_readable |= proc_read_file(descent->parent, file, &ids);
	char *at = ids.data;

	for (pid_t pid; (pid = proc_next_id(&at));) {
		size_t i = 0;

		while (i < list->count && list->items[i].pid != pid)
			i++;
		if (i == list->count && add_process(pid, list))
			return true;
	}
	return false;
}

/* False if the kernel does not list children. Twice, since one that exits may hide others. */
static bool add_descendants(pid_t self, struct process_list *list)
{
	struct descent descent = {.list = list};

	for (int pass = 0; pass < 2; pass++)
		for (size_t i = 0; i <= list->count; i++) {
			descent.parent = i ? list->items[i - 1].pid : self;
			task_find_thread(descent.parent, add_children, &descent);
		}
	return descent.is_readable;
}

size_t proc_list_tree(const struct process_tree *processes, struct process **members)
{
	const pid_t self = proc_self();
	struct process_list all = {0};
	size_t kept = 0;

	if (!processes->descends || !add_descendants(self, &all))
		find_id("/proc", add_process, &all);
	*members = all.items;
	if (!all.count)
		return 0;
	qsort(all.items, all.count, sizeof(*all.items), by_pid);
	for (bool grew = self > 0; grew;) {
		grew = false;
		for (struct process *one = all.items; one < all.items + all.count; one++) {
			const struct process key = {.pid = one->parent};
			const struct process *parent =
				bsearch(&key, all.items, all.count, sizeof(key), by_pid);

			if (!one->ours && (key.pid == self ? !proc_is_disowned(processes, one->pid)
							   : parent && parent->ours))
				one->ours = grew = true;
		}
	}
	for (size_t i = 0; i < all.count; i++)
		if (all.items[i].ours)
			all.items[kept++] = all.items[i];
	return kept;
}

static bool has_inner_id(pid_t tid, void *inner)
{
	return task_number(tid, "status", "\nNSpid:", 10) == *(pid_t *)inner;
}

/* Our own children are in our namespace, but for init, so they are passed over. */
pid_t task_find_inner(const struct process_tree *processes, pid_t inner)
{
	struct process *members;
	size_t count = proc_list_tree(processes, &members);
	pid_t found = 0;

	while (!found && count--)
		if (members[count].parent != getpid())
			found = task_find_thread(members[count].pid, has_inner_id, &inner);
	free(members);
	return found;
}
