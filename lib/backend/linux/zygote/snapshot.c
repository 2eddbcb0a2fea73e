/*
 * Telling whether a sandbox that was built in advance is still right. The rules must bind as they
 * did, and to the same files: a mount or a Landlock rule stays with a file that is moved away.
 */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/mount_api.h"
#include "backend/linux/zygote/zygote.h"
#include "util/fd.h"
#include "util/path.h"

/* With the folders on the way that are pinned, since each of those has a mount too. */
static bool list_path(const struct view *view, const char *start, struct strv *paths)
{
	char path[PATH_MAX];
	bool ok = path_join_into(path, "/", start) && strv_add(paths, path);

	while (ok && path_up(path))
		ok = !view_movable(view, path) || strv_add(paths, path);
	return ok;
}

static bool list_paths(const struct view *view, struct strv *paths)
{
	const struct strv *const lists[] = {&view->links, &view->grant_links, &view->devices, NULL};
	bool ok = list_path(view, view->workspace, paths);

	for (const struct node *node = view->nodes + 1; node < view->nodes + view->count; node++)
		ok = ok && (!node->exists || list_path(view, node->path, paths));
	for (const struct strv *const *list = lists; *list; list++)
		for (size_t i = 0; i < (*list)->count; i++)
			ok = ok && list_path(view, (*list)->items[i], paths);
	strv_sort_unique(paths);
	return ok;
}

bool stock_take(const struct run *run, struct stock *stock)
{
	bool ok;

	*stock = (struct stock){
		.descriptors = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC),
		.mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC),
	};
	ok = stock->descriptors >= 0 && stock->mounts >= 0 && uname(&stock->system) == 0 &&
	     strv_add_all(&stock->warnings, strv_items(&run->report.warning)) &&
	     list_paths(&run->view, &stock->paths) &&
	     (stock->places = calloc(stock->paths.count + 1, sizeof(int)));
	for (size_t i = 0; stock->places && i < stock->paths.count; i++)
		ok &= (stock->places[i] = open_exact(stock->paths.items[i])) >= 0;
	if (!ok)
		stock_clear(stock);
	return ok;
}

/* By name, since a file that is unlinked and linked again keeps its inode, and loses its mounts. */
static bool is_in_place(const struct stock *stock, size_t index)
{
	const char *wanted = stock->paths.items[index];
	char name[16], path[PATH_MAX];
	ssize_t length;

	snprintf(name, sizeof(name), "%d", stock->places[index]);
	length = readlinkat(stock->descriptors, name, path, sizeof(path));
	return length == (ssize_t)strlen(wanted) && memcmp(path, wanted, (size_t)length) == 0;
}

bool stock_is_fresh(const struct run *run, const struct stock *stock)
{
	struct strv warnings = {0};
	struct utsname system;
	struct view view;
	bool fresh = view_bind(&run->plan, VIEW_INSPECT, &view, &warnings, NULL) == 0 &&
		     view_equal(&view, &run->view) && strv_equal(&warnings, &stock->warnings);

	view_clear(&view);
	strv_clear(&warnings);
	for (size_t i = 0; fresh && i < stock->paths.count; i++)
		fresh = is_in_place(stock, i);
	return fresh && poll(&(struct pollfd){stock->mounts, POLLPRI, 0}, 1, 0) == 0 &&
	       uname(&system) == 0 && memcmp(&system, &stock->system, sizeof(system)) == 0;
}

void stock_clear(struct stock *stock)
{
	for (size_t i = 0; stock->places && i < stock->paths.count; i++)
		fd_close(&stock->places[i]);
	free(stock->places);
	stock->places = NULL;
	strv_clear(&stock->paths);
	strv_clear(&stock->warnings);
	fd_close(&stock->descriptors);
	fd_close(&stock->mounts);
}
