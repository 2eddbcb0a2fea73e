/* The names at which inodes were seen. Any of them may be out of date. All zeroes is empty. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "util/buf.h"

enum {
	INODE_MOST_NAMES = 1024 /* of one file; beyond that the oldest are forgotten */
};

/* Entries go by number, and 0 is none. */
struct inode_entry {
	dev_t device;
	ino_t inode;
	uint32_t folder; /* 0 for "/" */
	uint32_t name;	 /* a position in text */
	uint32_t next;	 /* in its bucket */
	bool is_folder;
	bool is_listed; /* with all that lies below it */
};

struct inodes {
	struct inode_entry *entries;
	uint32_t count;
	uint32_t *buckets;
	struct buf text;
};

/* A folder has one entry, so a new name moves all that it holds. Gives 0 without memory. */
uint32_t inodes_add(struct inodes *inodes, struct inode_entry entry, const char *name);
/* The file's entry that follows the entry after, or its first if after is 0. */
uint32_t inodes_next(const struct inodes *inodes, dev_t device, ino_t inode, uint32_t after);
/* Into PATH_MAX bytes. */
bool inodes_path(const struct inodes *inodes, uint32_t number, char *path);
size_t inodes_bytes(const struct inodes *inodes);
void inodes_clear(struct inodes *inodes);
