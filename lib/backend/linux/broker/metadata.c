/* Changing a file's size, mode, owner, times and attributes for the caller. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/i386.h"
#include "backend/linux/linux.h"

/* The file that the broker's last call has made, which the command may change in any way. */
static struct stat newest;

void metadata_track_created(int fd)
{
	if (fd < 0 || fstat(fd, &newest) < 0)
		newest.st_mode = 0;
}

/* Archivers set the owner, mode and times of each new file, and judging its path again is slow. */
static int take_newest(struct notification *notif, int number)
{
	const int fd = S_ISREG(newest.st_mode) ? caller_take(notif, number) : -1;
	struct stat st;

	/* A file that has taken over the inode's number since cannot be open for writing. */
	return fd >= 0 && fstat(fd, &st) == 0 && same_file(&st, &newest) && st.st_nlink == 1 &&
			       (fcntl(fd, F_GETFL) & (O_PATH | O_WRONLY | O_RDWR)) == O_WRONLY
		       ? fd
		       : -1;
}

static int take_newest_arg(struct notification *notif)
{
	return notif_has_arg(notif, 'F') ? take_newest(notif, (int)notif_arg(notif, 'F')) : -1;
}

/* The kernel shows how a descriptor was opened in the mode of its link. O_PATH has none. */
static int find_open(struct notification *notif, int number, struct place *place)
{
	struct stat link;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/fd/%d", notif->request.pid, number);
	if (lstat(path, &link) < 0 || !(link.st_mode & S_IRWXU))
		return EBADF;
	return walk(notif, number, "", END_FOLLOW, place);
}

static int find(struct notification *notif, struct place *place)
{
	int flags = notif_has_arg(notif, 'N') ? AT_SYMLINK_NOFOLLOW : (int)notif_arg(notif, 'f'),
	    error;

	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return EINVAL;
	if (notif_has_arg(notif, 'F'))
		return find_open(notif, (int)notif_arg(notif, 'F'), place);
	/* This is how futimens() is spelled. */
	if (notif->call->action == DO_TIMES && !notif_arg(notif, 'p'))
		return find_open(notif, notif_folder(notif, false), place);
	error = walk_arg(notif, false, flags & AT_SYMLINK_NOFOLLOW ? END_LINK : END_FOLLOW, place);
	return error || place->fd >= 0 ? error : ENOENT;
}

static int find_permitted(struct notification *notif, struct place *place)
{
	int error = find(notif, place);

	if (error || (error = permit(notif, ACT_METADATA, place)))
		return error;
	return links_separate(notif, ACT_METADATA, place, WHOLE_FILE);
}

static int try_truncating(struct notification *notif, void *place)
{
	return outcome(
		truncate(link_to(((struct place *)place)->fd).text, (off_t)notif_arg(notif, 'l')));
}

int metadata_size(struct notification *notif)
{
	const off_t size = (off_t)notif_arg(notif, 'l');
	struct rlimit limit;
	struct place at;
	int error = size < 0 ? EINVAL : find(notif, &at);

	if (!error && !S_ISREG(at.st.st_mode))
		error = S_ISDIR(at.st.st_mode) ? EISDIR : EINVAL;
	if (error || (error = permit(notif, ACT_WRITE, &at)) ||
	    (error = git_permit_truncating(notif, &at)) ||
	    (error = outcome(prlimit((pid_t)notif->request.pid, RLIMIT_FSIZE, NULL, &limit))))
		return error;
	if (size <= at.st.st_size || (rlim_t)size <= limit.rlim_cur) {
		error = links_separate(notif, ACT_WRITE, &at, size);
		return error ? error : wait_for(notif, try_truncating, &at, -1);
	}
	caller_signal(notif, SIGXFSZ);
	return EFBIG;
}

int metadata_mode(struct notification *notif)
{
	const mode_t mode = (mode_t)notif_arg(notif, 'm');
	const int fd = mode & (S_ISUID | S_ISGID) ? -1 : take_newest_arg(notif);
	struct place at;
	int error;

	if (fd >= 0)
		return outcome(fchmod(fd, mode));
	error = find(notif, &at);
	/* On a folder the setgid bit grants nothing. */
	if (!error && ((mode & S_ISUID) || ((mode & S_ISGID) && !S_ISDIR(at.st.st_mode))))
		return EPERM;
	if (!error && S_ISLNK(at.st.st_mode))
		return EOPNOTSUPP;
	if (error || (error = permit(notif, ACT_METADATA, &at)) ||
	    ((mode & ~at.st.st_mode & 0111) && (error = git_permit_enabling(notif, &at))))
		return error;
	if (!((mode ^ at.st.st_mode) & ~(mode_t)S_IFMT) && links_may_skip(notif, &at))
		return ANSWER_DONE;
	if ((error = links_separate(notif, ACT_METADATA, &at, WHOLE_FILE)))
		return error;
	return outcome(chmod(link_to(at.fd).text, mode));
}

static int set_owner(int fd, uid_t user, gid_t group)
{
	const int error = outcome(fchownat(fd, "", user, group, AT_EMPTY_PATH));

	/* An id that the host's namespace lacks. Programs such as fakeroot only expect EPERM. */
	return error == EINVAL ? EPERM : error;
}

int metadata_owner(struct notification *notif)
{
	const int fd = take_newest_arg(notif);
	uid_t user = (uid_t)notif_arg(notif, 'u');
	gid_t group = (gid_t)notif_arg(notif, 'g');
	struct place at;
	int error;

	/* Under linux.uid and linux.gid the caller knows our ids by other numbers. */
	user = user == userns_user(notif->run) ? geteuid() : user;
	group = group == userns_group(notif->run) ? getegid() : group;
	if (fd >= 0)
		return set_owner(fd, user, group);
	if ((error = find(notif, &at)) || (error = permit(notif, ACT_METADATA, &at)))
		return error;
	if ((user == (uid_t)-1 || user == at.st.st_uid) &&
	    (group == (gid_t)-1 || group == at.st.st_gid) && links_may_skip(notif, &at))
		return ANSWER_DONE;
	error = links_separate(notif, ACT_METADATA, &at, WHOLE_FILE);
	return error ? error : set_owner(at.fd, user, group);
}

int metadata_times(struct notification *notif)
{
	const uint64_t nano = notif_arg(notif, 'n'), micro = notif_arg(notif, 'u'),
		       whole = notif_arg(notif, 's');
	struct timespec in_nano[2];
	struct timeval in_micro[2];
	struct utimbuf in_whole;
	struct place at;
	int error, fd;

	if ((nano && !notif_read_times(notif, nano, in_nano, sizeof(in_nano))) ||
	    (micro && !notif_read_times(notif, micro, in_micro, sizeof(in_micro))) ||
	    (whole && !notif_read_times(notif, whole, &in_whole, sizeof(in_whole))))
		return EFAULT;
	if (notif_has_arg(notif, 'n') && !notif_arg(notif, 'p') && !(int)notif_arg(notif, 'f') &&
	    (fd = take_newest(notif, notif_folder(notif, false))) >= 0)
		return outcome(futimens(fd, nano ? in_nano : NULL));
	if ((error = find_permitted(notif, &at)))
		return error;
	if (micro)
		return outcome(utimes(link_to(at.fd).text, in_micro));
	if (whole)
		return outcome(utime(link_to(at.fd).text, &in_whole));
	return outcome(utimensat(AT_FDCWD, link_to(at.fd).text, nano ? in_nano : NULL, 0));
}

int metadata_attribute(struct notification *notif)
{
	static char value[XATTR_SIZE_MAX];
	const uint64_t size = notif_arg(notif, 'l');
	char key[PATH_MAX];
	struct place at;
	int error =
		size > sizeof(value) ? E2BIG : notif_read_text(notif, notif_arg(notif, 'k'), key);

	if (!error && size && !notif_read(notif, notif_arg(notif, 'v'), value, size))
		error = EFAULT;
	if (error || (error = find_permitted(notif, &at)))
		return error;
	/* An access list sets the mode too. */
	if (strncmp(key, "system.", strlen("system.")) == 0 &&
	    (error = git_permit_enabling(notif, &at)))
		return error;
	if (!notif_has_arg(notif, 'v'))
		return outcome(removexattr(link_to(at.fd).text, key));
	return outcome(setxattr(link_to(at.fd).text, key, value, size, (int)notif_arg(notif, 'x')));
}

/* Many of a file system's requests change a file through a descriptor that is only for reading. */
int metadata_flags(struct notification *notif)
{
	const unsigned int request = (unsigned int)notif_arg(notif, 'r');
	struct fsxattr value = {0};
	struct place at;
	int error, fd;

	if (request == FICLONE || request == FICLONERANGE || request == FS_IOC_FIEMAP)
		return ANSWER_CONTINUE;
	if (request != FS_IOC_SETFLAGS && request != FS_IOC_FSSETXATTR)
		return ENOTTY;
	if (!notif_read(notif, notif_arg(notif, 'a'), &value,
			request == FS_IOC_SETFLAGS ? sizeof(int) : sizeof(value)))
		return EFAULT;
	if ((error = find_permitted(notif, &at)))
		return error;
	if (!S_ISREG(at.st.st_mode) && !S_ISDIR(at.st.st_mode))
		return ENOTTY;
	fd = notif_hold(notif, open(link_to(at.fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	return outcome(fd < 0 ? -1 : ioctl(fd, request, &value));
}
