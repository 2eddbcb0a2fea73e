#include "backend/linux/mounts/mount_api.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static int open_place(int root, const char *path, uint64_t flags)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags,
			       .resolve = RESOLVE_NO_SYMLINKS | (root >= 0 ? RESOLVE_IN_ROOT : 0)};

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int open_without_links(const char *path)
{
	return open_place(AT_FDCWD, path, 0);
}

int open_exact_in(int root, const char *path)
{
	const int fd = open_place(root, path, O_NOFOLLOW);
	char parent[PATH_MAX] = "/";

	/* openat2() may be missing, as it is inside another of our sandboxes. */
	if (fd >= 0 || errno != ENOSYS || (path[1] && !path_parent(path, parent)))
		return fd;
	AUTO_FD folder = folder_open(root, parent + (root >= 0));

	return folder < 0 ? -1
			  : openat(folder, path[1] ? path_last(path) : ".",
				   O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int open_exact(const char *path)
{
	return open_exact_in(AT_FDCWD, path);
}

static bool add_attributes(int fd, uint64_t attributes, bool recursive)
{
	struct mount_attr attr = {.attr_set = attributes};

	return fd >= 0 &&
	       syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
		       &attr, sizeof(attr)) == 0;
}

int mount_clone_in(int root, const char *path, uint64_t attributes)
{
	const int flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
	AUTO_FD place = open_exact_in(root, path);
	int detached = place < 0 ? -1 : (int)syscall(SYS_open_tree, place, "", flags);

	if (attributes && !add_attributes(detached, attributes, true))
		fd_close(&detached);
	return detached;
}

int mount_clone(const char *path, uint64_t attributes)
{
	return mount_clone_in(AT_FDCWD, path, attributes);
}

bool mount_tmpfs(const char *path, const char *options)
{
	AUTO_FD place = open_exact(path);

	return place >= 0 && syscall(SYS_mount, "sbx", link_to(place).text, "tmpfs",
				     (long)(MS_NOSUID | MS_NODEV), options) == 0;
}

bool mount_attach(int detached, const char *path)
{
	AUTO_FD source = detached;
	AUTO_FD place = source < 0 ? -1 : open_exact(path);

	return place >= 0 && syscall(SYS_move_mount, source, "", place, "",
				     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

bool mount_restrict(const char *path, uint64_t attributes, bool recursive)
{
	AUTO_FD place = open_exact(path);

	return add_attributes(place, attributes, recursive);
}
