/* Reading the tree from /proc. */
#ifndef HELPER_LINUX_PROC_H
#define HELPER_LINUX_PROC_H

#include <sys/types.h>

#include "util/buf.h"

struct process {
	pid_t pid;
	pid_t parent;
	int64_t threads;
	int64_t resident; /* in pages */
	bool alive;
	bool ours;
};

bool proc_read_file(pid_t pid, const char *name, struct buf *text);
/* Lists our descendants, zombies too. The caller frees the list. */
size_t proc_list_tree(struct process **tree);

#endif
