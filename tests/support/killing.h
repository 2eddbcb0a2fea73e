/* SPDX-License-Identifier: MIT */
/* Killing the processes of a run, which are found among the test's own descendants. Linux only. */
#ifndef TESTS_KILLING_H
#define TESTS_KILLING_H

#include "resident.h"

enum victims {
	FIRST_HELPER, /* the supervisor, or a resident helper */
	LAST_HELPER,  /* init, or a container's monitor */
	WATCHDOG,
	BY_NAME,      /* every sbx-helper */
	EVERY_PROCESS /* the watchdog and the proxy too */
};

struct killing {
	enum victims victims;
	enum {
		HOST_WAITS,
		HOST_ONLY_FREES,
		HOST_DIES,
		HOST_EXPORTED
	} host;
};

enum {
	LITTERING = 13, /* the first so many leave a process that can clean up */
	KILLINGS = LITTERING + 2
};

extern const struct killing killings[KILLINGS];

void kill_helpers(pid_t ancestor, enum victims victims);
/* The command makes "ready", and ends once there is "go". Returns when every process is gone. */
void run_and_kill(const sbx_exec_env *env, const struct killing *killing);
void assert_one_line(const char *log);

#endif
