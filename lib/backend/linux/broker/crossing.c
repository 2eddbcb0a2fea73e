/*
 * Renames and links between two of the sandbox's writable mounts. The kernel refuses them even
 * within one file system, so the broker repeats them on the host's mounts, where it stands itself.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/mounts/mount_api.h"
#include "util/kernel.h"
#include "util/path.h"
#include "util/resource_error.h"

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

	if (place->dir < 0 || !path_join_into(path, "/", place->path) || !path_up(path))
		return EXDEV;
	return crossing_find_file(notif, place->dir, path, folder);
}

bool crossing_is_writable(int fd)
{
	struct statvfs fs;

	return fstatvfs(fd, &fs) == 0 && !(fs.f_flag & ST_RDONLY);
}

int crossing_name(int file, int folder, const struct move *last)
{
	struct move first = {.links = true, .from = file, .to = folder}, second = *last;
	int error;

	copy_name_draft(first.to_name);
	if ((error = mover_move(&first)))
		return error;
	memcpy(second.from_name, first.to_name, sizeof(first.to_name));
	if ((error = mover_move(&second)))
		unlinkat(folder, first.to_name, 0);
	return error;
}

/* No path on the host leads to a file of O_TMPFILE's, so it first gets a name in its own folder. */
static int link_unnamed(struct notification *notif, const struct place *from, struct move *move)
{
	char path[PATH_MAX];
	struct place folder;
	int error;

	if (from->st.st_nlink || !path_join_into(path, "/", from->path) || !path_up(path))
		return EXDEV;
	if ((error = walk_from(notif, -1, path, END_LINK, &folder)) || folder.fd < 0)
		return is_resource_error(error) ? error : EXDEV;
	if ((error = crossing_find_file(notif, folder.fd, path, &move->from)))
		return error;
	move->links = false;
	move->flags = RENAME_NOREPLACE;
	return crossing_name(from->fd, folder.fd, move);
}

int crossing_move(struct notification *notif, const struct place *from, const struct place *to,
		  struct move move)
{
	int error;

	if (!notif->run->tree.spans_mounts || !crossing_is_writable(move.from) ||
	    !crossing_is_writable(move.to))
		return EXDEV;
	if ((error = crossing_find_folder(notif, to, &move.to)))
		return error;
	if (move.links && from->unlinked)
		return link_unnamed(notif, from, &move);
	error = move.links ? crossing_find_file(notif, from->fd, from->path, &move.from)
			   : crossing_find_folder(notif, from, &move.from);
	if (error || (error = mover_move(&move)) || move.links)
		return error;
	/* By their old names, which names_rename() goes on to change. */
	crossed_track(from->path);
	if (move.flags & RENAME_EXCHANGE)
		crossed_track(to->path);
	return 0;
}
