/* The table through which the library uses a back end, and the functions that back ends share. */
#pragma once

#include "access/tree.h"
#include "policy/compile.h"
#include "protocol/launch.h"
#include "util/json.h"

/* What trying a back end on this host showed. */
struct features {
	bool available;
	bool namespaces;
	int landlock_abi;
	int64_t broker;
	int64_t cgroups;    /* the limits that a cgroup can hold */
	const char *helper; /* the manager's, where a plan has to name it */
	void *state;	    /* the back end's own, until its release() */
	char lack[256];	    /* why it is not available, or has no namespaces */
};

/* For a back end's `keys`. */
#define BACKEND_LIMIT_KEYS                                                                         \
	KEY_PRESET, KEY_MEMORY, KEY_CPUS, KEY_CPU_TIME, KEY_FILE_SIZE, KEY_PROCESSES, KEY_OPEN_FILES

enum builtin {
	BUILTIN_SECRETS,
	BUILTIN_AUTORUN,
	BUILTIN_GIT,
	BUILTIN_TMP,
	BUILTIN_HARD_LINKS,
	BUILTIN_CACHES,
	BUILTIN_COUNT
};

/* The values of sbx_backend_level(). */
enum level {
	LEVEL_NONE,
	LEVEL_LIMITS,
	LEVEL_ISOLATION,
	LEVEL_CONTAINER /* starts from an image, without the host's files and variables */
};

/* Every function may be NULL, except that a back end which gives limits needs reach(). */
struct backend {
	enum level level;
	/* "Linux" or "macOS", for the back end that is the default there and runs only there. */
	const char *system;
	/*
	 * The keys that it enforces where it gives their guarantees, up to KEY_COUNT. A policy that
	 * asks for any other is refused, unless the key's row says COMMON.
	 */
	const enum key *keys;
	int64_t traits;	      /* see access/plan.h */
	int64_t usual_broker; /* the features.broker that sbx_check() assumes, without a probe */
	const char *arg0;     /* for the helper, where the host starts that itself */
	bool previews;	      /* its ExecEnv can be shown on a host where it cannot run */

	/* A back end that is not there is no failure. */
	int (*probe)(const sbx_policy *policy, const struct host *host, struct features *features,
		     sbx_error **err);
	void (*release)(void *state);
	/* Adds members to the back end's entry in sbx_doctor_json(). */
	bool (*describe)(const struct features *features, json_t *object);
	int64_t (*guarantees)(const sbx_policy *policy, const struct features *features);
	/* The guarantees that it may lack with only a warning, unless the policy states them. */
	int64_t (*best_effort)(const sbx_policy *policy);
	/* How to get a guarantee that it does not give. */
	void (*remedy)(enum guarantee guarantee, const struct features *features, struct buf *text);
	/* For a limit that it gives: "tree", "process" or "sampled". */
	const char *(*reach)(enum guarantee limit, const struct features *features);
	/* What holds in place of a built-in rule, or NULL if the rule itself holds. */
	const char *(*nearest)(enum builtin rule, const struct features *features);

	/* Adapts the path rules, for a run, a check or an explanation. False without memory. */
	bool (*fit_rules)(const sbx_policy *policy, struct sandbox_plan *plan);
	/* Completes the plans for a run. */
	int (*transform)(const sbx_policy *policy, const struct features *features,
			 struct sandbox_plan *plan, struct command_plan *command,
			 struct strv *warnings, sbx_error **err);
	/* Appends the line that the helper will start, if that is not the command's own. */
	int (*inner)(const struct sandbox_plan *plan, const struct command_plan *command,
		     struct strv *argv, sbx_error **err);
	/* See struct denial_log. */
	void (*path_to_host)(const struct sandbox_plan *plan, const struct rule_tree *tree,
			     char *path);
	/* A faster launch_start(). False if it declines, and then nothing has started. */
	bool (*launch)(void *state, const char *helper, const struct sandbox_plan *plan,
		       const struct command_plan *command, const struct launch_streams *streams,
		       struct launch *launch);
};

/* These are indexed by sbx_backend, and are made from list.h. */
extern const struct backend *const backends[];
extern const char *const backend_names[];
extern const int backend_count;

static inline bool backend_isolates(int64_t backend)
{
	return backends[backend]->level >= LEVEL_ISOLATION;
}

static inline bool backend_is_container(int64_t backend)
{
	return backends[backend]->level == LEVEL_CONTAINER;
}

/* The first back end of a level that this system can have. */
sbx_backend backend_default(enum level level);
bool backend_enforces(sbx_backend backend, enum key key);
void backend_remedy(sbx_backend backend, enum guarantee guarantee, const struct features *features,
		    struct buf *text);

/* Completes a plan that starts nothing, and stores whether its sandbox could be built. */
int backend_probe_sandbox(const struct host *host, struct sandbox_plan plan, int64_t capture,
			  struct features *features, sbx_error **err);

/* For `nearest`, where there is no broker. */
#define BACKEND_ONLY_TOP_GIT "only the repository at the top of a writable folder is protected"
#define BACKEND_ONLY_TMPDIR "only TMPDIR is writable, and not /tmp"
#define BACKEND_SHARED_LINKS "a write to a file reaches its hard links outside"
#define BACKEND_COLD_CACHES "the XDG cache starts empty, and the host's downloads stay read-only"
#define BACKEND_ONLY_EXISTING "only the files that exist at launch are covered"

#define BACKEND_NO_COMMIT "only seccomp enforces git: commit; set git to read-only or write"

/* macOS refuses any useful limit on memory, and its SIGXCPU can be ignored for good. */
#define GUARANTEE_DARWIN_RLIMITS (BIT(GUARANTEE_FILE_SIZE) | BIT(GUARANTEE_OPEN_FILES))
/* The limits that setrlimit() gives on this host, each to one process at a time. */
int64_t backend_process_limits(void);
/* For best_effort: the limit on memory, unless the policy states it by itself. */
int64_t backend_preset_memory(const sbx_policy *policy);

/* The limits that the helper puts on a whole tree: by a cgroup, or else by sampling. */
int64_t backend_tree_limits(const struct features *features);
const char *backend_tree_reach(enum guarantee limit, const struct features *features);
#define BACKEND_NEEDS_CGROUP "needs a cgroup that this user may create; see sbx(7)"
#define BACKEND_TOO_WEAK "use a stronger back end"
