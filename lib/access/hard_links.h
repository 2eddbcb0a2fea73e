/*
 * Whether a command may write every name of a file. No system call lists a file's names, so the
 * writable paths are searched when the need arises. What the search has seen only says where to
 * look: each name that counts is looked up again.
 */
#pragma once

#include <sys/stat.h>

#include "access/inodes.h"
#include "access/tree.h"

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
