/* Where configuration sends git for hooks, more settings and templates. Paths are the host's. */
#pragma once

#include "access/tree.h"

struct git_survey {
	const struct rule_tree *tree; /* evaluated */
	/*
	 * Folders of hooks, templates, included files, what hooks are links to, and the links on
	 * the way to each. They are canonical, and may not exist.
	 */
	struct strv sources;
	struct strv templates; /* folders, which the command cannot write */
	int error;	       /* why one of these may be missing, or 0 */
};

extern const char *const git_hook_names[];

/*
 * Adds what one repository's, the user's and the system's configuration name. git is its git folder
 * or .git file, and top is where its hooks run. NULL for either leaves out what depends on it.
 */
void git_survey(struct git_survey *survey, const char *top, const char *git);
void git_survey_clear(struct git_survey *survey);
