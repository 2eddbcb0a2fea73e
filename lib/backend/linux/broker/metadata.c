/* Changing a file's size, mode, owner, times and attributes for the caller. */
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/i386.h"
#include "backend/linux/linux.h"

/*
 * Archivers set the owner, mode and times of each new file, and judging its path again is slow. So
 * the file that the broker has just made may be changed until the next call of any other kind.
 */
static int take_newest(struct notification *notif, int number)
{
	const struct stat *newest = &broker_state(notif->run)->newest;
	const int fd = S_ISREG(newest->st_mode) ? caller_take(notif, number) : -1;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !same_file(&st, newest) || st.st_nlink != 1)
		return -1;
	/* A file that has taken over the inode's number since cannot be open for writing. */
	return (fcntl(fd, F_GETFL) & (O_PATH | O_WRONLY | O_RDWR)) == O_WRONLY ? fd : -1;
}

static int take_newest_arg(struct notification *notif)
{
	return notif_has_arg(notif, 'F') ? take_newest(notif, (int)notif_arg(notif, 'F')) : -1;
}

/* The kernel shows how a descriptor was opened in the mode of its link. O_PATH has none. */
static int find_open(struct notification *notif, int number, struct place *place)
{
	struct stat link;

	if (lstat(task_fd_path((pid_t)notif->request.pid, number).text, &link) < 0 ||
	    !(link.st_mode & S_IRWXU))
		return EBADF;
	return walk(notif, number, "", END_FOLLOW, place);
}

static int find(struct notification *notif, struct place *place)
{
	const int flags =
		notif_has_arg(notif, 'N') ? AT_SYMLINK_NOFOLLOW : (int)notif_arg(notif, 'f');

	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return EINVAL;
	if (notif_has_arg(notif, 'F'))
		return find_open(notif, (int)notif_arg(notif, 'F'), place);
	/* This is how futimens() is spelled. */
	if (notif->call->action == DO_TIMES && !notif_arg(notif, 'p'))
		return find_open(notif, notif_folder(notif, false), place);
	return walk_existing(notif, flags & AT_SYMLINK_NOFOLLOW ? END_LINK : END_FOLLOW, place);
}

/* The observer follows only paths, so it would not ask about a call on a descriptor. */
static int permit_change(struct notification *notif, const struct place *place)
{
	const int error = permit(notif, ACT_METADATA, place);

	if (error && plan_asks(&notif->run->plan) && !notif_arg(notif, 'p') &&
	    place->path[0] == '/' && !place->unlinked && !place->detached)
		observe_refusal(notif, ACT_METADATA, place->path);
	return error;
}

static int find_permitted(struct notification *notif, struct place *place)
{
	TRY_ERRNO(find(notif, place));
	TRY_ERRNO(permit_change(notif, place));
	return links_separate(notif, ACT_METADATA, place, WHOLE_FILE);
}

static int try_truncating(struct notification *notif, void *fd)
{
	return outcome(truncate(link_to(*(int *)fd).text, (off_t)notif_arg(notif, 'l')));
}

int metadata_size(struct notification *notif)
{
	const off_t size = (off_t)notif_arg(notif, 'l');
	struct rlimit limit;
	struct place at;

	TRY_ERRNO(size < 0 ? EINVAL : find(notif, &at));
	if (!S_ISREG(at.st.st_mode))
		return S_ISDIR(at.st.st_mode) ? EISDIR : EINVAL;
	TRY_ERRNO(permit(notif, ACT_WRITE, &at));
	TRY_ERRNO(git_permit_truncating(notif, &at));
	TRY_ERRNO(outcome(prlimit((pid_t)notif->request.pid, RLIMIT_FSIZE, NULL, &limit)));
	if (size > at.st.st_size && (rlim_t)size > limit.rlim_cur) {
		caller_signal(notif, SIGXFSZ);
		return EFBIG;
	}
	TRY_ERRNO(links_separate(notif, ACT_WRITE, &at, size));
	return wait_for(notif, try_truncating, &at.fd, -1);
}

int metadata_mode(struct notification *notif)
{
	const mode_t mode = (mode_t)notif_arg(notif, 'm');
	const int fd = mode & (S_ISUID | S_ISGID) ? -1 : take_newest_arg(notif);
	struct place at;

	if (fd >= 0)
		return outcome(fchmod(fd, mode));
	TRY_ERRNO(find(notif, &at));
	/* On a folder the setgid bit grants nothing. */
	if ((mode & S_ISUID) || ((mode & S_ISGID) && !S_ISDIR(at.st.st_mode)))
		return EPERM;
	if (S_ISLNK(at.st.st_mode))
		return EOPNOTSUPP;
	TRY_ERRNO(permit_change(notif, &at));
	if (mode & ~at.st.st_mode & 0111)
		TRY_ERRNO(git_permit_enabling(notif, &at));
	if (!((mode ^ at.st.st_mode) & ~(mode_t)S_IFMT) && links_may_skip(notif, &at))
		return ANSWER_DONE;
	TRY_ERRNO(links_separate(notif, ACT_METADATA, &at, WHOLE_FILE));
	return outcome(chmod(link_to(at.fd).text, mode));
}

static int set_owner(int fd, uid_t user, gid_t group)
{
	const int error = outcome(fchownat(fd, "", user, group, AT_EMPTY_PATH));

	/* The host's namespace lacks that id. Programs such as fakeroot only expect EPERM. */
	return error == EINVAL ? EPERM : error;
}

int metadata_owner(struct notification *notif)
{
	const int fd = take_newest_arg(notif);
	uid_t user = (uid_t)notif_arg(notif, 'u');
	gid_t group = (gid_t)notif_arg(notif, 'g');
	struct place at;

	/* Under linux.uid and linux.gid the caller knows our ids by other numbers. */
	user = user == userns_user(notif->run) ? geteuid() : user;
	group = group == userns_group(notif->run) ? getegid() : group;
	if (fd >= 0)
		return set_owner(fd, user, group);
	TRY_ERRNO(find(notif, &at));
	TRY_ERRNO(permit_change(notif, &at));
	if ((user == (uid_t)-1 || user == at.st.st_uid) &&
	    (group == (gid_t)-1 || group == at.st.st_gid) && links_may_skip(notif, &at))
		return ANSWER_DONE;
	TRY_ERRNO(links_separate(notif, ACT_METADATA, &at, WHOLE_FILE));
	return set_owner(at.fd, user, group);
}

int metadata_times(struct notification *notif)
{
	const uint64_t nano = notif_arg(notif, 'n'), micro = notif_arg(notif, 'u'),
		       whole = notif_arg(notif, 's');
	struct timespec in_nano[2];
	struct timeval in_micro[2];
	struct utimbuf in_whole;
	struct place at;
	int fd;

	if ((nano && !notif_read_times(notif, nano, in_nano, sizeof(in_nano))) ||
	    (micro && !notif_read_times(notif, micro, in_micro, sizeof(in_micro))) ||
	    (whole && !notif_read_times(notif, whole, &in_whole, sizeof(in_whole))))
		return EFAULT;
	if (notif_has_arg(notif, 'n') && !notif_arg(notif, 'p') && !(int)notif_arg(notif, 'f') &&
	    (fd = take_newest(notif, notif_folder(notif, false))) >= 0)
		return outcome(futimens(fd, nano ? in_nano : NULL));
	TRY_ERRNO(find_permitted(notif, &at));
	if (micro)
		return outcome(utimes(link_to(at.fd).text, in_micro));
	if (whole)
		return outcome(utime(link_to(at.fd).text, &in_whole));
	return outcome(utimensat(AT_FDCWD, link_to(at.fd).text, nano ? in_nano : NULL, 0));
}

int metadata_attribute(struct notification *notif)
{
	const uint64_t size = notif_arg(notif, 'l');
	char key[PATH_MAX], value[XATTR_SIZE_MAX];
	struct place at;

	TRY_ERRNO(size > sizeof(value) ? E2BIG
				       : notif_read_text(notif, notif_arg(notif, 'k'), key));
	if (size && !notif_read(notif, notif_arg(notif, 'v'), value, size))
		return EFAULT;
	TRY_ERRNO(find_permitted(notif, &at));
	/* An access list sets the mode too. */
	if (strncmp(key, "system.", strlen("system.")) == 0)
		TRY_ERRNO(git_permit_enabling(notif, &at));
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

	if (request == FICLONE || request == FICLONERANGE || request == FS_IOC_FIEMAP)
		return ANSWER_CONTINUE;
	if (request != FS_IOC_SETFLAGS && request != FS_IOC_FSSETXATTR)
		return ENOTTY;
	if (!notif_read(notif, notif_arg(notif, 'a'), &value,
			request == FS_IOC_SETFLAGS ? sizeof(int) : sizeof(value)))
		return EFAULT;
	TRY_ERRNO(find_permitted(notif, &at));
	if (!S_ISREG(at.st.st_mode) && !S_ISDIR(at.st.st_mode))
		return ENOTTY;
	AUTO_FD fd = open(link_to(at.fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return outcome(fd < 0 ? -1 : ioctl(fd, request, &value));
}
