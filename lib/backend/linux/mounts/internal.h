/* What the files that build the mounts share. A function that gives false sets errno. */
#pragma once

#include <errno.h>

#include "backend/linux/mounts/mount_api.h"
#include "supervisor/run.h"

#define NO_PROGRAM "/dev/.no-program"
#define NO_MASK ((gid_t)-1)

/* A build beside the launch may remove a path between our look and our mount. */
static inline bool has_vanished(void)
{
	return errno == ENOENT || errno == ENOTDIR;
}

/* mounts.c */

bool mounts_root_is_writable(const struct run *run);
bool mount_is_needed(const struct run *run, const struct node *node);

/* pins.c */

int pins_mount(const struct run *run, sbx_error **err);

/* private.c */

/*
 * Restricts the host's mounts, and mounts the sandbox's own /proc, its /dev and a hermetic root,
 * which are left writable. Attaches the mounts in hidden, up to a -1, where no path leads.
 */
int private_mount(const struct run *run, const int *hidden, sbx_error **err);
/*
 * Makes a canonical path, from so many bytes on, in a file system of our own that holds no link.
 * Unless the group is NO_MASK, the new folders belong to it and can only be passed through.
 */
bool private_make(const char *path, size_t from, bool is_dir, gid_t group);

/* masks.c. Masking a program or making a copy needs the sandbox's /dev to be writable. */

gid_t mask_group(const struct run *run);
bool mask_folder(const struct run *run, const struct node *node);
bool mask_file(const char *path);
/* Mounts the mask that fits a folder, a file or a denied program. */
bool mask_node(const struct run *run, const struct node *node);
/* Gives each name of the hidden folder an entry in its mask, and closes that folder. Accepts -1. */
void mask_fill(const struct run *run, const char *path, int hidden);
/* Mounts a copy that the user owns over a file. Takes the node of a file to redact, or NULL. */
bool mask_with_copy(const char *path, const struct node *redacted);
