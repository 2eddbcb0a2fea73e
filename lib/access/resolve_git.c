/* Resolving the key `git` for the repository of each writable root. */
#include <errno.h>

#include "access/git/guard.h"
#include "access/git/repository.h"
#include "access/resolver.h"
#include "util/path.h"
#include "util/resource_error.h"

static const struct rule git_write = {RULE_WRITE, FROM_GIT, 0, -1, ".git"};

static int protect(struct resolver *r, const char *base, const char *path)
{
	return resolver_restrict_path(r, &git_protect, base, path, false);
}

/* Protects a git folder. Under git: commit, only the parts that daily work never changes. */
static int restrict_folder(struct resolver *r, const char *base, const char *path)
{
	char folder[PATH_MAX];

	if (r->plan->git != GIT_COMMIT || resolver_follow(r, base, path, &r->tree->links) != 0 ||
	    r->found.missing || !S_ISDIR(r->found.st.st_mode) ||
	    !path_join_into(folder, "/", r->found.path))
		return protect(r, base, path);
	TRY(resolver_add_node(r, NULL, folder, true, true));
	r->tree->nodes[r->tree->count - 1].is_repository = true;
	if (!r->plan->broker)
		TRY(protect(r, folder, "config"));
	TRY(protect(r, folder, "commondir"));
	return protect(r, folder, "hooks");
}

/* A `write` on that very path lifts the default, but not what the key `git` states. */
static bool is_lifted(struct resolver *r, const char *base, const char *path)
{
	if (r->plan->git != GIT_READ_ONLY || r->plan->git_stated ||
	    resolver_follow(r, base, path, NULL) != 0)
		return false;
	for (const struct grant *grant = r->grants; grant < r->grants + r->grant_count; grant++)
		if (grant->rule->kind == RULE_WRITE && grant->rule->source <= FROM_APPROVAL &&
		    !grant->planted && strcmp(grant->path, r->found.path) == 0)
			return true;
	return false;
}

/* The git folder that a .git file names, and the one that a linked worktree shares with others. */
static int restrict_gitdir(struct resolver *r, const char *root, const char *pointer)
{
	char gitdir[PATH_MAX], file[PATH_MAX], common[PATH_MAX];
	const bool is_linked = resolver_follow(r, root, pointer, NULL) == 0 &&
			       path_join_into(gitdir, "/", r->found.path) &&
			       path_join_into(file, gitdir, "commondir") &&
			       git_read_pointer(file, "", common, &r->resource_error);

	if (is_linked && is_lifted(r, gitdir, common))
		return 0;
	TRY(is_lifted(r, root, pointer) ? 0 : restrict_folder(r, root, pointer));
	return is_linked ? restrict_folder(r, gitdir, common) : 0;
}

static int restrict_repository(struct resolver *r, const char *root, const char *dot_git)
{
	char pointer[PATH_MAX], file[PATH_MAX];
	struct stat st;

	TRY(is_lifted(r, root, dot_git) ? 0 : restrict_folder(r, root, dot_git));
	/* Hooks are often kept in the working tree, behind a link. */
	if (path_join_into(file, dot_git, "hooks") && resolver_lstat(r, file, &st) &&
	    S_ISLNK(st.st_mode))
		TRY(protect(r, root, file));
	if (!git_read_pointer(dot_git, "gitdir: ", pointer, &r->resource_error))
		return 0;
	return restrict_gitdir(r, root, pointer);
}

/* Adds no node, because the rule tree must stay evaluated while it is being searched. */
static int find_outside_repository(struct resolver *r, const char *root, const char *dot_git,
				   struct strv *outside)
{
	const char *gitdir = r->found.path;
	AUTO_STRV links = {0};
	char path[PATH_MAX];

	if (!git_read_pointer(dot_git, "gitdir: ", path, &r->resource_error) ||
	    resolver_follow(r, root, path, NULL) != 0 || r->found.missing)
		return 0;
	/* A command could make a writable gitdir point back, and `git` overrides no stated rule. */
	if (tree_find(r->tree, gitdir)->write_by)
		return 0;
	if (!git_points_back(gitdir, root, &links, &r->resource_error) ||
	    resolver_planted_link(r, &links))
		return resolver_complain(r, &git_write, false,
					 "skipped a gitdir that does not point back: ", gitdir);
	return resolver_allocated(r,
				  strv_add(outside, git_common_dir(gitdir, path) ? path : gitdir));
}

static bool find_dot_git(const struct grant *root, char *dot_git)
{
	struct stat st;

	/* Anyone can leave a .git in a temporary folder or a cache, so it is ignored there. */
	return root->rule->kind == RULE_WRITE && root->rule->source != FROM_TMP && root->is_dir &&
	       root->rule->source != FROM_CACHE && path_join_into(dot_git, root->path, ".git") &&
	       (lstat(dot_git, &st) == 0 || errno != ENOENT);
}

/*
 * Finds the top of the working tree around a writable workspace, and its .git, unless a grant names
 * that top. The workspace may lie below the top, or be writable only through a folder above it.
 */
static bool find_enclosing_top(struct resolver *r, char *top, char *dot_git)
{
	bool more = tree_find(r->tree, r->tree->workspace)->writable &&
		    path_join_into(top, "/", r->tree->workspace);
	struct stat st;

	while (more && !(path_join_into(dot_git, top, ".git") && resolver_lstat(r, dot_git, &st)))
		more = path_up(top);
	const struct node *node = more ? tree_find(r->tree, top) : NULL;
	return node && !(node->rules[RULE_WRITE] && strcmp(node->path, top) == 0);
}

static int resolve_key(struct resolver *r)
{
	const struct grant *roots = r->grants;
	const bool opens = r->plan->git != GIT_READ_ONLY && r->plan->git_stated,
		   restricts = r->plan->git != GIT_WRITE;
	char dot_git[PATH_MAX], top[PATH_MAX], top_git[PATH_MAX];
	const bool is_enclosed = find_enclosing_top(r, top, top_git);
	AUTO_STRV outside = {0};
	struct stat st;

	/* A link could lead anywhere, and `git` overrides no stated rule. */
	if (opens && is_enclosed) {
		if (!resolver_lstat(r, top_git, &st) || !S_ISDIR(st.st_mode))
			TRY(find_outside_repository(r, top, top_git, &outside));
		else if (!tree_find(r->tree, top_git)->write_by)
			TRY(resolver_allocated(r, strv_add(&outside, top_git)));
	}
	for (size_t i = 0; opens && i < r->grant_count; i++)
		if (find_dot_git(&roots[i], dot_git) && !roots[i].planted &&
		    tree_find(r->tree, roots[i].path)->writable)
			TRY(find_outside_repository(r, roots[i].path, dot_git, &outside));
	for (size_t i = 0; restricts && i < r->grant_count; i++)
		if (find_dot_git(&roots[i], dot_git))
			TRY(restrict_repository(r, roots[i].path, dot_git));
	if (restricts && is_enclosed)
		TRY(restrict_repository(r, top, top_git));
	for (size_t i = 0; i < outside.count; i++) {
		TRY(resolver_add_node(r, &git_write, outside.items[i], true, true));
		/* The folder's commondir file may name some other folder, or none. */
		if (restricts)
			TRY(restrict_folder(r, "/", outside.items[i]));
	}
	return 0;
}

/* Lists the sources of the top repositories that a command could write. The broker finds more. */
static void find_sources(struct resolver *r, struct git_survey *survey)
{
	char top[PATH_MAX], dot_git[PATH_MAX];
	bool surveyed = false;

	for (size_t i = 0; i < r->grant_count; i++) {
		if (!find_dot_git(&r->grants[i], dot_git))
			continue;
		surveyed = true;
		if (!git_guard_is_exempt(r->tree, r->grants[i].path))
			git_survey(survey, r->grants[i].path, dot_git);
	}
	if (find_enclosing_top(r, top, dot_git) && !git_guard_is_exempt(r->tree, top))
		git_survey(survey, top, dot_git);
	if (!surveyed && r->write_paths.count)
		git_survey(survey, NULL, NULL);
	resource_error_save(&r->resource_error, survey->error);
	for (size_t i = survey->sources.count; i-- > 0;) {
		const char *source = survey->sources.items[i];

		if (!git_guard_covers(r->tree, source) ||
		    git_source_is_lifted(r->tree, source, source))
			strv_remove(&survey->sources, i);
	}
}

/* A link is held by its name alone, as something missing is, so that no back end refuses it. */
static int protect_sources(struct resolver *r)
{
	CLEANUP(git_survey_clear) struct git_survey survey = {.tree = r->tree};
	struct stat st;

	tree_evaluate(r->tree);
	find_sources(r, &survey);
	for (const char *const *source = strv_items(&survey.sources); *source; source++) {
		const bool exists = resolver_lstat(r, *source, &st) && !S_ISLNK(st.st_mode);

		TRY(resolver_add_node(r, &git_guard_rule, *source, exists,
				      exists && S_ISDIR(st.st_mode)));
	}
	return 0;
}

int resolve_git(struct resolver *r)
{
	TRY(resolve_key(r));
	/* The key keeps the guard on where :autorun is lifted. */
	if (r->plan->git == GIT_COMMIT && r->plan->broker && r->write_paths.count)
		r->tree->by_name |= BY_NAME_WRITES | BY_NAME_METADATA;
	return git_guard_is_on(r->plan) && r->purpose >= TREE_INSPECT ? protect_sources(r) : 0;
}
