/* Grants whose path does not exist. The broker can hold a `write` for a regular file by its name.
 */
#include <errno.h>

#include "access/builtin.h"
#include "access/resolver.h"
#include "util/folder.h"
#include "util/path.h"

static bool can_hold_by_name(struct resolver *r, const struct grant *grant, const struct node *node)
{
	struct stat st;

	return r->plan->broker && grant->rule->kind == RULE_WRITE && grant->rule->glob_at < 0 &&
	       grant->rule->path[strlen(grant->rule->path) - 1] != '/' && !grant->planted &&
	       strcmp(node->path, grant->path) == 0 && !node->exists && !node->cover &&
	       !node->stated.writable && !tree_is_denied(node) && !node->parent->denied &&
	       !node->parent->stated.writable && !tree_in_dev_or_proc(node->path) &&
	       !resolver_lstat(r, grant->path, &st) && errno == ENOENT;
}

/* The command could not make a standard folder, such as ~/.config, on its way to the file. */
static bool has_folder(struct resolver *r, const char *path, bool *made)
{
	char folder[PATH_MAX];
	struct stat st;

	if (!path_parent(path, folder))
		return false;
	if (resolver_lstat(r, folder, &st))
		return S_ISDIR(st.st_mode);
	if (!builtin_is_standard_folder(r->tree, folder))
		return false;
	if (r->purpose != TREE_LAUNCH)
		return true;
	const bool ok = folder_make(folder, 0700);

	*made |= ok;
	return ok;
}

int resolve_missing(struct resolver *r, bool *made)
{
	struct rule_tree *tree = r->tree;
	bool changed = false;

	for (const struct grant *grant = r->grants; grant && grant < r->grants + r->grant_count;
	     grant++) {
		if (!grant->missing || grant->rule->kind == RULE_EXPOSE)
			continue;
		struct node *node = tree->nodes + (tree_find(tree, grant->path) - tree->nodes);

		/* The grant has lifted a built-in rule. */
		if (node->writable && (node->unguarded || node->exposed))
			continue;
		if (!can_hold_by_name(r, grant, node) || !has_folder(r, grant->path, made)) {
			TRY(resolver_complain(r, grant->rule, false,
					      "skipped: ", strerror(ENOENT)));
			continue;
		}
		node->rules[RULE_WRITE] = grant->rule;
		tree->by_name |= BY_NAME_WRITES;
		changed = true;
	}
	if (changed)
		tree_evaluate(tree);
	return 0;
}
