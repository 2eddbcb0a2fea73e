#include "supervisor/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/debug.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resource_error.h"

#ifdef O_PATH
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#else
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#endif

static struct made {
	char *path;
	ino_t inode;
	bool is_dir;
} * made;
static size_t made_count;

/* The folder that was entered last, since most targets share theirs with the one before. */
static char entered[PATH_MAX];
static int folder = -1;

struct target {
	ino_t inode;
	bool is_dir;
	char path[PATH_MAX];
};

/* Without memory, the count stays as it was. */
static void remember(const void *data)
{
	const struct target *target = data;
	struct made *grown = array_grow(made, made_count, sizeof(*made));
	char *copy = grown ? strdup(target->path) : NULL;

	made = grown ? grown : made;
	if (copy)
		made[made_count++] = (struct made){copy, target->inode, target->is_dir};
}

static void forget_all(const void *data)
{
	(void)data;
	while (made_count)
		free(made[--made_count].path);
}

/* Something of that name may have appeared since we looked. It serves as well, and is not ours. */
static bool make(const char *path, size_t length, bool is_dir)
{
	static struct target target;
	const size_t before = made_count;
	const char *name;
	struct stat st;
	int rc, cause;

	snprintf(target.path, sizeof(target.path), "%.*s", (int)length, path);
	name = path_last(target.path);
	rc = is_dir ? mkdirat(folder, name, 0777)
		    : openat(folder, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	if (rc < 0)
		return errno == EEXIST;
	if (!is_dir)
		close(rc);
	if (fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		target.inode = st.st_ino;
		target.is_dir = is_dir;
		remember(&target);
	}
	if (made_count > before) {
		watchdog_call(remember, &target,
			      offsetof(struct target, path) + strlen(target.path) + 1);
		debug_step("made the mount point %s", target.path);
		return true;
	}
	cause = errno;
	unlinkat(folder, name, is_dir ? AT_REMOVEDIR : 0);
	errno = cause;
	return false;
}

/* Goes by descriptor, so that a link which appears meanwhile cannot lead it elsewhere. */
static bool enter(const char *path, size_t length, bool making)
{
	char name[NAME_MAX + 1];

	if (folder >= 0 && strncmp(entered, path, length) == 0 && !entered[length])
		return true;
	snprintf(entered, sizeof(entered), "%.*s", (int)length, path);
	fd_close(&folder);
	folder = open("/", FOLDER_FLAGS);
	for (size_t at = 0, end; folder >= 0 && at < length; at = end) {
		int next;

		end = at + 1 + strcspn(path + at + 1, "/");
		snprintf(name, sizeof(name), "%.*s", (int)(end - at - 1), path + at + 1);
		next = openat(folder, name, FOLDER_FLAGS);
		if (next < 0 && errno == ENOENT && making && make(path, end, true))
			next = openat(folder, name, FOLDER_FLAGS);
		fd_close(&folder);
		folder = next;
	}
	return folder >= 0;
}

static size_t folder_length(const char *path)
{
	return (size_t)(strrchr(path, '/') - path);
}

int targets_make(const struct strv *absent, sbx_error **err)
{
	int rc = 0;

	for (const char *const *path = strv_items(absent); rc == 0 && *path; path++)
		if (!enter(*path, folder_length(*path), true) ||
		    (*path_last(*path) && !make(*path, strlen(*path), false)))
			rc = error_errno(err, SBX_ESETUP, "mounts: cannot make the target %s",
					 *path);
	fd_close(&folder);
	return rc;
}

/* Build actions often make their folders read-only. */
static void remove_name(const char *name, int flags)
{
	struct stat st;

	if (unlinkat(folder, name, flags) == 0 || errno != EACCES || fstat(folder, &st) < 0 ||
	    fchmodat(folder, ".", st.st_mode | S_IWUSR, 0) < 0)
		return;
	unlinkat(folder, name, flags);
	(void)!fchmodat(folder, ".", st.st_mode, 0);
}

static bool is_still_there(const struct made *one, struct stat *st)
{
	return enter(one->path, folder_length(one->path), false) &&
	       fstatat(folder, path_last(one->path), st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       st->st_ino == one->inode;
}

void targets_remove(struct strv *warnings)
{
	struct stat st;

	/* A folder of ours that the command has shut would keep what is in it. */
	for (const struct made *one = made; one < made + made_count; one++)
		if (one->is_dir && is_still_there(one, &st) && !(st.st_mode & S_IXUSR))
			(void)!fchmodat(folder, path_last(one->path), st.st_mode | S_IRWXU,
					AT_SYMLINK_NOFOLLOW);
	for (size_t i = made_count; i-- > 0;) {
		const struct made *one = &made[i];

		errno = 0;
		if (is_still_there(one, &st) && (one->is_dir || !st.st_size))
			remove_name(path_last(one->path), one->is_dir ? AT_REMOVEDIR : 0);
		else if (is_resource_error(errno))
			strv_addf(warnings, "mounts: cannot remove the target %s: %s", one->path,
				  strerror(errno));
	}
	/* Another run may make the same targets, and get the same inodes. */
	if (made_count)
		watchdog_call(forget_all, "", 0);
	forget_all(NULL);
	fd_close(&folder);
}
