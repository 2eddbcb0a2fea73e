/* Finding the files of root's that a program would refuse if they seemed to be another user's. */
#include <unistd.h>

#include "access/resolver.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resource_error.h"

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

static const char *const owner_checked[] = {
#include "owner-checked.list"
	NULL,
};

static bool add_if_roots(struct resolver *b, const char *path)
{
	struct rule_tree *tree = b->tree;
	const struct resolved *found = &b->found;
	const struct node *node;

	if (resolver_follow(b, "/", path, NULL) != 0 || found->missing ||
	    !S_ISREG(found->st.st_mode) || found->st.st_uid != 0)
		return true;
	node = tree_find(tree, found->path);
	if (!node->readable || node->stated.writable || tree_replaces(tree, found->path))
		return true;
	/* A sandbox that was built in advance must not show an old copy. */
	tree->exclusions_stamp = tree->exclusions_stamp * 31 + found->st.st_ino +
				 (uint64_t)found->st.st_ctim.tv_sec +
				 (uint64_t)found->st.st_ctim.tv_nsec;
	return strv_add(&tree->reowned, found->path);
}

static bool add_entry(struct resolver *b, const char *base, const char *entry)
{
	const int fixed = glob_fixed_length(entry);
	struct strv matches = {0};
	char path[PATH_MAX];
	bool ok = true;

	if (!base || !path_join_into(path, base, entry))
		return true;
	if (fixed < 0)
		return add_if_roots(b, path);
	path[strlen(path) - strlen(entry + fixed) - 1] = '\0';
	resource_error_unless(&b->resource_error, glob_expand(path, entry + fixed, &matches));
	strv_sort_unique(&matches);
	for (size_t i = 0; ok && i < matches.count; i++)
		ok = add_if_roots(b, matches.items[i]);
	strv_clear(&matches);
	return ok;
}

bool resolve_owners(struct resolver *b)
{
	const struct access_plan *plan = b->plan;
	/* ssh takes the home folder from the account, whatever HOME says. */
	const char *home = plan->account_home ? plan->account_home : plan->home;
	bool ok = true;

	if (!plan->namespaces || plan->traits & TRAIT_NO_REOWNING || b->purpose < TREE_INSPECT ||
	    geteuid() == 0)
		return true;
	for (const char *const *entry = owner_checked; ok && *entry; entry++)
		ok = **entry == '~' ? add_entry(b, home, *entry + strlen("~/"))
				    : add_entry(b, "/", *entry + strlen("/"));
	strv_sort_unique(&b->tree->reowned);
	return ok;
}
