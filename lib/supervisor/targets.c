#include "supervisor/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

struct target {
	char *path;
	ino_t inode;
	bool is_dir;
};

/* A target as the watchdog is sent it. */
struct new_target {
	ino_t inode;
	bool is_dir;
	char path[PATH_MAX];
};

/* The folder that was entered last, since most targets share theirs with the one before. */
struct folder {
	int fd;
	char path[PATH_MAX];
};

/* Without memory, the count stays as it was. */
static void remember(struct run *run, const void *data)
{
	const struct new_target *made = data;
	struct target *grown = array_grow(run->targets, run->target_count, sizeof(*grown));
	char *copy = grown ? strdup(made->path) : NULL;

	run->remove_targets = targets_remove;
	run->targets = grown ? grown : run->targets;
	if (copy)
		grown[run->target_count++] = (struct target){copy, made->inode, made->is_dir};
}

static void forget_all(struct run *run, const void *data)
{
	(void)data;
	while (run->target_count)
		free(run->targets[--run->target_count].path);
}

/* A file of that name may have appeared meanwhile. It serves as well, and is not ours to remove. */
static bool make(struct run *run, int folder, const char *path, size_t length, bool is_dir)
{
	const size_t before = run->target_count;
	struct new_target made = {.is_dir = is_dir};
	struct stat st;

	snprintf(made.path, sizeof(made.path), "%.*s", (int)length, path);
	const char *name = path_last(made.path);
	const int rc = is_dir ? mkdirat(folder, name, 0777)
			      : openat(folder, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	if (rc < 0)
		return errno == EEXIST;
	if (!is_dir)
		close(rc);
	if (fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		made.inode = st.st_ino;
		remember(run, &made);
	}
	if (run->target_count > before) {
		watchdog_call(run, remember, &made,
			      offsetof(struct new_target, path) + strlen(made.path) + 1);
		run_debug(run, "made the mount point %s", made.path);
		return true;
	}
	const int cause = errno;

	unlinkat(folder, name, is_dir ? AT_REMOVEDIR : 0);
	errno = cause;
	return false;
}

/*
 * Enters the folder that holds a path, and makes what is missing of it if run is given. This goes
 * by descriptor, so that a link which appears meanwhile cannot lead elsewhere.
 */
static bool enter(struct folder *folder, const char *path, struct run *run)
{
	const size_t length = (size_t)(strrchr(path, '/') - path);
	char name[NAME_MAX + 1];

	if (folder->fd >= 0 && strncmp(folder->path, path, length) == 0 && !folder->path[length])
		return true;
	snprintf(folder->path, sizeof(folder->path), "%.*s", (int)length, path);
	fd_close(&folder->fd);
	folder->fd = open("/", FOLDER_FLAGS);
	for (size_t at = 0, end; folder->fd >= 0 && at < length; at = end) {
		AUTO_FD parent = folder->fd;

		end = at + 1 + strcspn(path + at + 1, "/");
		snprintf(name, sizeof(name), "%.*s", (int)(end - at - 1), path + at + 1);
		folder->fd = openat(parent, name, FOLDER_FLAGS);
		if (folder->fd < 0 && errno == ENOENT && run && make(run, parent, path, end, true))
			folder->fd = openat(parent, name, FOLDER_FLAGS);
	}
	return folder->fd >= 0;
}

int targets_make(struct run *run, const struct strv *absent, sbx_error **err)
{
	const char *const *path = strv_items(absent);
	struct folder folder = {.fd = -1};

	while (*path && enter(&folder, *path, run) &&
	       (!*path_last(*path) || make(run, folder.fd, *path, strlen(*path), false)))
		path++;
	fd_close(&folder.fd);
	return *path ? error_errno(err, SBX_ESETUP, "mounts: cannot make the target %s", *path) : 0;
}

/* Build actions often make their folders read-only. */
static void remove_name(int folder, const char *name, int flags)
{
	struct stat st;

	if (unlinkat(folder, name, flags) == 0 || errno != EACCES || fstat(folder, &st) < 0 ||
	    fchmodat(folder, ".", st.st_mode | S_IWUSR, 0) < 0)
		return;
	unlinkat(folder, name, flags);
	(void)!fchmodat(folder, ".", st.st_mode, 0);
}

static bool is_still_there(struct folder *folder, const struct target *one, struct stat *st)
{
	return enter(folder, one->path, NULL) &&
	       fstatat(folder->fd, path_last(one->path), st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       st->st_ino == one->inode;
}

void targets_remove(struct run *run)
{
	struct folder folder = {.fd = -1};
	struct stat st;

	if (!run->target_count)
		return;
	/* A folder of ours that the command has made unsearchable would keep what is in it. */
	for (const struct target *one = run->targets; one < run->targets + run->target_count; one++)
		if (one->is_dir && is_still_there(&folder, one, &st) && !(st.st_mode & S_IXUSR))
			(void)!fchmodat(folder.fd, path_last(one->path), st.st_mode | S_IRWXU,
					AT_SYMLINK_NOFOLLOW);
	for (size_t i = run->target_count; i-- > 0;) {
		const struct target *one = &run->targets[i];

		errno = 0;
		if (is_still_there(&folder, one, &st) && (one->is_dir || !st.st_size))
			remove_name(folder.fd, path_last(one->path),
				    one->is_dir ? AT_REMOVEDIR : 0);
		else if (is_resource_error(errno))
			strv_addf(&run->command.report.warning,
				  "mounts: cannot remove the target %s: %s", one->path,
				  strerror(errno));
	}
	/* Another run may make the same targets, and get the same inodes. */
	watchdog_call(run, forget_all, "", 0);
	forget_all(run, NULL);
	fd_close(&folder.fd);
}
