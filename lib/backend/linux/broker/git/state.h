/* What the broker remembers about the repositories that the command has touched. Starts zeroed. */
#pragma once

#include "access/git/guard.h"

enum {
	GIT_MOST_STAGES = 64
};

/* A folder that is about to move, or if from is NULL, a link that is about to appear. */
struct git_move {
	const struct rule_tree *tree;
	const char *from, *to;
};

struct git_broker {
	struct git_guard guard;
	struct git_survey user; /* of the user's configuration alone, for its templates */

	struct git_pointer *pointers; /* a list */
	size_t pointer_count;
	bool has_recalled;
	struct git_move arrival; /* if set, the pointers being judged still lie at its from */

	struct strv indexed_tops, submodules;

	struct git_stage *stages[GIT_MOST_STAGES]; /* oldest first */
	size_t stage_count;
	int inotify; /* 0 until it is made */
	int judging; /* while this is positive, no staged text is judged */
	int warnings;
};
