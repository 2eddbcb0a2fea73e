/* SPDX-License-Identifier: MIT */
#ifndef TESTS_PROBE_H
#define TESTS_PROBE_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../portable.h"

/* A call returns a negative number and sets errno when it fails. Exiting frees what it took. */
struct call {
	const char *name;
	int arguments;
	long (*make)(char **arguments);
};

/* Each ends with an empty entry. */
extern const struct call file_calls[];
extern const struct call socket_calls[];
extern const struct call process_calls[];
/* These take several steps, and are empty on macOS. */
extern const struct call blocking_calls[];
extern const struct call credential_calls[];
extern const struct call i386_calls[];
extern const struct call ipc_calls[];
extern const struct call kin_calls[];
extern const struct call loopback_calls[];
extern const struct call nested_calls[];
extern const struct call path_calls[];
extern const struct call race_calls[];
extern const struct call resolve_calls[];
extern const struct call scramble_calls[];
extern const struct call signal_calls[];
extern const struct call unix_calls[];

/* Fails with ENOSYS, for which a test's control skips it. */
long lacking(char **arguments);
#ifdef __linux__
#define LINUX_ONLY(make) make
#else
#define LINUX_ONLY(make) lacking
#endif

long number(const char *text);
/* Prints what a call read, and passes its result on. */
long show(const char *bytes, long length);

/* Fails the call, and names the step, unless the condition holds. */
#define NEED(condition)                                                                            \
	do {                                                                                       \
		if (!(condition))                                                                  \
			return unmet(#condition);                                                  \
	} while (0)
long unmet(const char *step);

bool is(const char *text, const char *word);
/* Like fork(). The child ends by itself should a step never return. */
pid_t fork_bounded(void);
/* Waits for the child. */
bool exits_well(pid_t child);
/* Whether a byte that is written to one descriptor can be read from the other. */
bool carries(int from, int to);
/* Prints a line and returns the test's answer, or NULL if it hung up instead. */
const char *consult(const char *line);

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	};
	socklen_t length;
};

struct address parse_address(const char *text);
/* "stream" or "datagram". */
int parse_type(const char *text);
/* Binds a new socket, has a stream listen, and updates the address to what it got. Or -1. */
int start_server(struct address *at, int type);
/* Sends a byte from a new socket. */
long reach(struct address to, int type);

#endif
