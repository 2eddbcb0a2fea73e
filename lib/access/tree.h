/* The path rules bound to the files that exist now: a tree of the places where access changes. */
#ifndef ACCESS_TREE_H
#define ACCESS_TREE_H

#include "access/rule.h"

/* What the policy's own rules come to, before the built-in ones. */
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
	const struct rule *rules[RULE_KINDS]; /* those stated for this very path */
	bool exists;
	bool is_dir;
	unsigned int lifts;
	const struct rule *matched_by; /* a pattern here or above, which no grant can undo */
	bool masked;		       /* denied, and a stand-in is mounted in its place */
	bool reserved;		       /* the broker keeps a command from putting anything here */
	bool by_name;		       /* a grant on one file, held by the broker */
	bool is_repository;	       /* a git folder under git: commit */

	bool is_scratch; /* an empty file system of the sandbox's own stands here */
	char *source;	 /* the host's path that is mounted here, or NULL */

	/* What holds from here down, and the rule that settled it, if any did. */
	bool readable;
	bool writable;
	bool denied;
	const struct rule *read_by;
	const struct rule *write_by;
	const struct rule *socket_by; /* lets the host's sockets be reached */
	struct stated stated;
	bool exposed;	/* no built-in rule hides anything from here down */
	bool unguarded; /* nor guards it */
	const struct rule *hidden_by;
	const struct rule *guarded_by;
	const struct node *tmp; /* the temporary folder that alone makes it writable */
	const struct node *repository;
	const struct node *cover; /* the nearest with a source, or that is scratch */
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

struct view {
	char *workspace;    /* canonical */
	struct node *nodes; /* parents first, from "/" */
	size_t count;
	struct strv links; /* that lead to a restricted path or the workspace, and must stay put */
	struct strv grant_links; /* on the way to a grant or the workspace */
	struct strv held; /* sorted host's paths of what is pinned, if some folder has two names */
	struct strv absent;   /* mount points to make on the host; a folder's ends in a slash */
	struct strv devices;  /* canonical */
	struct strv holes;    /* sorted: the secrets that Landlock is to leave out of its grants */
	uint64_t holes_stamp; /* differs once a folder above one, or a redacted file, has changed */
	struct strv reowned;  /* root's files that are shown as copies of the user's */
	bool spans_mounts;    /* the broker carries renames and links from one mount to another */
	bool mounts_builtin;  /* no broker holds the built-in rules, so mounts have to */
	struct rule *rules;
	size_t rule_count;
	struct pattern *patterns;
	size_t pattern_count;
	unsigned int by_name;
};

enum view_purpose {
	VIEW_PREVIEW, /* for errors and warnings only: patterns are not expanded */
	VIEW_GLANCE,  /* nor are libsbx's own files looked at, unless a mount could meet them */
	VIEW_INSPECT,
	VIEW_LAUNCH, /* also creates the folders that `write` asks for */
};

/* Whether the back end judges a path at the time of each access, and not only at launch. */
bool view_judges_names(const struct plan *plan);
/* The view refers to the plan. Clear it even on failure. warnings may be NULL. */
int view_bind(const struct plan *plan, enum view_purpose purpose, struct view *view,
	      struct strv *warnings, sbx_error **err);
/* Sorts the nodes, merges those of one path, and works out what holds at each. */
void view_settle(struct view *view);
/* The most specific node at or above a canonical path. */
const struct node *view_find(const struct view *view, const char *path);
/* The first node at or below a canonical path, if there is any. */
const struct node *view_first_from(const struct view *view, const char *path);
/* The host's file that the sandbox shows at a canonical path, into PATH_MAX bytes. */
bool view_to_host(const struct view *view, const char *path, char *host);
/* Whether the sandbox shows something else at a canonical path than the host does. */
bool view_replaces(const struct view *view, const char *path);
bool view_has_device(const struct view *view, const char *path);
/* Whether a canonical path could be renamed or removed, going by its folder. */
bool view_movable(const struct view *view, const char *path);
/* Fills in held. False without memory. */
bool view_list_held(struct view *view);
/* Whether something else at a canonical path would point a rule elsewhere. */
bool view_pins(const struct view *view, const char *path);
/* The nearest node above that exists. A missing one in between has no mount to rely on. */
const struct node *view_existing_parent(const struct node *node);
/* Whether a node applies even in a sandbox's own /dev or /proc. */
bool view_overrides_private(const struct node *node);
/* Whether anything at or below a canonical path is open again inside a denied folder. */
bool view_opens_below(const struct view *view, const char *path);
/* Whether a node's hidden_by, which may be NULL, comes from deny: :secrets and so has no grant. */
bool view_is_denied_secret(const struct rule *hidden_by);
/* Whether a node is a file of which the command may read a copy without the credentials. */
bool view_redacts(const struct node *node);
/* For two bindings of one plan. */
bool view_equal(const struct view *a, const struct view *b);
void view_clear(struct view *view);

#endif
