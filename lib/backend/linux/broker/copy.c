/* Putting a copy in a file's place, so that the name never lacks a whole file. */
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "backend/linux/broker/broker.h"

enum {
	CHUNK = 8 << 20
};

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

/* A sparse file stays sparse. */
static int copy_data(const struct notification *notif, int from, int to, off_t size)
{
	struct rlimit limit;

	if (size == 0)
		return 0;
	/* Going beyond this limit would end the supervisor. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || (rlim_t)size > limit.rlim_cur)
		return EFBIG;
	if (ioctl(to, FICLONE, from) == 0)
		return outcome(ftruncate(to, size));
	for (off_t at = 0, end; at < size; at = end) {
		at = lseek(from, at, SEEK_DATA);
		if (at < 0 && errno == ENXIO)
			break;
		if (at < 0 || (end = lseek(from, at, SEEK_HOLE)) < 0)
			return errno;
		TRY_ERRNO(copy_range(notif, from, to, at, end < size ? end : size));
	}
	return outcome(ftruncate(to, size));
}

int copy_attributes(int from, int to)
{
	char keys[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	const ssize_t length = flistxattr(from, keys, sizeof(keys));

	if (length < 0)
		return errno == EOPNOTSUPP ? 0 : errno;
	/* The copy may have inherited an access list from its folder. */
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
	AUTO_FD from = open(link_to(place->fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int flags = 0;

	/* The umask is the last caller's, and attributes need the right to write. */
	if (from < 0 || fchmod(to, S_IRUSR | S_IWUSR) < 0)
		return errno;
	if (ioctl(from, FS_IOC_GETFLAGS, &flags) == 0)
		ioctl(to, FS_IOC_SETFLAGS, &flags);
	TRY_ERRNO(copy_data(notif, from, to, is_cut ? most : st->st_size));
	TRY_ERRNO(copy_attributes(from, to));
	/* Only root can give a file away, and others only to a group of their own. */
	if (fchown(to, st->st_uid, st->st_gid) < 0 && fchown(to, (uid_t)-1, st->st_gid) < 0 &&
	    errno != EPERM && errno != EINVAL)
		return errno;
	/* No command may come by a set-id file, least of all one with a new owner. */
	TRY_ERRNO(outcome(fchmod(to, st->st_mode & (S_ISVTX | S_IRWXU | S_IRWXG | S_IRWXO))));
	return is_cut ? 0 : outcome(futimens(to, (struct timespec[]){st->st_atim, st->st_mtim}));
}

int copy_put(const struct run *run, int fd, const struct place *place)
{
	const struct move move = {.from = place->dir, .to = place->dir, .to_name = place->name};

	return mover_put(run, fd, place->dir, move, &place->st);
}

int copy_over(const struct notification *notif, const struct place *from, const struct place *place,
	      off_t most)
{
	AUTO_FD fd = openat(place->dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0);
	char name[NAME_MAX] = "";

	if (fd < 0 && errno == EOPNOTSUPP) {
		mover_make_name(notif->run, name);
		fd = openat(place->dir, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0);
	}
	if (fd < 0)
		return errno;
	int error = fill(notif, from, fd, most);
	if (!error)
		error = copy_put(notif->run, fd, place);
	/* NFS would keep a file that is removed while it is open. */
	fd_close(&fd);
	if (name[0])
		unlinkat(place->dir, name, 0);
	return error;
}
