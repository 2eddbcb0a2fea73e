/* What a configuration file, a hook or a link may hold. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "access/git/config.h"
#include "backend/linux/broker/git/git.h"
#include "util/path.h"

/* The supervisor does nothing else while it judges. */
enum {
	MOST_SETTINGS = 50000,
	MOST_TREES = 4
};

struct judgement {
	const struct run *run;
	const struct git_spot *spot;
	const struct strv *kept;
	int count, trees;
};

static const struct strv *templates_of(const struct run *run)
{
	static struct git_survey users;

	if (!users.plan || users.error) {
		git_survey_clear(&users);
		users.plan = &run->plan.access;
		users.tree = &run->tree;
		git_survey(&users, NULL, NULL);
	}
	return &users.templates;
}

/* The file that git would copy to a spot, unless the command could have written it. */
static bool find_in_template(const struct run *run, size_t index, const struct git_spot *spot,
			     bool keep_link, char *path)
{
	struct resolved found;

	return path_rebase(spot->path, spot->folder, templates_of(run)->items[index], path) &&
	       resolve("/", path, &(struct resolve_options){.keep_last_link = keep_link}, &found) ==
		       0 &&
	       !found.missing && !tree_find(&run->tree, found.path)->writable;
}

static bool read_template(const struct run *run, size_t index, const struct git_spot *spot,
			  struct buf *text)
{
	char path[PATH_MAX];

	buf_clear(text);
	return find_in_template(run, index, spot, false, path) && git_read_path(path, text) == 0;
}

bool git_content_in_template(const struct run *run, const struct git_spot *spot)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < templates_of(run)->count; i++)
		if (find_in_template(run, i, spot, false, path))
			return true;
	return false;
}

/* A new worktree checks out the tracked hooks that the workspace's own tree has. */
static bool read_tracked(const struct run *run, const struct git_spot *spot, struct buf *text)
{
	const struct rule_tree *tree = &run->tree;
	char top[PATH_MAX], own[PATH_MAX], path[PATH_MAX], host[PATH_MAX];
	struct resolved found;

	/* Only in a folder of hooks, since an included file could name another such folder. */
	return path_join_into(path, "/", spot->path) && path_up(path) &&
	       tree_to_host(tree, path, host) && path_within(host, spot->folder) &&
	       git_guard_find_top(tree, path, top) &&
	       git_guard_find_top(tree, tree->workspace, own) &&
	       path_rebase(spot->path, top, own, path) && resolve("/", path, NULL, &found) == 0 &&
	       strcmp(found.path, path) == 0 && !tree_find(tree, path)->writable &&
	       access_decide(tree, ACT_READ, path).allowed && tree_to_host(tree, path, host) &&
	       git_read_path(host, text) == 0;
}

static bool is_same(const struct buf *a, const struct buf *b)
{
	return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

bool git_content_is_tracked(const struct run *run, const struct git_spot *spot,
			    const struct buf *text)
{
	struct buf model = {0};
	const bool is = read_tracked(run, spot, &model) && (!text || is_same(&model, text));

	buf_clear(&model);
	return is;
}

static bool is_templates_text(const struct run *run, const struct git_spot *spot,
			      const struct buf *text)
{
	struct buf model = {0};
	bool same = false;

	for (size_t i = 0; !same && i < templates_of(run)->count; i++)
		same = read_template(run, i, spot, &model) && is_same(&model, text);
	buf_clear(&model);
	return same;
}

/* A link to a hook beside it is as safe as that hook. Any other must leave the command's reach. */
static bool leads_out_of_reach(const struct run *run, const struct git_spot *spot, const char *link)
{
	struct resolved found;

	if (link[0] != '/')
		return spot->role == GIT_HOOK && !strchr(link, '/') && link[0] != '.' &&
		       !strstr(link, ".sample") &&
		       strchr(spot->path + strlen(spot->folder) + 1, '/');
	return resolve("/", link, NULL, &found) == 0 &&
	       !tree_find(&run->tree, found.path)->writable;
}

bool git_content_link_fits(const struct run *run, const struct git_spot *spot, const char *link)
{
	char path[PATH_MAX], model[PATH_MAX];

	if (spot->role != GIT_HOOK || !leads_out_of_reach(run, spot, link))
		return false;
	for (size_t i = 0; i < templates_of(run)->count; i++)
		if (find_in_template(run, i, spot, true, path) &&
		    readlink(path, model, sizeof(model)) == (ssize_t)strlen(link) &&
		    memcmp(model, link, strlen(link)) == 0)
			return true;
	return false;
}

bool git_content_link_is_harmless(const struct run *run, const char *path, const char *link)
{
	struct git_spot spot = {.role = GIT_HOOK};

	/* Git makes this one to learn whether the file system has links. */
	if (strcmp(link, "testing") == 0)
		return true;
	/* A template's hook is copied before its folder is a git folder. A branch may have its
	 * name. */
	return !strcasestr(path, "/refs/") && path_join_into(spot.path, "/", path) &&
	       path_join_into(spot.folder, "/", path) && path_up(spot.folder) &&
	       strcmp(path_last(spot.folder), "hooks") == 0 && path_up(spot.folder) &&
	       git_content_link_fits(run, &spot, link);
}

/* A key holds no line end. */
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
	char *setting;
	bool is_kept;

	if (++j->count > MOST_SETTINGS)
		return false;
	if (harm == GIT_HARMLESS || (harm == GIT_HARMLESS_IF_WRITABLE && ++j->trees <= MOST_TREES &&
				     git_pointer_path_fits(j->run, j->spot, value)))
		return true;
	setting = spell(key, value);
	is_kept = setting && strings_find(strv_items(j->kept), setting) >= 0;
	free(setting);
	return is_kept;
}

static bool config_fits(const struct run *run, const struct git_spot *spot, const struct buf *text,
			const struct strv *kept)
{
	struct strv allowed = {0};
	struct judgement j = {run, spot, &allowed, 0, 0};
	struct buf model = {0};
	bool fits;

	if (git_config_parse(text, judge, &j))
		return true;
	for (size_t i = 0; i < templates_of(run)->count; i++)
		if (read_template(run, i, spot, &model))
			git_content_keep(spot, &model, &allowed);
	j.count = j.trees = 0;
	fits = (!kept || strv_add_all(&allowed, strv_items(kept))) &&
	       git_config_parse(text, judge, &j);
	buf_clear(&model);
	strv_clear(&allowed);
	return fits;
}

bool git_content_fits(const struct run *run, const struct git_spot *spot, const struct buf *text,
		      const struct strv *kept)
{
	switch (spot->role) {
	case GIT_CONFIG:
		return config_fits(run, spot, text, kept);
	case GIT_DOT_GIT:
	case GIT_COMMONDIR:
		return git_pointer_fits(run, spot, text);
	case GIT_STATE:
		return git_state_fits(spot->state, text, kept);
	case GIT_HOOK:
		return is_templates_text(run, spot, text);
	case GIT_SOURCE:
		return git_content_is_tracked(run, spot, text);
	default:
		return false;
	}
}
