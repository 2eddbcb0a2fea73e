#ifndef HELPER_TREE_H
#define HELPER_TREE_H

#include <sys/wait.h>

/* For wait(): also a child that asked for no SIGCHLD. */
#ifdef __WALL
#define TREE_ANY_CHILD __WALL
#else
#define TREE_ANY_CHILD 0
#endif

/* Kills and reaps every descendant that may be killed. */
void tree_end(void);

#endif
