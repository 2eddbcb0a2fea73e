#include "util/identity.h"

#ifdef __linux__

/* Not <sys/stat.h>, whose struct statx would clash with the kernel's. */
#include <linux/fcntl.h>
#include <linux/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool identity_at(int dir, const char *path, struct identity *identity)
{
	struct statx st;

	if (syscall(SYS_statx, dir, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st) < 0)
		return false;
	*identity = (struct identity){.inode = st.stx_ino};
	if (st.stx_mask & STATX_BTIME)
		identity->birth = (uint64_t)st.stx_btime.tv_sec * 1000000000 + st.stx_btime.tv_nsec;
	return true;
}

#else

#include <fcntl.h>
#include <sys/stat.h>

bool identity_at(int dir, const char *path, struct identity *identity)
{
	struct stat st;

	if (fstatat(dir, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	*identity = (struct identity){st.st_ino, in_nanoseconds(st.st_birthtimespec)};
	return true;
}

#endif

bool identity_of(const char *path, struct identity *identity)
{
	return identity_at(AT_FDCWD, path, identity);
}
