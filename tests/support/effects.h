/* SPDX-License-Identifier: MIT */
/*
 * Judging an attempt by what it did, seen from outside the sandbox. Back ends refuse with different
 * errors, so no assertion names one, except for the EACCES that `deny` promises.
 */
#ifndef TESTS_EFFECTS_H
#define TESTS_EFFECTS_H

#include "support.h"

/* A test that is listed by one of these finds its round's ROUTE, and its CASE in the table. */
#define EACH_ROUTE(body) TIMES(body, ROUTES)
#define EACH_CASE(body, table) TIMES(body, COUNT(table) * ROUTES)
#define ROUTE ((enum route)(_i % ROUTES))
#define CASE(table) ((table)[_i / ROUTES])

/* The probe's arguments, in a form that a table can hold. */
typedef const char *const probe_call[4];

/* Text that differs whenever the content or metadata of anything in the scratch folder does. */
const char *snapshot(void);

/* For a test that would not otherwise skip where the default policy cannot be enforced. */
void need_default_policy(void);

/* Makes the call unconfined, where it must succeed. Skips the test if the host lacks the call. */
struct ran control(const char *const *call);

/* The call fails and leaves the scratch folder as it was, and then changes it as a control. */
void assert_blocked(enum route route, const char *policy, const char *const *call);
/* The call succeeds and changes the scratch folder. */
void assert_takes_effect(enum route route, const char *policy, const char *const *call);

/* Runs the host's script in the middle of the run, and returns what the command then prints. */
const char *after_the_host(enum route route, const char *policy, const char *host,
			   const char *command);

enum access {
	WRITABLE,
	READ_ONLY,
	UNREADABLE, /* left out of `read` */
	DENIED,
};

/* Reads and appends to a file that exists and holds some text. */
void assert_access(enum route route, const char *policy, const char *file, enum access expected);

#endif
