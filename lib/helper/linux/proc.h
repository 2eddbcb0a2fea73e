/* Reading the tree from /proc. */
#ifndef HELPER_LINUX_PROC_H
#define HELPER_LINUX_PROC_H

#include <sys/types.h>

#include "util/buf.h"

struct process {
	pid_t pid;
	pid_t parent;
	dev_t terminal;
	int64_t threads;
	int64_t resident; /* in pages */
	bool alive;
	bool ours;
};

bool proc_read_file(pid_t pid, const char *name, struct buf *text);
/* The process that a thread belongs to; the id itself if that cannot be read. */
pid_t proc_leader(pid_t thread);
/* Its controlling terminal, or 0. */
dev_t proc_terminal(pid_t pid);
/* Lists our descendants, zombies too. The caller frees the list. */
size_t proc_list_tree(struct process **tree);

#endif
