#include "access/builtin.h"

#include <limits.h>

#include "util/array.h"
#include "util/env.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

const char *const builtin_secrets[] = {
#include "secrets.list"
	NULL,
};

const char *const builtin_autorun[] = {
#include "autorun.list"
	NULL,
};

const char *const builtin_programs[] = {
#include "programs.list"
	NULL,
};

const char *const builtin_shared[] = {
#include "shared-folders.list"
	NULL,
};

static const char *const usual_places[] = {"XDG_CONFIG_HOME=.config", "XDG_DATA_HOME=.local/share",
					   "XDG_STATE_HOME=.local/state", "XDG_CACHE_HOME=.cache",
					   NULL};

bool builtin_parse(const struct access_plan *plan, const char *text, struct builtin_entry *entry)
{
	const bool marked = *text == MARK_EXCEPTION || *text == MARK_REDACTED ||
			    *text == MARK_ALWAYS_REDACTED || *text == MARK_IF_EXISTS;
	const char *path = text + marked;
	const size_t length = strcspn(path, "/");

	*entry = (struct builtin_entry){.path = path, .rest = path + length + (path[length] != 0)};
	if (marked)
		entry->mark = *text;
	if (*path == '$' && length <= sizeof(entry->variable)) {
		memcpy(entry->variable, path + 1, length - 1);
		entry->usual = env_get(usual_places, entry->variable);
	}
#ifdef __APPLE__
	(void)plan;
	return true;
#else
	return plan->traits & TRAIT_MACOS || strncmp(path, "~/Library/", strlen("~/Library/")) != 0;
#endif
}

bool builtin_in_home(const struct builtin_entry *entry, const char *home, char *path)
{
	char folder[PATH_MAX];

	if (entry->usual)
		return path_join_into(folder, home, entry->usual) &&
		       path_join_into(path, folder, entry->rest);
	return *entry->path == '~' && path_join_into(path, home, entry->rest);
}

static bool add_place(const char *base, const char *path, struct strv *places, struct strv *links)
{
	struct resolved place;
	const int cause = resolve(base, *path ? path : ".",
				  &(struct resolve_options){.links = links}, &place);

	return cause ? !is_resource_error(cause) : strv_add(places, place.path);
}

static bool add_places(const struct access_plan *plan, const struct strv *homes,
		       const struct builtin_entry *entry, struct strv *places, struct strv *links)
{
	const size_t length = strlen(entry->variable);
	char path[PATH_MAX];
	bool ok = true;

	for (size_t i = 0; ok && i < homes->count && builtin_in_home(entry, "/", path); i++)
		ok = add_place(homes->items[i], path + 1, places, links);
	for (const char *const *at = strv_items(&plan->place); ok && length && *at; at++)
		if (strncmp(*at, entry->variable, length) == 0 && (*at)[length] == '=' &&
		    path_join_into(path, *at + length + 1, entry->rest))
			ok = add_place("/", *entry->rest ? path : *at + length + 1, places, links);
	return ok;
}

bool builtin_places(const struct rule_tree *tree, const char *const *list, const char *marks,
		    struct strv *places, struct strv *links)
{
	const struct access_plan *plan = tree->plan;
	AUTO_STRV homes = {0};
	struct builtin_entry entry;
	bool ok = (!plan->home || add_place("/", plan->home, &homes, links)) &&
		  (!plan->account_home || add_place("/", plan->account_home, &homes, links));

	for (; ok && *list; list++) {
		if (!builtin_parse(plan, *list, &entry) ||
		    (marks && !strchr(marks, entry.mark ? entry.mark : ' ')))
			continue;
		if (*entry.path == '.' || *entry.path == '/')
			ok = add_place(*entry.path == '.' ? tree->workspace : "/", entry.rest,
				       places, links);
		else
			ok = add_places(plan, &homes, &entry, places, links);
	}
	strv_sort_unique(places);
	return ok;
}

bool builtin_is_standard_folder(const struct rule_tree *tree, const char *path)
{
	AUTO_STRV places = {0};
	AUTO_STRV links = {0};
	bool ok = builtin_places(tree, builtin_shared, "+", &places, &links);

	/* A link that a command could have made may lead anywhere. */
	for (size_t i = 0; ok && i < links.count; i++)
		ok = !tree_movable(tree, links.items[i]) &&
		     !path_within(links.items[i], tree->workspace);
	const struct node *node = tree_find(tree, path);

	return ok && strings_find(strv_items(&places), path) >= 0 && !node->write_by &&
	       !node->hidden_by;
}

/* Some variables, such as KUBECONFIG, hold several paths. */
static bool capture(const char *const *env, const char *name, struct strv *places)
{
	const char *value = env_get(strv_items(places), name) ? NULL : env_get(env, name);
	bool ok = true;

	for (size_t length; ok && value && *value; value += length + (value[length] != 0)) {
		length = strcspn(value, ":");
		ok = *value != '/' || strv_addf(places, "%s=%.*s", name, (int)length, value);
	}
	return ok;
}

bool builtin_capture(const char *const *env, struct access_plan *plan)
{
	const char *const *const lists[] = {builtin_secrets, builtin_autorun, builtin_programs,
					    builtin_shared};
	struct builtin_entry entry;
	bool ok = true;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const char *const *text = lists[i]; ok && *text; text++)
			ok = !builtin_parse(plan, *text, &entry) || !*entry.variable ||
			     capture(env, entry.variable, &plan->place);
	return ok;
}
