#include "workspace/changes/image.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"

void image_clear(struct image *image)
{
	cleanup_free(&image->target);
	*image = (struct image){0};
}

bool image_copy(struct image *to, const struct image *from)
{
	struct image copy = *from;

	if (from->target && !(copy.target = strdup(from->target)))
		return false;
	image_clear(to);
	*to = copy;
	return true;
}

static enum image_type type_of(mode_t mode)
{
	switch (mode & S_IFMT) {
	case S_IFREG:
		return IMAGE_FILE;
	case S_IFLNK:
		return IMAGE_LINK;
	case S_IFDIR:
		return IMAGE_FOLDER;
	case S_IFIFO:
		return IMAGE_FIFO;
	default:
		return IMAGE_OTHER;
	}
}

bool image_look(int dir, const char *name, struct image *image, struct stat *st)
{
	char target[PATH_MAX];

	image_clear(image);
	image->type = IMAGE_ABSENT;
	*st = (struct stat){0};
	if (dir == -1 || fstatat(dir, name, st, AT_SYMLINK_NOFOLLOW) < 0)
		return dir == -1 || errno == ENOENT || errno == ENAMETOOLONG;
	*image = (struct image){type_of(st->st_mode), st->st_mode & 07777, st->st_uid, st->st_gid,
				.mtime = st->st_mtim};
	if (image->type == IMAGE_FILE)
		image->size = (uint64_t)st->st_size;
	if (image->type != IMAGE_LINK)
		return true;
	const ssize_t length = readlinkat(dir, name, target, sizeof(target));
	return length >= 0 && (image->target = strndup(target, (size_t)length));
}

bool image_same_shape(const struct image *a, const struct image *b)
{
	return a->type == b->type && a->mode == b->mode && a->size == b->size &&
	       strings_equal(a->target, b->target);
}

bool image_same_time(const struct image *a, const struct image *b)
{
	return a->mtime.tv_sec == b->mtime.tv_sec && a->mtime.tv_nsec == b->mtime.tv_nsec;
}

void cursor_leave(struct cursor *cursor)
{
	const int cause = errno;

	if (cursor->is_lifted)
		fchmod(cursor->fd, cursor->mode);
	fd_close(&cursor->fd);
	cursor->is_lifted = false;
	errno = cause;
}

static bool lacks(const struct stat *st, mode_t rights)
{
	return (st->st_mode & rights) != rights && st->st_uid == geteuid() && st->st_uid != 0;
}

/* Moves to a folder in the present one. */
static bool step(struct cursor *cursor, const char *name, mode_t rights)
{
	int next = folder_open(cursor->fd, name);
	struct stat st = {0};
	bool ok = next >= 0 && fstat(next, &st) == 0;
	const bool lifts = ok && lacks(&st, rights);

	if (lifts) {
		fd_close(&next);
		ok = fchmodat(cursor->fd, name, (st.st_mode & 07777) | S_IRWXU,
			      AT_SYMLINK_NOFOLLOW) == 0 &&
		     (next = openat(cursor->fd, name, FOLDER_FLAGS)) >= 0;
	}
	cursor_leave(cursor);
	cursor->fd = next;
	cursor->is_lifted = ok && lifts;
	cursor->mode = st.st_mode & 07777;
	return ok;
}

static int open_from_root(const struct cursor *cursor, const char *folder)
{
	return cursor->root ? folder_open(cursor->root, folder + 1) : folder_open(AT_FDCWD, folder);
}

static bool enter_by_steps(struct cursor *cursor)
{
	char path[PATH_MAX], *rest;
	bool ok = (cursor->fd = open_from_root(cursor, "/")) >= 0;

	memcpy(path, cursor->path, strlen(cursor->path) + 1);
	for (char *name = strtok_r(path, "/", &rest), *next; ok && name; name = next) {
		next = strtok_r(NULL, "/", &rest);
		ok = step(cursor, name, next ? S_IXUSR : cursor->rights);
	}
	return ok;
}

bool cursor_enter(struct cursor *cursor, const char *folder)
{
	struct stat st;

	if (cursor->fd >= 0 && strcmp(cursor->path, folder) == 0)
		return true;
	cursor_leave(cursor);
	if (!path_join_into(cursor->path, "/", folder))
		return false;
	cursor->fd = open_from_root(cursor, folder);
	if (cursor->fd >= 0 && fstat(cursor->fd, &st) == 0 && !lacks(&st, cursor->rights))
		return true;
	if (cursor->fd >= 0 || errno == EACCES) {
		cursor_leave(cursor);
		if (enter_by_steps(cursor))
			return true;
		cursor_leave(cursor);
	}
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

bool cursor_reach(struct cursor *cursor, const char *path)
{
	char folder[PATH_MAX];

	errno = ENAMETOOLONG;
	return strlen(path) < PATH_MAX &&
	       cursor_enter(cursor, path_parent(path, folder) ? folder : "/");
}

bool cursor_look(struct cursor *cursor, const char *path, struct image *image, struct stat *st)
{
	struct stat unused;

	return cursor_reach(cursor, path) &&
	       image_look(cursor->fd, path[1] ? path_last(path) : ".", image, st ? st : &unused);
}

static bool list_one(struct cursor *cursor, const char *folder, struct strv *paths,
		     struct strv *folders)
{
	if (!cursor_enter(cursor, folder) || cursor->fd < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
	AUTO_DIR *listing = folder_read(cursor->fd, ".", 0);
	for (const struct dirent *entry; (entry = folder_next(listing));)
		if (!strv_take(paths, path_join(folder, entry->d_name)) ||
		    ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
		     !strv_add(folders, paths->items[paths->count - 1])))
			return false;
	return !errno;
}

bool cursor_list_below(struct cursor *cursor, const char *folder, struct strv *paths)
{
	AUTO_STRV folders = {0};
	bool ok = strv_add(&folders, folder);

	for (size_t i = 0; ok && i < folders.count; i++)
		ok = list_one(cursor, folders.items[i], paths, &folders);
	return ok;
}
