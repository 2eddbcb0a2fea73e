/* SPDX-License-Identifier: MIT */
#ifndef TESTS_PROBE_H
#define TESTS_PROBE_H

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

#endif
