/*
 * Renames and links between two of the sandbox's writable mounts. The kernel refuses them even
 * within one file system, so the broker repeats them on the host's mounts, where it runs itself.
 * A descriptor or working folder from before stays on the mount that its file has left, where the
 * kernel calls the file "/", so the broker has to search for the file's new place.
 */
#include <stdlib.h>
#include <sys/statvfs.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/mounts/mount_api.h"
#include "util/folder.h"
#include "util/resource_error.h"

enum {
	MOST_TRACKED = 64,
	MOST_SEARCHED = 100000,
	MOST_DEPTH = PATH_MAX / 2
};

int crossing_find_file(struct notification *notif, int fd, const char *path, int *found)
{
	char host[PATH_MAX];
	struct stat inside, outside;

	if (!tree_to_host(&notif->run->tree, path, host))
		return EXDEV;
	*found = notif_hold(notif, open_exact(host));
	if (*found < 0 || fstat(fd, &inside) < 0 || fstat(*found, &outside) < 0)
		return is_resource_error(errno) ? errno : EXDEV;
	return same_file(&inside, &outside) ? 0 : EXDEV;
}

int crossing_find_folder(struct notification *notif, const struct place *place, int *folder)
{
	char path[PATH_MAX];

	if (place->dir < 0 || !path_parent(place->path, path))
		return EXDEV;
	return crossing_find_file(notif, place->dir, path, folder);
}

bool mount_is_writable(int fd)
{
	struct statvfs fs;

	return fstatvfs(fd, &fs) == 0 && !(fs.f_flag & ST_RDONLY);
}

/* No path on the host leads to a file of O_TMPFILE's, so it first gets a name in its own folder. */
static int link_unnamed(struct notification *notif, const struct place *from, struct move move)
{
	char path[PATH_MAX];
	struct place folder;

	if (from->st.st_nlink || !path_parent(from->path, path))
		return EXDEV;
	const int error = walk_from(notif, -1, path, END_LINK, &folder);
	if (error || folder.fd < 0)
		return is_resource_error(error) ? error : EXDEV;
	TRY_ERRNO(crossing_find_file(notif, folder.fd, path, &move.from));
	move.flags = RENAME_NOREPLACE;
	return mover_put(notif->run, from->fd, folder.fd, move, NULL);
}

/* A path only says where to search, so losing one does no harm. */
static void track(struct strv *paths, const char *path)
{
	if (strv_add(paths, path) && paths->count > MOST_TRACKED)
		strv_remove(paths, 0);
}

int crossing_move(struct notification *notif, const struct place *from, const struct place *to,
		  struct move move)
{
	if (!notif->run->tree.spans_mounts || !mount_is_writable(move.from) ||
	    !mount_is_writable(move.to))
		return EXDEV;
	TRY_ERRNO(crossing_find_folder(notif, to, &move.to));
	if (!move.from_name && from->unlinked)
		return link_unnamed(notif, from, move);
	TRY_ERRNO(move.from_name ? crossing_find_folder(notif, from, &move.from)
				 : crossing_find_file(notif, from->fd, from->path, &move.from));
	TRY_ERRNO(mover_move(notif->run, move));
	/* These are the old paths, which names_rename() goes on to change. */
	if (move.from_name)
		track(&broker_state(notif->run)->crossed, from->path);
	if (move.flags & RENAME_EXCHANGE)
		track(&broker_state(notif->run)->crossed, to->path);
	return 0;
}

void crossed_track_rename(const struct run *run, const char *from, const char *to, bool swaps)
{
	struct strv *paths = &broker_state(run)->crossed;
	char now[PATH_MAX], *copy;

	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];

		if ((path_within(path, from) ? path_rebase(path, from, to, now)
					     : swaps && path_within(path, to) &&
						       path_rebase(path, to, from, now)) &&
		    (copy = strdup(now))) {
			free(paths->items[i]);
			paths->items[i] = copy;
		}
	}
}

/* Takes a descriptor, and gives one for the wanted file if that is at or below it, or -1. */
static int search(int taken, const struct stat *wanted, int depth, int *budget)
{
	AUTO_FD fd = taken;
	AUTO_STRV names = {0};
	struct stat st;
	int found = -1;

	if (fstat(fd, &st) < 0 || st.st_dev != wanted->st_dev)
		return -1;
	if (st.st_ino == wanted->st_ino)
		return fd_take(&fd);
	if (S_ISDIR(st.st_mode) && depth < MOST_DEPTH)
		folder_list(fd, ".", &names);
	for (size_t i = 0; found < 0 && i < names.count && --*budget > 0; i++)
		found = search(openat(fd, names.items[i], O_PATH | O_NOFOLLOW | O_CLOEXEC), wanted,
			       depth + 1, budget);
	return found;
}

void crossed_follow(const struct notification *notif, int fd)
{
	const struct strv *paths = &broker_state(notif->run)->crossed;
	struct stat wanted, root;
	int budget = MOST_SEARCHED;
	AUTO_FD found = -1;
	char name[2];

	if (fd < 0 || !paths->count || readlink(link_to(fd).text, name, sizeof(name)) != 1 ||
	    fstat(fd, &wanted) < 0 || fstat(notif->root, &root) < 0 || same_file(&root, &wanted))
		return;
	for (size_t i = paths->count; found < 0 && i-- > 0;)
		found = search(open_exact_in(notif->root, paths->items[i]), &wanted, 0, &budget);
	if (found >= 0)
		dup3(found, fd, O_CLOEXEC);
}
