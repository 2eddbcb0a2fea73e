/*
 * What the product gets in place of the functions that reach outside it; see fuzz.mk. Whatever the
 * input, it can look a path up, but can open or list only what is in the scratch folder.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

#include "fuzz.h"
#include "util/path.h"

#define FENCED(type, name, ...)                                                                    \
	type fenced_##name(__VA_ARGS__);                                                           \
	type fenced_##name(__VA_ARGS__)

/* No parser has a use for these, so a call is a finding. */
#define FORBIDDEN(name)                                                                            \
	FENCED(void, name, void)                                                                   \
	{                                                                                          \
		fuzz_fail(__FILE__, __LINE__, "a parser never calls " #name);                      \
	}

FORBIDDEN(execve)
FORBIDDEN(fork)
FORBIDDEN(getaddrinfo)
FORBIDDEN(getpwuid_r)
FORBIDDEN(kill)
FORBIDDEN(mkdir)
FORBIDDEN(mkdirat)
FORBIDDEN(posix_spawn)
FORBIDDEN(rename)
FORBIDDEN(rmdir)
FORBIDDEN(unlink)

static bool may_read(const char *path)
{
	char real[PATH_MAX];

	if (!realpath(path, real))
		return false;
	errno = EACCES;
	return path_within(real, scratch_path());
}

FENCED(int, open, const char *path, int flags, ...)
{
	EXPECT((flags & O_ACCMODE) == O_RDONLY && !(flags & (O_CREAT | O_TRUNC)));
	return may_read(path) ? open(path, flags) : -1;
}

FENCED(FILE *, fopen, const char *path, const char *mode)
{
	EXPECT(!strpbrk(mode, "wa+"));
	return may_read(path) ? fopen(path, mode) : NULL;
}

FENCED(int, openat, int dir, const char *path, int flags, ...)
{
	EXPECT(dir == AT_FDCWD);
	return fenced_open(path, flags);
}

FENCED(DIR *, opendir, const char *path)
{
	return may_read(path) ? opendir(path) : NULL;
}

/* Inference would ask whether a socket that a message names has a listener. */
FENCED(int, socket, void)
{
	errno = EACCES;
	return -1;
}

FENCED(int, connect, void)
{
	errno = EBADF;
	return -1;
}

/* The system's databases may be on the network. */
FENCED(struct passwd *, getpwnam, void)
{
	static struct passwd user = {.pw_uid = 65534, .pw_gid = 65534};

	return &user;
}

FENCED(struct group *, getgrnam, void)
{
	static struct group group = {.gr_gid = 5};

	return &group;
}
