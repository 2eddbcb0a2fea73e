#include "workspace/cache.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/identity.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/sha256.h"

#define FOUR_DIGITS "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ANY_NAME FOUR_DIGITS FOUR_DIGITS FOUR_DIGITS FOUR_DIGITS
#define DROPPED "dropped-"

enum {
	NAME_BYTES = 16 + 1,
	MOST_TRIES = 20,
	UNUSED_SECONDS = 30 * 24 * 3600,
	SWEEP_SECONDS = 60
};

/* A new folder at an old path is another workspace. */
static bool name_for(const char *workspace, char *name)
{
	char text[PATH_MAX + 64];
	struct identity id;

	if (!identity_of(workspace, &id))
		return false;
	snprintf(text, sizeof(text), "%" PRIu64 ":%" PRIu64 ":%s", id.inode, id.birth, workspace);
	snprintf(name, NAME_BYTES, "%016" PRIx64, sha256_prefix(text));
	return true;
}

bool cache_locate(const char *state, const char *workspace, uint64_t closed, char *files)
{
	char name[NAME_BYTES], rest[64];

	if (!name_for(workspace, name))
		return false;
	snprintf(rest, sizeof(rest), CACHE_ROOT "/%s/" CACHE_FILES "%s%.0" PRIx64, name,
		 closed ? "-" : "", closed);
	return path_join_into(files, state, rest);
}

/* ENOENT if the folder has been dropped meanwhile. A folder with no label is not ours. */
static int lock_label(const char *folder, int flags, int how, struct stat *st)
{
	char path[PATH_MAX];
	struct stat named;
	int fd = path_join_into(path, folder, CACHE_LABEL)
			 ? fd_lift(open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600))
			 : -1;

	if (fd < 0 || flock(fd, how) < 0 || fstat(fd, st) < 0 || lstat(path, &named) < 0) {
		fd_close(&fd);
	} else if (named.st_ino != st->st_ino) {
		fd_close(&fd);
		errno = ENOENT;
	}
	return fd;
}

int cache_open(const char *files, const char *workspace, bool *is_new)
{
	const ssize_t length = (ssize_t)strlen(workspace);
	char folder[PATH_MAX];
	struct stat st = {0};
	struct resolved real;
	int fd = -1;

	if ((errno = resolve("/", files, NULL, &real)))
		return -1;
	errno = ELOOP;
	if (strcmp(real.path, files) != 0 || !path_parent(files, folder))
		return -1;
	for (int tries = 0; fd < 0; tries++) {
		fd = lock_label(folder, O_RDWR | O_CREAT, LOCK_SH, &st);
		if (fd < 0 &&
		    (errno != ENOENT || tries == MOST_TRIES || !folder_make(folder, S_IRWXU)))
			return -1;
	}
	*is_new = st.st_size != length;
	if ((*is_new ? pwrite(fd, workspace, (size_t)length, 0) != length
		     : futimens(fd, NULL) < 0) ||
	    (mkdir(files, S_IRWXU) < 0 && errno != EEXIST))
		fd_close(&fd);
	return fd;
}

static bool read_label(int fd, char *workspace)
{
	const ssize_t length = fd < 0 ? -1 : pread(fd, workspace, PATH_MAX - 1, 0);

	if (length >= 0)
		workspace[length] = '\0';
	return length >= 0;
}

bool cache_list(const char *root, bool (*visit)(void *context, const struct cache_entry *entry),
		void *context)
{
	char folder[PATH_MAX], workspace[PATH_MAX];
	AUTO_STRV names = {0};
	bool ok = folder_list(AT_FDCWD, root, &names) || errno == ENOENT;

	strv_sort_unique(&names);
	for (size_t i = 0; ok && i < names.count; i++) {
		struct cache_entry entry = {.workspace = workspace, .folder = folder};
		struct stat st = {0};
		AUTO_FD fd = -1;

		if (fnmatch(ANY_NAME, names.items[i], 0) != 0)
			continue;
		if (path_join_into(folder, root, names.items[i]))
			fd = lock_label(folder, O_RDONLY, LOCK_UN, &st);
		if (read_label(fd, workspace) && folder_size(folder, &entry.bytes)) {
			entry.used = st.st_mtime;
			ok = visit(context, &entry);
		} else {
			ok = errno == ENOENT;
		}
	}
	return ok;
}

struct choice {
	bool only_stale;
	const char *workspace; /* or NULL */
};

static bool is_chosen(const struct choice *choice, const char *name, const char *workspace,
		      const struct stat *label)
{
	char now[NAME_BYTES];

	if (!choice->only_stale)
		return !choice->workspace || strcmp(workspace, choice->workspace) == 0;
	if (time(NULL) - label->st_mtime > UNUSED_SECONDS)
		return true;
	return name_for(workspace, now) ? strcmp(now, name) != 0
					: errno == ENOENT || errno == ENOTDIR;
}

/* The folder loses its name first, so no run ever finds half of it. */
static bool set_aside(const char *root, const char *name, const struct choice *choice)
{
	char folder[PATH_MAX], aside[PATH_MAX], workspace[PATH_MAX], rest[64];
	struct stat st = {0};
	AUTO_FD fd = path_join_into(folder, root, name) ? lock_label(folder, O_RDONLY, LOCK_SH, &st)
							: -1;
	bool ok = read_label(fd, workspace);

	snprintf(rest, sizeof(rest), DROPPED "%s-%" PRIx64, name, (uint64_t)clock_now());
	if (ok && is_chosen(choice, name, workspace, &st)) {
		fd_close(&fd);
		fd = lock_label(folder, O_RDWR, LOCK_EX | LOCK_NB, &st);
		ok = fd >= 0 && path_join_into(aside, root, rest) && rename(folder, aside) == 0;
	}
	if (!ok && errno == EWOULDBLOCK)
		errno = EBUSY;
	return ok || errno == ENOENT;
}

/* Goes on after a failure, and gives the errno value of the last, or 0. */
static int drop(const char *root, const struct choice *choice, int stop)
{
	AUTO_STRV names = {0};
	char path[PATH_MAX];
	int cause = folder_list(AT_FDCWD, root, &names) || errno == ENOENT ? 0 : errno;

	for (size_t i = 0; i < names.count; i++)
		if (fnmatch(ANY_NAME, names.items[i], 0) == 0 &&
		    !set_aside(root, names.items[i], choice))
			cause = errno;
	strv_clear(&names);
	if (!folder_list(AT_FDCWD, root, &names) && errno != ENOENT)
		cause = errno;
	for (size_t i = 0; cause != ECANCELED && i < names.count; i++)
		if (fnmatch(DROPPED ANY_NAME "-*", names.items[i], 0) == 0 &&
		    !(path_join_into(path, root, names.items[i]) &&
		      folder_remove(AT_FDCWD, path, stop)))
			cause = errno;
	return cause;
}

bool cache_clean(const char *root, const char *workspace)
{
	errno = drop(root, &(struct choice){.workspace = workspace}, -1);
	return !errno;
}

/* The modification time of the CACHE_ROOT says when the last sweep began. */
bool cache_sweep_is_due(const char *root)
{
	struct stat st;

	return stat(root, &st) == 0 && time(NULL) - st.st_mtime > SWEEP_SECONDS;
}

void cache_sweep(const char *root, int stop)
{
	utimensat(AT_FDCWD, root, NULL, 0);
	if (drop(root, &(struct choice){.only_stale = true}, stop) == ECANCELED)
		utimensat(AT_FDCWD, root, (const struct timespec[2]){{0}}, 0);
}
