/* What every back end provides. */
#ifndef BACKEND_BACKEND_H
#define BACKEND_BACKEND_H

#include "policy/compile.h"

enum {
	BACKEND_COUNT = SBX_BACKEND_DOCKER + 1
};

/* What trying a back end on this host showed. */
struct features {
	bool available;
	bool namespaces;
	int landlock_abi;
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
};

extern const struct backend backend_none, backend_ulimit, backend_seccomp;

/* The limits that setrlimit() gives, each to one process at a time. */
#define GUARANTEE_RLIMITS                                                                          \
	(BIT(GUARANTEE_MEMORY) | BIT(GUARANTEE_CPU_TIME) | BIT(GUARANTEE_FILE_SIZE) |              \
	 BIT(GUARANTEE_OPEN_FILES))

/* For a back end that needs nothing of the host. */
int backend_always_there(const sbx_policy *policy, const struct host *host,
			 struct features *features, sbx_error **err);
void backend_suggest_stronger(enum guarantee guarantee, const struct features *features,
			      struct buf *text);

#endif
