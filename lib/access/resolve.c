/* tree_resolve(): following each rule to the place that it means today. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "access/resolver.h"
#include "util/array.h"
#include "util/folder.h"
#include "util/glob.h"
#include "util/identity.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resource_error.h"

int resolver_allocated(struct resolver *r, bool ok)
{
	return ok ? 0 : error_nomem(r->err);
}

int resolver_complain(struct resolver *r, const struct rule *rule, bool fatal, const char *what,
		      const char *detail)
{
	AUTO_BUF text = {0};

	rule_describe(r->plan, rule, &text);
	buf_addf(&text, ": %s%s", what, detail);
	TRY(resolver_allocated(r, !text.failed));
	return fatal ? error_set(r->err, SBX_EPOLICY, "%s", text.data)
		     : resolver_allocated(r, !r->warnings || strv_add(r->warnings, text.data));
}

int resolver_add_node(struct resolver *r, const struct rule *rule, const char *path, bool exists,
		      bool is_dir)
{
	struct node node = {.exists = exists, .is_dir = is_dir};

	if (rule)
		node.rules[rule->kind] = rule;
	return resolver_allocated(r, tree_add(r->tree, node, path, NULL));
}

bool resolver_lstat(struct resolver *r, const char *path, struct stat *st)
{
	return resource_error_unless(&r->resource_error, lstat(path, st) == 0);
}

void resolver_stamp(struct resolver *r, const struct stat *st)
{
	r->tree->exclusions_stamp =
		r->tree->exclusions_stamp * 31 + st->st_ino + in_nanoseconds(st->st_ctim);
}

bool resolver_saw_missing(struct resolver *r, const char *path)
{
	const struct known_place *known = &r->known[path_hash(path) % ARRAY_SIZE(r->known)];

	return known->is_missing && strings_equal(known->path, path);
}

int resolver_look(void *resolver, const char *path, struct stat *st, char *target)
{
	struct resolver *r = resolver;
	struct known_place *known = &r->known[path_hash(path) % ARRAY_SIZE(r->known)];

	if (strings_equal(known->path, path)) {
		*st = (struct stat){.st_mode = S_IFDIR};
		return known->is_missing ? ENOENT : 0;
	}
	const int cause = resolve_look_at(AT_FDCWD, path, st, target);
	if (cause ? cause == ENOENT : S_ISDIR(st->st_mode)) {
		free(known->path);
		*known = (struct known_place){strdup(path), cause == ENOENT};
	}
	return cause;
}

int resolver_follow(struct resolver *r, const char *base, const char *path, struct strv *links)
{
	const struct resolve_options options = {
		.links = links, .look = resolver_look, .context = r};

	return resource_error_save(&r->resource_error, resolve(base, path, &options, &r->found));
}

bool resolver_find_link(struct resolver *r, const char *base, const char *path,
			struct resolved *link)
{
	const struct resolve_options options = {.keep_last_link = true};

	return !resource_error_save(&r->resource_error, resolve(base, path, &options, link)) &&
	       !link->missing && S_ISLNK(link->st.st_mode);
}

int resolver_restrict_path(struct resolver *r, const struct rule *rule, const char *base,
			   const char *path, bool is_match)
{
	struct resolved *found = &r->found, link;
	const struct resolve_options options = {
		.links = &r->tree->links, .list_left = true, .look = resolver_look, .context = r};
	const size_t links_before = r->tree->links.count;
	const int cause = resolve(base, path, &options, found);

	TRY(resolver_allocated(r, cause != ENOMEM));
	/* An editor that saves by rename turns a link into a file, which the rule covers too. */
	if (r->plan->broker && rule->source != FROM_GIT && r->tree->links.count > links_before &&
	    resolver_find_link(r, base, path, &link))
		TRY(resolver_add_node(r, rule, link.path, false, false));
	/* Links that go round in a circle lead nowhere, and being pinned they never will. */
	if (cause == ELOOP)
		return 0;
	if (cause)
		return resolver_complain(r, rule, true, strerror(cause), "");
	if (found->detour && rule->source != FROM_GIT)
		return resolver_complain(r, rule, true,
					 "\"..\" follows a folder that does not exist", "");
	/* A closed folder on the way could be opened by its owner, so the rule covers it. */
	if (found->error == EACCES) {
		found->path[found->known] = '\0';
		found->missing = 0;
	} else if (found->error && found->error != ENOENT && found->error != ENOTDIR) {
		return resolver_complain(r, rule, true, strerror(found->error), "");
	}
	TRY(resolver_add_node(r, rule, found->path, !found->missing, S_ISDIR(found->st.st_mode)));
	r->tree->nodes[r->tree->count - 1].matched_by = is_match ? rule : NULL;
	return 0;
}

static bool is_made_at_launch(const struct resolver *r, const struct rule *rule, const char *path)
{
	/* The supervisor makes the cache folder first, and goes on without it if it cannot. */
	if (rule->source == FROM_CACHE)
		return r->plan->cache && r->purpose != TREE_LAUNCH;
	return rule->kind == RULE_WRITE && path[strlen(path) - 1] == '/' &&
	       (rule->source <= FROM_APPROVAL || rule->source == FROM_SHARED_CACHE);
}

static int collect_grant(struct resolver *r, const struct rule *rule, const char *path)
{
	struct grant *grant = array_grow(r->grants, r->grant_count, sizeof(*grant));

	if (!grant)
		return error_nomem(r->err);
	r->grants = grant;
	grant += r->grant_count;
	*grant = (struct grant){.rule = rule};
	int cause = resolver_follow(r, r->tree->workspace, path, &grant->links);
	grant->create = !cause && r->found.error == ENOENT && is_made_at_launch(r, rule, path);
	if (!cause && !grant->create)
		cause = r->found.error;
	grant->missing = cause == ENOENT && rule->source <= FROM_APPROVAL;
	if (cause && !grant->missing) {
		strv_clear(&grant->links);
		TRY(resolver_allocated(r, cause != ENOMEM));
		if (rule->source > FROM_APPROVAL)
			return 0;
		return resolver_complain(r, rule, false, "skipped: ", strerror(cause));
	}
	r->grant_count++;
	grant->is_dir = !grant->missing && S_ISDIR(r->found.st.st_mode);
	grant->path = strdup(r->found.path);
	return grant->path ? 0 : error_nomem(r->err);
}

static bool restricts(const struct rule *rule)
{
	return rule->kind == RULE_PROTECT || rule->kind == RULE_DENY;
}

/* base is the canonical form of the rule's leading folders. */
static int add_pattern(struct resolver *r, const struct rule *rule, const char *base)
{
	struct rule_tree *tree = r->tree;
	struct pattern *pattern = array_grow(tree->patterns, tree->pattern_count, sizeof(*pattern));

	if (!pattern)
		return error_nomem(r->err);
	tree->patterns = pattern;
	pattern += tree->pattern_count++;
	*pattern =
		(struct pattern){rule, strdup(base), glob_join(base, rule->path + rule->glob_at)};
	return resolver_allocated(r, pattern->base && pattern->glob);
}

static int resolve_path(struct resolver *r, const struct rule *rule, const char *path,
			bool is_match)
{
	return restricts(rule) ? resolver_restrict_path(r, rule, r->tree->workspace, path, is_match)
			       : collect_grant(r, rule, path);
}

static int resolve_pattern(struct resolver *r, const struct rule *rule)
{
	AUTO_STRV matches = {0};
	char fixed[PATH_MAX];

	snprintf(fixed, sizeof(fixed), "%.*s", rule->glob_at, rule->path);
	AUTO_FREE char *dir = path_join(r->tree->workspace, fixed);
	if (!dir)
		return error_nomem(r->err);
	/* resolver_restrict_path() reports a folder that cannot be followed. */
	if (restricts(rule) && resolver_follow(r, "/", dir, NULL) == 0)
		TRY(add_pattern(r, rule, r->found.path));
	if (r->purpose >= TREE_INSPECT && !glob_expand(dir, rule->path + rule->glob_at, &matches))
		return resolver_complain(r, rule, true, "cannot search: ", strerror(errno));
	for (size_t i = 0; i < matches.count; i++)
		TRY(resolve_path(r, rule, matches.items[i], true));
	return 0;
}

static int resolve_rule(struct resolver *r, const struct rule *rule)
{
	if (rule->source == FROM_SELF && r->purpose == TREE_QUICK && !r->plan->mount.count)
		return 0;
	if (rule->source == FROM_COMMANDS)
		return program_identify(r->tree->workspace, rule->path, &r->found,
					&r->resource_error)
			       ? resolver_add_node(r, rule, r->found.path, true, false)
			       : 0;
	if (rule->glob_at >= 0)
		TRY(resolve_pattern(r, rule));
	/* A pattern is also taken as it stands, since real names hold brackets too. */
	return resolve_path(r, rule, rule->path, false);
}

const char *resolver_planted_link(const struct resolver *r, const struct strv *links)
{
	for (size_t i = 0; i < links->count; i++)
		if (paths_closest(&r->write_paths, links->items[i]))
			return links->items[i];
	return NULL;
}

/* A run under another policy may have had the workspace to write in. */
static const char *link_in_workspace(const struct resolver *r, const struct grant *grant)
{
	if (grant->rule->source > FROM_APPROVAL && grant->rule->source != FROM_MOUNT &&
	    !rule_is_cache(grant->rule))
		return NULL;
	for (size_t i = 0; i < grant->links.count; i++)
		if (path_within(grant->links.items[i], r->tree->workspace))
			return grant->links.items[i];
	return NULL;
}

static int accept_grants(struct resolver *r)
{
	for (size_t i = 0; i < r->grant_count; i++)
		if (r->grants[i].rule->kind == RULE_WRITE && !r->grants[i].missing)
			TRY(resolver_allocated(r, strv_add(&r->write_paths, r->grants[i].path)));
	strv_sort_unique(&r->write_paths);
	for (size_t i = 0; i < r->grant_count; i++) {
		struct grant *grant = &r->grants[i];
		const struct rule *rule = grant->rule;
		const struct node lift = {.lifts = LIFTS_HIDING |
						   (rule->kind == RULE_WRITE ? LIFTS_GUARD : 0)};

		grant->planted = resolver_planted_link(
			r, rule->source == FROM_WORKSPACE ? &r->workspace_links : &grant->links);
		if (!grant->planted)
			grant->planted = link_in_workspace(r, grant);
		if (grant->planted)
			continue;
		if (!grant->missing || rule->kind == RULE_EXPOSE)
			TRY(resolver_add_node(r, rule, grant->path, !grant->missing,
					      grant->is_dir));
		else if (rule->kind != RULE_SOCKET)
			TRY(resolver_allocated(r, tree_add(r->tree, lift, grant->path, NULL)));
	}
	return 0;
}

/* A grant that was left out is only missed if nothing else allows the place that it leads to. */
static int report_planted(struct resolver *r)
{
	const char *link = resolver_planted_link(r, &r->workspace_links);

	if (link && !tree_find(r->tree, r->tree->workspace)->writable)
		return error_set(
			r->err, SBX_EPOLICY,
			"workspace: %s is a link that a command could have planted, and it "
			"leads out of the writable paths; name %s instead",
			link, r->tree->workspace);
	for (size_t i = 0; i < r->grant_count; i++) {
		const struct grant *grant = &r->grants[i];
		const struct node *node = tree_find(r->tree, grant->path);
		enum rule_kind kind = grant->rule->kind;

		if (grant->planted && !grant->missing && !(kind == RULE_READ && node->readable) &&
		    !(kind == RULE_WRITE && node->writable))
			TRY(resolver_complain(
				r, grant->rule, false,
				"skipped: it leads through a link in a writable path: ",
				grant->planted));
	}
	return 0;
}

/* Needs the evaluated built-in rules. Sets *made if the file system changed. */
static int finish_grant(struct resolver *r, const struct grant *grant, bool *made)
{
	const struct rule *rule = grant->rule;
	const struct node *node = tree_find(r->tree, grant->path);

	if (rule->kind == RULE_EXPOSE || grant->missing)
		return 0;
	if (grant->create && node->writable && r->purpose == TREE_LAUNCH) {
		if (!folder_make(grant->path, 0777))
			return resolver_complain(r, rule, true,
						 "cannot create it: ", strerror(errno));
		*made = true;
	}
	return resolver_allocated(
		r, rule->source == FROM_MOUNT ||
			   strv_add_all(&r->tree->grant_links, strv_items(&grant->links)));
}

static int resolve_workspace(struct resolver *r)
{
	int cause = resolver_follow(r, "/", r->plan->workspace, &r->workspace_links);

	if (!cause)
		cause = r->found.error;
	if (!cause && !S_ISDIR(r->found.st.st_mode))
		cause = ENOTDIR;
	errno = cause;
	if (cause && cause != ENOMEM)
		return error_errno(r->err, SBX_EPOLICY, "workspace: %s", r->plan->workspace);
	r->tree->workspace = cause ? NULL : strdup(r->found.path);
	if (!r->tree->workspace ||
	    !strv_add_all(&r->tree->links, strv_items(&r->workspace_links)) ||
	    !strv_add_all(&r->tree->grant_links, strv_items(&r->workspace_links)))
		return error_nomem(r->err);
	return resolver_add_node(r, NULL, "/", true, true);
}

static int resolve_all(struct resolver *r, bool *made)
{
	const struct strv *words = &r->plan->rule;
	struct rule_tree *tree = r->tree;

	TRY(resolve_workspace(r));
	tree->rules = calloc(words->count + resolve_builtin_room(), sizeof(*tree->rules));
	if (!tree->rules)
		return error_nomem(r->err);
	for (; tree->rule_count < words->count; tree->rule_count++) {
		if (!rule_parse(words->items[tree->rule_count], &tree->rules[tree->rule_count]))
			return error_set(r->err, SBX_EHELPER, "the plan holds a malformed rule");
		TRY(resolve_rule(r, &tree->rules[tree->rule_count]));
	}
	TRY(accept_grants(r));
	tree_evaluate(tree);
	TRY(report_planted(r));
	TRY(resolve_git(r));
	TRY(resolve_builtin(r));
	tree_evaluate(tree);
	for (size_t i = 0; i < r->grant_count; i++)
		TRY(finish_grant(r, &r->grants[i], made));
	if (*made)
		return 0;
	TRY(resolver_allocated(r, strv_drop_repeats(&tree->grant_links)));
	TRY(resolve_devices(r));
	if (r->plan->native_mounts)
		TRY(resolve_mounts(r));
	TRY(resolve_missing(r, made));
	return resolve_names(r);
}

int tree_resolve(const struct access_plan *plan, enum tree_purpose purpose, struct rule_tree *tree,
		 struct strv *warnings, sbx_error **err)
{
	struct resolver r = {
		.plan = plan, .purpose = purpose, .tree = tree, .warnings = warnings, .err = err};
	bool made = false;

	*tree = (struct rule_tree){.plan = plan};
	int rc = resolve_all(&r, &made);
	rc = resource_error_report(rc, r.resource_error, "cannot follow the policy's paths", err);
	for (size_t i = 0; i < r.grant_count; i++) {
		free(r.grants[i].path);
		strv_clear(&r.grants[i].links);
	}
	for (size_t i = 0; i < ARRAY_SIZE(r.known); i++)
		free(r.known[i].path);
	free(r.grants);
	strv_clear(&r.write_paths);
	strv_clear(&r.workspace_links);
	if (rc == 0 && warnings && !strv_drop_repeats(warnings))
		rc = error_nomem(err);
	if (rc == 0 && !made)
		return 0;
	/* Half a tree cannot be searched. And a new folder may be one that another rule names. */
	const int cause = errno;

	tree_clear(tree);
	errno = cause;
	return rc < 0 ? rc : tree_resolve(plan, TREE_INSPECT, tree, warnings, err);
}
