/* Reading processes, their threads and the process tree from /proc. */
#pragma once

#include "supervisor/platform.h"
#include "util/buf.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct process {
	pid_t pid;
	pid_t parent;
	dev_t terminal;
	int64_t threads;
	uint64_t born;	  /* in clock ticks since boot */
	int64_t resident; /* in pages */
	int64_t handled;  /* the standard signals that it blocks or catches */
	char name[16];
	char state;
	bool has_executed; /* since it was forked */
	bool alive;
	bool ours;
};

struct signal_sets {
	uint64_t caught;
	uint64_t ignored; /* by choice or by default */
};

/*
 * /proc may be of an outer PID namespace, and every id here is one of its own. These give our id
 * in it, and the id by which our calls name one of its processes. Both give 0 if there is none.
 */
pid_t proc_self(void);
pid_t proc_local_id(struct process_tree *processes, pid_t pid);
bool task_ids_are_ours(void);

struct proc_path {
	char text[64];
};

struct proc_path task_path(pid_t tid, const char *name);
struct proc_path task_fd_path(pid_t tid, int fd);
/* A path that leads to exactly this descriptor's file. */
struct proc_path link_to(int fd);
/* Whether the protocol of a task's socket starts with that name, such as "TCP". */
bool task_has_socket(pid_t tid, int fd, const char *protocol);

bool proc_read_file(pid_t pid, const char *name, struct buf *text);
/* On failure all but the id is zero. */
bool proc_read(pid_t pid, struct process *process);
/* Whether one of its threads runs, or waits only for a processor, a disk or its tracer. */
bool proc_is_running(const struct process *process);
/* The process that a thread belongs to, or the same id if that cannot be read. */
pid_t proc_leader(pid_t thread);
/* A number from a task's file; of several on a line, the last. -1 if there is none. */
int64_t task_number(pid_t pid, const char *file, const char *label, int base);
/* -1 if the mask cannot be read. Also counts the threads of the task's process. */
int64_t task_umask(pid_t tid, int64_t *threads);
/* Replaces a task by its parent. Gives the id that the task has in its own PID namespace. */
pid_t task_read_parent(pid_t *task);
/* The letter for a task's state, or 0. */
char task_state(pid_t tid);
/* Both sets are empty if they cannot be read. */
struct signal_sets task_signals(pid_t tid);
/* The first thread of a process that is sought, or 0. */
pid_t task_find_thread(pid_t process, bool (*is_sought)(pid_t tid, void *context), void *context);

/* Reads the ids of our children into the buffer, and gives their text or NULL. */
char *proc_read_children(struct buf *ids);
/* Takes the next id from such a text. 0 at its end. */
pid_t proc_next_id(char **text);
/* Whether platform_adopt_orphans() left this child out of the process tree. */
bool proc_is_disowned(const struct process_tree *processes, pid_t pid);
/* Lists our descendants, zombies too, without disowned branches. The caller frees the list. */
size_t proc_list_tree(const struct process_tree *processes, struct process **members);
/* Our id for the task that has this one in the sandbox's PID namespace, or 0. */
pid_t task_find_inner(const struct process_tree *processes, pid_t inner);
