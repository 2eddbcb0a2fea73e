#include "util/kernel.h"

#ifdef __linux__

/* Not <sys/stat.h>, whose struct statx would clash with the kernel's. */
#include <fcntl.h>
#include <linux/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool kernel_locate(int dir, const char *path, int flags, struct whereabouts *found)
{
	const unsigned int wanted = STATX_TYPE | STATX_INO | STATX_MNT_ID;
	struct statx st;

	if (syscall(SYS_statx, dir, path, flags, wanted, &st) < 0)
		return false;
	*found = (struct whereabouts){
		st.stx_mnt_id, (uint64_t)st.stx_dev_major << 32 | st.stx_dev_minor, st.stx_ino,
		(st.stx_mode & S_IFMT) == S_IFDIR, st.stx_attributes & STATX_ATTR_MOUNT_ROOT};
	return true;
}

int kernel_rename(int from, const char *from_name, int to, const char *to_name, unsigned int flags)
{
	return (int)syscall(SYS_renameat2, from, from_name, to, to_name, flags);
}

#endif
