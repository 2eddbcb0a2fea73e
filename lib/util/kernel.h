/* Linux's calls that some releases of musl lack, or declare only in part. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE (1 << 0)
#define RENAME_EXCHANGE (1 << 1)
#endif

struct whereabouts {
	uint64_t mount, device, inode;
	bool is_folder, is_mount_root;
};

/* Calls statx(), whose AT_* flags it takes. */
bool kernel_locate(int dir, const char *path, int flags, struct whereabouts *found);
/* As renameat2(). */
int kernel_rename(int from, const char *from_name, int to, const char *to_name, unsigned int flags);
