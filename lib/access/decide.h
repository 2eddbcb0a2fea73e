/* The one place that says whether a policy allows an access. */
#ifndef ACCESS_DECIDE_H
#define ACCESS_DECIDE_H

#include "access/tree.h"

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
	const struct rule *rule; /* NULL if no rule reaches the path */
	const char *builtin;	 /* set if the sandbox's own /dev or /proc settled it */
};

/* path is canonical. */
struct verdict access_decide(const struct rule_tree *tree, enum act act, const char *path);
/* The `deny` rule that keeps the symbolic link at a canonical path from being followed, or NULL. */
const struct rule *access_decide_link(const struct rule_tree *tree, const char *path);
/* Whether a `deny` or `protect` rule forbids the act on what it covers. rule may be NULL. */
bool access_rule_forbids(const struct rule *rule, enum act act);
/* Whether a canonical path lies where the sandbox shows files of its own, and not the host's. */
bool access_is_private(const struct access_plan *plan, const char *path);
bool access_socket_is_live(const char *path);
/* Whether ordinary permissions would let this user do it with no sandbox. */
bool access_host_permits(enum act act, const char *path);

#endif
