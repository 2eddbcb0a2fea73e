/* The path rules bound to the files that exist now: a tree of the places where access changes. */
#ifndef PLAN_VIEW_H
#define PLAN_VIEW_H

#include "plan/rule.h"

struct node {
	char *path; /* canonical */
	const struct node *parent;
	const struct rule *rules[RULE_KINDS]; /* those stated for this very path */
	bool exists;
	bool is_dir;
	bool direct;	    /* a stated `protect` names it, and through no link */
	bool sealed;	    /* by a deny pattern, which nothing below can undo */
	bool reserved;	    /* it is missing, and the broker keeps it so */
	bool is_repository; /* a git folder under git: commit */
	bool is_tree;	    /* and the top of its working tree */

	bool is_scratch; /* an empty file system of the sandbox's own stands here */
	char *source;	 /* the host's path that is mounted here, or NULL */

	/* What holds from here down, and the rule that settled it, if any did. */
	bool readable;
	bool writable;
	bool denied;
	const struct rule *read_by;
	const struct rule *write_by;
	const struct rule *socket_by; /* lets the host's sockets be reached */
	const struct node *repository;
	const struct node *tree;
	const struct node *cover; /* the nearest with a source, or that is scratch */
};

struct view {
	char *workspace;    /* canonical */
	struct node *nodes; /* parents first, from "/" */
	size_t count;
	struct strv links; /* that lead to a restricted path or the workspace, and must stay put */
	struct strv grant_links; /* on the way to a grant; a scratch file system needs copies */
	struct strv held; /* sorted host's paths of what is pinned, if some folder has two names */
	struct strv absent;  /* mount points to make on the host; a folder's ends in a slash */
	struct strv devices; /* canonical */
	struct rule *rules;
	size_t rule_count;
	bool guarded; /* some rule holds only because the broker sees every new name */
};

enum view_purpose {
	VIEW_PREVIEW, /* for errors and warnings only: patterns are not expanded */
	VIEW_GLANCE,  /* nor are libsbx's own files looked at, unless a mount could meet them */
	VIEW_INSPECT,
	VIEW_LAUNCH, /* also creates the folders that `write` asks for */
};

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
bool view_reserves_below(const struct view *view, const char *path);
/* Whether a node applies even in a sandbox's own /dev or /proc. */
bool view_overrides_private(const struct node *node);
/* Whether anything at or below a canonical path is open again inside a denied folder. */
bool view_opens_below(const struct view *view, const char *path);
/* For two bindings of one plan. */
bool view_equal(const struct view *a, const struct view *b);
void view_clear(struct view *view);

#endif
