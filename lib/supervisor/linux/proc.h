/* Reading the tree from /proc. */
#ifndef SUPERVISOR_LINUX_PROC_H
#define SUPERVISOR_LINUX_PROC_H

#include <sys/types.h>

#include "util/buf.h"

struct process {
	pid_t pid;
	pid_t parent;
	dev_t terminal;
	int64_t threads;
	int64_t started;  /* in clock ticks since boot */
	int64_t resident; /* in pages */
	int64_t handled;  /* the standard signals that it blocks or catches */
	char name[16];
	char state;
	bool alive;
	bool ours;
};

/*
 * /proc may be of an outer PID namespace, and every id here is one of its own. These give our id
 * in it, and the id by which our calls name one of its processes. Both give 0 if there is none.
 */
pid_t proc_self(void);
pid_t proc_local_id(pid_t pid);
/* kill(), for an id from /proc. */
bool proc_signal(pid_t pid, int number);

bool proc_read_file(pid_t pid, const char *name, struct buf *text);
bool proc_read(pid_t pid, struct process *process);
/* Whether one of its threads runs, or waits only for a processor, a disk or its tracer. */
bool proc_is_running(const struct process *process);
/* The process that a thread belongs to; the id itself if that cannot be read. */
pid_t proc_leader(pid_t thread);
/* Its controlling terminal, or 0. */
dev_t proc_terminal(pid_t pid);
/* The ids of our children, with a space after each. */
bool proc_read_children(struct buf *ids);
/* The children that we have now are none of the tree's. Some may be from before our execve(). */
void proc_disown_children(void);
bool proc_is_disowned(pid_t pid);
/* Lists our descendants, zombies too, without disowned branches. The caller frees the list. */
size_t proc_list_tree(struct process **members);

#endif
