/* What every back end provides. */
#ifndef BACKEND_BACKEND_H
#define BACKEND_BACKEND_H

#include "policy/compile.h"

enum {
	BACKEND_COUNT = SBX_BACKEND_DOCKER + 1
};

/* A container engine. */
struct engine {
	const struct strv *host_env; /* the manager's */
	char program[PATH_MAX];
	char search[PATH_MAX];	 /* the host's PATH, less what a command can write */
	char endpoint[PATH_MAX]; /* empty for Podman, which has none */
	int64_t cpus;
	bool rootless;
	bool filters; /* it can apply a seccomp profile */
	bool swaps;   /* its limit on memory leaves swap out */
};

/* What trying a back end on this host showed. */
struct features {
	bool available;
	bool namespaces;
	int landlock_abi;
	int64_t broker;
	int64_t cgroups;    /* the limits that a cgroup can hold */
	const char *helper; /* the manager's, where a plan has to name it */
	struct engine engine;
	char lack[256]; /* why it is not available, or has no namespaces */
};

struct backend {
	/* A back end that is not there is no failure. */
	int (*probe)(const sbx_policy *policy, const struct host *host, struct features *features,
		     sbx_error **err);
	int64_t (*guarantees)(const sbx_policy *policy, const struct features *features);
	/* How to get a guarantee that it does not give. */
	void (*remedy)(enum guarantee guarantee, const struct features *features, struct buf *text);
	/* Completes the plan. */
	int (*transform)(const sbx_policy *policy, const struct features *features,
			 struct plan *plan, struct strv *warnings, sbx_error **err);
	/* For a limit that it gives: "tree", "process" or "sampled". */
	const char *(*reach)(enum guarantee limit, const struct features *features);
	/* Appends the line that the helper will start, if that is not the command's own. */
	int (*inner)(const struct plan *plan, struct strv *argv, sbx_error **err);
	/* What it may lack with only a warning, unless the policy spells that out. */
	int64_t (*best_effort)(const sbx_policy *policy);
	/* Its ExecEnv can be shown on a host where it cannot run. */
	bool previews;
};

extern const struct backend backend_none, backend_ulimit, backend_seccomp, backend_seatbelt,
	backend_docker;

/* Completes a plan that starts nothing, and notes whether its sandbox could be built. */
int backend_rehearse(const struct host *host, struct plan plan, struct features *features,
		     sbx_error **err);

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
void backend_tree_remedy(struct buf *text);

/* For a back end that needs nothing of the host. */
int backend_always_there(const sbx_policy *policy, const struct host *host,
			 struct features *features, sbx_error **err);
void backend_suggest_stronger(enum guarantee guarantee, const struct features *features,
			      struct buf *text);

#endif
