/* Finding the files of root's that a program would refuse if they seemed to be another user's. */
#include <unistd.h>

#include "access/resolver.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resource_error.h"

static const char *const owner_checked[] = {
#include "owner-checked.list"
	NULL,
};

static bool add_if_roots(struct resolver *r, const char *path)
{
	struct rule_tree *tree = r->tree;
	const struct resolved *found = &r->found;
	const struct node *node;

	if (resolver_follow(r, "/", path, NULL) != 0 || found->missing ||
	    !S_ISREG(found->st.st_mode) || found->st.st_uid != 0)
		return true;
	node = tree_find(tree, found->path);
	if (!node->readable || node->stated.writable || tree_replaces(tree, found->path))
		return true;
	/* A sandbox that was built in advance must not show an old copy. */
	resolver_stamp(r, &found->st);
	return strv_add(&tree->reowned, found->path);
}

static bool add_entry(struct resolver *r, const char *base, const char *entry)
{
	const int fixed = glob_fixed_length(entry);
	AUTO_STRV matches = {0};
	char path[PATH_MAX];
	bool ok = true;

	if (!base || !path_join_into(path, base, entry))
		return true;
	if (fixed < 0)
		return add_if_roots(r, path);
	path[strlen(path) - strlen(entry + fixed) - 1] = '\0';
	resource_error_unless(&r->resource_error, glob_expand(path, entry + fixed, &matches));
	strv_sort_unique(&matches);
	for (size_t i = 0; ok && i < matches.count; i++)
		ok = add_if_roots(r, matches.items[i]);

	return ok;
}

int resolve_owners(struct resolver *r)
{
	const struct access_plan *plan = r->plan;
	/* ssh takes the home folder from the account, whatever HOME says. */
	const char *home = plan->account_home ? plan->account_home : plan->home;
	bool ok = true;

	if (!plan->namespaces || plan->traits & TRAIT_NO_REOWNING || r->purpose < TREE_INSPECT ||
	    geteuid() == 0)
		return 0;
	for (const char *const *entry = owner_checked; ok && *entry; entry++)
		ok = **entry == '~' ? add_entry(r, home, *entry + strlen("~/"))
				    : add_entry(r, "/", *entry + strlen("/"));
	strv_sort_unique(&r->tree->reowned);
	return resolver_allocated(r, ok);
}
