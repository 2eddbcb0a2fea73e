/*
 * `git status` enters each submodule that the index lists. A pointer there that one run has written
 * could be led astray by the next, which does not know of it. So where the index is read-only, and
 * no submodule can be set up anyway, none gets a new .git.
 */
#include "access/git/index.h"
#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"
#include "util/glob.h"
#include "util/resource_error.h"

enum {
	MOST_INDEX_BYTES = 1 << 30
};

static bool read_index(const char *top, const char *file, struct strv *submodules)
{
	AUTO_STRV names = {0};
	AUTO_BUF index = {0};

	if (!buf_add_file(&index, file, MOST_INDEX_BYTES))
		return errno == ENOENT || errno == EACCES;
	bool ok = git_index_submodules(&index, &names);
	for (size_t i = 0; ok && i < names.count; i++)
		ok = strv_take(submodules, path_join(top, names.items[i]));
	return ok;
}

/* An index grows with its working tree, so it is read once, and only when a call needs it. */
static bool read_submodules(const struct run *run, const char *top)
{
	struct git_broker *broker = git_broker(run);
	char host[PATH_MAX], dot_git[PATH_MAX], pointer[PATH_MAX];
	AUTO_STRV files = {0};
	struct resolved git;

	if (strings_find(strv_items(&broker->indexed_tops), top) >= 0)
		return true;
	if (!tree_to_host(&run->tree, top, host) || !path_join_into(dot_git, host, ".git") ||
	    is_resource_error(git_pointer_text(dot_git, "gitdir: ", pointer)) ||
	    resolve(host, pointer[0] ? pointer : ".git", NULL, &git) != 0 ||
	    is_resource_error(git.error))
		return false;
	if (git.missing || !S_ISDIR(git.st.st_mode) || tree_find(&run->tree, git.path)->writable)
		return true;
	/* A split index keeps most of its entries in a second file. */
	bool ok = glob_expand(git.path, "sharedindex.*", &files) &&
		  strv_take(&files, path_join(git.path, "index"));
	for (size_t i = 0; ok && i < files.count; i++)
		ok = read_index(top, files.items[i], &broker->submodules);
	return ok && strv_add(&broker->indexed_tops, top);
}

bool git_submodule_gains(const struct run *run, const char *from, const char *to)
{
	const size_t length = strlen(to);
	char folder[PATH_MAX];

	for (path_join_into(folder, "/", to); path_up(folder);)
		if (git_guard_holds(&run->tree, folder, ".git") && !read_submodules(run, folder))
			return true;
	for (const char *const *path = strv_items(&git_broker(run)->submodules); *path; path++) {
		if (strncasecmp(*path, to, length) != 0)
			continue;
		if (from ? strchr("/", (*path)[length]) &&
				    (!path_rebase(*path, to, from, folder) ||
				     git_guard_holds(&run->tree, folder, ".git"))
			 : !(*path)[length])
			return true;
	}
	return false;
}
