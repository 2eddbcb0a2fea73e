/*
 * The watchdog: a fork of the supervisor that does its last duties if it is killed. It writes the
 * run's line in the audit log, and removes what the run has put on the host. For that, each module
 * repeats in the watchdog whatever it notes for its own cleanup.
 */
#ifndef SUPERVISOR_WATCHDOG_H
#define SUPERVISOR_WATCHDOG_H

#include <sys/types.h>

#include "supervisor/run.h"

/* Does nothing if there is one. It starts out knowing all that this process knows. */
bool watchdog_start(struct run *run);
/* Replaces it, if one was started. */
bool watchdog_renew(struct run *run);
void watchdog_dismiss(void);

/* A child that goes on telling the watchdog keeps this descriptor, and any other sets it to -1. */
int watchdog_fd(void);
void watchdog_set_fd(int fd);

/* These do nothing where there is no watchdog. A size is at most twice PATH_MAX. */

/* Gives its copy of a static variable the value that ours has. */
void watchdog_copy(void *variable, size_t size);
/* Calls the function there, on a copy of the data. */
void watchdog_call(void (*function)(const void *data), const void *data, size_t size);
/* Nothing is removed before this process has ended the tree. */
void watchdog_follow(pid_t pid);
/* Has it remove now what a killed child has left. False if a container may remain. */
bool watchdog_clear_away(void);

#endif
