/* Making and using descriptors. New ones close on exec, and avoid the numbers that a child gets. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/cleanup.h"

/* Above the standard streams, which the host may have closed, and the helper's fixed numbers. */
enum {
	FD_FIRST_FREE = 5
};

/* Accepts -1, stores -1, and leaves errno alone. */
void fd_close(int *fd);
#define AUTO_FD CLEANUP(fd_close) int
/* Yields the descriptor and stores -1, to return one that would otherwise be closed. */
int fd_take(int *fd);
int fd_dup(int fd);
/* Moves a descriptor that was made elsewhere to FD_FIRST_FREE or above. */
int fd_lift(int fd);
bool fd_pipe(int ends[2]);
int fd_socket(int family, int type);
bool fd_socketpair(int type, int ends[2]);
/* ends[0] is the master. */
bool fd_pty(unsigned int rows, unsigned int columns, int ends[2]);
bool fd_pty_resize(int master, unsigned int rows, unsigned int columns);
bool fd_set_nonblocking(int fd);
/* A descriptor that becomes readable when the process ends, or -1 if the system has none. */
int fd_for_process(pid_t pid);

/* These go on after an interruption. */
ssize_t fd_read(int fd, void *bytes, size_t length);
bool fd_read_all(int fd, void *bytes, size_t length);
/* For a socket; raises no SIGPIPE. */
bool fd_send_all(int fd, const void *bytes, size_t length);
