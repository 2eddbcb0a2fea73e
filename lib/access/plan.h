/* The part of a sandbox plan from which the rule tree is resolved. All zeroes is an empty one. */
#ifndef ACCESS_PLAN_H
#define ACCESS_PLAN_H

#include <string.h>

#include "util/strv.h"

/* The first eight are GUARANTEE_ISOLATION; each limit is a guarantee of its own. */
enum guarantee {
	GUARANTEE_WRITE,
	GUARANTEE_METADATA,
	GUARANTEE_PROTECT,
	GUARANTEE_READ,
	GUARANTEE_NETWORK,
	GUARANTEE_SOCKETS,
	GUARANTEE_PROCESS,
	GUARANTEE_CLEANUP,
	GUARANTEE_MOUNTS,
	GUARANTEE_COMMANDS,
	GUARANTEE_MEMORY,
	GUARANTEE_CPUS,
	GUARANTEE_CPU_TIME,
	GUARANTEE_FILE_SIZE,
	GUARANTEE_PROCESSES,
	GUARANTEE_OPEN_FILES,
	GUARANTEE_COUNT,
};

#define BIT(position) (INT64_C(1) << (position))
#define GUARANTEE_ISOLATION (BIT(GUARANTEE_MOUNTS) - 1)
#define GUARANTEE_LIMITS (BIT(GUARANTEE_COUNT) - BIT(GUARANTEE_MEMORY))

enum git_mode {
	GIT_READ_ONLY,
	GIT_COMMIT,
	GIT_WRITE,
};

enum secrets {
	SECRETS_EXPOSED,
	SECRETS_HIDDEN, /* by default, so a grant can open one */
	SECRETS_DENIED,
};

/* What a Linux host lets the broker do. Without the first there is no broker. */
enum {
	BROKER_CALLS = 1 << 0, /* hear of a call, read its arguments, and answer with a file */
	BROKER_DESCRIPTORS = 1 << 1, /* copy the caller's sockets */
	BROKER_PORTS = 1 << 2,	     /* learn which sockets have a port */
};

/* The first Landlock ABI that has each of these. */
enum {
	ABI_RENAME = 2,
	ABI_TRUNCATE = 3,
	ABI_SCOPES = 6,
	ABI_SOCKETS = 9
};

/* The words of each mount in a plan. */
enum {
	MOUNT_SOURCE, /* absolute, or relative to the workspace */
	MOUNT_TARGET, /* likewise */
	MOUNT_ACCESS, /* "ro" or "rw", and then "-spec" if no policy vouches for it */
	MOUNT_WORDS
};

#define MOUNT_IS_WRITABLE(words) ((words)[MOUNT_ACCESS][0] && (words)[MOUNT_ACCESS][1] == 'w')
#define MOUNT_IS_SPECS(words) (strlen((words)[MOUNT_ACCESS]) > strlen("rw"))

/* The ways in which a back end's means change how the rules are resolved. */
enum {
	TRAIT_MATCHES_NAMES = 1 << 0, /* the kernel judges the path's name at each access */
	TRAIT_MACOS = 1 << 1,	      /* the built-in lists' entries in ~/Library apply */
	TRAIT_NO_REDACTION = 1 << 2,  /* it cannot show a copy of a file without its credentials */
	TRAIT_NO_LINK_PINS = 1 << 3,  /* it cannot hold a symbolic link in place */
	TRAIT_NO_REOWNING = 1 << 4,   /* root's files are shown as they are */
};

struct access_plan {
	char *workspace; /* absolute, with its links not yet followed */
	char *home;
	char *account_home; /* where HOME names another folder */
	struct strv place;  /* NAME=PATH, for the variables in the built-in lists */
	char *policy_file;
	struct strv rule; /* see rule.h */
	struct strv mount;
	struct strv tmpfs;
	struct strv device; /* paths, or patterns for /dev */
	int64_t hermetic;
	int64_t native_mounts; /* the rule tree is to hold mount, tmpfs and hermetic */
	int64_t private_tmp;
	char *tmp_name;	     /* under tmp: own, the name of the workspace's folder in /tmp */
	int64_t holds_times; /* tmp or hard_links is stated, and so holds for futimens() too */
	char *state;	     /* absolute, if it is to be closed to the command */
	char *cache;	     /* canonical: the folder of the workspace's caches */
	int64_t secrets;
	int64_t secrets_line;
	int64_t git;
	int64_t git_stated; /* by the user, and not by default or by an imported format */
	int64_t autorun;    /* what programs run unasked is guarded */
	int64_t copy_links; /* a file that is linked from outside is copied before a change */
	int64_t by_name;    /* the BY_NAME_* kinds that passed descriptors leave to the broker */

	/* The means by which the rules will be enforced. */
	int64_t traits;
	int64_t namespaces;
	int64_t landlock_abi; /* exactly this one; in a probe, at most */
	int64_t broker;
	int64_t observe;
	int64_t waived;	    /* the guarantees that the policy can do without */
	int64_t unenforced; /* the guarantees that the back end does not give */
};

#endif
