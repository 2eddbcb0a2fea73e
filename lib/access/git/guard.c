#include "access/git/guard.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/path.h"
#include "util/resource_error.h"

const struct rule git_guard_rule = {RULE_GUARD, FROM_AUTORUN_GIT, 0, -1, ":autorun"};
const char *const git_guarded_names[] = {"config",	 "config.worktree", "commondir", "hooks",
					 "rebase-merge", "rebase-apply",    "sequencer", NULL};

/* Git takes a folder for its own if it holds one of these pairs. */
static const char *const pairs[][2] = {{"objects", "refs"}, {"commondir", "HEAD"}};

bool git_guard_is_on(const struct access_plan *plan)
{
	return plan->git == GIT_COMMIT || (plan->autorun && plan->git != GIT_WRITE);
}

/* What is written to such a path is gone with the run. */
static bool is_sandboxes_own(const struct rule_tree *tree, const char *path)
{
	const struct node *node = tree_find(tree, path);

	return path_within(path, "/proc") ||
	       (path_within(path, "/dev") && !tree_overrides_private(node)) ||
	       (node->writable && !node->repository && node->cover && node->cover->is_scratch);
}

bool git_guard_is_exempt(const struct rule_tree *tree, const char *path)
{
	const struct node *node = tree_find(tree, path);

	return is_sandboxes_own(tree, path) ||
	       (node->writable && !node->repository &&
		(node->tmp || node->write_by->source == FROM_CACHE));
}

/* git: commit lets a command set a remote, and a push runs the hooks of a repository anywhere. */
static bool is_unguarded(const struct rule_tree *tree, const char *path)
{
	return tree->plan->git == GIT_COMMIT ? is_sandboxes_own(tree, path)
					     : git_guard_is_exempt(tree, path);
}

bool git_guard_covers(const struct rule_tree *tree, const char *path)
{
	return git_guard_is_on(tree->plan) && path[0] == '/' && tree_find(tree, path)->writable &&
	       !is_unguarded(tree, path);
}

/* What some file systems take for letters of git's names, or ignore. */
static const char *const foldings[][2] = {
	{"\u212a", "k"}, {"\u017f", "s"}, {"\ufb01", "fi"}, {"\u200c", ""}, {"\u200d", ""},
	{"\u200e", ""},	 {"\u200f", ""},  {"\u202a", ""},   {"\u202b", ""}, {"\u202c", ""},
	{"\u202d", ""},	 {"\u202e", ""},  {"\u206a", ""},   {"\u206b", ""}, {"\u206c", ""},
	{"\u206d", ""},	 {"\u206e", ""},  {"\u206f", ""},   {"\ufeff", ""},
};

static bool skip_folded(const char **path, const char **name)
{
	for (size_t i = 0; (**path & 0x80) && i < ARRAY_SIZE(foldings); i++) {
		const size_t odd = strlen(foldings[i][0]), plain = strlen(foldings[i][1]);

		if (strncmp(*path, foldings[i][0], odd) == 0 &&
		    strncasecmp(*name, foldings[i][1], plain) == 0) {
			*path += odd;
			*name += plain;
			return true;
		}
	}
	return false;
}

/* Whether a path starts with a name, or with several, on any file system. */
static bool is_named(const char *path, const char *name)
{
	for (;;) {
		if (*name && tolower((unsigned char)*path) == tolower((unsigned char)*name))
			path++, name++;
		else if (!skip_folded(&path, &name))
			return !*name && (!*path || *path == '/');
	}
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* There is doubt when a command has taken away its own permission to look. */
static bool holds_or(const struct rule_tree *tree, const char *folder, const char *name,
		     bool in_doubt)
{
	char path[PATH_MAX], host[PATH_MAX];
	struct stat st;

	if (!path_join_into(path, folder, name) || !tree_to_host(tree, path, host))
		return in_doubt;
	return lstat(host, &st) == 0 || (in_doubt && errno != ENOENT && errno != ENOTDIR);
}

bool git_guard_holds(const struct rule_tree *tree, const char *folder, const char *name)
{
	return holds_or(tree, folder, name, true);
}

bool git_guard_find_top(const struct rule_tree *tree, const char *folder, char *top)
{
	bool more = path_join_into(top, "/", folder);

	while (more && !git_guard_holds(tree, top, ".git"))
		more = path_up(top);
	return more;
}

bool git_guard_is_dot_git(const char *name)
{
	return is_named(name, ".git");
}

bool git_guard_track_name(unsigned int *seen, const char *name)
{
	bool has_pair = false;

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		for (size_t side = 0; side < 2; side++)
			*seen |= (unsigned int)is_named(name, pairs[i][side]) << (2 * i + side);
		has_pair |= (*seen >> 2 * i & 3) == 3;
	}
	return has_pair;
}

/* Whether git: commit has opened this very folder. */
static bool is_opened(const struct rule_tree *tree, const char *folder)
{
	const struct node *node = tree_find(tree, folder);

	return node->is_repository && strcmp(node->path, folder) == 0;
}

static bool is_git_folder_or(const struct rule_tree *tree, const char *folder, bool in_doubt)
{
	bool is = git_guard_is_dot_git(path_last(folder)) || is_opened(tree, folder);

	for (size_t i = 0; !is && i < ARRAY_SIZE(pairs); i++)
		is = holds_or(tree, folder, pairs[i][0], in_doubt) &&
		     holds_or(tree, folder, pairs[i][1], in_doubt);
	return is;
}

bool git_guard_is_git_folder(const struct rule_tree *tree, const char *folder)
{
	return is_git_folder_or(tree, folder, false);
}

/* The folder that holds the name at some point of a path, into PATH_MAX bytes. */
static const char *folder_of(const char *path, const char *name, char *folder)
{
	snprintf(folder, PATH_MAX, "%.*s", name - path > 1 ? (int)(name - path - 1) : 1, path);
	return folder;
}

static bool completes(const struct rule_tree *tree, const char *path, const char *name,
		      char *folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		for (int side = 0; side < 2; side++)
			if (is_named(name, pairs[i][side]))
				return git_guard_holds(tree, folder_of(path, name, folder),
						       pairs[i][!side]) &&
				       !git_guard_is_git_folder(tree, folder);
	return false;
}

bool git_guard_completes(const struct rule_tree *tree, const char *path)
{
	char folder[PATH_MAX];

	return completes(tree, path, path_last(path), folder);
}

bool git_guard_is_in_git_folder(const struct rule_tree *tree, const char *path)
{
	char folder[PATH_MAX];

	path_join_into(folder, "/", path);
	while (strcmp(folder, tree->workspace) != 0 && path_up(folder))
		if (is_git_folder_or(tree, folder, true))
			return true;
	return git_guard_completes(tree, path);
}

/* A `write` on the whole of a git folder does not outrank git: commit. */
static bool is_stated_write(const struct node *node)
{
	const struct rule *rule = node->rules[RULE_WRITE];

	return !node->is_repository &&
	       ((node->lifts & LIFTS_GUARD) || (rule && rule->source <= FROM_APPROVAL));
}

bool git_guard_is_lifted_at(const struct node *node)
{
	return is_stated_write(node) &&
	       (ends_with(node->path, "/.git") || strstr(node->path, "/.git/"));
}

/* A command can make any granted folder a git folder, so only a name shows that one was meant. */
static bool is_lifted(const struct rule_tree *tree, const struct git_spot *spot)
{
	for (const struct node *node = tree_find(tree, spot->path); node && node->writable;
	     node = node->parent) {
		if (git_guard_is_lifted_at(node))
			return true;
		if (is_stated_write(node) && spot->role != GIT_DOT_GIT &&
		    path_within(node->path, spot->folder) &&
		    (strcmp(node->path, spot->folder) != 0 || ends_with(node->path, ".git")))
			return true;
	}
	return false;
}

bool git_source_is_lifted(const struct rule_tree *tree, const char *source, const char *path)
{
	for (const struct node *node = tree_find(tree, path);
	     node && path_within(node->path, source); node = node->parent)
		if (node->rules[RULE_WRITE] || (node->lifts & LIFTS_GUARD))
			return true;
	return false;
}

/* The role of a path inside a git folder. */
static enum git_role role_of(const char *inside, enum git_state *state)
{
	const char *below = strchr(inside, '/');

	for (const struct git_state_file *file = git_state_files; file->folder; file++) {
		*state = below ? file->state : GIT_STATE_FOLDER;
		if (is_named(inside, file->folder) && (!below || is_named(below + 1, file->name)))
			return GIT_STATE;
	}
	if (is_named(inside, "hooks"))
		return below && !strchr(below + 1, '/') && ends_with(below, ".sample") ? GIT_NO_ROLE
										       : GIT_HOOK;
	if (!below && (is_named(inside, "config") || is_named(inside, "config.worktree")))
		return GIT_CONFIG;
	return !below && is_named(inside, "commondir") ? GIT_COMMONDIR : GIT_NO_ROLE;
}

enum git_role git_guard_foresee(const struct rule_tree *tree, const char *folder, const char *name,
				struct git_spot *spot)
{
	spot->role = role_of(name, &spot->state);
	if (!path_join_into(spot->folder, "/", folder) || !path_join_into(spot->path, folder, name))
		spot->role = GIT_UNKNOWN;
	else if (is_lifted(tree, spot))
		spot->role = GIT_NO_ROLE;
	return spot->role;
}

static bool find_by_name(const struct rule_tree *tree, const char *path, struct git_spot *spot)
{
	for (const char *name = path; (name = strchr(name, '/'));) {
		name++;
		spot->role = is_named(name, ".git") && !strchr(name, '/')
				     ? GIT_DOT_GIT
				     : role_of(name, &spot->state);
		if (!spot->role)
			continue;
		folder_of(path, name, spot->folder);
		if (spot->role != GIT_DOT_GIT && !is_git_folder_or(tree, spot->folder, true) &&
		    !(spot->role == GIT_COMMONDIR && git_guard_completes(tree, path)))
			continue;
		path_join_into(spot->path, "/", path);
		if (!is_lifted(tree, spot))
			return true;
	}
	return false;
}

static void survey_folder(struct git_guard *guard, const char *folder)
{
	struct git_survey *survey = &guard->survey;
	const struct rule_tree *tree = survey->tree;
	char top[PATH_MAX], git[PATH_MAX];

	/* Anyone can leave a repository in a temporary folder, so one at its top has no say. */
	if (is_unguarded(tree, folder) ||
	    (git_guard_is_exempt(tree, folder) &&
	     strcmp(tree_find(tree, folder)->path, folder) == 0) ||
	    !tree_to_host(tree, folder, top))
		return;
	if (git_guard_holds(tree, folder, ".git") && path_join_into(git, top, ".git")) {
		git_survey(survey, top, git);
		if (!strv_add(&guard->tops, folder))
			survey->error = ENOMEM;
	}
	/* A git folder counts even without a HEAD, which can be put back unjudged. */
	if (is_git_folder_or(tree, folder, true))
		git_survey(survey, top, top);
}

static void survey_above(struct git_guard *guard, const char *path)
{
	char folder[PATH_MAX];

	if (guard->survey.error)
		git_guard_forget(guard);
	for (bool more = path_parent(path, folder); more; more = path_up(folder)) {
		char **slot = &guard->seen[path_hash(folder) % ARRAY_SIZE(guard->seen)];

		if (strings_equal(*slot, folder))
			return;
		survey_folder(guard, folder);
		free(*slot);
		*slot = strdup(folder);
	}
}

static bool find_source(const struct git_survey *survey, const char *path, struct git_spot *spot)
{
	char host[PATH_MAX];

	spot->role = GIT_UNKNOWN;
	if (survey->error || (survey->sources.count && !tree_to_host(survey->tree, path, host)))
		return true;
	spot->role = GIT_SOURCE;
	for (const char *const *source = strv_items(&survey->sources); *source; source++)
		if (is_named(host, *source) && !git_source_is_lifted(survey->tree, *source, path))
			return path_join_into(spot->folder, "/", *source);
	return false;
}

enum git_role git_guard_find(struct git_guard *guard, const char *path, struct git_spot *spot)
{
	survey_above(guard, path);
	if (find_source(&guard->survey, path, spot))
		path_join_into(spot->path, "/", path);
	else if (!find_by_name(guard->survey.tree, path, spot))
		spot->role = GIT_NO_ROLE;
	return spot->role;
}

bool git_guard_has_source_below(const struct git_guard *guard, const char *path)
{
	const struct git_survey *survey = &guard->survey;
	char host[PATH_MAX];

	for (const char *const *source = strv_items(&survey->sources); *source; source++)
		if (!tree_to_host(survey->tree, path, host) ||
		    (is_named(*source, host) &&
		     !git_source_is_lifted(survey->tree, *source, *source)))
			return true;
	return false;
}

void git_guard_forget(struct git_guard *guard)
{
	for (size_t i = 0; i < ARRAY_SIZE(guard->seen); i++)
		free(guard->seen[i]);
	memset(guard->seen, 0, sizeof(guard->seen));
	strv_clear(&guard->tops);
	git_survey_clear(&guard->survey);
}

/* A file's missing folders are made along with it, and any of them may complete a git folder. */
static bool completes_unjudged(const struct rule_tree *tree, const char *path,
			       struct git_spot *spot)
{
	char folder[PATH_MAX];

	for (const char *at = path; (at = strchr(at, '/'));) {
		if (!completes(tree, path, ++at, folder))
			continue;
		for (const char *const *name = git_guarded_names; *name; name++)
			if (git_guard_holds(tree, folder, *name) &&
			    git_guard_foresee(tree, folder, *name, spot))
				return true;
	}
	return false;
}

static bool find_once(const struct rule_tree *tree, const char *path, struct git_spot *spot,
		      int *resource_error)
{
	struct git_guard guard = {.survey = {.tree = tree}};
	const bool found = git_guard_covers(tree, path) && git_guard_find(&guard, path, spot);

	resource_error_save(resource_error, guard.survey.error);
	git_guard_forget(&guard);
	return found;
}

bool git_guard_refuses(const struct rule_tree *tree, const char *path, int *resource_error)
{
	struct git_spot spot;

	return find_once(tree, path, &spot, resource_error) ||
	       (git_guard_covers(tree, path) && completes_unjudged(tree, path, &spot));
}

static bool find_narrow_lift(const struct rule_tree *tree, const char *path, char *value,
			     int *resource_error)
{
	const struct node *node = tree_find(tree, path);
	struct git_spot spot;

	if (node->write_by == &git_guard_rule) {
		while (node->parent->write_by == &git_guard_rule)
			node = node->parent;
		return path_join_into(value, "/", node->path);
	}
	if (!find_once(tree, path, &spot, resource_error) || spot.role == GIT_UNKNOWN)
		return false;
	if (spot.role == GIT_HOOK)
		return path_join_into(value, spot.folder, "hooks");
	if (spot.role == GIT_STATE)
		return path_join_into(value, "/", path) &&
		       (spot.state == GIT_STATE_FOLDER || path_up(value));
	return path_join_into(value, "/", spot.role == GIT_SOURCE ? spot.folder : path);
}

bool git_guard_lift(const struct rule_tree *tree, const char *path, char *value,
		    int *resource_error)
{
	struct stat st;

	/* A grant on a link would be for what it leads to. */
	return find_narrow_lift(tree, path, value, resource_error) && !is_opened(tree, value) &&
	       (lstat(value, &st) < 0 || !S_ISLNK(st.st_mode));
}

static bool is_in_template(const struct git_survey *survey, const char *hook)
{
	char hooks[PATH_MAX];

	for (const char *const *path = strv_items(&survey->templates); *path; path++)
		if (path_join_into(hooks, *path, "hooks") &&
		    holds_or(survey->tree, hooks, hook, false))
			return true;
	return false;
}

void git_guard_hooks_regex(const struct rule_tree *tree, struct buf *regex)
{
	CLEANUP(git_survey_clear) struct git_survey survey = {.tree = tree};
	const char *between = "";

	git_survey(&survey, NULL, NULL);
	buf_addf(regex, "/[.]git/(modules/[^/]+/)?hooks/(");
	for (const char *const *name = git_hook_names; *name; name++) {
		if (is_in_template(&survey, *name))
			continue;
		buf_addf(regex, "%s%s", between, *name);
		between = "|";
	}
	/* No path ends in a slash. */
	buf_addf(regex, "%s)$", *between ? "" : "/");
}
