#include "backend/linux/mounts/mount_api.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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

	return syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
		       &attr, sizeof(attr)) == 0;
}

int mount_clone(const char *path, uint64_t attributes)
{
	return mount_clone_in(AT_FDCWD, path, attributes);
}

int mount_clone_in(int root, const char *path, uint64_t attributes)
{
	int place = open_exact_in(root, path), detached = -1;

	if (place >= 0)
		detached = (int)syscall(SYS_open_tree, place, "",
					OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
						AT_RECURSIVE);
	if (detached >= 0 && attributes && !add_attributes(detached, attributes, true))
		fd_close(&detached);
	fd_close(&place);
	return detached;
}

int mount_new_tmpfs(void)
{
	int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC), detached = -1;

	if (context >= 0 &&
	    syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "755", 0) == 0 &&
	    syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		detached = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, ATTR_INERT);
	fd_close(&context);
	return detached;
}

bool mount_attach(int detached, const char *path)
{
	int place = detached < 0 ? -1 : open_exact(path);
	bool ok = place >= 0 && syscall(SYS_move_mount, detached, "", place, "",
					MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;

	fd_close(&place);
	fd_close(&detached);
	return ok;
}

bool mount_restrict(const char *path, uint64_t attributes, bool recursive)
{
	int place = open_exact(path);
	bool ok = place >= 0 && add_attributes(place, attributes, recursive);

	fd_close(&place);
	return ok;
}
