#include "workspace/changes/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resolve.h"
#include "workspace/changes/recorder.h"

enum {
	MOST_SETS = 200,
	MOST_SECONDS = 14 * 24 * 3600,
	SWEEP_SECONDS = 60
};

#define SWEPT "swept"
#define SIZE "size"
#define MOST_BYTES (INT64_C(2) << 30)

bool store_list(const char *home, struct strv *ids)
{
	AUTO_STRV names = {0};
	bool ok = folder_list(AT_FDCWD, home, &names) || errno == ENOENT || errno == ENOTDIR;

	strv_sort_unique(&names);
	for (size_t i = 0; ok && i < names.count; i++)
		ok = !set_is_id(names.items[i]) || strv_add(ids, names.items[i]);
	return ok;
}

static int lock_home(const char *home, int how)
{
	AUTO_FD fd = fd_lift(open(home, FOLDER_FLAGS));

	while (fd >= 0 && flock(fd, how) < 0)
		if (errno != EINTR)
			return -1;
	return fd_take(&fd);
}

int store_lock(const char *home)
{
	return lock_home(home, LOCK_EX);
}

/* A fork of the host may hold the descriptor too. */
void store_unlock(int *lock)
{
	const int cause = errno;

	if (*lock >= 0)
		flock(*lock, LOCK_UN);
	fd_close(lock);
	errno = cause;
}

/* Most have this as their last line, which spares reading the rest. */
static bool is_plainly_ended(const struct set *set)
{
	char tail[sizeof("\nend\n")] = "";
	const off_t length = sizeof(tail) - 1;

	return pread(set->journal, tail, length, lseek(set->journal, 0, SEEK_END) - length) > 0 &&
	       strcmp(tail, "\nend\n") == 0;
}

bool store_load_unfinished(struct set *set, const char *home, const char *id, const char *workspace)
{
	return set_load_outline(set, home, id) && *set->source && !is_plainly_ended(set) &&
	       set_load(set, home, id, workspace) && set->is_locked && !set->is_ended;
}

size_t store_count(const struct set *set, size_t *unspent)
{
	size_t count = 0;

	*unspent = 0;
	for (size_t i = 0; i < set->entries.count; i++) {
		const bool is_change = entry_is_change(set->entries.items[i]);

		count += is_change;
		*unspent += is_change && !set->entries.items[i]->is_spent;
	}
	return count;
}

/* Not one that is in use or of a later format, nor a staged one that has work to apply. */
static bool may_sweep(const char *home, const char *id, bool is_old)
{
	AUTO_SET set = SET_EMPTY;
	size_t unspent;

	/* No path is looked at, so any workspace will do. */
	if (!set_load(&set, home, id, "/w"))
		return errno == ENOENT && is_old;
	const size_t count = store_count(&set, &unspent);
	return set.is_locked && (set.origin != SET_STAGE || (set.is_ended && count && !unspent));
}

static bool has_unfinished_restore(const char *home, const struct strv *ids)
{
	AUTO_SET set = SET_EMPTY;

	for (size_t i = 0; i < ids->count; i++)
		if (store_load_unfinished(&set, home, ids->items[i], "/w"))
			return true;
	return false;
}

/* Adding up a large set is slow, so the sum is kept for as long as its journal does not grow. */
static int64_t size_of(const char *folder)
{
	AUTO_FD dir = folder_open(AT_FDCWD, folder);
	AUTO_FD fd = openat(dir, SIZE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct stat journal = {0};
	char text[48] = "", *rest;
	int64_t bytes = 0;

	fstatat(dir, SET_JOURNAL, &journal, 0);
	if (fd_read(fd, text, sizeof(text) - 1) > 0 && strtoll(text, &rest, 10) == journal.st_size)
		return strtoll(rest, NULL, 10);
	if (folder_size(folder, &bytes) && lseek(fd, 0, SEEK_SET) == 0)
		dprintf(fd, "%" PRId64 " %" PRId64 "\n", (int64_t)journal.st_size, bytes);
	return bytes;
}

/* False if it was stopped. The newest set is spared whatever its size. */
static bool sweep_home(const char *home, int stop)
{
	AUTO_LOCK lock = lock_home(home, LOCK_EX | LOCK_NB);
	AUTO_STRV names = {0}, ids = {0};
	char folder[PATH_MAX];
	int64_t bytes = 0;
	struct stat st;

	if (lock < 0 || !folder_list(lock, ".", &names) || !store_list(home, &ids))
		return true;
	for (size_t i = 0; i < names.count; i++)
		if (strstr(names.items[i], SET_DROPPED) &&
		    !folder_remove(lock, names.items[i], stop) && errno == ECANCELED)
			return false;
	for (size_t age = 0, swept = 0; age < ids.count; age++) {
		const char *id = ids.items[ids.count - 1 - age];

		if (!path_join_into(folder, home, id) || lstat(folder, &st) < 0)
			continue;
		const bool is_old = time(NULL) - st.st_mtime > MOST_SECONDS;
		if (!is_old && age < MOST_SETS && bytes <= MOST_BYTES && ids.count > 1)
			bytes += size_of(folder);
		if ((!is_old && age < MOST_SETS && (!age || bytes <= MOST_BYTES)) ||
		    !may_sweep(home, id, is_old))
			continue;
		if (!swept++ && has_unfinished_restore(home, &ids))
			break;
		if (!set_remove(folder, stop) && errno == ECANCELED)
			return false;
	}
	return true;
}

/* The modification time of SWEPT says when the last sweep began. */
void changes_sweep(const char *state, int stop)
{
	char path[PATH_MAX];
	AUTO_STRV homes = {0};
	struct resolved root;

	if (!path_join_into(path, state, CHANGES_ROOT "/" SWEPT) ||
	    resolve("/", path, NULL, &root) || root.missing > 1 ||
	    (!root.missing && time(NULL) - root.st.st_mtime <= SWEEP_SECONDS))
		return;
	AUTO_FD mark = open(root.path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (mark < 0 || futimens(mark, NULL) < 0 || !path_up(root.path) ||
	    !folder_list(AT_FDCWD, root.path, &homes))
		return;
	for (size_t i = 0; i < homes.count; i++)
		if (path_join_into(path, root.path, homes.items[i]) && !sweep_home(path, stop)) {
			futimens(mark, (const struct timespec[2]){{0}});
			return;
		}
}
