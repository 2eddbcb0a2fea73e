/*
 * The built-in rule that no repository gains a hook, or a setting that runs a program. This part
 * tells what a path is to git. The broker judges what is put there.
 */
#pragma once

#include <limits.h>

#include "access/git/state.h"
#include "access/git/survey.h"

enum git_role {
	GIT_NO_ROLE,
	GIT_CONFIG,
	GIT_DOT_GIT,   /* a folder, or a file or link that leads to one */
	GIT_COMMONDIR, /* a file that leads to one */
	GIT_STATE,     /* what an unfinished rebase, am or cherry-pick will do, and its folder */
	GIT_HOOK,      /* the folder of hooks, and all in it but samples */
	GIT_SOURCE,    /* in one of a survey's sources */
	GIT_UNKNOWN,   /* a survey has failed */
};

/* Paths here are canonical, and the sandbox's. */
struct git_spot {
	enum git_role role;
	enum git_state state; /* for that role */
	char path[PATH_MAX];
	char folder[PATH_MAX]; /* the git folder; for a .git the one above; or the source */
};

/* A guard surveys a repository when first asked about a path in it. Set survey's tree. */
struct git_guard {
	struct git_survey survey;
	char *seen[1024]; /* folders that have been surveyed, along with all above them */
	struct strv tops; /* the surveyed folders that hold a .git, until the caller clears it */
};

extern const struct rule git_guard_rule;
/* The names in a git folder that have a role. */
extern const char *const git_guarded_names[];

bool git_guard_is_on(const struct access_plan *plan);
/* Whether a path is in a temporary folder, a cache or one of the sandbox's own, and writable. */
bool git_guard_is_exempt(const struct rule_tree *tree, const char *path);
/* Whether the guard judges a path, as under git: commit it does even in temporary folders. */
bool git_guard_covers(const struct rule_tree *tree, const char *path);
/* Whether a node is a stated `write` on or in a .git, which lifts the rule from there down. */
bool git_guard_is_lifted_at(const struct node *node);
/* Whether a `write` on or in a source has lifted the rule at a path. */
bool git_source_is_lifted(const struct rule_tree *tree, const char *source, const char *path);

/* For a path that is covered. Fills in the spot only if it has a role. */
enum git_role git_guard_find(struct git_guard *guard, const char *path, struct git_spot *spot);
/* The same for a name in a folder that is to become a git folder. */
enum git_role git_guard_foresee(const struct rule_tree *tree, const char *folder, const char *name,
				struct git_spot *spot);
/* Whether a folder surely is a git folder: by its name, or by what it holds. */
bool git_guard_is_git_folder(const struct rule_tree *tree, const char *folder);
/* Whether a folder holds a name. In doubt the answer is yes. */
bool git_guard_holds(const struct rule_tree *tree, const char *folder, const char *name);
/* The nearest folder at or above the given one that holds a .git, into PATH_MAX bytes. */
bool git_guard_find_top(const struct rule_tree *tree, const char *folder, char *top);
bool git_guard_is_dot_git(const char *name);
/* Whether a folder is a git folder by its names. Call it for each, with *seen 0 at first. */
bool git_guard_track_name(unsigned int *seen, const char *name);
/* Whether a path would lie in a git folder. In the workspace, those above it do not count. */
bool git_guard_is_in_git_folder(const struct rule_tree *tree, const char *path);
/* Whether something new at the path would make a git folder of the one that holds it. */
bool git_guard_completes(const struct rule_tree *tree, const char *path);
/* After git_guard_find(): whether a folder or a link at the path could bring in a source. */
bool git_guard_has_source_below(const struct git_guard *guard, const char *path);
/* For when a repository may have come, gone or moved. Also frees all that the guard holds. */
void git_guard_forget(struct git_guard *guard);

/* For callers that cannot see what will be written: whether any content could break the rule. */
bool git_guard_refuses(const struct rule_tree *tree, const char *path, int *resource_error);
/* The path on which a `write` lifts the rule at another, into PATH_MAX bytes, if there is one. */
bool git_guard_lift(const struct rule_tree *tree, const char *path, char *value,
		    int *resource_error);
/* For a back end that sees only names: matches the hooks that no template of the user's has. */
void git_guard_hooks_regex(const struct rule_tree *tree, struct buf *regex);
