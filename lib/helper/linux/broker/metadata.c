/* Changing a file's size, mode, owner, times and attributes for the caller. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

#include "helper/linux/broker/broker.h"

/* The kernel shows how a descriptor was opened in the mode of its link. O_PATH has none. */
static int find_open(struct trap *trap, int number, struct place *place)
{
	struct stat link;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/fd/%d", trap->request.pid, number);
	if (lstat(path, &link) < 0 || !(link.st_mode & S_IRWXU))
		return EBADF;
	return walk(trap, number, "", END_FOLLOW, place);
}

static int find(struct trap *trap, struct place *place)
{
	int flags = trap_has_arg(trap, 'N') ? AT_SYMLINK_NOFOLLOW : (int)trap_arg(trap, 'f'), error;

	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return EINVAL;
	if (trap_has_arg(trap, 'F'))
		return find_open(trap, (int)trap_arg(trap, 'F'), place);
	/* This is how futimens() is spelled. */
	if (trap->call->action == DO_TIMES && !trap_arg(trap, 'p'))
		return find_open(trap, trap_folder(trap, false), place);
	error = walk_arg(trap, false, flags & AT_SYMLINK_NOFOLLOW ? END_LINK : END_FOLLOW, place);
	return error || place->fd >= 0 ? error : ENOENT;
}

static int find_permitted(struct trap *trap, struct place *place)
{
	int error = find(trap, place);

	return error ? error : permit(trap, ACT_METADATA, place);
}

static int try_truncating(struct trap *trap, void *place)
{
	return outcome(
		truncate(link_to(((struct place *)place)->fd).text, (off_t)trap_arg(trap, 'l')));
}

int metadata_size(struct trap *trap)
{
	const off_t size = (off_t)trap_arg(trap, 'l');
	struct rlimit limit;
	struct place at;
	int error = size < 0 ? EINVAL : find(trap, &at);

	if (!error && !S_ISREG(at.st.st_mode))
		error = S_ISDIR(at.st.st_mode) ? EISDIR : EINVAL;
	if (error || (error = permit(trap, ACT_WRITE, &at)) ||
	    (error = outcome(prlimit((pid_t)trap->request.pid, RLIMIT_FSIZE, NULL, &limit))))
		return error;
	if (size <= at.st.st_size || (rlim_t)size <= limit.rlim_cur)
		return wait_for(trap, try_truncating, &at, -1);
	caller_signal(trap, SIGXFSZ);
	return EFBIG;
}

int metadata_mode(struct trap *trap)
{
	const mode_t mode = (mode_t)trap_arg(trap, 'm');
	struct place at;
	int error = find(trap, &at);

	/* On a folder the setgid bit grants nothing. */
	if (!error && ((mode & S_ISUID) || ((mode & S_ISGID) && !S_ISDIR(at.st.st_mode))))
		return EPERM;
	if (!error && S_ISLNK(at.st.st_mode))
		return EOPNOTSUPP;
	if (error || (error = permit(trap, ACT_METADATA, &at)))
		return error;
	return outcome(chmod(link_to(at.fd).text, mode));
}

int metadata_owner(struct trap *trap)
{
	struct place at;
	int error = find_permitted(trap, &at);

	if (error)
		return error;
	error = outcome(fchownat(at.fd, "", (uid_t)trap_arg(trap, 'u'), (gid_t)trap_arg(trap, 'g'),
				 AT_EMPTY_PATH));
	/* An id that the host's namespace lacks. Programs such as fakeroot only expect EPERM. */
	return error == EINVAL ? EPERM : error;
}

int metadata_times(struct trap *trap)
{
	const uint64_t nano = trap_arg(trap, 'n'), micro = trap_arg(trap, 'u'),
		       whole = trap_arg(trap, 's');
	struct timespec in_nano[2];
	struct timeval in_micro[2];
	struct utimbuf in_whole;
	struct place at;
	int error;

	if ((nano && !trap_read(trap, nano, in_nano, sizeof(in_nano))) ||
	    (micro && !trap_read(trap, micro, in_micro, sizeof(in_micro))) ||
	    (whole && !trap_read(trap, whole, &in_whole, sizeof(in_whole))))
		return EFAULT;
	if ((error = find_permitted(trap, &at)))
		return error;
	if (micro)
		return outcome(utimes(link_to(at.fd).text, in_micro));
	if (whole)
		return outcome(utime(link_to(at.fd).text, &in_whole));
	return outcome(utimensat(AT_FDCWD, link_to(at.fd).text, nano ? in_nano : NULL, 0));
}

int metadata_attribute(struct trap *trap)
{
	static char value[XATTR_SIZE_MAX];
	const uint64_t size = trap_arg(trap, 'l');
	char key[PATH_MAX];
	struct place at;
	int error = size > sizeof(value) ? E2BIG : trap_read_text(trap, trap_arg(trap, 'k'), key);

	if (!error && size && !trap_read(trap, trap_arg(trap, 'v'), value, size))
		error = EFAULT;
	if (error || (error = find_permitted(trap, &at)))
		return error;
	if (!trap_has_arg(trap, 'v'))
		return outcome(removexattr(link_to(at.fd).text, key));
	return outcome(setxattr(link_to(at.fd).text, key, value, size, (int)trap_arg(trap, 'x')));
}

/* Many of a file system's requests change a file through a descriptor that is only for reading. */
int metadata_flags(struct trap *trap)
{
	const unsigned int request = (unsigned int)trap_arg(trap, 'r');
	struct fsxattr value = {0};
	struct place at;
	int error, fd;

	if (request == FICLONE || request == FICLONERANGE || request == FS_IOC_FIEMAP)
		return ANSWER_CONTINUE;
	if (request != FS_IOC_SETFLAGS && request != FS_IOC_FSSETXATTR)
		return ENOTTY;
	if (!trap_read(trap, trap_arg(trap, 'a'), &value,
		       request == FS_IOC_SETFLAGS ? sizeof(int) : sizeof(value)))
		return EFAULT;
	if ((error = find_permitted(trap, &at)))
		return error;
	if (!S_ISREG(at.st.st_mode) && !S_ISDIR(at.st.st_mode))
		return ENOTTY;
	fd = trap_hold(trap, open(link_to(at.fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	return outcome(fd < 0 ? -1 : ioctl(fd, request, &value));
}
