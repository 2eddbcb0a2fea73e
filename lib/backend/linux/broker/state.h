/* What the broker remembers from one call to the next. Each part names the file that keeps it. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <time.h>

#include "access/hard_links.h"
#include "util/kernel.h"

enum own_kind {
	OWN_SHM_FILE,	  /* by inode, which tmpfs does not use twice */
	OWN_SOCKET,	  /* by cookie */
	OWN_SHARED_TABLE, /* a process that has shared its descriptors with a child */
	OWN_SEGMENT,
	OWN_SEMAPHORES,
	OWN_QUEUE,
	OWN_KINDS
};

struct id_set {
	uint64_t *sorted;
	size_t count;
};

struct file_id {
	dev_t device;
	ino_t inode;
};

struct broker_state {
	struct caller_cache { /* caller.c; a task of 0 means that nothing is kept */
		pid_t pidfd_task, umask_task, affinity_task, reading_task;
		unsigned int reads; /* by that task, one after another */
		int pidfd, processor;
		bool has_pidfd;
		mode_t umask;
		int64_t affinity_until;
		cpu_set_t usual_affinity;
	} caller;
	struct last_folder { /* walk.c */
		struct whereabouts id;
		int64_t until;
		bool detached;
		char path[PATH_MAX];
	} last_folder;
	struct owned { /* own.c */
		struct id_set ids[OWN_KINDS];
		struct held_file *held;
		size_t held_count, prune_at;
	} owned;
	struct link_history { /* links.c; each array is a ring of the latest */
		struct hard_links search;
		struct file_id originals[256], nameless[256];
		ino_t copies[256];
		size_t copy_count, nameless_count;
	} links;
	struct mover { /* mover.c */
		pid_t pid;
		int ends[2], pidfd;
		unsigned int names_made;
	} mover;
	struct missed_answer { /* missed.c */
		struct seccomp_data data;
		const struct call *call;
		uint32_t pid;
		bool done, created, has_path;
		int64_t value, until;
		uint64_t path_digest;
	} missed[16];
	struct waiter { /* wait.c */
		pid_t pid, caller;
	} waiters[512];
	struct asking {			    /* ask.c */
		struct waiting_call *calls; /* oldest first */
		size_t count;
		struct strv places; /* that the present call's paths have led to */
		int64_t look_due;
	} asking;
	struct draft {	/* file_grant.c */
		int fd; /* O_PATH */
		struct file_id id;
		char *path, program[32];
		int64_t command;
	} drafts[64];
	size_t waiter_count, draft_count;
	struct strv crossed; /* crossing.c: the paths that the latest files have now */
	bool has_checked_kernel, may_drop_answers; /* missed.c */
	timer_t timer;				   /* wait.c */
	pid_t timer_owner;
	struct access_plan secrets_plan; /* cache.c */
	struct rule_tree secrets_tree;
	bool is_unsharing;
	struct id_set denied_mounts; /* mount_id.c */
	bool has_denied_mounts;
	bool has_explained_owner; /* copy_up.c */
	struct strv tmp_claims;	  /* tmp.c */
	int descriptors;	  /* open.c: our /proc/self/fd, or 0 */
	dev_t shm_device;
	struct stat newest, any_memfd;		     /* metadata.c, permit.c */
	bool has_pty, is_confined, has_own_landlock; /* open.c */
};
