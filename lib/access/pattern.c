#include "access/pattern.h"

#include <limits.h>
#include <stdlib.h>

#include "util/array.h"
#include "util/glob.h"

bool pattern_add(struct view *view, const struct rule *rule, const char *base)
{
	struct pattern *pattern = array_grow(view->patterns, view->pattern_count, sizeof(*pattern));

	if (!pattern)
		return false;
	view->patterns = pattern;
	pattern += view->pattern_count++;
	*pattern =
		(struct pattern){rule, strdup(base), glob_join(base, rule->path + rule->glob_at)};
	return pattern->base && pattern->glob;
}

/* A mounted file matches by its name on the host too. Rules do not reach into a tmpfs. */
static bool applies(const struct view *view, const char *path)
{
	const struct node *cover = view->pattern_count ? view_find(view, path)->cover : NULL;

	return view->pattern_count && (!cover || cover->source);
}

static const struct rule *find(const struct view *view, const char *path,
			       bool (*covers)(const char *pattern, const char *path))
{
	const struct rule *found = NULL;
	char host[PATH_MAX];
	bool too_long;

	if (!applies(view, path))
		return NULL;
	too_long = !view_to_host(view, path, host);
	for (size_t i = 0; i < view->pattern_count; i++) {
		const struct pattern *pattern = &view->patterns[i];

		if ((!found || pattern->rule->kind > found->kind) &&
		    (too_long || covers(pattern->glob, host) ||
		     (strcmp(path, host) != 0 && covers(pattern->glob, path))))
			found = pattern->rule;
	}
	return found;
}

const struct rule *pattern_find(const struct view *view, const char *path)
{
	return find(view, path, glob_covers);
}

const struct rule *pattern_find_any_case(const struct view *view, const char *path)
{
	return find(view, path, glob_covers_any_case);
}

bool pattern_bars_link(const struct view *view, const char *path)
{
	return find(view, path, glob_enters);
}

bool pattern_bars_move(const struct view *view, const char *from, const char *to)
{
	char host_from[PATH_MAX], host_to[PATH_MAX];

	if (!applies(view, from))
		return false;
	if (!view_to_host(view, from, host_from) || !view_to_host(view, to, host_to))
		return true;
	for (size_t i = 0; i < view->pattern_count; i++)
		if (glob_tells_apart(view->patterns[i].glob, host_from, host_from, host_to) ||
		    (strcmp(from, host_from) != 0 &&
		     glob_tells_apart(view->patterns[i].glob, host_from, from, to)))
			return true;
	return false;
}
