#include "events/tool_folder.h"

#include <fnmatch.h>
#include <limits.h>

#include "access/builtin.h"
#include "util/path.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
	SHORTEST_HASH = 28
};

bool shared_folders_find(const struct rule_tree *tree, struct shared_folders *shared)
{
	return builtin_places(tree, builtin_shared, " +", &shared->of_tools, NULL) &&
	       builtin_places(tree, builtin_shared, "!", &shared->general, NULL) &&
	       builtin_places(tree, builtin_shared, "=", &shared->own, NULL);
}

void shared_folders_clear(struct shared_folders *shared)
{
	strv_clear(&shared->of_tools);
	strv_clear(&shared->general);
	strv_clear(&shared->own);
}

/* A home folder's own name may hold brackets. */
static bool lists(const struct strv *places, const char *path)
{
	return strings_find(strv_items(places), path) >= 0 ||
	       strings_match(strv_items(places), path, FNM_PATHNAME);
}

bool shared_folder_is_of_tools(const struct shared_folders *shared, const char *folder)
{
	return lists(&shared->of_tools, folder) && !lists(&shared->general, folder);
}

bool shared_folders_have(const struct shared_folders *shared, const char *path)
{
	return lists(&shared->of_tools, path) || lists(&shared->general, path);
}

bool folder_is_shared(const struct rule_tree *tree, const char *path)
{
	CLEANUP(shared_folders_clear) struct shared_folders shared = {0};

	return shared_folders_find(tree, &shared) && shared_folders_have(&shared, path);
}

bool tool_folder_find(const struct shared_folders *shared, const char *path, char *entry)
{
	char folder[PATH_MAX];

	if (!path_join_into(entry, "/", path) || shared_folders_have(shared, entry))
		return false;
	while (path_parent(entry, folder) && !shared_folders_have(shared, folder))
		path_up(entry);
	return entry[1] && !paths_any_within(&shared->of_tools, entry) &&
	       !paths_any_within(&shared->general, entry) &&
	       (*path_last(entry) == '.' || shared_folder_is_of_tools(shared, folder) ||
		lists(&shared->own, entry));
}

static bool is_start_of_hash(const char *name)
{
	return *name && strlen(name) <= 2 && !name[strspn(name, HEX_DIGITS)];
}

bool tool_folder_of_hashed(const char *path, char *top)
{
	if (strspn(path_last(path), HEX_DIGITS) < SHORTEST_HASH || !path_parent(path, top) ||
	    !is_start_of_hash(path_last(top)))
		return false;
	while (is_start_of_hash(path_last(top)))
		path_up(top);
	return true;
}
