/*
 * linux.resident. A zygote lives as long as its manager, and forks supervisors before they are
 * needed. Each builds its sandbox as far as the execve(), and stands by for a request. It serves
 * one run, and declines if the sandbox is no longer what a new one would be: the library then
 * starts an ordinary helper.
 */
#ifndef HELPER_LINUX_RESIDENT_H
#define HELPER_LINUX_RESIDENT_H

#include <sys/utsname.h>

#include "supervisor/run.h"

/* standby.c */

/* In a new supervisor. Returns once it has accepted a request; lifeline hangs up to dismiss it. */
void prebuild(struct run *run, int lifeline);

/* request.c */

/* The host's request, into run and descriptors 0 to 2. words gets what the command needs of it. */
bool request_receive(struct run *run, struct buf *words);
/* From the supervisor, once the streams are open, to the process that is to be the command. */
bool request_forward(const struct run *run, const struct buf *words);
/* In that process. */
int request_await(struct run *run, int channel, sbx_error **err);

/* stock.c */

/* What a sandbox was built from. */
struct snapshot {
	struct strv paths;
	struct strv warnings; /* of the binding */
	int *places;	      /* a descriptor for each path */
	int descriptors;      /* /proc/self/fd */
	int mounts;	      /* tells of a change to the host's */
	struct utsname system;
};

/* Call it after binding the rule tree, and before building. */
bool snapshot_take(const struct run *run, struct snapshot *snapshot);
/* Whether a sandbox that was built now would be the same. */
bool snapshot_is_fresh(const struct run *run, const struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);

#endif
