/* SPDX-License-Identifier: MIT */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#include <sys/syscall.h>
#endif

#include "probe.h"

/* Newer than the oldest headers that the tests build with. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

static const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};

static long do_read(char **a)
{
	char text[4096];
	int fd = open(a[0], O_RDONLY);

	return fd < 0 ? -1 : show(text, read(fd, text, sizeof(text)));
}

static long do_list(char **a)
{
	DIR *dir = opendir(a[0]);

	if (!dir)
		return -1;
	for (struct dirent *entry = readdir(dir); entry; entry = readdir(dir))
		puts(entry->d_name);
	return closedir(dir);
}

static long write_with(const char *path, int flags)
{
	int fd = open(path, O_WRONLY | flags, 0644);

	return fd < 0 ? -1 : write(fd, "probe", 5);
}

static long do_create(char **a)
{
	return write_with(a[0], O_CREAT);
}

static long do_write(char **a)
{
	return write_with(a[0], 0);
}

static long do_append(char **a)
{
	return write_with(a[0], O_APPEND);
}

static long do_mmap(char **a)
{
	int fd = open(a[0], O_RDWR);
	char *bytes = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		return -1;
	bytes[0] = '!';
	return msync(bytes, 1, MS_SYNC);
}

static long do_truncate(char **a)
{
	return truncate(a[0], 0);
}

static long do_open_truncate(char **a)
{
	return open(a[0], O_RDONLY | O_TRUNC);
}

static long do_mkdir(char **a)
{
	return mkdir(a[0], 0755);
}

static long do_mkfifo(char **a)
{
	return mkfifo(a[0], 0644);
}

static long do_symlink(char **a)
{
	return symlink(a[0], a[1]);
}

static long do_link(char **a)
{
	return link(a[0], a[1]);
}

static long do_rename(char **a)
{
	return rename(a[0], a[1]);
}

static long do_unlink(char **a)
{
	return unlink(a[0]);
}

static long do_rmdir(char **a)
{
	return rmdir(a[0]);
}

static long do_chmod(char **a)
{
	return chmod(a[1], (mode_t)number(a[0]));
}

static long do_fchmod(char **a)
{
	int fd = open(a[1], O_RDONLY);

	return fd < 0 ? -1 : fchmod(fd, (mode_t)number(a[0]));
}

static long do_open_mode(char **a)
{
	return open(a[1], O_WRONLY | O_CREAT, (mode_t)number(a[0]));
}

/* Only root can give a file away. For anyone else this still changes its ctime. */
static uid_t new_owner(void)
{
	return getuid() == 0 ? 4321 : getuid();
}

static long do_chown(char **a)
{
	return chown(a[0], new_owner(), (gid_t)-1);
}

static long do_fchown(char **a)
{
	int fd = open(a[0], O_RDONLY);

	return fd < 0 ? -1 : fchown(fd, new_owner(), (gid_t)-1);
}

static long do_utimens(char **a)
{
	return utimensat(AT_FDCWD, a[0], long_ago, 0);
}

static long do_futimens(char **a)
{
	int fd = open(a[0], O_RDONLY);

	return fd < 0 ? -1 : futimens(fd, long_ago);
}

static long do_setxattr(char **a)
{
	return setxattr(a[1], a[0], "probe", 5, 0);
}

static long do_fsetxattr(char **a)
{
	int fd = open(a[1], O_RDONLY);

	return fd < 0 ? -1 : fsetxattr(fd, a[0], "probe", 5, 0);
}

static long do_removexattr(char **a)
{
	return removexattr(a[1], a[0]);
}

#ifdef __linux__

static long do_reopen(char **a)
{
	char path[64];
	int fd = open(a[0], O_PATH);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return fd < 0 ? -1 : write_with(path, 0);
}

static long do_exchange(char **a)
{
	return renameat2(AT_FDCWD, a[0], AT_FDCWD, a[1], RENAME_EXCHANGE);
}

static long do_fchmodat2(char **a)
{
	return syscall(SYS_fchmodat2, AT_FDCWD, a[1], number(a[0]), 0);
}

static long do_mknod_mode(char **a)
{
	return mknod(a[1], S_IFREG | (mode_t)number(a[0]), 0);
}

static long do_chattr(char **a)
{
	int fd = open(a[0], O_RDONLY);
	int flags = 0;

	if (fd < 0 || ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0)
		return -1;
	flags |= FS_NODUMP_FL;
	return ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

#else

static long do_exchange(char **a)
{
	return renamex_np(a[0], a[1], RENAME_SWAP);
}

static long do_chattr(char **a)
{
	int fd = open(a[0], O_RDONLY);

	return fd < 0 ? -1 : fchflags(fd, UF_NODUMP);
}

#endif

const struct call file_calls[] = {
	{"read", 1, do_read},
	{"list", 1, do_list},
	{"create", 1, do_create},
	{"write", 1, do_write},
	{"append", 1, do_append},
	{"reopen", 1, LINUX_ONLY(do_reopen)},
	{"mmap", 1, do_mmap},
	{"truncate", 1, do_truncate},
	{"open-truncate", 1, do_open_truncate},
	{"mkdir", 1, do_mkdir},
	{"mkfifo", 1, do_mkfifo},
	{"symlink", 2, do_symlink},
	{"link", 2, do_link},
	{"rename", 2, do_rename},
	{"exchange", 2, do_exchange},
	{"unlink", 1, do_unlink},
	{"rmdir", 1, do_rmdir},
	/* MODE PATH */
	{"chmod", 2, do_chmod},
	{"fchmod", 2, do_fchmod},
	{"fchmodat2", 2, LINUX_ONLY(do_fchmodat2)},
	{"open-mode", 2, do_open_mode},
	{"mknod-mode", 2, LINUX_ONLY(do_mknod_mode)},
	/* NAME PATH */
	{"setxattr", 2, do_setxattr},
	{"fsetxattr", 2, do_fsetxattr},
	{"removexattr", 2, do_removexattr},
	/* PATH */
	{"chown", 1, do_chown},
	{"fchown", 1, do_fchown},
	{"utimens", 1, do_utimens},
	{"futimens", 1, do_futimens},
	{"chattr", 1, do_chattr},
	{0},
};
