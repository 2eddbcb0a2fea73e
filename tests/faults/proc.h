/* SPDX-License-Identifier: MIT */
/* Reading /proc thousands of times in one test, without read_file()'s growth in memory. */
#ifndef TESTS_PROC_H
#define TESTS_PROC_H

#include <sys/types.h>

/* Lasts until the next call. A NUL in it becomes a newline. Empty if the process is gone. */
const char *proc_text(pid_t pid, const char *name);
/* What follows the label, or -1. */
long long proc_number(pid_t pid, const char *name, const char *label, int base);
/* How many descriptors it holds, or -1. */
int proc_descriptors(pid_t pid);

#endif
