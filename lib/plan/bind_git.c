/* The key `git`, bound to the repository of each writable root. */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "plan/binder.h"
#include "plan/git.h"
#include "util/path.h"
#include "util/shortage.h"

enum {
	MOST_FOLDERS = 10000,
	MOST_DEPTH = 32
};

static const struct rule git_write = {RULE_WRITE, FROM_GIT, 0, -1, ".git"};

static int protect(struct binder *b, const char *base, const char *path)
{
	return bind_restrict_path(b, &git_protect, base, path, false);
}

static bool holds(struct binder *b, const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat st;

	return path_join_into(path, folder, name) &&
	       shortage_unless(&b->shortage, lstat(path, &st) == 0);
}

/* Git would enter a submodule through whatever took the place of its .git file. */
static int protect_submodule_pointer(struct binder *b, const char *gitdir)
{
	char root[PATH_MAX], file[PATH_MAX], pointer[PATH_MAX];

	if (!git_submodule_root(gitdir, NULL, root, &b->shortage) ||
	    !path_join_into(file, root, ".git") ||
	    !git_read_pointer(file, "gitdir: ", pointer, &b->shortage))
		return 0;
	return protect(b, root, ".git");
}

/* Walks a git folder, and the folders that hold its submodules' and worktrees'. */
static int guard(struct binder *b, const char *path, int depth, int *budget)
{
	/* By names that no command could have made or removed. */
	bool is_repository = !depth || holds(b, path, "config") || holds(b, path, "gitdir");
	const struct dirent *entry;
	char below[PATH_MAX];
	int rc = 0;
	DIR *dir;

	if (depth > MOST_DEPTH || --*budget < 0)
		return bind_complain(b, &git_protect, true, "too many folders at ", path);
	dir = opendir(path);
	if (!shortage_unless(&b->shortage, dir))
		return errno == ENOENT || errno == ENOTDIR ? 0 : protect(b, "/", path);
	if (is_repository)
		rc = bind_add_node(
			b, NULL, path,
			(struct node){.exists = true, .is_dir = true, .is_repository = true});
	if (rc == 0 && is_repository)
		rc = protect_submodule_pointer(b, path);
	while (rc == 0 && (errno = 0, entry = readdir(dir))) {
		const char *name = entry->d_name;

		if (is_repository && git_steers(name))
			rc = protect(b, path, name);
		else if ((is_repository
				  ? strcmp(name, "modules") == 0 || strcmp(name, "worktrees") == 0
				  : strcmp(name, ".") != 0 && strcmp(name, "..") != 0) &&
			 bind_follow(b, path, name, &b->view->links) == 0 && !b->found.missing &&
			 path_join_into(below, "/", b->found.path))
			rc = guard(b, below, depth + 1, budget);
	}
	if (rc == 0 && errno)
		rc = bind_complain(b, &git_protect, true, "cannot search: ", strerror(errno));
	closedir(dir);
	return rc;
}

/* All of a git folder, or under git: commit only what steers git. Leaves it in b->found. */
static int restrict_folder(struct binder *b, const char *base, const char *path)
{
	int budget = MOST_FOLDERS, rc;
	struct resolved folder;

	if (b->plan->git != GIT_COMMIT || bind_follow(b, base, path, &b->view->links) != 0 ||
	    b->found.missing || !S_ISDIR(b->found.st.st_mode))
		return protect(b, base, path);
	folder = b->found;

	rc = guard(b, folder.path, 0, &budget);
	b->found = folder;
	return rc;
}

/*
 * Git takes a folder with a HEAD for the repository if .git is spoiled, and enters any repository
 * that the index names. Either would bring its own configuration.
 */
static int guard_tree(struct binder *b, const char *root)
{
	int rc = protect(b, root, "HEAD");

	b->view->guarded = b->plan->broker;

	return rc < 0 ? rc
		      : bind_add_node(
				b, NULL, root,
				(struct node){.exists = true, .is_dir = true, .is_tree = true});
}

static int restrict_repository(struct binder *b, const char *root, const char *dot_git)
{
	char pointer[PATH_MAX], gitdir[PATH_MAX], file[PATH_MAX];
	int rc = b->plan->git == GIT_COMMIT ? guard_tree(b, root) : 0;
	struct stat st;

	if (rc == 0)
		rc = restrict_folder(b, root, dot_git);

	/* Hooks are often kept in the working tree, behind a link. */
	if (rc == 0 && path_join_into(file, dot_git, "hooks") &&
	    shortage_unless(&b->shortage, lstat(file, &st) == 0) && S_ISLNK(st.st_mode))
		rc = protect(b, root, file);
	if (rc < 0 || !git_read_pointer(dot_git, "gitdir: ", pointer, &b->shortage))
		return rc;
	rc = restrict_folder(b, root, pointer);
	if (rc == 0 && path_join_into(gitdir, "/", b->found.path) &&
	    path_join_into(file, gitdir, "commondir") &&
	    git_read_pointer(file, "", pointer, &b->shortage))
		rc = restrict_folder(b, gitdir, pointer);
	return rc;
}

/* Collects, and does not add: the view must stay settled while it is being asked. */
static int find_outside_repository(struct binder *b, const char *root, const char *dot_git,
				   struct strv *outside)
{
	const char *gitdir = b->found.path;
	struct strv links = {0};
	char path[PATH_MAX];
	bool points_back;

	if (!git_read_pointer(dot_git, "gitdir: ", path, &b->shortage) ||
	    bind_follow(b, root, path, NULL) != 0 || b->found.missing)
		return 0;
	/* What a command can write, it can make point back. And git outranks no stated rule. */
	if (view_find(b->view, gitdir)->write_by)
		return 0;
	points_back = git_points_back(gitdir, root, &links, &b->shortage) &&
		      !bind_planted_link(b, &links);
	strv_clear(&links);
	if (!points_back)
		return bind_complain(b, &git_write, false,
				     "skipped a gitdir that does not point back: ", gitdir);
	return strv_add(outside, git_common_dir(gitdir, path) ? path : gitdir)
		       ? 0
		       : error_nomem(b->err);
}

static bool find_dot_git(const struct grant *root, char *dot_git)
{
	struct stat st;

	/* Anyone can leave a .git in a temporary folder, so it has no say. */
	return root->rule->kind == RULE_WRITE && root->rule->source != FROM_TMP && root->is_dir &&
	       path_join_into(dot_git, root->path, ".git") &&
	       (lstat(dot_git, &st) == 0 || errno != ENOENT);
}

int bind_git(struct binder *b)
{
	const struct grant *roots = b->grants;
	const char *workspace = b->view->workspace;
	const struct node *home = view_find(b->view, workspace);
	bool workspace_is_inherited = home->writable && strcmp(home->path, workspace) != 0;
	bool opens = b->plan->git != GIT_READ_ONLY, restricts = b->plan->git != GIT_WRITE;
	struct strv outside = {0};
	char dot_git[PATH_MAX];
	int rc = 0;

	for (size_t i = 0; opens && rc == 0 && i < b->grant_count; i++)
		if (find_dot_git(&roots[i], dot_git) && !roots[i].planted &&
		    view_find(b->view, roots[i].path)->writable)
			rc = find_outside_repository(b, roots[i].path, dot_git, &outside);
	for (size_t i = 0; restricts && rc == 0 && i < b->grant_count; i++)
		if (find_dot_git(&roots[i], dot_git))
			rc = restrict_repository(b, roots[i].path, dot_git);
	/* The workspace may be writable only through a folder above it. */
	if (restricts && rc == 0 && workspace_is_inherited && holds(b, workspace, ".git") &&
	    path_join_into(dot_git, workspace, ".git"))
		rc = restrict_repository(b, workspace, dot_git);
	for (size_t i = 0; rc == 0 && i < outside.count; i++) {
		rc = bind_add_node(b, &git_write, outside.items[i],
				   (struct node){.exists = true, .is_dir = true});
		/* Its commondir file may name some other folder, or none. */
		if (rc == 0 && restricts)
			rc = restrict_folder(b, "/", outside.items[i]);
	}
	strv_clear(&outside);
	return rc;
}
