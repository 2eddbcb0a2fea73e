/*
 * Whether a command may write every name of a file. No system call lists a file's names, so the
 * writable paths are searched when the need arises. What the search has seen only says where to
 * look: each name that counts is looked up again.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "access/tree.h"
#include "util/buf.h"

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

/* The names at which inodes were seen. Any of them may be out of date. All zeroes is empty. */
struct inodes {
	struct inode_entry *entries;
	uint32_t count;
	uint32_t *buckets;
	struct buf text;
};

struct hard_links {
	const struct rule_tree *tree;
	int root; /* the sandbox's "/", or AT_FDCWD for the host's */
	/* Whether the command may write what a path names. If so, gives that and its folder. */
	bool (*look)(void *context, const char *path, struct stat *file, struct stat *folder);
	void *context;

	/* The fields below start as zeroes. */
	struct inodes seen;
	size_t listed;	/* the entries that were read into seen */
	uint64_t since; /* the time of day before the first of them, in nanoseconds */
	size_t debt;	/* the entries that were ever read, less an allowance for each question */
};

/* Whether a `write` rule names this very file, which is then written in place. */
bool hard_links_are_granted(const struct rule_tree *tree, const char *path);
/*
 * For a file that is or was at a canonical path. In doubt the answer is no. names gets the writable
 * names that were found, starting with path if that is writable.
 */
bool hard_links_are_inside(struct hard_links *links, const char *path, const struct stat *file,
			   struct strv *names);
/* Saves searching for a name that a file or folder has just got. */
void hard_links_track(struct hard_links *links, const char *path);
void hard_links_clear(struct hard_links *links);
