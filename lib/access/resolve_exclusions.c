/*
 * Hiding secrets at no cost for each read. Landlock cannot take a path out of a folder that it
 * grants, so the other entries of each folder above a secret are granted one by one. Whatever
 * appears in such a folder later has no grant, which is what keeps a renewed token hidden.
 */
#include <unistd.h>

#include "access/resolver.h"
#include "util/path.h"

enum {
	LARGEST_FOLDER = 128 << 10 /* a few thousand entries, and so several milliseconds */
};

/* Whether Landlock can grant the rest of each folder above path. Skips the folders above done. */
static bool can_grant_neighbours(struct resolver *r, const char *path, const char *done)
{
	char folder[PATH_MAX];
	struct stat st;

	path_join_into(folder, "/", path);
	while (path_up(folder) && !(done && path_within(done, folder))) {
		const struct node *node = tree_find(r->tree, folder);

		/* The command has to be able to read what it makes. */
		if (node->writable)
			return false;
		/* A folder that appears later changes the stamp of the one above it. */
		if (!node->readable || resolver_saw_missing(r, folder) ||
		    !resolver_lstat(r, folder, &st))
			continue;
		resolver_stamp(r, &st);
		if (S_ISDIR(st.st_mode) &&
		    (st.st_size > LARGEST_FOLDER || access(folder, R_OK) < 0))
			return false;
	}
	return true;
}

int resolve_exclusions(struct resolver *r)
{
	struct rule_tree *tree = r->tree;
	const char *done = NULL;
	struct stat st;

	for (const struct node *node = tree->nodes + 1;
	     node < tree->nodes + tree->count && !(tree->by_name & BY_NAME_READS); node++) {
		if (!rule_hides(node->read_by) || !node->parent->readable)
			continue;
		if (r->plan->landlock_abi <= 0 || !can_grant_neighbours(r, node->path, done)) {
			tree->by_name |= r->plan->broker ? BY_NAME_READS : 0;
			continue;
		}
		done = node->path;
		if (node->exists && tree_redacts(node) && resolver_lstat(r, node->path, &st))
			resolver_stamp(r, &st);
		TRY(resolver_allocated(r, strv_add(&tree->exclusions, node->path)));
	}
	return 0;
}
