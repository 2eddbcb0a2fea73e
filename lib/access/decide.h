/* The one place that says whether a policy allows an access. */
#pragma once

#include "access/tree.h"
#include "util/resolve.h"

enum act {
	ACT_READ,
	ACT_EXEC,
	ACT_WRITE,    /* the contents of what exists */
	ACT_METADATA, /* its mode, owner, times or attributes */
	ACT_CREATE,
	ACT_MKDIR,
	ACT_REMOVE,  /* or rename */
	ACT_CONNECT, /* to a named socket of the host */
};

/* All zeroes is a refusal. */
struct verdict {
	bool allowed;
	bool unenforced; /* for reports only: this back end lets the access happen anyway */
	bool redacted;	 /* refused, but a command is given a copy without its credentials */
	bool listable;	 /* refused, but if it is a folder, a command may list its names */
	const struct rule *rule; /* NULL if no rule reaches the path */
	const char *builtin;	 /* set if the sandbox's own /dev or /proc decided */
};

/* The answer for a path that no command has opened yet. */
struct prediction {
	struct resolved place;
	enum act act; /* a write to something missing has become ACT_CREATE or ACT_MKDIR */
	struct verdict verdict;
};

/* Decides an act on a canonical path in the sandbox. The other functions here build on this one. */
struct verdict access_decide(const struct rule_tree *tree, enum act act, const char *path);
/* Appends what decided an act, in words for a person. */
void access_describe(const struct access_plan *plan, enum act act, const struct verdict *verdict,
		     struct buf *text);
/* The `deny` rule that keeps the symbolic link at a canonical path from being followed, or NULL. */
const struct rule *access_decide_link(const struct rule_tree *tree, const char *path);
/* Whether a pattern would forbid the act on a file system that ignores letter case. */
bool access_forbids_in_any_case(const struct rule_tree *tree, enum act act, const char *path);
/* Whether a symbolic link at a canonical path could give other files a name that a pattern has. */
bool access_bars_link(const struct rule_tree *tree, const char *path);
/* Whether renaming a folder would bring a file under a pattern, or take one out from under it. */
bool access_bars_move(const struct rule_tree *tree, const char *from, const char *to);
/*
 * Follows a path from the workspace as the sandbox would show it, and decides an act whose content
 * is unknown. Returns 0 or the error of resolve().
 */
int access_predict(const struct rule_tree *tree, enum act act, const char *path,
		   struct prediction *out, int *resource_error);
/* Whether the sandbox stops an act that would succeed outside it. */
bool access_is_denial(const struct rule_tree *tree, enum act act, const char *path);
/* Whether a canonical path is under a `deny`, which no approval overrides. */
bool access_is_denied(const struct rule_tree *tree, const char *path);
/* Whether a canonical path outside /proc means the same file in the sandbox as on the host. */
bool access_shows_hosts_file(const struct rule_tree *tree, const char *path);
/* Whether a canonical path lies where the sandbox shows files of its own, and not the host's. */
bool access_is_private(const struct access_plan *plan, const char *path);
/* Whether a server listens on the named socket, and this user may connect. */
bool access_socket_is_live(const char *path);
/* Whether this user has an owner's rights over a file. */
bool access_owns(const struct stat *st);
