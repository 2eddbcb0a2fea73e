/*
 * linux.resident. A zygote lives as long as its manager, and forks supervisors before they are
 * needed. Each builds its sandbox as far as the execve(), and waits for a request. It serves one
 * run, and declines if the sandbox is no longer what a new one would be: the library then starts
 * an ordinary helper.
 */
#pragma once

#include <sys/utsname.h>

#include "supervisor/supervisor.h"

/* zygote.c */

void zygote_main(struct supervisor *s);

/* prebuild.c */

/* In a new supervisor. Returns once it has accepted a request, and exits if `dismissal` closes. */
void prebuild(struct supervisor *s, int dismissal);
/* In the process that is to be the command: waits for the supervisor to pass the request on. */
int request_await(struct run *run, sbx_error **err);

/* snapshot.c */

/* What a sandbox was built from. */
struct snapshot {
	struct strv paths;
	struct strv warnings; /* from resolving the rule tree */
	int *places;	      /* a descriptor for each path */
	int descriptors;      /* /proc/self/fd */
	int mounts;	      /* tells of a change to the host's mounts */
	struct utsname system;
};

/* Call this after resolving the rule tree, and before building. */
bool snapshot_take(const struct run *run, struct snapshot *snapshot);
/* Whether a sandbox that was built now would be the same. */
bool snapshot_is_fresh(const struct run *run, const struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);
