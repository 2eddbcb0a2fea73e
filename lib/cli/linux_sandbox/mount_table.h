/*
 * Bazel mounts in order, and looks each path up through the mounts made so far. A policy's mounts
 * have no order, and their sources are the host's. This model of a mount table leads from the one
 * to the other. Paths are absolute and tidy, and the root is "". Failures exit.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct place {
	const char *name;
	struct place *first, *next; /* the children, as a list */
	void *index;		    /* and for tsearch() */
	char *source;		    /* the host's path that is mounted here, or NULL */
	bool tmpfs, writable;
};

struct lookup {
	struct place *place; /* NULL unless a mount lies at or below the path */
	struct place *mount; /* the one that the path is in, or NULL */
	char host[PATH_MAX]; /* what it leads to; in a tmpfs, this has no meaning */
};

void table_look_up(struct place *root, const char *path, struct lookup *seen);
/* Makes the place if it is missing. */
struct place *table_reach(struct place *root, const char *path);
/* Covers target with source, or with a tmpfs if NULL, and copies there any mounts below `below`. */
struct place *table_mount(struct place *root, const char *source, const char *target,
			  const struct place *below);

typedef void table_visitor(void *context, const char *target, const struct place *mount);
void table_visit(const struct place *root, table_visitor *visit, void *context);
void table_clear(struct place *root);
