/* The text of git's configuration files, and which settings are harmless. */
#pragma once

#include <limits.h>

#include "util/buf.h"

/* key is as `git config --list` spells it. value is NULL if there is no "=". False stops. */
typedef bool git_visitor(void *context, const char *key, const char *value);

/* False if it was stopped, if git might read the text otherwise, or with errno ENOMEM. */
bool git_config_parse(const struct buf *text, git_visitor *visit, void *context);

struct git_layout {
	char tree[PATH_MAX]; /* core.worktree, or empty */
	bool per_worktree;   /* extensions.worktreeConfig is mentioned */
};

/* Fills in a zeroed layout. Gives 0 or ENOMEM. */
int git_config_layout(const struct buf *text, struct git_layout *layout);
/*
 * Whether a relative core.worktree would also hold in each git folder whose commondir leads here.
 * Git would start it from that folder, so it could lead anywhere. In doubt, it would.
 */
bool git_config_shares_tree(const struct buf *text);

enum git_harm {
	GIT_HARMLESS,
	GIT_HARMLESS_IF_WRITABLE, /* the value is a path */
	GIT_HARMFUL,		  /* or unknown */
};

enum git_harm git_config_harm(const char *key, const char *value);
