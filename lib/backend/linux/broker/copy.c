/* Putting a copy in a file's place, so that the name never lacks a whole file. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	CHUNK = 8 << 20
};

void copy_name_draft(char *name)
{
	static unsigned int count;

	snprintf(name, NAME_MAX, ".sbx-%x-%" PRIx64 "-%x", (unsigned int)getpid(),
		 (uint64_t)clock_now(), count++);
}

static int copy_range(const struct notification *notif, int from, int to, off_t at, off_t end)
{
	ssize_t sent = 1;

	if (lseek(to, at, SEEK_SET) < 0)
		return errno;
	while (at < end && sent) {
		sent = sendfile(to, from, &at, (size_t)(end - at < CHUNK ? end - at : CHUNK));
		if (sent < 0 && errno != EINTR)
			return errno;
		if (at < end && !notif_is_live(notif))
			return ECANCELED;
	}
	return 0;
}

/* Holes stay holes. */
static int copy_data(const struct notification *notif, int from, int to, off_t size)
{
	struct rlimit limit;
	int error = 0;

	if (size == 0)
		return 0;
	/* Going beyond it would end the supervisor. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || (rlim_t)size > limit.rlim_cur)
		return EFBIG;
	if (ioctl(to, FICLONE, from) == 0)
		return outcome(ftruncate(to, size));
	for (off_t at = 0, end; !error && at < size; at = end) {
		at = lseek(from, at, SEEK_DATA);
		if (at < 0 && errno == ENXIO)
			break;
		if (at < 0 || (end = lseek(from, at, SEEK_HOLE)) < 0)
			return errno;
		error = copy_range(notif, from, to, at, end < size ? end : size);
	}
	return error ? error : outcome(ftruncate(to, size));
}

static int copy_attributes(int from, int to)
{
	static char keys[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	const ssize_t length = flistxattr(from, keys, sizeof(keys));

	if (length < 0)
		return errno == EOPNOTSUPP ? 0 : errno;
	/* It may have got one from its folder. */
	fremovexattr(to, "system.posix_acl_access");
	for (const char *key = keys; key < keys + length; key += strlen(key) + 1) {
		const ssize_t size = fgetxattr(from, key, value, sizeof(value));

		/* Labels and capabilities are the system's to give. */
		if ((size < 0 || fsetxattr(to, key, value, (size_t)size, 0) < 0) &&
		    strncmp(key, "security.", strlen("security.")) != 0)
			return errno;
	}
	return 0;
}

static int fill(const struct notification *notif, const struct place *place, int to, off_t most)
{
	const struct stat *st = &place->st;
	const bool is_cut = most < st->st_size;
	int from = open(link_to(place->fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC), flags = 0;
	/* The umask is the last caller's, and attributes need the right to write. */
	int error = outcome(from < 0 ? -1 : fchmod(to, S_IRUSR | S_IWUSR));

	if (!error && ioctl(from, FS_IOC_GETFLAGS, &flags) == 0)
		ioctl(to, FS_IOC_SETFLAGS, &flags);
	if (!error)
		error = copy_data(notif, from, to, is_cut ? most : st->st_size);
	if (!error)
		error = copy_attributes(from, to);
	fd_close(&from);
	/* Only root can give a file away, and others only to a group of their own. */
	if (!error && fchown(to, st->st_uid, st->st_gid) < 0 &&
	    fchown(to, (uid_t)-1, st->st_gid) < 0 && errno != EPERM && errno != EINVAL)
		error = errno;
	/* No command may come by a set-id file, least of all one with a new owner. */
	if (!error)
		error = outcome(fchmod(to, st->st_mode & (S_ISVTX | S_IRWXU | S_IRWXG | S_IRWXO)));
	if (!error && !is_cut)
		error = outcome(futimens(to, (const struct timespec[]){st->st_atim, st->st_mtim}));
	return error;
}

/* No call links over a name that is taken, so the file has a second one for a moment. */
int copy_put(int fd, const struct place *place)
{
	struct move move = {.links = true, .from = fd, .to = place->dir};
	struct stat now;
	int error;

	copy_name_draft(move.to_name);
	if ((error = mover_move(&move)))
		return error;
	if (fstatat(place->dir, place->name, &now, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !same_file(&now, &place->st))
		error = ESTALE;
	else
		error = outcome(renameat(place->dir, move.to_name, place->dir, place->name));
	if (error)
		unlinkat(place->dir, move.to_name, 0);
	return error;
}

int copy_replace(const struct notification *notif, const struct place *place, off_t most)
{
	return copy_over(notif, place, place, most);
}

int copy_over(const struct notification *notif, const struct place *from, const struct place *place,
	      off_t most)
{
	char draft[NAME_MAX] = "";
	int fd = openat(place->dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0), error;

	if (fd < 0 && errno == EOPNOTSUPP) {
		copy_name_draft(draft);
		fd = openat(place->dir, draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0);
	}
	if (fd < 0)
		return errno;
	error = fill(notif, from, fd, most);
	if (!error)
		error = copy_put(fd, place);
	close(fd);
	if (draft[0])
		unlinkat(place->dir, draft, 0);
	return error;
}
