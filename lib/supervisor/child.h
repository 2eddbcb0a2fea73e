#ifndef SUPERVISOR_CHILD_H
#define SUPERVISOR_CHILD_H

#include <sys/resource.h>
#include <sys/wait.h>

#include "util/error.h"

/* For wait(): also a child that asked for no SIGCHLD. */
#ifdef __WALL
#define CHILD_ANY __WALL
#else
#define CHILD_ANY 0
#endif

pid_t child_fork(sbx_error **err);
/*
 * In a child: closes all but the standard streams and these, each of which may be -1. They move to
 * 3, 4 and so on, and close on exec.
 */
bool child_keep_only(int *fds, size_t count);
int64_t child_peak_kb(const struct rusage *usage);
/* Kills and reaps every descendant that may be killed. */
void child_end_all(void);

#endif
