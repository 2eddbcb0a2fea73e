/* The sandbox's mounts. */
#pragma once

#include <errno.h>

#include "backend/linux/mounts/mount_api.h"
#include "supervisor/run.h"

int mounts_build(const struct run *run, sbx_error **err);
/* Covers again each restricted path that the host has replaced. False if there is none to watch. */
bool mounts_renew(const struct run *run);
/* Whether root's command meets a masked folder, and so needs a user namespace of its own. */
bool mounts_mask_from_root(const struct run *run);

/* Copies a file, which may be O_PATH, without its credentials; or whole if node is NULL. */
bool redacted_write(const struct node *node, int original, int copy);
/* An O_PATH descriptor of the copy that is mounted at a node, and never of the original; or -1. */
int redacted_open(const struct node *node);

/* The rest is shared by the files that build the mounts. A failure sets errno. */

#define NO_PROGRAM "/dev/.no-program"
#define NO_MASK ((gid_t)-1)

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
