/*
 * The watchdog is a fork of the supervisor that does its last duties if it is killed: it writes the
 * audit record, and removes what the run has put on the host. For that, each module repeats in the
 * watchdog every change to the state that its cleanup needs.
 */
#pragma once

#include "supervisor/run.h"

/* Does nothing if there is a watchdog already. */
bool watchdog_start(struct run *run);
/* Replaces the watchdog, if one was started. */
bool watchdog_renew(struct run *run);

/* These do nothing where there is no watchdog. A size is at most twice PATH_MAX. */

/* Copies memory that existed before the watchdog did, such as *run and *run->backend, to it. */
void watchdog_copy(const struct run *run, void *variable, size_t size);
/* Calls the function in the watchdog, on a copy of the data. */
void watchdog_call(const struct run *run, void (*function)(struct run *run, const void *data),
		   const void *data, size_t size);
/* Has the watchdog remove now what a killed monitor has left. False if some may remain. */
bool watchdog_clear_away(const struct run *run);
/* Has it call trust_end(), since a supervisor that has confined itself may not be able to. */
void watchdog_end_trust(struct run *run);
