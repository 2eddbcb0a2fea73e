/* The steps that change the host's files. Each is atomic, and may be taken again after a kill. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/path.h"
#include "workspace/changes/restore.h"

/* The paths that share a kept file are names of one file. */
struct kept_file {
	const char *first;     /* the first path that has been made of it */
	const char *unchanged; /* a name that the source has left as it was */
};

struct work {
	const struct set *made, *source;
	bool was_killed;
	struct cursor *cursor;
	char temporary[32];
	struct kept_file *kept; /* by the numbers of the source's kept files */
};

static bool needs_removal(const struct entry *entry)
{
	return entry->before.type != IMAGE_ABSENT &&
	       (entry->after.type == IMAGE_ABSENT ||
		(entry->before.type == IMAGE_FOLDER) != (entry->after.type == IMAGE_FOLDER));
}

/* Whether the path still holds what was kept of it. */
static bool is_kept(const struct work *w, struct entry *entry, struct image *now)
{
	if (now->type == IMAGE_FOLDER || now->type == IMAGE_ABSENT)
		return entry->before.type == now->type;
	return image_same_shape(&entry->before, now) && image_same_time(&entry->before, now) &&
	       (!w->was_killed || restore_matches(w->made, &entry->before, w->cursor->fd,
						  path_last(entry->path), now));
}

static bool take_away(struct work *w, struct entry *entry)
{
	AUTO_IMAGE now = {0};

	if (!w->was_killed && !needs_removal(entry))
		return true;
	if (!cursor_look(w->cursor, entry->path, &now, NULL))
		return false;
	if (w->was_killed && w->cursor->fd >= 0)
		unlinkat(w->cursor->fd, w->temporary, 0);
	if (!needs_removal(entry) || !is_kept(w, entry, &now))
		return true;
	return unlinkat(w->cursor->fd, path_last(entry->path),
			now.type == IMAGE_FOLDER ? AT_REMOVEDIR : 0) == 0 ||
	       errno == ENOTEMPTY || errno == EEXIST;
}

static bool set_time(int dir, const char *name, const struct image *image)
{
	return utimensat(dir, name, (const struct timespec[2]){{0, UTIME_OMIT}, image->mtime},
			 AT_SYMLINK_NOFOLLOW) == 0;
}

/* Only root can give a file away. False if the owner or the group is not the image's. */
static bool set_owner(int dir, const char *name, const struct image *image)
{
	return fchownat(dir, name, image->uid, image->gid, AT_SYMLINK_NOFOLLOW) == 0 ||
	       (fchownat(dir, name, (uid_t)-1, image->gid, AT_SYMLINK_NOFOLLOW) == 0 &&
		image->uid == geteuid());
}

static bool link_to_other_name(const struct work *w, struct image *image)
{
	const struct kept_file *kept = &w->kept[image->data];
	const char *path = kept->first ? kept->first : kept->unchanged;
	AUTO_CURSOR(other, CURSOR_READ);
	AUTO_IMAGE now = {0};

	if (!path || !cursor_look(&other, path, &now, NULL))
		return false;
	/* The host may have edited the name that stayed. */
	if (!kept->first && !(image_same_time(image, &now) &&
			      restore_matches(w->source, image, other.fd, path_last(path), &now)))
		return false;
	return linkat(other.fd, path_last(path), w->cursor->fd, w->temporary, 0) == 0;
}

static bool make_file(struct work *w, struct entry *entry)
{
	struct image *image = &entry->after;
	const int dir = w->cursor->fd;

	errno = EBADMSG;
	if (!image->data || image->data > w->source->last_data)
		return false;
	if (link_to_other_name(w, image))
		return true;
	AUTO_FD from = set_open_data(w->source, image);
	AUTO_FD to =
		from < 0 ? -1
			 : openat(dir, w->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	w->kept[image->data].first = entry->path;
	return to >= 0 && content_copy(from, to, NULL) &&
	       fchmod(to, image->mode & (set_owner(dir, w->temporary, image) ? 07777 : 0777)) == 0;
}

static bool make_temporary(struct work *w, struct entry *entry)
{
	const struct image *image = &entry->after;
	const int dir = w->cursor->fd;

	if (image->type == IMAGE_FILE)
		return make_file(w, entry);
	if (image->type == IMAGE_LINK ? symlinkat(image->target, dir, w->temporary) < 0
				      : mkfifoat(dir, w->temporary, 0600) < 0)
		return false;
	set_owner(dir, w->temporary, image);
	return image->type == IMAGE_LINK ||
	       fchmodat(dir, w->temporary, image->mode & 0777, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool put_in_place(struct work *w, struct entry *entry)
{
	const char *name = path_last(entry->path);
	struct image *to = &entry->after;
	AUTO_IMAGE now = {0};

	if (to->type == IMAGE_FOLDER && entry->before.type == IMAGE_FOLDER)
		return true;
	if (!cursor_look(w->cursor, entry->path, &now, NULL))
		return false;
	const int dir = w->cursor->fd;
	if (to->type == IMAGE_ABSENT || dir < 0 ||
	    !(needs_removal(entry) ? now.type == IMAGE_ABSENT : is_kept(w, entry, &now))) {
		entry->is_left = to->type == IMAGE_FOLDER
					 ? now.type != IMAGE_FOLDER
					 : !restore_matches(w->source, to, dir, name, &now);
		if (!entry->is_left && to->data && to->data <= w->source->last_data)
			w->kept[to->data].first = entry->path;
		return true;
	}
	if (to->type == IMAGE_FOLDER)
		return mkdirat(dir, name, (to->mode & 0777) | S_IRWXU) == 0;
	if (make_temporary(w, entry) && set_time(dir, w->temporary, to) &&
	    renameat(dir, w->temporary, dir, name) == 0)
		return true;
	const int cause = errno;
	unlinkat(dir, w->temporary, 0);
	errno = cause;
	return false;
}

/* Last, and from the inside out, since each change in a folder sets its time. */
static bool finish_folder(struct work *w, struct entry *entry)
{
	const struct image *to = entry->is_chosen ? &entry->after : &entry->before;
	const char *name = path_last(entry->path);
	AUTO_IMAGE now = {0};

	if (to->type != IMAGE_FOLDER || entry->is_left || !(entry->is_chosen || w->was_killed))
		return true;
	if (!cursor_look(w->cursor, entry->path, &now, NULL))
		return false;
	if (now.type != IMAGE_FOLDER || (!entry->is_chosen && now.mode != (to->mode | S_IRWXU)))
		return true;
	if (entry->before.type != IMAGE_FOLDER)
		set_owner(w->cursor->fd, name, to);
	if (now.mode != to->mode &&
	    fchmodat(w->cursor->fd, name, to->mode, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	/* Only its owner may set the time of a folder that others may write in. */
	return !entry->is_chosen || set_time(w->cursor->fd, name, to) || errno == EPERM;
}

bool restore_paths(struct set *made, const struct set *source, bool was_killed, const char **failed)
{
	AUTO_CURSOR(cursor, S_IRWXU);
	AUTO_FREE struct kept_file *kept = calloc(source->last_data + 1, sizeof(*kept));
	struct work w = {made, source, was_killed, &cursor, .kept = kept};
	struct entry **items = made->entries.items;
	const size_t count = made->entries.count;
	bool ok = kept;

	for (size_t i = 0; ok && i < source->entries.count; i++) {
		const struct entry *entry = source->entries.items[i];

		if (entry->is_same)
			kept[source->origin == SET_STAGE ? entry->after.data : entry->before.data]
				.unchanged = entry->path;
	}
	snprintf(w.temporary, sizeof(w.temporary), ".sbx-%s", made->id);
	entries_sort(&made->entries);
	*failed = made->workspace;
	for (size_t i = count; ok && i--; *failed = items[i]->path)
		ok = !items[i]->is_chosen || take_away(&w, items[i]);
	for (size_t i = 0; ok && i < count; *failed = items[i++]->path)
		ok = !items[i]->is_chosen || put_in_place(&w, items[i]);
	cursor_leave(&cursor);
	cursor.rights = CURSOR_READ;
	for (size_t i = count; ok && i--; *failed = items[i]->path)
		ok = finish_folder(&w, items[i]);
	return ok;
}
