/* SPDX-License-Identifier: MIT */
/* Watching a command while it runs. Every wait is for a condition, and fails after PATIENCE_MS. */
#ifndef TESTS_LIVE_H
#define TESTS_LIVE_H

#include <stdbool.h>
#include <sys/types.h>

enum {
	PATIENCE_MS = 20000
};

/* Shell text. Both outlast PATIENCE_MS, yet end by themselves should a test fail to end them. */
#define LINGER "sleep 45"
#define AWAIT_GO "i=0; until [ -e go ] || [ $((i += 1)) -gt 900 ]; do sleep 0.05; done"

bool readable_within(int fd, int milliseconds);
void await_path(const char *path);

/* Reads up to the end of the first occurrence of text, and returns all that was read. */
const char *read_through(int fd, const char *text);
const char *read_to_end(int fd);
void send_text(int fd, const char *text);

/*
 * Process ids mean nothing across namespaces, so a tree is watched through a FIFO. A script starts
 * with HOLD_LIVENESS_FIFO, its children inherit the descriptor, and the last one to die hangs it
 * up.
 */
#define HOLD_LIVENESS_FIFO "exec 9>liveness; "
int make_liveness_fifo(void);

/* Starts a process with default signal handling in a new session, on a terminal if one is named. */
pid_t start_session(const char *const *argv, const char *terminal);
/* The status as waitpid() gives it, which tells a signal from an exit code of 128 + signal. */
int raw_status(pid_t pid);

#endif
