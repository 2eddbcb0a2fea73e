#include "backend/linux/mounts/mount_api.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "util/fd.h"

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

/* For where openat2() is missing, as it is inside another of our sandboxes. */
static int open_stepwise(int root, const char *path)
{
	int fd = root >= 0 ? fd_dup(root) : open("/", O_PATH | O_CLOEXEC);
	char name[NAME_MAX + 1];

	while (fd >= 0 && *(path += strspn(path, "/"))) {
		int length = (int)strcspn(path, "/"), next;

		snprintf(name, sizeof(name), "%.*s", length, path);
		path += length;
		next = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		fd_close(&fd);
		fd = next;
	}
	return fd;
}

int open_exact_in(int root, const char *path)
{
	int fd = open_place(root, path, O_NOFOLLOW);

	return fd < 0 && errno == ENOSYS ? open_stepwise(root, path) : fd;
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

int mount_new_tmpfs(void)
{
	AUTO_FD context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "755", 0) ||
	    syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, ATTR_INERT);
}

bool mount_tmpfs(const char *path, const char *options)
{
	AUTO_FD place = open_exact(path);

	return place >= 0 && syscall(SYS_mount, "sbx", task_fd_path(0, place).text, "tmpfs",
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
