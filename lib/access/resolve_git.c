/* The key `git`, bound to the repository of each writable root. */
#include <errno.h>
#include <string.h>

#include "access/git/guard.h"
#include "access/git/repository.h"
#include "access/resolver.h"
#include "util/path.h"
#include "util/resource_error.h"

static const struct rule git_write = {RULE_WRITE, FROM_GIT, 0, -1, ".git"};

static int protect(struct resolver *b, const char *base, const char *path)
{
	return resolver_restrict_path(b, &git_protect, base, path, false);
}

static bool holds(struct resolver *b, const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat st;

	return path_join_into(path, folder, name) &&
	       resource_error_unless(&b->resource_error, lstat(path, &st) == 0);
}

/* All of a git folder, or under git: commit what no day's work changes. The guard judges the rest.
 */
static int restrict_folder(struct resolver *b, const char *base, const char *path)
{
	char folder[PATH_MAX];
	int rc;

	if (b->plan->git != GIT_COMMIT || resolver_follow(b, base, path, &b->tree->links) != 0 ||
	    b->found.missing || !S_ISDIR(b->found.st.st_mode) ||
	    !path_join_into(folder, "/", b->found.path))
		return protect(b, base, path);
	rc = resolver_add_node(
		b, NULL, folder,
		(struct node){.exists = true, .is_dir = true, .is_repository = true});
	if (rc == 0 && !b->plan->broker)
		rc = protect(b, folder, "config");
	if (rc == 0)
		rc = protect(b, folder, "commondir");
	return rc < 0 ? rc : protect(b, folder, "hooks");
}

/* A `write` on that very path lifts the default, but not what the key `git` states. */
static bool is_lifted(struct resolver *b, const char *base, const char *path)
{
	if (b->plan->git != GIT_READ_ONLY || b->plan->git_stated ||
	    resolver_follow(b, base, path, NULL) != 0)
		return false;
	for (const struct grant *grant = b->grants; grant < b->grants + b->grant_count; grant++)
		if (grant->rule->kind == RULE_WRITE && grant->rule->source <= FROM_APPROVAL &&
		    !grant->planted && strcmp(grant->path, b->found.path) == 0)
			return true;
	return false;
}

/* The git folder that a .git file names, and the one that a linked worktree shares with others. */
static int restrict_gitdir(struct resolver *b, const char *root, const char *pointer)
{
	char gitdir[PATH_MAX], file[PATH_MAX], common[PATH_MAX];
	bool is_linked;
	int rc;

	is_linked = resolver_follow(b, root, pointer, NULL) == 0 &&
		    path_join_into(gitdir, "/", b->found.path) &&
		    path_join_into(file, gitdir, "commondir") &&
		    git_read_pointer(file, "", common, &b->resource_error);
	if (is_linked && is_lifted(b, gitdir, common))
		return 0;
	rc = is_lifted(b, root, pointer) ? 0 : restrict_folder(b, root, pointer);
	return rc == 0 && is_linked ? restrict_folder(b, gitdir, common) : rc;
}

static int restrict_repository(struct resolver *b, const char *root, const char *dot_git)
{
	char pointer[PATH_MAX], file[PATH_MAX];
	int rc = is_lifted(b, root, dot_git) ? 0 : restrict_folder(b, root, dot_git);
	struct stat st;

	/* Hooks are often kept in the working tree, behind a link. */
	if (rc == 0 && path_join_into(file, dot_git, "hooks") &&
	    resource_error_unless(&b->resource_error, lstat(file, &st) == 0) && S_ISLNK(st.st_mode))
		rc = protect(b, root, file);
	if (rc < 0 || !git_read_pointer(dot_git, "gitdir: ", pointer, &b->resource_error))
		return rc;
	return restrict_gitdir(b, root, pointer);
}

/* Collects, and does not add: the rule tree must stay settled while it is being asked. */
static int find_outside_repository(struct resolver *b, const char *root, const char *dot_git,
				   struct strv *outside)
{
	const char *gitdir = b->found.path;
	struct strv links = {0};
	char path[PATH_MAX];
	bool points_back;

	if (!git_read_pointer(dot_git, "gitdir: ", path, &b->resource_error) ||
	    resolver_follow(b, root, path, NULL) != 0 || b->found.missing)
		return 0;
	/* What a command can write, it can make point back. And git outranks no stated rule. */
	if (tree_find(b->tree, gitdir)->write_by)
		return 0;
	points_back = git_points_back(gitdir, root, &links, &b->resource_error) &&
		      !resolver_planted_link(b, &links);
	strv_clear(&links);
	if (!points_back)
		return resolver_complain(b, &git_write, false,
					 "skipped a gitdir that does not point back: ", gitdir);
	return strv_add(outside, git_common_dir(gitdir, path) ? path : gitdir)
		       ? 0
		       : error_nomem(b->err);
}

static bool find_dot_git(const struct grant *root, char *dot_git)
{
	struct stat st;

	/* Anyone can leave a .git in a temporary folder or a cache, so it has no say. */
	return root->rule->kind == RULE_WRITE && root->rule->source != FROM_TMP && root->is_dir &&
	       root->rule->source != FROM_CACHE && path_join_into(dot_git, root->path, ".git") &&
	       (lstat(dot_git, &st) == 0 || errno != ENOENT);
}

static bool is_writable_root(const struct resolver *b, const char *folder)
{
	const struct node *node = tree_find(b->tree, folder);

	return node->rules[RULE_WRITE] && strcmp(node->path, folder) == 0;
}

/* The top of the working tree that git would find from the workspace, into PATH_MAX bytes. */
static bool find_working_tree(struct resolver *b, char *root)
{
	bool more = path_join_into(root, "/", b->tree->workspace);

	while (more && !holds(b, root, ".git"))
		more = path_up(root);
	return more;
}

/* A link could lead anywhere, and git outranks no stated rule. */
static int find_enclosing_repository(struct resolver *b, const char *root, const char *dot_git,
				     struct strv *outside)
{
	struct stat st;

	if (!resource_error_unless(&b->resource_error, lstat(dot_git, &st) == 0) ||
	    !S_ISDIR(st.st_mode))
		return find_outside_repository(b, root, dot_git, outside);
	return tree_find(b->tree, dot_git)->write_by || strv_add(outside, dot_git)
		       ? 0
		       : error_nomem(b->err);
}

static int resolve_key(struct resolver *b)
{
	const struct grant *roots = b->grants;
	const char *workspace = b->tree->workspace;
	const bool opens = b->plan->git != GIT_READ_ONLY && b->plan->git_stated,
		   restricts = b->plan->git != GIT_WRITE;
	char dot_git[PATH_MAX], top[PATH_MAX], top_git[PATH_MAX];
	/* The workspace may lie below the top, or be writable only through a folder above it. */
	const bool in_tree = tree_find(b->tree, workspace)->writable && find_working_tree(b, top) &&
			     path_join_into(top_git, top, ".git") && !is_writable_root(b, top);
	struct strv outside = {0};
	int rc = opens && in_tree ? find_enclosing_repository(b, top, top_git, &outside) : 0;

	for (size_t i = 0; opens && rc == 0 && i < b->grant_count; i++)
		if (find_dot_git(&roots[i], dot_git) && !roots[i].planted &&
		    tree_find(b->tree, roots[i].path)->writable)
			rc = find_outside_repository(b, roots[i].path, dot_git, &outside);
	for (size_t i = 0; restricts && rc == 0 && i < b->grant_count; i++)
		if (find_dot_git(&roots[i], dot_git))
			rc = restrict_repository(b, roots[i].path, dot_git);
	if (restricts && rc == 0 && in_tree)
		rc = restrict_repository(b, top, top_git);
	for (size_t i = 0; rc == 0 && i < outside.count; i++) {
		rc = resolver_add_node(b, &git_write, outside.items[i],
				       (struct node){.exists = true, .is_dir = true});
		/* Its commondir file may name some other folder, or none. */
		if (rc == 0 && restricts)
			rc = restrict_folder(b, "/", outside.items[i]);
	}
	strv_clear(&outside);
	return rc;
}

static void survey_top(struct git_survey *survey, const char *top)
{
	char dot_git[PATH_MAX];

	if (!git_guard_is_exempt(survey->tree, top) && path_join_into(dot_git, top, ".git"))
		git_survey(survey, top, dot_git);
}

/* Lists the sources of the top repositories that a command could write. The broker finds more. */
static void find_sources(struct resolver *b, struct git_survey *survey)
{
	char path[PATH_MAX];
	bool surveyed = false;

	for (size_t at = 0; at < b->grant_count; at++) {
		const struct grant *root = &b->grants[at];

		if (find_dot_git(root, path)) {
			survey_top(survey, root->path);
			surveyed = true;
		}
	}
	if (tree_find(b->tree, b->tree->workspace)->writable && find_working_tree(b, path) &&
	    !is_writable_root(b, path))
		survey_top(survey, path);
	if (!surveyed && b->write_paths.count)
		git_survey(survey, NULL, NULL);
	resource_error_save(&b->resource_error, survey->error);
	for (size_t i = survey->sources.count; i-- > 0;) {
		const char *source = survey->sources.items[i];

		if (!git_guard_covers(survey, source) ||
		    git_source_is_lifted(b->tree, source, source))
			strv_remove(&survey->sources, i);
	}
}

/* A link is held by its name alone, as something missing is, so that no back end refuses it. */
static int protect_sources(struct resolver *b)
{
	struct git_survey survey = {.plan = b->plan, .tree = b->tree};
	struct stat st;
	int rc = 0;

	tree_evaluate(b->tree);
	find_sources(b, &survey);
	for (const char *const *source = strv_items(&survey.sources); rc == 0 && *source;
	     source++) {
		const bool exists =
			resource_error_unless(&b->resource_error, lstat(*source, &st) == 0) &&
			!S_ISLNK(st.st_mode);

		rc = resolver_add_node(
			b, &git_guard_rule, *source,
			(struct node){.exists = exists, .is_dir = exists && S_ISDIR(st.st_mode)});
	}
	git_survey_clear(&survey);
	return rc;
}

int resolve_git(struct resolver *b)
{
	const int rc = resolve_key(b);

	/* The key keeps the guard on where :autorun is lifted. */
	if (b->plan->git == GIT_COMMIT && b->plan->broker && b->write_paths.count)
		b->tree->by_name |= BY_NAME_WRITES | BY_NAME_METADATA;
	return rc == 0 && git_guard_is_on(b->plan) && b->purpose >= TREE_INSPECT
		       ? protect_sources(b)
		       : rc;
}
