#include "events/git_advice.h"

#include <string.h>

#include "access/git/guard.h"
#include "util/path.h"

/* The workspace may be a subfolder of the tree that git works on. */
static bool is_in_working_tree(const struct rule_tree *tree, const char *path)
{
	char top[PATH_MAX];

	return !git_guard_is_dot_git(path_last(path)) && !git_guard_is_in_git_folder(tree, path) &&
	       path_within(path,
			   git_guard_find_top(tree, tree->workspace, top) ? top : tree->workspace);
}

const char *git_advice(const struct rule_tree *tree, const struct sbx_denial *denial)
{
	if (denial->routine || denial->op != SBX_OP_WRITE ||
	    !strings_equal(denial->program, "git") || !tree_find(tree, tree->workspace)->writable)
		return NULL;
	if (strcmp(path_last(denial->target), "git-rebase-todo") == 0)
		return "a rebase may have begun without its exec steps; run git rebase --abort, "
		       "and "
		       "repeat it with the grant or without those steps";
	if (!is_in_working_tree(tree, denial->target))
		return NULL;
	return "a checkout, merge or rebase may be half done; to finish it, with that file "
	       "writable, use git restore on the files that it has left changed, delete those that "
	       "it has left untracked, and repeat the command";
}
