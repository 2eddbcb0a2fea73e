/*
 * A grant on one file, held by name. Its mount stays with the file that was there at launch, so
 * once that has been replaced the broker reaches the new one through the host's mounts.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/mounts/mount_api.h"
#include "util/fd.h"
#include "util/resource_error.h"

static const struct node *find_grant(const struct notification *notif, const struct place *place)
{
	const struct node *node = tree_find(&notif->run->tree, place->path);

	return node->by_name && S_ISREG(place->st.st_mode) && !place->unlinked &&
			       strcmp(node->path, place->path) == 0
		       ? node
		       : NULL;
}

/*
 * The sandbox shows the new file on its folder's read-only mount. A mask goes on showing the old
 * one, and there every change is brokered, so a descriptor of the host's allows no more.
 */
static bool needs_hosts(const struct node *node, const struct place *place, const struct stat *st)
{
	if (same_file(st, &place->st))
		return node->writable && (place->detached || !crossing_is_writable(place->fd));
	return S_ISREG(st->st_mode) && place->dir >= 0 && !place->detached &&
	       (node->writable || node->parent->masked);
}

int file_grant_reach(const struct notification *notif, struct place *place)
{
	const struct node *node;
	struct stat st;
	int fd, error;

	if (!(notif->run->tree.by_name & BY_NAME_FILES) || place->path[0] != '/')
		return 0;
	if (!place->st.st_nlink && (error = drafts_reach(place)))
		return error;
	node = notif->run->plan.access.namespaces ? find_grant(notif, place) : NULL;
	if (!node)
		return 0;
	fd = open_exact(place->path);
	if (fd < 0)
		return is_resource_error(errno) ? errno : 0;
	if (fstat(fd, &st) == 0 && needs_hosts(node, place, &st)) {
		fd_close(&place->fd);
		place->fd = fd;
		place->st = st;
		place->detached = false;
		place->by_host = true;
	} else {
		close(fd);
	}
	return 0;
}

bool file_grant_is_saved(const struct notification *notif, const struct place *from,
			 const struct place *to)
{
	const struct node *node = to->path[0] == '/' ? find_grant(notif, to) : NULL;

	return node && node->writable && !node->parent->writable && !node->parent->masked &&
	       !tree_pins(&notif->run->tree, to->path) && S_ISREG(from->st.st_mode) &&
	       from->st.st_nlink <= 1 && !from->slash && !to->slash &&
	       !same_file(&from->st, &to->st);
}

int file_grant_save(struct notification *notif, const struct place *from, const struct place *to)
{
	struct move move = {0};
	int error = permit(notif, ACT_WRITE, to), file;

	if (error || (!from->is_draft && (error = permit_leaving(notif, from))) ||
	    (error = git_admit_move(notif, from, to, NULL)) ||
	    (error = crossing_find_folder(notif, to, &move.to)))
		return error;
	memcpy(move.to_name, to->name, sizeof(to->name));
	move.from = move.to;
	if (from->is_draft) {
		if (!(error = crossing_name(from->fd, move.to, &move)))
			drafts_forget(from);
		return error;
	}
	if (!crossing_is_writable(from->dir))
		return EROFS;
	/* The file keeps its old name too if that cannot be removed. */
	if ((error = outcome(faccessat(AT_FDCWD, link_to(from->dir).text, W_OK, AT_EACCESS))) ||
	    (error = git_permit_second_name(notif, from)))
		return error;
	/*
	 * By its descriptor, since another run could swap a symbolic link in under its name, and
	 * the grant of the next run would follow that.
	 */
	if ((error = crossing_find_file(notif, from->fd, from->path, &file)) ||
	    (error = crossing_name(file, move.to, &move)))
		return error;
	return outcome(unlinkat(from->dir, from->name, 0));
}
