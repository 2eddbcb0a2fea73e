/*
 * Hiding secrets at no cost for each read. Landlock cannot take a path out of a folder that it
 * grants, so the other entries of each folder above a secret are granted one by one. Whatever
 * appears in such a folder later has no grant, which is what keeps a renewed token hidden.
 */
#include <unistd.h>

#include "access/resolver.h"
#include "util/path.h"
#include "util/resource_error.h"

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

enum {
	LARGEST_FOLDER = 128 << 10 /* a few thousand entries, and so several milliseconds */
};

static bool take_stamp(struct resolver *b, const char *path, struct stat *st)
{
	uint64_t *stamp = &b->tree->exclusions_stamp;

	if (!resource_error_unless(&b->resource_error, lstat(path, st) == 0))
		return false;
	*stamp = *stamp * 31 + st->st_ino + (uint64_t)st->st_ctim.tv_sec +
		 (uint64_t)st->st_ctim.tv_nsec;
	return true;
}

/* Looks at the folders above path, but for those above the one that was done before it. */
static bool can_grant_neighbours(struct resolver *b, const char *path, const char *done)
{
	char folder[PATH_MAX];
	struct stat st;

	path_join_into(folder, "/", path);
	while (path_up(folder) && !(done && path_within(done, folder))) {
		const struct node *node = tree_find(b->tree, folder);

		/* The command has to be able to read what it makes. */
		if (node->writable)
			return false;
		/* A folder that appears later changes the stamp of the one above it. */
		if (node->readable && !resolve_saw_missing(b, folder) &&
		    take_stamp(b, folder, &st) && S_ISDIR(st.st_mode) &&
		    (st.st_size > LARGEST_FOLDER || access(folder, R_OK) < 0))
			return false;
	}
	return true;
}

bool resolve_exclusions(struct resolver *b)
{
	struct rule_tree *tree = b->tree;
	const struct access_plan *plan = b->plan;
	const char *done = NULL;
	struct stat st;

	for (const struct node *node = tree->nodes + 1;
	     node < tree->nodes + tree->count && !(tree->by_name & BY_NAME_READS); node++) {
		if (!rule_hides(node->read_by) || !node->parent->readable)
			continue;
		if (plan->landlock_abi <= 0 || !can_grant_neighbours(b, node->path, done)) {
			tree->by_name |= plan->broker ? BY_NAME_READS : 0;
			continue;
		}
		done = node->path;
		if (node->exists && tree_redacts(node))
			take_stamp(b, node->path, &st);
		if (!strv_add(&tree->exclusions, node->path))
			return false;
	}
	if (tree->by_name & BY_NAME_READS) {
		strv_clear(&tree->exclusions);
		tree->exclusions_stamp = 0;
	}
	return true;
}
