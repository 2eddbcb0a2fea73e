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

	/* What holds from here down, and the rule that settled it, if any did. */
	bool readable;
	bool writable;
	bool denied;
	const struct rule *read_by;
	const struct rule *write_by;
	const struct rule *socket_by; /* lets the host's sockets be reached */
	const struct node *repository;
	const struct node *tree;
};

struct view {
	char *workspace;    /* canonical */
	struct node *nodes; /* parents first, from "/" */
	size_t count;
	struct strv links; /* that lead to a restricted path or the workspace, and must stay put */
	struct rule *rules;
	size_t rule_count;
	bool guarded; /* some rule holds only because the broker sees every new name */
};

enum view_purpose {
	VIEW_PREVIEW, /* for errors and warnings only: patterns are not expanded */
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
/* Whether a canonical path could be renamed or removed, going by its folder. */
bool view_movable(const struct view *view, const char *path);
/* Whether something else at a canonical path would point a rule elsewhere. */
bool view_pins(const struct view *view, const char *path);
bool view_reserves_below(const struct view *view, const char *path);
/* Whether a node applies even in a sandbox's own /dev or /proc. */
bool view_overrides_private(const struct node *node);
/* Whether anything at or below a canonical path is open again inside a denied folder. */
bool view_opens_below(const struct view *view, const char *path);
void view_clear(struct view *view);

#endif
