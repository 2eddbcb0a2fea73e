#include "util/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/resource_error.h"

enum {
	MOST_DEPTH = 64, /* each level holds a descriptor */
	BLOCK_BYTES = 512
};

/* Unless mode is 0, missing folders are made with it. */
static int descend(int top, const char *path, mode_t mode)
{
#ifdef O_PATH
	const int flags = FOLDER_FLAGS | O_PATH;
#else
	const int flags = FOLDER_FLAGS;
#endif
	int dir = openat(top, *path == '/' ? "/" : ".", flags);
	char name[PATH_MAX];

	while (dir >= 0 && *(path += strspn(path, "/"))) {
		const int length = (int)strcspn(path, "/");

		snprintf(name, sizeof(name), "%.*s", length, path);
		path += length;
		int next = openat(dir, name, flags);
		if (next < 0 && errno == ENOENT && mode &&
		    (mkdirat(dir, name, mode) == 0 || errno == EEXIST))
			next = openat(dir, name, flags);
		fd_close(&dir);
		dir = next;
	}
	return dir;
}

int folder_open(int top, const char *path)
{
	return descend(top, path, 0);
}

bool folder_make(const char *path, mode_t mode)
{
	AUTO_FD dir = descend(AT_FDCWD, path, mode);

	return dir >= 0;
}

DIR *folder_read(int dir, const char *path, int flags)
{
	int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		fd_close(&fd);
	return listing;
}

const struct dirent *folder_next(DIR *listing)
{
	const struct dirent *entry;

	while (listing && (errno = 0, entry = readdir(listing)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry;
	return NULL;
}

void folder_close(DIR **listing)
{
	const int cause = errno;

	if (*listing)
		closedir(*listing);
	errno = cause;
}

bool folder_list(int dir, const char *path, struct strv *names)
{
	AUTO_DIR *listing = folder_read(dir, path, 0);
	const struct dirent *entry;

	while ((entry = folder_next(listing)) && strv_add(names, entry->d_name))
		;
	if (entry)
		errno = ENOMEM;
	return !errno;
}

static bool add_size(int parent, const char *name, int depth, int64_t *bytes)
{
	AUTO_STRV names = {0};
	struct stat st;

	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return depth && !is_resource_error(errno);
	*bytes += (int64_t)st.st_blocks * BLOCK_BYTES;
	if (!S_ISDIR(st.st_mode) || depth == MOST_DEPTH)
		return true;
	AUTO_FD dir = openat(parent, name, FOLDER_FLAGS);
	bool ok = (dir >= 0 && folder_list(dir, ".", &names)) || !is_resource_error(errno);
	for (size_t i = 0; ok && i < names.count; i++)
		ok = add_size(dir, names.items[i], depth + 1, bytes);
	return ok;
}

bool folder_size(const char *path, int64_t *bytes)
{
	return add_size(AT_FDCWD, path, 0, bytes);
}

struct removal {
	int top, stop;
	dev_t device;
};

static bool remove_entry(const struct removal *removal, int parent, const char *name, int depth);

/* Returns the number of entries that the folder had, or -1. */
static ssize_t empty(const struct removal *removal, int dir, int depth)
{
	AUTO_STRV names = {0};
	bool ok = dir >= 0 && folder_list(dir, ".", &names);

	for (size_t i = 0; ok && i < names.count; i++)
		ok = remove_entry(removal, dir, names.items[i], depth + 1) || errno == ENOENT;
	return ok ? (ssize_t)names.count : -1;
}

static bool remove_entry(const struct removal *removal, int parent, const char *name, int depth)
{
	char lifted[32];
	struct stat st;

	if (removal->stop >= 0 && poll(&(struct pollfd){removal->stop, POLLIN, 0}, 1, 0) > 0) {
		errno = ECANCELED;
		return false;
	}
	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (!S_ISDIR(st.st_mode))
		return unlinkat(parent, name, 0) == 0;
	errno = EXDEV;
	if (st.st_dev != removal->device ||
	    ((st.st_mode & S_IRWXU) != S_IRWXU &&
	     fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0))
		return false;
	/* What lies deeper moves to the top, for a later round. */
	if (depth == MOST_DEPTH) {
		snprintf(lifted, sizeof(lifted), "%" PRIu64, (uint64_t)st.st_ino);
		return renameat(parent, name, removal->top, lifted) == 0;
	}
	AUTO_FD dir = openat(parent, name, FOLDER_FLAGS);
	return empty(removal, dir, depth) >= 0 && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool folder_remove(int dir, const char *path, int stop)
{
	AUTO_FD top = openat(dir, path, FOLDER_FLAGS);
	struct stat st;
	ssize_t count = top >= 0 && fstat(top, &st) == 0 ? 1 : -1;

	while (count > 0)
		count = empty(&(struct removal){top, stop, st.st_dev}, top, 0);
	return (count == 0 && unlinkat(dir, path, AT_REMOVEDIR) == 0) || errno == ENOENT;
}
