/* SPDX-License-Identifier: MIT */
/* What Linux and macOS spell differently, for the tests that run on both and for the probe. */
#ifndef TESTS_PORTABLE_H
#define TESTS_PORTABLE_H

#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__

#define ON_MACOS 1
#define TRUE_PROGRAM "/usr/bin/true"
#define program_invocation_short_name getprogname()
#define st_ctim st_ctimespec

extern char **environ;

/* As in <sys/xattr.h>, which the cross compiler lacks. The macros give them Linux's arguments. */
int setxattr(const char *path, const char *name, const void *value, size_t size, uint32_t position,
	     int options);
int fsetxattr(int fd, const char *name, const void *value, size_t size, uint32_t position,
	      int options);
int removexattr(const char *path, const char *name, int options);
#define setxattr(path, name, value, size, flags) setxattr(path, name, value, size, 0, flags)
#define fsetxattr(fd, name, value, size, flags) fsetxattr(fd, name, value, size, 0, flags)
#define removexattr(path, name) removexattr(path, name, 0)

#else

#include <sys/xattr.h>

#define ON_MACOS 0
#define TRUE_PROGRAM "/bin/true"

#endif

#endif
