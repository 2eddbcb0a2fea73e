/* A path rule as the policy states it, before it meets the file system. */
#pragma once

#include "access/plan.h"
#include "util/buf.h"

/* At one path, a later kind overrides an earlier one. */
enum rule_kind {
	RULE_READ,
	RULE_WRITE,
	RULE_PROTECT,
	RULE_DENY,
	RULE_SOCKET,
	/* The built-in kinds apply to the result of the kinds above: see tree_evaluate(). */
	RULE_EXPOSE,
	RULE_GUARD,  /* read-only, since some program runs it unasked: see `:autorun` */
	RULE_REDACT, /* hidden, and a copy without its credentials may be read in its place */
	RULE_HIDE,
	RULE_KINDS,
};

enum rule_source {
	FROM_POLICY,
	FROM_APPROVAL,
	FROM_DEFAULT,
	FROM_WORKSPACE,
	FROM_TMP,
	FROM_SYSTEM,
	FROM_APPROVED_SYSTEM,
	FROM_SECRETS, /* deny: :secrets */
	FROM_GIT,
	FROM_AUTORUN_GIT,
	FROM_SELF,
	FROM_COMMANDS,
	FROM_MOUNT,
	FROM_BRACES, /* an entry with braces, taken as it stands in case a file has that name */
	FROM_BUILTIN,
	FROM_STATE,
	FROM_CACHE,
	FROM_SHARED_CACHE,
	RULE_SOURCES,
};

struct rule {
	enum rule_kind kind;
	enum rule_source source;
	int line;	  /* in the policy's text, or 0 */
	int glob_at;	  /* where the pattern begins in path, or -1 */
	const char *path; /* absolute, or relative to the workspace */
};

/* What `:system` stands for. */
extern const char *const rule_system_paths[];
/* The names in /dev that every command may read and write. */
extern const char *const rule_devices[];

bool rule_add(struct access_plan *plan, const struct rule *rule);
/* The rule's path points into word. */
bool rule_parse(const char *word, struct rule *rule);
/* Whether a rule, which may be NULL, means one path and is not the text of a pattern. */
bool rule_is_plain(const struct rule *rule);
/* Whether a rule, which may be NULL, is an entry of `:secrets`. */
bool rule_hides(const struct rule *rule);
/* Whether a rule, which may be NULL, opens a cache. */
bool rule_is_cache(const struct rule *rule);
/* Appends words such as "policy.yaml: line 3: deny: .env". */
void rule_describe(const struct access_plan *plan, const struct rule *rule, struct buf *text);
