/* What an unfinished rebase, am, cherry-pick or revert leaves for git to do when it goes on. */
#pragma once

#include "util/buf.h"
#include "util/strv.h"

enum git_state {
	GIT_STATE_FOLDER,
	GIT_STATE_STEPS,
	GIT_STATE_STRATEGY,
	GIT_STATE_STRATEGY_OPTIONS,
	GIT_STATE_SIGNING,
	GIT_STATE_APPLY_OPTIONS,
	GIT_STATE_SETTINGS,
};

/* The files that can name a program, or pass options to one. The last has no folder. */
extern const struct git_state_file {
	const char *folder, *name;
	enum git_state state;
} git_state_files[];

/* Adds the lines that are not harmless. */
void git_state_keep(enum git_state state, const struct buf *text, struct strv *kept);
/* Whether each line is harmless or kept. kept may be NULL. */
bool git_state_fits(enum git_state state, const struct buf *text, const struct strv *kept);
