/*
 * `git status` enters each submodule that the index lists. A pointer there that one run has written
 * could be led astray by the next, which does not know of it. So where the index is read-only, and
 * no submodule can be set up anyway, none gets a new .git.
 */
#include <errno.h>
#include <string.h>

#include "access/git/index.h"
#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"
#include "util/glob.h"
#include "util/path.h"

enum {
	MOST_INDEX_BYTES = 1 << 30
};

/* An index grows with its tree, so it is read once, and only when a call needs it. */
static struct strv tops, submodules;

static bool read_index(const char *top, const char *file)
{
	struct strv names = {0};
	struct buf index = {0};
	bool ok = buf_add_file(&index, file, MOST_INDEX_BYTES)
			  ? git_index_submodules(&index, &names)
			  : errno == ENOENT || errno == EACCES;

	for (size_t i = 0; ok && i < names.count; i++)
		ok = strv_take(&submodules, path_join(top, names.items[i]));
	strv_clear(&names);
	buf_clear(&index);
	return ok;
}

static bool read_tree(const struct rule_tree *tree, const char *top)
{
	char host[PATH_MAX], dot_git[PATH_MAX], pointer[PATH_MAX];
	struct strv files = {0};
	struct resolved git;
	int resource_error = 0;
	bool ok;

	if (strings_find(strv_items(&tops), top) >= 0)
		return true;
	if (!tree_to_host(tree, top, host) || !path_join_into(dot_git, host, ".git") ||
	    resolve(host,
		    git_read_pointer(dot_git, "gitdir: ", pointer, &resource_error) ? pointer
										    : ".git",
		    NULL, &git) != 0)
		return false;
	if (git.missing || !S_ISDIR(git.st.st_mode) || tree_find(tree, git.path)->writable)
		return !resource_error;
	/* A split index keeps most of its entries in a second file. */
	ok = glob_expand(git.path, "sharedindex.*", &files) &&
	     strv_take(&files, path_join(git.path, "index"));
	for (size_t i = 0; ok && i < files.count; i++)
		ok = read_index(top, files.items[i]);
	strv_clear(&files);
	return ok && strv_add(&tops, top);
}

static bool has_dot_git(const struct rule_tree *tree, const char *folder)
{
	char host[PATH_MAX], dot_git[PATH_MAX];
	struct stat st;

	return !tree_to_host(tree, folder, host) || !path_join_into(dot_git, host, ".git") ||
	       lstat(dot_git, &st) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool git_submodule_gains(const struct rule_tree *tree, const char *from, const char *to)
{
	const size_t length = strlen(to);
	char folder[PATH_MAX];

	for (path_join_into(folder, "/", to); path_up(folder);)
		if (has_dot_git(tree, folder) && !read_tree(tree, folder))
			return true;
	for (const char *const *path = strv_items(&submodules); *path; path++) {
		if (strncasecmp(*path, to, length) != 0)
			continue;
		if (from ? strchr("/", (*path)[length]) && (!path_rebase(*path, to, from, folder) ||
							    has_dot_git(tree, folder))
			 : !(*path)[length])
			return true;
	}
	return false;
}
