/* From what the user typed to a workspace, a set and its paths. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/changes/changes.h"

enum {
	ID_LENGTH = 12
};

bool changes_is_id(const char *word)
{
	return strlen(word) == ID_LENGTH && strspn(word, "0123456789abcdef") == ID_LENGTH;
}

static json_t *list_sets(sbx_manager *manager)
{
	char *text = NULL;

	CALL(sbx_changes_list_json, manager, &text);
	json_t *list = cli_need(json_loads(text, 0, NULL));

	sbx_string_free(text);
	return list;
}

static bool has_set(const json_t *list, const char *id)
{
	const json_t *set;
	size_t i;

	json_array_foreach (json_object_get(list, "sets"), i, set)
		if (!id || strcmp(text_member(set, "id", ""), id) == 0)
			return true;
	return false;
}

static char *real_workspace(void)
{
	char *real = realpath(sbx_manager_workspace(cli.manager), NULL);

	return real ? real : text_format("%s", sbx_manager_workspace(cli.manager));
}

static bool names_workspace(const char *cwd)
{
	AUTO_TEXT *workspace = real_workspace();

	for (const struct cli_option *option = cli.options; option->name; option++)
		if (cli_is(option, "workspace") ||
		    (cli_is(option, "set") && text_after(option->argument, "workspace=")))
			return true;
	return strcmp(workspace, cwd) != 0;
}

static bool covers(const char *workspace, const char *folder, const char *path)
{
	AUTO_TEXT *whole = *path == '/' ? NULL : text_join_path(workspace, path);

	return text_is_within(whole ? whole : path, folder);
}

static bool has_change(const sbx_changes *set, const char *workspace, const char *folder)
{
	const char *path;

	for (size_t i = 0; (path = sbx_changes_path(set, i, NULL)); i++)
		if (covers(workspace, folder, path))
			return true;
	return false;
}

/* Whether the newest set of an outer workspace follows that of cli.manager, and changed cwd. */
static bool has_later_change(sbx_manager *outer, const char *workspace, const char *cwd)
{
	sbx_changes *near = NULL, *far = NULL;
	/* Ids rise with time. */
	const bool has = sbx_changes_open(outer, NULL, &far, NULL) == 0 &&
			 has_change(far, workspace, cwd) &&
			 (sbx_changes_open(cli.manager, NULL, &near, NULL) == SBX_EINVAL ||
			  (near && strcmp(sbx_changes_id(far), sbx_changes_id(near)) > 0));

	sbx_changes_free(near);
	sbx_changes_free(far);
	return has;
}

/* Replaces cli.manager and its sets if the folder is the likelier workspace. */
static void try_folder(const sbx_policy *policy, const char *folder, const char *cwd,
		       const char *id, json_t **sets)
{
	sbx_manager *manager = NULL;

	/* A folder in which this policy could run nothing has no sets. */
	if (chdir(folder) < 0 || sbx_manager_new(policy, &manager, NULL) < 0)
		return;
	const bool is_tried =
		!has_set(*sets, id) || (!id && has_later_change(manager, folder, cwd));
	json_auto_t *list = is_tried ? list_sets(manager) : NULL;

	if (!has_set(list, id)) {
		sbx_manager_free(manager);
		return;
	}
	sbx_manager_free(cli.manager);
	cli.manager = manager;
	json_decref(*sets);
	*sets = json_incref(list);
}

json_t *changes_find_workspace(const char *id)
{
	json_t *sets = list_sets(cli.manager);
	AUTO_TEXT *cwd = getcwd(NULL, 0);

	if ((id && has_set(sets, id)) || !cwd || names_workspace(cwd))
		return sets;
	AUTO_TEXT *folder = text_format("%s", cwd);
	sbx_policy *policy = cli_new_policy();

	while (folder[1]) {
		char *slash = strrchr(folder, '/');

		slash[slash == folder] = '\0';
		try_folder(policy, folder, cwd, id, &sets);
	}
	sbx_policy_free(policy);
	if (chdir(cwd) < 0)
		cli_fail(SBX_ESYSTEM, "cannot work in %s: %s", cwd, strerror(errno));
	return sets;
}

/* Goes by the names alone, since the path may be gone, or the command may have put a link there. */
static char *join_plainly(const char *folder, const char *typed)
{
	char *path = text_format("%s/%s", *typed == '/' ? "" : folder, typed), *end = path;

	for (const char *part = path; *(part += strspn(part, "/"));) {
		const size_t length = strcspn(part, "/");

		if (length == 2 && text_after(part, "..")) {
			while (end > path && *--end != '/')
				continue;
		} else if (length != 1 || *part != '.') {
			*end++ = '/';
			end = (char *)memmove(end, part, length) + length;
		}
		part += length;
	}
	end[end == path] = '\0';
	return path;
}

/* Follows the links in the longest part of the path that exists, but for its last name. */
static char *resolve_folders(const char *path)
{
	for (size_t length = strlen(path); length-- > 1;) {
		if (path[length] != '/')
			continue;
		AUTO_TEXT *start = text_format("%.*s", (int)length, path);
		AUTO_TEXT *real = realpath(start, NULL);

		if (real)
			return text_join_path(real, path + length + 1);
	}
	return text_format("%s", path);
}

bool changes_path_covers(const char *chosen, const char *path)
{
	static char *workspace;

	if (!workspace)
		workspace = real_workspace();
	return covers(workspace, chosen, path);
}

char *changes_find_path(const sbx_changes *set, const char *typed)
{
	AUTO_TEXT *workspace = real_workspace();
	AUTO_TEXT *cwd = *typed == '/' ? NULL : text_of_cwd();
	AUTO_TEXT *plain = join_plainly(cwd ? cwd : "", typed);
	AUTO_TEXT *resolved = resolve_folders(plain);
	/* From outside the workspace, a path may also be typed as the list shows it. */
	AUTO_TEXT *listed =
		cwd && !text_is_within(cwd, workspace) ? join_plainly(workspace, typed) : NULL;

	if (!*typed)
		cli_fail(SBX_EINVAL, "an empty path names nothing");
	for (char *const *path = (char *[]){plain, resolved, listed, NULL}; *path; path++)
		if (has_change(set, workspace, *path))
			return text_format("%s", *path);
	cli_fail(SBX_EINVAL, "%s: change set %s has no change at %s; see sbx changes list", typed,
		 sbx_changes_id(set), plain);
}
