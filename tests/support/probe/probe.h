/* SPDX-License-Identifier: MIT */
#ifndef TESTS_PROBE_H
#define TESTS_PROBE_H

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

long number(const char *text);
/* Prints what a call read, and passes its result on. */
long show(const char *bytes, long length);

#endif
