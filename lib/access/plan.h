/* The part of a sandbox plan from which the rule tree is resolved. All zeroes is an empty one. */
#pragma once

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
	BROKER_DEPTH = 1 << 3,	     /* for each libsbx around, whose listener it then shares */
	BROKER_NESTED = 15 * BROKER_DEPTH,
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
#define MEMBER(type, name) type name;
#include "access/plan.def"
#undef MEMBER
};
