/* The layers of the Linux sandbox, other than its mounts. */
#pragma once

#include <sys/utsname.h>

#include "supervisor/run.h"

/* userns.c */

struct userns {
	bool is_examined, is_privileged;
	gid_t unmapped_group; /* if privileged: the command's namespace can leave this one out */
};

/* The ids that the command sees as its own. */
uid_t userns_user(const struct run *run);
gid_t userns_group(const struct run *run);
/* Whether the command keeps root's rights over other users' files. Fixed at the first call. */
bool userns_is_privileged(const struct run *run);
/* Like fork(), into a new user namespace and those in flags. Init's leaves out unmapped_group. */
pid_t userns_fork(const struct run *run, unsigned long flags, sbx_error **err);
/* Moves this process into such namespaces, where only its own ids are mapped. */
int userns_enter(unsigned long flags, sbx_error **err);
/* Gives up the capabilities that came with that. */
int capabilities_clear(sbx_error **err);
/* Drops all capabilities but root's for files, and sets no_new_privs. */
int capabilities_drop(const struct run *run, sbx_error **err);

/* network.c */

struct network_job {
	bool loopback;
	pid_t maker;
	int namespace, cause;
	const char *failed_step;
	_Alignas(16) char stack[64 * 1024];
};

/* Starts making a network namespace, which takes about as long as the mounts do. */
void network_begin(struct network_job *job, bool loopback);
/* Waits for the namespace, and moves this process into it. */
int network_join(struct network_job *job, sbx_error **err);

/* landlock.c */

struct ruleset {
	int fd;
	uint64_t handled;
	uint64_t withheld;	/* left to the broker */
	struct strv exclusions; /* sorted paths that no grant on a folder may cover */
	bool is_shared;		/* the supervisor grants reading from the root down */
	int shared_fd; /* init's copy of fd, since the command may close fd in init's memory */
};

/* The newest ABI, up to the plan's, whose every right the kernel accepts; or 0. */
int64_t landlock_find_abi(const struct run *run);
/*
 * The rules around the secrets are hundreds, so the supervisor adds them while init mounts. The
 * first function sets is_shared where that can be done, and the second follows init's start.
 */
int landlock_share(const struct run *run, sbx_error **err);
int landlock_fill_shared(const struct run *run, sbx_error **err);
int landlock_prepare(const struct run *run, sbx_error **err);
/* Adds the standard streams to what was prepared, and applies it. */
int landlock_enforce(const struct run *run, sbx_error **err);
/* Limits the supervisor's writing to where the command may write. */
int landlock_confine_broker(const struct run *run, sbx_error **err);
/* Lets this process make sockets only within that folder. */
bool landlock_confine_binding(const struct run *run, int folder);

/* exclusions.c */

/* Adds the ruleset's exclusions for a sandbox without mounts. False without memory. */
bool exclusions_find(struct run *run);

/* listener.c */

struct listener {
	unsigned int conditions;
	int root; /* the sandbox's "/", or -1 */
	uint32_t last_caller;
	bool lists_all; /* so opening a folder to read it needs no judgement */
};

int listener_start(struct run *run, int listener, sbx_error **err);
void listener_answer(struct run *run, int listener);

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

/* These two are members of struct backend_ops. */
bool snapshot_take(struct run *run);
bool snapshot_is_fresh(const struct run *run);

/* seccomp/filter.c */

/* The FILTER_* conditions that hold for this run, if it gets a listener. */
unsigned int seccomp_conditions(const struct run *run);
int seccomp_enforce(const struct run *run, sbx_error **err);
