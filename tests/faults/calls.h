/* SPDX-License-Identifier: MIT */
/* How each system call is made to fail. */
#ifndef TESTS_CALLS_H
#define TESTS_CALLS_H

#include <stdbool.h>

enum {
	CALL_ALLOCATE = 1023, /* stands for malloc() and its kin */
	CALL_LIMIT
};

/* The text lasts until the test ends. */
const char *call_name(int call);
/* The errno of the shortage that it is likeliest to meet, or 0 if it is spared. */
int call_error(int call);
/* Whether no other process can tell that it was made. */
bool call_only_looks(int call);

#endif
