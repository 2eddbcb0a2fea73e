/* The rule tree: the path rules, resolved to the existing files at which access changes. */
#pragma once

#include "access/rule.h"

/* The result of the policy's own rules, before the built-in rules apply. */
struct stated {
	bool readable;
	bool writable;
	bool denied;
	const struct rule *read_by;
	const struct rule *write_by;
};

/* The built-in rules that a stated path sets aside from there down, even if it is missing. */
enum {
	LIFTS_HIDING = 1 << 0,
	LIFTS_GUARD = 1 << 1
};

struct node {
	char *path; /* canonical */
	const struct node *parent;
	const struct rule *rules[RULE_KINDS]; /* the rules stated for this very path */
	bool exists;
	bool is_dir;
	unsigned int lifts;
	const struct rule *matched_by; /* a pattern here or above, which no grant can undo */
	bool masked;		       /* denied, and an empty file or folder is mounted over it */
	bool reserved;		       /* the broker keeps a command from putting anything here */
	bool by_name;		       /* a grant on one file, held by the broker */
	bool is_repository;	       /* a git folder under git: commit */

	bool is_scratch; /* the sandbox has an empty file system here */
	char *source;	 /* the host's path that is mounted here, or NULL */

	/* What holds from here down, and the rule that decided it, if any did. */
	bool readable;
	bool writable;
	bool denied;
	const struct rule *read_by;
	const struct rule *write_by;
	const struct rule *socket_by; /* lets the host's sockets be reached */
	struct stated stated;
	bool exposed;	/* no built-in rule hides anything from here down */
	bool unguarded; /* no built-in rule guards anything from here down */
	const struct rule *hidden_by;
	const struct rule *guarded_by;
	const struct node *tmp; /* the temporary folder that alone makes it writable */
	const struct node *repository;
	const struct node *cover; /* the nearest node that has a source or is scratch */
};

struct pattern {
	const struct rule *rule; /* `deny` or `protect` */
	char *base;		 /* the canonical folder that it starts in */
	char *glob;		 /* with base in front */
};

/* The kinds of access that only the broker can refuse, because some rule goes by name. */
enum {
	BY_NAME_WRITES = 1 << 0,
	BY_NAME_METADATA = 1 << 1,
	BY_NAME_READS = 1 << 2,
	BY_NAME_TIMES = 1 << 3, /* through a descriptor, which the built-in rules let pass */
	BY_NAME_FILES = 1 << 4, /* some node is by_name */
};

struct rule_tree {
	const struct access_plan *plan;
	char *workspace;    /* canonical */
	struct node *nodes; /* parents first, from "/" */
	size_t count;
	struct strv links; /* that lead to a restricted path or the workspace, and must stay put */
	struct strv grant_links; /* on the way to a grant or the workspace */
	struct strv held; /* sorted host's paths of what is pinned, if some folder has two names */
	struct strv absent;	/* mount points to make on the host; a folder's ends in a slash */
	struct strv devices;	/* canonical */
	struct strv exclusions; /* sorted: the secrets that Landlock's grants leave out */
	uint64_t exclusions_stamp; /* changes with their folders and with copied files */
	struct strv reowned;	   /* root's files that are shown as copies of the user's */
	bool spans_mounts;   /* the broker carries renames and links from one mount to another */
	bool mounts_builtin; /* no broker holds the built-in rules, so mounts have to */
	struct rule *rules;
	size_t rule_count;
	struct pattern *patterns;
	size_t pattern_count;
	unsigned int by_name;
};

enum tree_purpose {
	TREE_PREVIEW, /* for errors and warnings only: patterns are not expanded */
	TREE_QUICK,   /* a preview that also skips libsbx's own files, unless there are mounts */
	TREE_INSPECT,
	TREE_LAUNCH, /* also creates the folders that `write` asks for */
};

/* Whether the back end judges a path at the time of each access, and not only at launch. */
bool tree_judges_names(const struct access_plan *plan);
/* The rule tree refers to the plan, and is empty after a failure. warnings may be NULL. */
int tree_resolve(const struct access_plan *plan, enum tree_purpose purpose, struct rule_tree *tree,
		 struct strv *warnings, sbx_error **err);
/* Appends a node with copies of path and source, which may be NULL. False without memory. */
bool tree_add(struct rule_tree *tree, struct node node, const char *path, const char *source);
/* Sorts the nodes, merges those of one path, and works out what holds at each. */
void tree_evaluate(struct rule_tree *tree);
/* The most specific node at or above a canonical path. */
const struct node *tree_find(const struct rule_tree *tree, const char *path);
/* The node of a grant on one file that is held by this very name, or NULL. */
const struct node *tree_file_grant(const struct rule_tree *tree, const char *path);
/* Steps through the nodes at or below a canonical path, from a NULL node until it gives NULL. */
const struct node *tree_next(const struct rule_tree *tree, const char *path,
			     const struct node *node);
/* The host's file that the sandbox shows at a canonical path, into PATH_MAX bytes. */
bool tree_to_host(const struct rule_tree *tree, const char *path, char *host);
/* Whether the sandbox shows something else at a canonical path than the host does. */
bool tree_replaces(const struct rule_tree *tree, const char *path);
bool tree_has_device(const struct rule_tree *tree, const char *path);
/* Whether a canonical path could be renamed or removed, going by its folder. */
bool tree_movable(const struct rule_tree *tree, const char *path);
/* Fills in held. False without memory. */
bool tree_list_held(struct rule_tree *tree);
/* Whether something else at a canonical path would point a rule elsewhere. */
bool tree_pins(const struct rule_tree *tree, const char *path);
/* The nearest node above that exists. A missing node in between has no mount to rely on. */
const struct node *tree_existing_parent(const struct node *node);
bool tree_in_dev_or_proc(const char *path);
/* Whether a node applies even in a sandbox's own /dev or /proc. */
bool tree_overrides_private(const struct node *node);
/* Whether anything at or below a canonical path is open again inside a denied folder. */
bool tree_opens_below(const struct rule_tree *tree, const char *path);
/* Whether a node's hidden_by, which may be NULL, comes from deny: :secrets and so has no grant. */
bool tree_is_denied_secret(const struct rule *hidden_by);
/* Whether a node is closed by a `deny`, which no approval and no mount overrides. */
bool tree_is_denied(const struct node *node);
/* Whether a node is a file of which the command may read a copy without the credentials. */
bool tree_redacts(const struct node *node);
/*
 * Adds a rule for each place that a stated restriction has reached, if any leads through a link. A
 * command can close a link's folder, which hides its target from the next tree_resolve().
 */
bool tree_keep_restrictions(const struct rule_tree *tree, struct access_plan *plan);
/* Compares two rule trees that were resolved from one plan. */
bool tree_equal(const struct rule_tree *a, const struct rule_tree *b);
void tree_clear(struct rule_tree *tree);
