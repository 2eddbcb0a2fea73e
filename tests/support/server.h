/* SPDX-License-Identifier: MIT */
/* Servers that a test runs outside the sandbox, to see whether anything reaches them. */
#ifndef TESTS_SERVER_H
#define TESTS_SERVER_H

#include "sandbox.h"

struct server {
	int fd;
	const char *address; /* as the probe spells it */
};

/* On a free port of the loopback. Skips the test if the host lacks the family. */
struct server loopback_server(int family, int type);
/* At a path, or at "@NAME" in the abstract namespace. */
struct server unix_server(const char *name, int type);

/* The probe's call reaches the server only when it is made unconfined. */
void assert_unreachable(enum route route, const char *policy, const char *call,
			struct server server);
void assert_reachable(enum route route, const char *policy, const char *call, struct server server);

#endif
