/* Applying another sandbox's read-only names and order of precedence to where the paths lead. */
#include <errno.h>
#include <strings.h>

#include "access/rule.h"
#include "policy/compile.h"
#include "policy/import/import.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

static const char *const codex_names[] = {".agents", ".codex", NULL};

static const char *const runtime_names[] = {
	".bash_profile", ".bashrc",	".profile",	  ".zprofile",
	".zshrc",	 ".git/config", ".git/hooks",	  ".gitconfig",
	".gitmodules",	 ".ripgreprc",	".claude/agents", ".claude/commands",
	".mcp.json",	 ".idea",	".vscode",	  NULL,
};

const char *const *import_read_only_names(enum format format)
{
	return format == FORMAT_CODEX ? codex_names : runtime_names;
}

struct fitter {
	const sbx_policy *policy;
	struct sandbox_plan *plan;
	struct strv places[RULE_KINDS]; /* where the rules lead today, sorted */
	struct strv guards;		/* absolute paths to keep read-only */
	struct resolved found;
	int resource_error;
	sbx_error **err;
};

/* The result lasts until the next call. The resolver reports a path that cannot be followed. */
static const char *locate(struct fitter *f, const char *path)
{
	char whole[PATH_MAX];

	if (!path_join_into(whole, f->plan->access.workspace, path) ||
	    resource_error_save(&f->resource_error, resolve("/", whole, NULL, &f->found)))
		return path;
	return f->found.path;
}

/* The length of the longest place of that kind that holds path, or 0. */
static size_t closest(const struct fitter *f, enum rule_kind kind, const char *path)
{
	return paths_closest(&f->places[kind], path);
}

/* Whether a denied place holds path, and no rule of that kind opens it again. */
static bool is_denied(const struct fitter *f, enum rule_kind opener, const char *path)
{
	size_t denied = closest(f, RULE_DENY, path);

	return denied && denied >= closest(f, opener, path);
}

static bool locate_rules(struct fitter *f)
{
	struct rule rule;

	for (size_t i = 0; i < f->plan->access.rule.count; i++)
		if (rule_parse(f->plan->access.rule.items[i], &rule) &&
		    !strv_add(&f->places[rule.kind], locate(f, rule.path)))
			return false;
	for (int kind = 0; kind < RULE_KINDS; kind++)
		strv_sort_unique(&f->places[kind]);
	return true;
}

static bool guard_folder(struct fitter *f, const char *folder, const char *const *names)
{
	struct stat st;

	if (resource_error_unless(&f->resource_error, stat(folder, &st) == 0) &&
	    !S_ISDIR(st.st_mode))
		return true;
	for (; *names; names++)
		if (!strv_take(&f->guards, path_join(folder, *names)))
			return false;
	return true;
}

static bool guard_roots(struct fitter *f, const char *const *names)
{
	for (const char *const *root = strv_items(&f->places[RULE_WRITE]); *root; root++)
		if (!guard_folder(f, *root, names))
			return false;
	return true;
}

/* Guards the names that start with this entry of a folder. */
static bool guard_entry(struct fitter *f, const char *path)
{
	const char *entry = path_last(path);
	const size_t length = strlen(entry);

	for (const char *const *name = runtime_names; *name; name++)
		if (strcspn(*name, "/") == length && strncasecmp(*name, entry, length) == 0 &&
		    !strv_addf(&f->guards, "%s%s", path, *name + length))
			return false;
	return true;
}

static bool is_searched(struct fitter *f, const struct dirent *entry, const char *path)
{
	struct stat st;

	if (strings_find(WORDS(".git", "node_modules"), entry->d_name) >= 0)
		return false;
	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return resource_error_unless(&f->resource_error, lstat(path, &st) == 0) &&
	       S_ISDIR(st.st_mode);
}

static int search(struct fitter *f, const char *folder, int depth)
{
	char path[PATH_MAX];

	if (!closest(f, RULE_WRITE, folder) && !paths_any_within(&f->places[RULE_WRITE], folder))
		return 0;
	AUTO_DIR *dir = folder_read(AT_FDCWD, folder, 0);
	if (!dir && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	/* A command could make the folder readable, and what it holds is unknown. */
	if (!dir && errno == EACCES)
		return strv_add(&f->guards, folder) ? 0 : error_nomem(f->err);
	for (const struct dirent *entry;
	     (entry = folder_next(dir)) && path_join_into(path, folder, entry->d_name);) {
		if (!guard_entry(f, path))
			return error_nomem(f->err);
		if (depth > 1 && is_searched(f, entry, path))
			TRY(search(f, path, depth - 1));
	}
	return errno ? error_errno(f->err, SBX_EPOLICY, "cannot search %s", folder) : 0;
}

/* What keeps a place from being written under sandbox-runtime, in words, or NULL. */
static const char *closed_by(const struct fitter *f, const char *place)
{
	if (is_denied(f, RULE_READ, place))
		return "a denyRead path, and in no allowRead path";
	return closest(f, RULE_PROTECT, place) ? "a path that is kept read-only" : NULL;
}

/*
 * In libsbx the longest path wins. In sandbox-runtime denyWrite beats any allowWrite, and only
 * allowRead is an exception to denyRead. So a rule that would open what they close has to go.
 */
static bool drop_outranked(struct fitter *f, struct strv *warnings)
{
	struct rule rule;

	for (size_t i = f->plan->access.rule.count; i-- > 0;) {
		const bool writes =
			rule_parse(f->plan->access.rule.items[i], &rule) && rule.kind == RULE_WRITE;
		const char *cause = writes ? closed_by(f, locate(f, rule.path)) : NULL;

		if (!cause)
			continue;
		if (!strv_addf(warnings, "write: %s: skipped: it lies in %s", rule.path, cause))
			return false;
		strv_remove(&f->plan->access.rule, i);
	}
	return true;
}

/* Adds a rule for each guarded path, where that changes something. */
static bool add_guards(struct fitter *f, enum rule_kind opener)
{
	bool ok = strv_drop_repeats(&f->guards);

	for (const char *const *path = strv_items(&f->guards); ok && *path; path++) {
		const char *place = locate(f, *path);
		/* A link has to stay in its place wherever it leads, and it opens nothing. */
		bool is_link = strcmp(place, *path) != 0;

		if (is_link || (closest(f, RULE_WRITE, place) && !is_denied(f, opener, place)))
			ok = policy_add_rule(f->plan, RULE_PROTECT, FROM_POLICY, *path);
	}
	return ok;
}

static int fit_runtime(struct fitter *f, struct strv *warnings)
{
	char workspace[PATH_MAX], home[PATH_MAX];
	bool ok = path_join_into(workspace, "/", locate(f, "."));

	if (ok)
		TRY(search(f, workspace, f->policy->origin.search_depth));
	ok = ok && guard_roots(f, runtime_names) && guard_folder(f, workspace, runtime_names);
	if (ok && f->plan->access.home &&
	    path_join_into(home, "/", locate(f, f->plan->access.home)))
		ok = guard_folder(f, home, runtime_names);
	for (size_t i = 0; ok && i < f->guards.count; i++)
		ok = strv_add(&f->places[RULE_PROTECT], locate(f, f->guards.items[i]));
	strv_sort_unique(&f->places[RULE_PROTECT]);
	return ok && drop_outranked(f, warnings) && add_guards(f, RULE_READ) ? 0
									     : error_nomem(f->err);
}

static int fit_codex(struct fitter *f)
{
	const struct strv *roots = &f->places[RULE_WRITE];
	bool ok = guard_roots(f, codex_names) && add_guards(f, RULE_WRITE);
	char path[PATH_MAX];
	struct stat st;

	/* The key `git` leaves out the temporary folders, and a .git that is not there yet. */
	for (size_t i = 0; ok && f->plan->access.git == GIT_READ_ONLY && i < roots->count; i++)
		if (resource_error_unless(&f->resource_error, stat(roots->items[i], &st) == 0) &&
		    S_ISDIR(st.st_mode) && path_join_into(path, roots->items[i], ".git"))
			ok = policy_add_rule(f->plan, RULE_PROTECT, FROM_GIT, path);
	return ok ? 0 : error_nomem(f->err);
}

int policy_fit_origin(const sbx_policy *policy, struct sandbox_plan *plan, struct strv *warnings,
		      sbx_error **err)
{
	struct fitter f = {.policy = policy, .plan = plan, .err = err};
	int rc;

	if (policy->origin.format == FORMAT_OURS)
		return 0;
	if (!locate_rules(&f))
		rc = error_nomem(err);
	else if (policy->origin.format == FORMAT_CODEX)
		rc = fit_codex(&f);
	else
		rc = fit_runtime(&f, warnings);
	for (int kind = 0; kind < RULE_KINDS; kind++)
		strv_clear(&f.places[kind]);
	strv_clear(&f.guards);
	return resource_error_report(rc, f.resource_error, "cannot follow the policy's paths", err);
}
