/*
 * Telling whether a sandbox that was built in advance is still right. The rules must resolve as
 * they did, and to the same files: a mount or a Landlock rule stays with a file that is moved away.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/linux/mounts/mount_api.h"
#include "backend/linux/state.h"
#include "util/fd.h"
#include "util/path.h"

/* Lists a path and the pinned folders above it, since each of those has a mount too. */
static bool list_path(const struct rule_tree *tree, const char *start, struct strv *paths)
{
	char path[PATH_MAX];
	bool ok = path_join_into(path, "/", start) && strv_add(paths, path);

	while (ok && path_up(path))
		ok = !tree_movable(tree, path) || strv_add(paths, path);
	return ok;
}

static bool list_paths(const struct rule_tree *tree, struct strv *paths)
{
	const struct strv *const lists[] = {&tree->links, &tree->grant_links, &tree->devices, NULL};
	bool ok = list_path(tree, tree->workspace, paths);

	for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++)
		ok = ok && (!node->exists || list_path(tree, node->path, paths));
	for (const struct strv *const *list = lists; *list; list++)
		for (size_t i = 0; i < (*list)->count; i++)
			ok = ok && list_path(tree, (*list)->items[i], paths);
	strv_sort_unique(paths);
	return ok;
}

static void clear(struct snapshot *snapshot)
{
	for (size_t i = 0; snapshot->places && i < snapshot->paths.count; i++)
		fd_close(&snapshot->places[i]);
	free(snapshot->places);
	snapshot->places = NULL;
	strv_clear(&snapshot->paths);
	strv_clear(&snapshot->warnings);
	fd_close(&snapshot->descriptors);
	fd_close(&snapshot->mounts);
}

static bool note(const struct run *run, struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){
		.descriptors = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC),
		.mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC),
	};
	bool ok = snapshot->descriptors >= 0 && snapshot->mounts >= 0 &&
		  uname(&snapshot->system) == 0 &&
		  strv_add_all(&snapshot->warnings, strv_items(&run->command.report.warning)) &&
		  list_paths(&run->tree, &snapshot->paths) &&
		  (snapshot->places = calloc(snapshot->paths.count + 1, sizeof(int)));

	for (size_t i = 0; snapshot->places && i < snapshot->paths.count; i++)
		ok &= (snapshot->places[i] = open_exact(snapshot->paths.items[i])) >= 0;
	if (!ok)
		clear(snapshot);
	return ok;
}

/* Building must leave no trace on the host, and copy nothing that a snapshot cannot check. */
static bool can_be_built_ahead(const struct rule_tree *tree)
{
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->masked && tree_opens_below(tree, node->path))
			return false;
	return !tree->absent.count;
}

bool snapshot_take(struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;
	struct strv *warnings = &run->command.report.warning;

	if (!plan->access.namespaces || plan->access.mount.count ||
	    plan->setting[KEY_CHANGES] == CHANGES_STAGE || (plan->tmpdir && !plan->access.broker))
		return false;
	if (tree_resolve(&plan->access, TREE_INSPECT, &run->tree, warnings, NULL) == 0 &&
	    can_be_built_ahead(&run->tree) && note(run, &linux_state(run)->snapshot))
		return true;
	tree_clear(&run->tree);
	strv_clear(warnings);
	return false;
}

/* Names are compared, since a file that is unlinked and linked again loses its mounts. */
static bool is_in_place(const struct snapshot *snapshot, size_t index)
{
	const char *wanted = snapshot->paths.items[index];
	char name[16], path[PATH_MAX];
	ssize_t length;

	snprintf(name, sizeof(name), "%d", snapshot->places[index]);
	length = readlinkat(snapshot->descriptors, name, path, sizeof(path));
	return length == (ssize_t)strlen(wanted) && memcmp(path, wanted, (size_t)length) == 0;
}

bool snapshot_is_fresh(const struct run *run)
{
	const struct snapshot *snapshot = &linux_state(run)->snapshot;
	AUTO_STRV warnings = {0};
	struct utsname system;
	struct rule_tree tree;
	bool fresh = tree_resolve(&run->plan.access, TREE_INSPECT, &tree, &warnings, NULL) == 0 &&
		     tree_equal(&tree, &run->tree) && strv_equal(&warnings, &snapshot->warnings);

	tree_clear(&tree);
	for (size_t i = 0; fresh && i < snapshot->paths.count; i++)
		fresh = is_in_place(snapshot, i);
	return fresh && poll(&(struct pollfd){snapshot->mounts, POLLPRI, 0}, 1, 0) == 0 &&
	       uname(&system) == 0 && memcmp(&system, &snapshot->system, sizeof(system)) == 0;
}
