/* SPDX-License-Identifier: MIT */
/* Probe calls of several steps, and those that stop halfway for the test to act. */
#ifndef TESTS_TALK_H
#define TESTS_TALK_H

#include "support.h"

/* The call succeeds, first as a control and then confined. */
void assert_works(const char *policy, const char *const *call);

/* Skips the test where a broker cannot borrow a socket, and so refuses datagram ones. */
void need_datagrams(void);

struct talk {
	pid_t pid; /* the supervisor's, if it is confined */
	int to, from;
};

/* The route is VIA_SPAWN or UNCONFINED. Returns once the probe has printed its first line. */
struct talk start_talk(enum route route, const char *policy, const char *const *call,
		       const char **line);
/* Sends the answer, unless it is NULL, and waits for the end. */
struct ran end_talk(struct talk talk, const char *answer);

#endif
