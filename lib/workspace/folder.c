#include "workspace/folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/path.h"
#include "util/resource_error.h"

enum {
	MOST_DEPTH = 64, /* each level holds a descriptor */
	BLOCK_BYTES = 512
};

bool folder_make(const char *path)
{
	char part[PATH_MAX];

	for (size_t at = 0; path[at];) {
		at += 1 + strcspn(path + at + 1, "/");
		snprintf(part, sizeof(part), "%.*s", (int)at, path);
		if (access(part, F_OK) < 0 && mkdir(part, S_IRWXU) < 0 && errno != EEXIST)
			return false;
	}
	return true;
}

int folder_open(int top, const char *path)
{
#ifdef O_PATH
	const int flags = FOLDER_FLAGS | O_PATH;
#else
	const int flags = FOLDER_FLAGS;
#endif
	int dir = openat(top, *path == '/' ? "/" : ".", flags);
	char name[NAME_MAX + 1];

	while (dir >= 0 && *(path += strspn(path, "/"))) {
		const int length = (int)strcspn(path, "/");
		int next;

		snprintf(name, sizeof(name), "%.*s", length, path);
		path += length;
		next = openat(dir, name, flags);
		fd_close(&dir);
		dir = next;
	}
	return dir;
}

bool folder_list(int dir, const char *path, struct strv *names)
{
	int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), cause = 0;
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!listing) {
		fd_close(&fd);
		return false;
	}
	while (!cause && (errno = 0, entry = readdir(listing)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
		    !strv_add(names, entry->d_name))
			cause = ENOMEM;
	cause = cause ? cause : errno;
	closedir(listing);
	errno = cause;
	return !cause;
}

static bool add_size(int parent, const char *name, int depth, int64_t *bytes)
{
	struct strv names = {0};
	struct stat st;
	bool ok;
	int dir;

	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return depth && !is_resource_error(errno);
	*bytes += (int64_t)st.st_blocks * BLOCK_BYTES;
	if (!S_ISDIR(st.st_mode) || depth == MOST_DEPTH)
		return true;
	dir = openat(parent, name, FOLDER_FLAGS);
	ok = (dir >= 0 && folder_list(dir, ".", &names)) || !is_resource_error(errno);
	for (size_t i = 0; ok && i < names.count; i++)
		ok = add_size(dir, names.items[i], depth + 1, bytes);
	strv_clear(&names);
	fd_close(&dir);
	return ok;
}

bool folder_size(const char *path, int64_t *bytes)
{
	return add_size(AT_FDCWD, path, 0, bytes);
}

struct removal {
	int top;
	int stop;
	dev_t device;
};

static bool remove_entry(const struct removal *removal, int parent, const char *name, int depth);

/* Sets *count to the number of entries that it had. */
static bool empty(const struct removal *removal, int dir, int depth, size_t *count)
{
	struct strv names = {0};
	bool ok = folder_list(dir, ".", &names);

	for (size_t i = 0; ok && i < names.count; i++)
		ok = remove_entry(removal, dir, names.items[i], depth + 1) || errno == ENOENT;
	*count = names.count;
	strv_clear(&names);
	return ok;
}

static bool remove_entry(const struct removal *removal, int parent, const char *name, int depth)
{
	char lifted[32];
	struct stat st;
	bool ok;
	int dir;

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
	dir = openat(parent, name, FOLDER_FLAGS);
	ok = dir >= 0 && empty(removal, dir, depth, &(size_t){0});
	fd_close(&dir);
	return ok && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool folder_remove(int dir, const char *path, int stop)
{
	struct removal removal = {.top = openat(dir, path, FOLDER_FLAGS), .stop = stop};
	struct stat st;
	bool ok = removal.top >= 0 && fstat(removal.top, &st) == 0;

	if (ok)
		removal.device = st.st_dev;
	for (size_t count = 1; ok && count;)
		ok = empty(&removal, removal.top, 0, &count);
	fd_close(&removal.top);
	return (ok && unlinkat(dir, path, AT_REMOVEDIR) == 0) || errno == ENOENT;
}
