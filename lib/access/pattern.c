#include "access/pattern.h"

#include <limits.h>

#include "util/glob.h"

/* A mounted file matches by its name on the host too. Rules do not reach into a tmpfs. */
static bool applies(const struct rule_tree *tree, const char *path)
{
	const struct node *cover = tree->pattern_count ? tree_find(tree, path)->cover : NULL;

	return tree->pattern_count && (!cover || cover->source);
}

static const struct rule *find(const struct rule_tree *tree, const char *path,
			       bool (*covers)(const char *pattern, const char *path))
{
	const struct rule *found = NULL;
	char host[PATH_MAX];
	bool too_long;

	if (!applies(tree, path))
		return NULL;
	too_long = !tree_to_host(tree, path, host);
	for (size_t i = 0; i < tree->pattern_count; i++) {
		const struct pattern *pattern = &tree->patterns[i];

		if ((!found || pattern->rule->kind > found->kind) &&
		    (too_long || covers(pattern->glob, host) ||
		     (strcmp(path, host) != 0 && covers(pattern->glob, path))))
			found = pattern->rule;
	}
	return found;
}

const struct rule *pattern_find(const struct rule_tree *tree, const char *path)
{
	return find(tree, path, glob_covers);
}

const struct rule *pattern_find_any_case(const struct rule_tree *tree, const char *path)
{
	return find(tree, path, glob_covers_any_case);
}

bool pattern_bars_link(const struct rule_tree *tree, const char *path)
{
	return find(tree, path, glob_enters);
}

bool pattern_bars_move(const struct rule_tree *tree, const char *from, const char *to)
{
	char host_from[PATH_MAX], host_to[PATH_MAX];

	if (!applies(tree, from))
		return false;
	if (!tree_to_host(tree, from, host_from) || !tree_to_host(tree, to, host_to))
		return true;
	for (size_t i = 0; i < tree->pattern_count; i++)
		if (glob_tells_apart(tree->patterns[i].glob, host_from, host_from, host_to) ||
		    (strcmp(from, host_from) != 0 &&
		     glob_tells_apart(tree->patterns[i].glob, host_from, from, to)))
			return true;
	return false;
}
