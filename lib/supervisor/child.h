/* Starting and ending the helper's child processes. */
#pragma once

#include <sys/wait.h>

#include "supervisor/run.h"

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
int64_t child_cpu_us(const struct rusage *usage);
int64_t child_rss_kb(const struct rusage *usage);
/* Reaps a child, stores 0, and gives the wait status. */
int child_wait(pid_t *pid);
/* fork(), after which each side has its end of a new socket in *assistant. */
pid_t child_start(struct assistant *assistant, int socket_type);
/* Kills and reaps the process if there is one, and then closes its socket. */
void child_dismiss(struct assistant *assistant);
/* Kills and reaps every descendant that may be killed. */
void child_end_all(struct process_tree *processes);
