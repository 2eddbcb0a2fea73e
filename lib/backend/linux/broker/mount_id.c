/*
 * The broker judges a file by its name, and the host can take that name away: by renaming a denied
 * path, or by removing a mount point, after which the kernel names files from the top of that
 * mount. The mount that a file lies on shows both.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "backend/linux/broker/broker.h"
#include "util/kernel.h"
#include "util/path.h"

/* Sorted. These are the mounts that were put on denied paths which stay in sight. */
static uint64_t *closed;
static size_t closed_count;

static int by_id(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool look_inside(const struct notification *notif, const char *path,
			struct whereabouts *found)
{
	return kernel_locate(notif->root, path + 1, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, found);
}

static bool list_closed(const struct notification *notif)
{
	const struct rule_tree *tree = &notif->run->tree;
	struct whereabouts found;

	closed = calloc(tree->count, sizeof(*closed));
	for (size_t i = 0; closed && i < tree->count; i++)
		if (tree->nodes[i].stated.denied && !tree->nodes[i].masked &&
		    look_inside(notif, tree->nodes[i].path, &found) && found.is_mount_root)
			closed[closed_count++] = found.mount;
	if (closed)
		qsort(closed, closed_count, sizeof(*closed), by_id);
	return closed;
}

static bool is_watched(const struct notification *notif)
{
	return notif->run->plan.access.namespaces &&
	       (notif->run->tree.by_name || notif->run->tree.spans_mounts);
}

bool mount_is_closed(const struct notification *notif, int fd)
{
	struct whereabouts found;
	struct statvfs fs;

	if (!is_watched(notif) || !(notif->run->tree.by_name & BY_NAME_READS))
		return false;
	if ((!closed && !list_closed(notif)) || !kernel_locate(fd, "", AT_EMPTY_PATH, &found))
		return true;
	/* A new mount on a protected path may have taken over the number of one that is gone. */
	return bsearch(&found.mount, closed, closed_count, sizeof(*closed), by_id) &&
	       (fstatvfs(fd, &fs) < 0 || (fs.f_flag & ST_NOEXEC));
}

bool mount_is_detached(const struct notification *notif, int fd, const char *path)
{
	struct whereabouts held, named;
	char nearest[PATH_MAX];

	if (!is_watched(notif) || path[0] != '/')
		return false;
	if (!kernel_locate(fd, "", AT_EMPTY_PATH, &held) || !path_join_into(nearest, "/", path))
		return true;
	/* A file that has been removed lay on its folder's mount. */
	while (!look_inside(notif, nearest, &named))
		if (!path_up(nearest))
			return true;
	return held.mount != named.mount;
}
