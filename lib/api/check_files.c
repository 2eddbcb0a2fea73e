/*
 * Files that the host opens itself. The host sees its own /proc, /dev and mount targets and not the
 * sandbox's, so an access must pass sbx_check() and also mean the same file on both sides.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "access/hard_links.h"
#include "api/check.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resource_error.h"

/* Our /proc/self is not the tool's, so there is no telling where a link in there leads. */
static int look_outside_proc(void *entered, const char *path, struct stat *st, char *target)
{
	*(bool *)entered |= path_within(path, "/proc");
	return resolve_look_at(AT_FDCWD, path, st, target);
}

static int refuse_hidden(struct checker *c, const char *path)
{
	check_answer(c->verdict, false, path, "the sandbox hides the host's files there");
	return 0;
}

static bool look_if_writable(void *context, const char *path, struct stat *file,
			     struct stat *folder)
{
	const struct checker *c = context;
	struct resolved real;

	if (resolve("/", path, &(struct resolve_options){.keep_last_link = true}, &real) ||
	    real.missing || tree_replaces(&c->tree, real.path) ||
	    !access_decide(&c->tree, ACT_WRITE, real.path).allowed)
		return false;
	*file = real.st;
	return path_up(real.path) && lstat(real.path, folder) == 0;
}

/* A tool has no broker to copy a file that is also linked from where it may not write. */
static bool is_linked_outside(struct checker *c, const struct resolved *real)
{
	CLEANUP(hard_links_clear)
	struct hard_links links = {&c->tree, AT_FDCWD, look_if_writable, .context = c};
	AUTO_STRV names = {0};

	return c->plan.access.copy_links && !real->missing && S_ISREG(real->st.st_mode) &&
	       real->st.st_nlink > 1 && !hard_links_are_granted(&c->tree, real->path) &&
	       !hard_links_are_inside(&links, real->path, &real->st, &names);
}

/* Where names ignore case, as on macOS, the rules are likely to use the stored spelling. */
static void use_stored_case(struct checker *c, struct resolved *real)
{
	char known[PATH_MAX], stored[PATH_MAX], whole[PATH_MAX];

	snprintf(known, sizeof(known), "%.*s", (int)real->known, real->path);
	if (resource_error_unless(&c->resource_error, realpath(known, stored)) &&
	    path_rebase(real->path, known, stored, whole)) {
		memcpy(real->path, whole, strlen(whole) + 1);
		real->known = strlen(stored);
	}
}

/* path is absolute. */
static int check_file(struct checker *c, enum act act, const char *path, struct resolved *real)
{
	bool in_proc = false;
	const struct resolve_options options = {.look = look_outside_proc, .context = &in_proc};

	if ((errno = resolve("/", path, &options, real)))
		return error_errno(c->err, SBX_EINVAL, "%.100s", path);
	use_stored_case(c, real);
	TRY(check_path(c, act, path));
	if (c->verdict->allowed && strcmp(c->last.place.path, real->path) != 0)
		TRY(check_path(c, act, real->path));
	if (!c->verdict->allowed || !c->confines)
		return 0;
	if (in_proc)
		return refuse_hidden(c, path);
	if (act == ACT_WRITE && is_linked_outside(c, real))
		check_answer(c->verdict, false, real->path,
			     "hard_links: copy, and the file is also linked from outside the "
			     "writable paths; first replace it by a copy, with: "
			     "cp -p FILE FILE.new && mv FILE.new FILE");
	else if (!access_shows_hosts_file(&c->tree, real->path))
		return refuse_hidden(c, real->path);
	return 0;
}

/* Leaves the verdict allowed unless some rule closes a place at or below a canonical folder. */
static int check_below(struct checker *c, const char *folder)
{
	const struct rule_tree *tree = &c->tree;
	struct resolved real;

	/* A hermetic sandbox lists the folders on the way to what it shows, but not as they are. */
	if (c->confines && !tree_find(tree, folder)->readable)
		return refuse_hidden(c, folder);
	for (const struct node *node = NULL;
	     c->verdict->allowed && (node = tree_next(tree, folder, node));)
		if ((!node->readable || tree_replaces(tree, node->path)) &&
		    resource_error_unless(&c->resource_error, lstat(node->path, &real.st) == 0))
			TRY(check_file(c, ACT_READ, node->path, &real));
	if (c->verdict->allowed && c->confines && strcmp(folder, "/") == 0)
		return refuse_hidden(c, "/proc");
	return 0;
}

struct search {
	struct strv tops;    /* canonical folders, each searched whole */
	struct strv pending; /* folders that are yet to be listed */
};

static int enter(struct checker *c, struct search *search, const char *path)
{
	struct resolved real;

	TRY(check_file(c, ACT_READ, path, &real));
	if (!c->verdict->allowed || real.missing || !S_ISDIR(real.st.st_mode))
		return 0;
	for (size_t i = 0; i < search->tops.count; i++)
		if (path_within(real.path, search->tops.items[i]))
			return 0;
	if (!strv_add(&search->tops, real.path) || !strv_add(&search->pending, real.path))
		return error_nomem(c->err);
	return check_below(c, real.path);
}

static int visit(struct checker *c, struct search *search, const char *path)
{
	struct stat st;

	if (resource_error_unless(&c->resource_error, lstat(path, &st) == 0) && S_ISDIR(st.st_mode))
		return strv_add(&search->pending, path) ? 0 : error_nomem(c->err);
	/* The tool cannot reach a file that this process cannot. */
	if (!resource_error_unless(&c->resource_error, stat(path, &st) == 0))
		return 0;
	TRY(enter(c, search, path));
	if (!c->verdict->allowed)
		buf_addf(&c->verdict->rule, ", reached by the link %s", path);
	return 0;
}

static int visit_all(struct checker *c, struct search *search, const char *folder)
{
	AUTO_DIR *dir = folder_read(AT_FDCWD, folder, 0);
	const struct dirent *entry;
	char path[PATH_MAX];

	if (!dir && (errno == EACCES || errno == ENOENT))
		return 0;
	while ((entry = folder_next(dir))) {
		if (entry->d_type == DT_REG)
			continue;
		if (!path_join_into(path, folder, entry->d_name))
			break;
		TRY(visit(c, search, path));
		if (!c->verdict->allowed)
			return 0;
	}
	return errno ? error_errno(c->err, SBX_ESYSTEM, "cannot list %.200s", folder) : 0;
}

/* Some search tools follow links, so the folder is walked for them if any could matter. */
static int check_search(struct checker *c, const char *path)
{
	const sbx_policy *policy = c->manager->policy;
	bool walk = policy->settings[KEY_DENY].count || !c->tree.nodes[0].readable ||
		    (c->plan.access.secrets && c->confines) || policy_rearranges(policy);
	struct search search = {0};
	int rc = enter(c, &search, path);

	while (walk && rc == 0 && c->verdict->allowed && search.pending.count) {
		const size_t last = search.pending.count - 1;
		char folder[PATH_MAX];

		snprintf(folder, sizeof(folder), "%s", search.pending.items[last]);
		strv_remove(&search.pending, last);
		rc = visit_all(c, &search, folder);
	}
	strv_clear(&search.tops);
	strv_clear(&search.pending);
	/* The answer is about the top, and not the last link. */
	return rc == 0 && c->verdict->allowed ? check_path(c, ACT_READ, path) : rc;
}

static int check_as_spelled(struct checker *c, sbx_tool tool, const char *path)
{
	struct resolved real;

	if (tool == SBX_TOOL_SEARCH)
		return check_search(c, path);
	return check_file(c, tool == SBX_TOOL_WRITE ? ACT_WRITE : ACT_READ, path, &real);
}

/* The kernel takes "link/.." for the parent of the target, and many runtimes for the link's own. */
static int check_both_ways(struct checker *c, sbx_tool tool, const char *base, const char *name)
{
	const struct resolve_options as_text = {.look = resolve_look_at_nothing};
	struct resolved tidied;
	char path[PATH_MAX];

	if (!path_join_into(path, base, name) || (errno = resolve("/", path, &as_text, &tidied)))
		return error_errno(c->err, SBX_EINVAL, "%.100s", name);
	TRY(check_as_spelled(c, tool, path));
	return c->verdict->allowed && tidied.detour ? check_as_spelled(c, tool, tidied.path) : 0;
}

int check_host_files(struct checker *c, sbx_tool tool, const char *target)
{
	const char *rest = check_after_home(c, target), *cwd = c->verdict->cwd;
	char literal[PATH_MAX];
	struct stat st;

	TRY(check_resolve_rules(c));
	if (rest) {
		TRY(check_both_ways(c, tool, c->manager->host.home, rest));
		/* Not every tool expands the tilde, so a folder of that name is checked too. */
		if (!c->verdict->allowed || !path_join_into(literal, cwd, "~") ||
		    !resource_error_unless(&c->resource_error, lstat(literal, &st) == 0))
			return 0;
	}
	return check_both_ways(c, tool, cwd, target);
}
