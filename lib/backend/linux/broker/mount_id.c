/*
 * The broker judges a file by its name, and the host can take that name away: by renaming a denied
 * path, or by removing a mount point, after which the kernel names files from the top of that
 * mount. The mount that a file lies on shows both.
 */
#include <sys/statvfs.h>

#include "backend/linux/broker/broker.h"

static bool look_inside(const struct notification *notif, const char *path,
			struct whereabouts *found)
{
	return kernel_locate(notif->root, path + 1, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, found);
}

/* Lists the mounts that were put on denied paths which stay in sight. */
static bool list_denied(const struct notification *notif, struct id_set *mounts)
{
	const struct rule_tree *tree = &notif->run->tree;
	struct whereabouts found;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->stated.denied && !node->masked &&
		    look_inside(notif, node->path, &found) && found.is_mount_root &&
		    !id_set_add(mounts, found.mount))
			return false;
	return true;
}

static bool is_watched(const struct notification *notif)
{
	return notif->run->plan.access.namespaces &&
	       (notif->run->tree.by_name || notif->run->tree.spans_mounts);
}

bool mount_is_closed(const struct notification *notif, int fd)
{
	struct broker_state *state = broker_state(notif->run);
	struct whereabouts found;
	struct statvfs fs;

	if (!is_watched(notif) || !(notif->run->tree.by_name & BY_NAME_READS))
		return false;
	if (!state->has_denied_mounts)
		state->has_denied_mounts = list_denied(notif, &state->denied_mounts);
	if (state->has_denied_mounts && !state->denied_mounts.count)
		return false;
	if (!state->has_denied_mounts || !kernel_locate(fd, "", AT_EMPTY_PATH, &found))
		return true;
	/* A new mount on a protected path may have taken over the number of one that is gone. */
	return id_set_find(&state->denied_mounts, found.mount) &&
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
