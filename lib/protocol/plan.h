/* Everything that the helper needs to know for one run. All zeroes is an empty plan. */
#ifndef PROTOCOL_PLAN_H
#define PROTOCOL_PLAN_H

#include <string.h>

#include "protocol/fields.h"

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

/* As `waive` spells them, then "limits" for all of those, then NULL. */
extern const char *const guarantee_names[];

/* By sbx_backend. */
#define BACKEND_NAMES "none", "ulimit", "seccomp", "seatbelt", "docker"

#ifdef __APPLE__
#define NATIVE_BACKEND SBX_BACKEND_SEATBELT
#else
#define NATIVE_BACKEND SBX_BACKEND_SECCOMP
#endif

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

enum loopback {
	LOOPBACK_PRIVATE,
	LOOPBACK_HOST,
	LOOPBACK_NONE,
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

/* The words of each cache that mirrors one of the host's. */
enum {
	MIRROR_NAME,  /* a slash, and its name among the workspace's caches */
	MIRROR_HOST,  /* canonical */
	MIRROR_RULES, /* a mark, and then its patterns from lists/caches */
	MIRROR_WORDS
};

/* That mark, if the folder is made even where the host has none. */
#define MIRROR_ALWAYS '+'

struct plan {
	char *version;
	int64_t backend;
	int64_t is_probe; /* build the sandbox, and start nothing in it */
	int64_t resident; /* stay, and serve runs that each bring their plan_run_fields */

	struct strv arg;
	char *arg0;
	struct strv env;
	char *cwd;
	struct strv passed; /* see passed.h */
	int64_t by_name;    /* what the broker has to judge on account of those; see rule tree.h */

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
	char *tmp_name;	     /* under tmp: own, that of the workspace's folder in a temporary one */
	char *tmpdir;	     /* that folder, for the helper to make */
	int64_t holds_times; /* tmp: own or hard_links: copy is stated, and so holds for futimens()
				too */

	char *state; /* absolute, if it is to be closed to the command */
	char *cache; /* canonical: the folder of the workspace's caches, for the helper to make */
	struct strv mirror;

	int64_t secrets;
	int64_t secrets_line;
	int64_t git;
	int64_t git_stated; /* by the user, and not by default or by an imported format */
	int64_t autorun;    /* what programs run unasked is guarded */
	int64_t copy_links; /* a file that is linked from outside is copied before a change */
	int64_t network;    /* the host's is within reach */
	int64_t loopback;
	struct strv hosts;
	char *proxy;	      /* the program, if there are hosts */
	int64_t proxy_port;   /* where it listens */
	struct strv upstream; /* its variables, which may hold a password */
	char *hostname;
	int64_t uid, gid;   /* one more than those that the command is to see, or 0 */
	int64_t waived;	    /* the guarantees that the policy can do without */
	int64_t unenforced; /* those that the back end does not give */

	char *audit;
	char *risk;
	char *justification;
	struct strv grant; /* those that were approved */

	int64_t debug;
	int64_t observe;
	int64_t namespaces;
	int64_t landlock_abi; /* exactly this one; in a probe, at most */
	int64_t broker;
	char *helper; /* for Seatbelt or a container, which starts it again inside */

	char *engine; /* the program, for a container */
	struct strv engine_env;
	int64_t podman;
	int64_t rootless;
	char *image;
	int64_t pull;
	char *inside; /* where the container has the workspace */

	int64_t timeout_ms;
	int64_t kill_delay_ms;
	int64_t linger_ms;
	int64_t output;
	int64_t memory;
	int64_t millicpus;
	int64_t cpu_time_ms;
	int64_t file_size;
	int64_t processes;
	int64_t open_files;
	int64_t tree_limits; /* those that bind all processes together, and not each by itself */
	int64_t implied; /* limits that the policy did not spell out, so a lower one may stand */

	/* These only matter with a control socket. */
	int64_t capture; /* a set of streams that the helper feeds or collects */
	int64_t merge;
	int64_t pty;
	int64_t inherit; /* some stream is the host's own, so the command is part of the host's job
			  */
};

extern const struct field plan_fields[];
/* Those that no part of a sandbox is built from. */
extern const struct field plan_run_fields[];

/* For a host that starts the helper itself. The command's variables travel under this prefix. */
#define PLAN_ENV_PREFIX "SBX_ENV_"
#define PLAN_ENGINE_PREFIX "SBX_ENGINE_"
#define PLAN_UPSTREAM_PREFIX "SBX_UPSTREAM_"

/* Appends the helper's arguments and variables. False without memory. */
bool plan_export(const struct plan *plan, struct strv *args, struct strv *env);
int plan_import(const char *const *args, const char *const *env, struct plan *plan,
		sbx_error **err);
void plan_clear(struct plan *plan);

#endif
