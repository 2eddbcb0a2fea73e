/* In the host's /dev/shm the command has the entries that it made, and they end with the run. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/watchdog.h"
#include "util/fd.h"
#include "util/kernel.h"
#include "util/path.h"

#define SHM "/dev/shm"
#define LIST_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static dev_t device; /* set once there is an entry */

static bool is_noted(const struct stat *st)
{
	return device && st->st_dev == device && own_has(OWN_SHM_FILE, st->st_ino);
}

/* Where the name of the entry that holds a path ends. */
static size_t entry_end(const char *path)
{
	return path[strlen(SHM)] ? strlen(SHM "/") + strcspn(path + strlen(SHM "/"), "/")
				 : strlen(SHM);
}

bool shm_is_own(enum act act, const struct place *place)
{
	size_t end = entry_end(place->path);
	char entry[PATH_MAX];
	struct statfs fs;
	struct stat st;

	if (place->path[end]) {
		snprintf(entry, sizeof(entry), "%.*s", (int)end, place->path);
		return lstat(entry, &st) == 0 && is_noted(&st);
	}
	if (act == ACT_CREATE && (place->fd < 0 || end == strlen(SHM)))
		return statfs(SHM, &fs) == 0 && fs.f_type == TMPFS_MAGIC;
	return is_noted(&place->st);
}

void shm_track(const struct notification *notif, const struct place *place, int fd)
{
	struct run *run = notif->run;
	struct stat st;

	/* What the policy grants there is the user's, and stays. */
	if (run->plan.access.namespaces || !path_within(place->path, SHM) ||
	    place->path[entry_end(place->path)] ||
	    tree_overrides_private(tree_find(&run->tree, place->path)))
		return;
	if ((fd >= 0 ? fstat(fd, &st)
		     : fstatat(place->dir, place->name, &st, AT_SYMLINK_NOFOLLOW)) == 0 &&
	    own_add(run, OWN_SHM_FILE, st.st_ino)) {
		device = st.st_dev;
		watchdog_copy(run, &device, sizeof(device));
		watchdog_start(run);
	}
}

bool shm_in_use(void)
{
	return device;
}

/* Gives true if it has lifted some folder that lay too deep to the top, for another round. */
static bool empty(const struct run *run, int top, int fd, int depth)
{
	enum {
		MOST_DEPTH = 32
	};
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	bool lifted = false;
	char spare[64];
	struct stat st;

	while (dir && (entry = readdir(dir))) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
		    fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || st.st_dev != device ||
		    (!depth && !is_noted(&st)))
			continue;
		if (S_ISDIR(st.st_mode) && (st.st_mode & S_IRWXU) != S_IRWXU)
			(void)!fchmodat(fd, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
		if (S_ISDIR(st.st_mode) && depth < MOST_DEPTH) {
			lifted |= empty(run, top, openat(fd, name, LIST_FLAGS), depth + 1);
		} else if (S_ISDIR(st.st_mode)) {
			snprintf(spare, sizeof(spare), "sbx-%ju", (uintmax_t)st.st_ino);
			lifted |= own_add(run, OWN_SHM_FILE, st.st_ino) &&
				  kernel_rename(fd, name, top, spare, RENAME_NOREPLACE) == 0;
		}
		unlinkat(fd, name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0);
	}
	if (dir)
		closedir(dir);
	return lifted;
}

void shm_clear(const struct run *run)
{
	int top = device ? open(SHM, LIST_FLAGS) : -1;

	while (top >= 0 && empty(run, top, openat(top, ".", LIST_FLAGS), 0))
		;
	fd_close(&top);
}
