/* Mounting by descriptor, so that no link can lead a mount elsewhere. These set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	ATTR_READ_ONLY = 1,
	ATTR_NO_SETUID = 2,
	ATTR_NO_DEVICES = 4,
	ATTR_NO_PROGRAMS = 8,
	ATTR_NO_LINKS = 0x200000, /* from Linux 5.14 */
	ATTR_INERT = ATTR_NO_SETUID | ATTR_NO_DEVICES,
};

/* An O_PATH descriptor for a canonical path. It may end in a link, but not pass through one. */
int open_exact(const char *path);
/* The same, with root as "/". */
int open_exact_in(int root, const char *path);
/* The same, but it may not end in a link either. */
int open_without_links(const char *path);
/* A detached copy of the mounts at and below a canonical path, with those attributes added. */
int mount_clone(const char *path, uint64_t attributes);
/* The same from a canonical path within root, which is attached somewhere. */
int mount_clone_in(int root, const char *path, uint64_t attributes);
/* Mounts a tmpfs with those options. */
bool mount_tmpfs(const char *path, const char *options);
/* Closes the descriptor. Accepts -1, and then fails. */
bool mount_attach(int detached, const char *path);
bool mount_restrict(const char *path, uint64_t attributes, bool recursive);
