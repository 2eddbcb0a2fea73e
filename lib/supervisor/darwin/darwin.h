#ifndef SUPERVISOR_DARWIN_DARWIN_H
#define SUPERVISOR_DARWIN_DARWIN_H

#include <sys/types.h>

/* Counts a process, its descendants and their groups as part of the tree from now on. */
void tree_follow(pid_t pid);
/* Looks at the tree again. The members' ids hold until the next look. */
size_t tree_count(void);
pid_t tree_member(size_t index);

#endif
