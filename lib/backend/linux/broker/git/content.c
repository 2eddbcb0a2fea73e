/* What a configuration file, a hook or a link may hold. */
#include <stdio.h>
#include <stdlib.h>

#include "access/git/config.h"
#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"

/* The supervisor does nothing else while it judges. */
enum {
	MOST_SETTINGS = 50000,
	MOST_TREES = 4
};

struct judgement {
	const struct run *run;
	const struct git_spot *spot;
	const struct strv *kept, *in_template;
	int count, trees;
};

static const char *const *templates_of(const struct run *run)
{
	struct git_survey *user = &git_broker(run)->user;

	if (!user->tree || user->error) {
		git_survey_clear(user);
		user->tree = &run->tree;
		git_survey(user, NULL, NULL);
	}
	return strv_items(&user->templates);
}

/* The file that git would copy to a spot, unless the command could have written it. */
static bool find_in_template(const struct run *run, const char *template,
			     const struct git_spot *spot, bool keep_link, char *path)
{
	const struct resolve_options options = {.keep_last_link = keep_link};
	struct resolved found;

	return path_rebase(spot->path, spot->folder, template, path) &&
	       resolve("/", path, &options, &found) == 0 && !found.missing &&
	       !tree_find(&run->tree, found.path)->writable;
}

/* Without a text, any will do. */
static bool file_holds(const char *path, const struct buf *text)
{
	AUTO_BUF held = {0};

	return git_read_path(path, &held) == 0 && (!text || git_same_text(&held, text));
}

static bool is_in_template(const struct run *run, const struct git_spot *spot,
			   const struct buf *text)
{
	char path[PATH_MAX];

	for (const char *const *template = templates_of(run); *template; template ++)
		if (find_in_template(run, *template, spot, false, path) &&
		    (!text || file_holds(path, text)))
			return true;
	return false;
}

/* A new worktree checks out the tracked hooks that the workspace has, if they are read-only. */
static bool is_tracked(const struct run *run, const struct git_spot *spot, const struct buf *text)
{
	const struct rule_tree *tree = &run->tree;
	char top[PATH_MAX], own[PATH_MAX], path[PATH_MAX], host[PATH_MAX];
	struct resolved found;

	/* Only in a folder of hooks, since an included file could name another such folder. */
	return path_parent(spot->path, path) && tree_to_host(tree, path, host) &&
	       path_within(host, spot->folder) && git_guard_find_top(tree, path, top) &&
	       git_guard_find_top(tree, tree->workspace, own) &&
	       path_rebase(spot->path, top, own, path) && resolve("/", path, NULL, &found) == 0 &&
	       strcmp(found.path, path) == 0 && !tree_find(tree, path)->writable &&
	       access_decide(tree, ACT_READ, path).allowed && tree_to_host(tree, path, host) &&
	       file_holds(host, text);
}

/* A link to a hook beside it is as safe as that hook. Any other must leave the command's reach. */
static bool leads_out_of_reach(const struct run *run, const struct git_spot *spot, const char *link)
{
	struct resolved found;

	if (link[0] != '/')
		return !strchr(link, '/') && link[0] != '.' && !strstr(link, ".sample") &&
		       strchr(spot->path + strlen(spot->folder) + 1, '/');
	return resolve("/", link, NULL, &found) == 0 &&
	       !tree_find(&run->tree, found.path)->writable;
}

bool git_content_link_fits(const struct run *run, const struct git_spot *spot, const char *link)
{
	char path[PATH_MAX], model[PATH_MAX];

	if (spot->role != GIT_HOOK || !leads_out_of_reach(run, spot, link))
		return false;
	for (const char *const *template = templates_of(run); *template; template ++)
		if (find_in_template(run, *template, spot, true, path) &&
		    readlink(path, model, sizeof(model)) == (ssize_t)strlen(link) &&
		    memcmp(model, link, strlen(link)) == 0)
			return true;
	return false;
}

bool git_content_link_is_harmless(const struct run *run, const char *path, const char *link)
{
	struct git_spot spot = {.role = GIT_HOOK};

	/* Git makes this link to learn whether the file system has links. */
	if (strcmp(link, "testing") == 0)
		return true;
	/* A template's hook is copied before its folder is a git folder. A branch is no hook. */
	return !strcasestr(path, "/refs/") && path_join_into(spot.path, "/", path) &&
	       path_parent(path, spot.folder) && strcmp(path_last(spot.folder), "hooks") == 0 &&
	       path_up(spot.folder) && git_content_link_fits(run, &spot, link);
}

/* Joins a key and its value by a line end, which no key holds. */
static char *spell(const char *key, const char *value)
{
	char *setting;

	return asprintf(&setting, "%s%s%s", key, value ? "\n" : "", value ? value : "") < 0
		       ? NULL
		       : setting;
}

static bool keep(void *kept, const char *key, const char *value)
{
	return git_config_harm(key, value) == GIT_HARMLESS || strv_take(kept, spell(key, value));
}

void git_content_keep(const struct git_spot *spot, const struct buf *text, struct strv *kept)
{
	if (spot->role == GIT_CONFIG)
		git_config_parse(text, keep, kept);
	else if (spot->role == GIT_STATE)
		git_state_keep(spot->state, text, kept);
}

static bool judge(void *context, const char *key, const char *value)
{
	struct judgement *j = context;
	const enum git_harm harm = git_config_harm(key, value);

	if (++j->count > MOST_SETTINGS)
		return false;
	if (harm == GIT_HARMLESS || (harm == GIT_HARMLESS_IF_WRITABLE && ++j->trees <= MOST_TREES &&
				     git_pointer_path_fits(j->run, j->spot, value)))
		return true;
	AUTO_FREE char *setting = spell(key, value);
	return setting && (strings_find(strv_items(j->in_template), setting) >= 0 ||
			   (j->kept && strings_find(strv_items(j->kept), setting) >= 0));
}

static bool config_fits(const struct run *run, const struct git_spot *spot, const struct buf *text,
			const struct strv *kept)
{
	AUTO_STRV in_template = {0};
	char path[PATH_MAX];

	for (const char *const *template = templates_of(run); *template; template ++) {
		AUTO_BUF model = {0};

		if (find_in_template(run, *template, spot, false, path) &&
		    git_read_path(path, &model) == 0)
			git_content_keep(spot, &model, &in_template);
	}
	return git_config_parse(text, judge,
				&(struct judgement){run, spot, kept, &in_template, 0, 0});
}

bool git_content_fits(const struct run *run, const struct git_spot *spot, const struct buf *text,
		      const struct strv *kept)
{
	switch (spot->role) {
	case GIT_CONFIG:
		return !git_config_shares_tree(text) && config_fits(run, spot, text, kept);
	case GIT_DOT_GIT:
	case GIT_COMMONDIR:
		return git_pointer_fits(run, spot, text);
	case GIT_STATE:
		return git_state_fits(spot->state, text, kept);
	case GIT_HOOK:
		return is_in_template(run, spot, text);
	case GIT_SOURCE:
		return is_tracked(run, spot, text);
	default:
		return false;
	}
}
