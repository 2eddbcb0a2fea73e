/* tree_resolve(): following each rule to the place that it means today. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "access/pattern.h"
#include "access/resolver.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resolve.h"
#include "util/resource_error.h"

int resolver_complain(struct resolver *b, const struct rule *rule, bool fatal, const char *what,
		      const char *detail)
{
	struct buf text = {0};
	int rc = 0;

	rule_describe(b->plan, rule, &text);
	buf_addf(&text, ": %s%s", what, detail);
	if (text.failed || (!fatal && b->warnings && !strv_add(b->warnings, text.data)))
		rc = error_nomem(b->err);
	else if (fatal)
		rc = error_set(b->err, SBX_EPOLICY, "%s", text.data);
	buf_clear(&text);
	return rc;
}

int resolver_add_node(struct resolver *b, const struct rule *rule, const char *path,
		      struct node node)
{
	struct rule_tree *tree = b->tree;
	struct node *nodes = array_grow(tree->nodes, tree->count, sizeof(*nodes));

	if (nodes)
		tree->nodes = nodes;
	node.path = nodes ? strdup(path) : NULL;
	if (!node.path)
		return error_nomem(b->err);
	if (rule)
		node.rules[rule->kind] = rule;
	nodes[tree->count++] = node;
	return 0;
}

static struct known_place *slot_of(struct resolver *b, const char *path)
{
	size_t hash = 0;

	while (*path)
		hash = hash * 31 + (unsigned char)*path++;
	return &b->known[hash % ARRAY_SIZE(b->known)];
}

bool resolve_saw_missing(struct resolver *b, const char *path)
{
	const struct known_place *known = slot_of(b, path);

	return known->is_missing && strings_equal(known->path, path);
}

/* Of a folder that it has seen before, it gives only the type. */
static int look(void *resolver, const char *path, struct stat *st, char *target)
{
	struct known_place *known = slot_of(resolver, path);
	int cause;

	if (strings_equal(known->path, path)) {
		*st = (struct stat){.st_mode = S_IFDIR};
		return known->is_missing ? ENOENT : 0;
	}
	cause = resolve_look_at(AT_FDCWD, path, st, target);
	if (cause ? cause == ENOENT : S_ISDIR(st->st_mode)) {
		free(known->path);
		*known = (struct known_place){strdup(path), cause == ENOENT};
	}
	return cause;
}

int resolver_follow(struct resolver *b, const char *base, const char *path, struct strv *links)
{
	const struct resolve_options options = {.links = links, .look = look, .context = b};

	return resource_error_save(&b->resource_error, resolve(base, path, &options, &b->found));
}

static bool find_link(struct resolver *b, const char *base, const char *path, struct resolved *link)
{
	const struct resolve_options options = {.keep_last_link = true};

	return !resource_error_save(&b->resource_error, resolve(base, path, &options, link)) &&
	       !link->missing && S_ISLNK(link->st.st_mode);
}

bool resolver_find_link(struct resolver *b, const char *base, const char *path)
{
	return find_link(b, base, path, &b->found);
}

/* An editor that saves by rename turns a link into a file, which the rule must cover as well. */
static int reserve_link_name(struct resolver *b, const struct rule *rule, const char *base,
			     const char *path)
{
	struct resolved link;

	return find_link(b, base, path, &link)
		       ? resolver_add_node(b, rule, link.path, (struct node){0})
		       : 0;
}

int resolver_restrict_path(struct resolver *b, const struct rule *rule, const char *base,
			   const char *path, bool is_match)
{
	struct resolved *found = &b->found;
	const struct resolve_options options = {
		.links = &b->tree->links, .list_left = true, .look = look, .context = b};
	const size_t links_before = b->tree->links.count;
	int cause = resolve(base, path, &options, found), rc;

	if (cause == ENOMEM)
		return error_nomem(b->err);
	if (b->plan->broker && rule->source != FROM_GIT && b->tree->links.count > links_before &&
	    (rc = reserve_link_name(b, rule, base, path)) < 0)
		return rc;
	/* Links that go round in a circle lead nowhere, and being pinned they never will. */
	if (cause == ELOOP)
		return 0;
	if (cause)
		return resolver_complain(b, rule, true, strerror(cause), "");
	if (found->detour && rule->source != FROM_GIT)
		return resolver_complain(b, rule, true,
					 "\"..\" follows a folder that does not exist", "");
	/* Its owner could open up a folder that hides the path, so the rule takes the folder. */
	if (found->error == EACCES) {
		found->path[found->known] = '\0';
		found->missing = 0;
	} else if (found->error && found->error != ENOENT && found->error != ENOTDIR) {
		return resolver_complain(b, rule, true, strerror(found->error), "");
	}
	return resolver_add_node(b, rule, found->path,
				 (struct node){.exists = !found->missing,
					       .is_dir = S_ISDIR(found->st.st_mode),
					       .matched_by = is_match ? rule : NULL});
}

static int hide_program(struct resolver *b, const struct rule *rule)
{
	if (!program_identify(b->tree->workspace, rule->path, &b->found, &b->resource_error))
		return 0;
	return resolver_add_node(b, rule, b->found.path, (struct node){.exists = true});
}

static bool is_made_at_launch(const struct resolver *b, const struct rule *rule, const char *path)
{
	/* The supervisor makes this one first, and goes on without it if it cannot. */
	if (rule->source == FROM_CACHE)
		return b->plan->cache && b->purpose != TREE_LAUNCH;
	return rule->kind == RULE_WRITE && path[strlen(path) - 1] == '/' &&
	       (rule->source <= FROM_APPROVAL || rule->source == FROM_SHARED_CACHE);
}

static int offer_grant(struct resolver *b, const struct rule *rule, const char *path)
{
	struct grant *grant = array_grow(b->grants, b->grant_count, sizeof(*grant));
	int cause;

	if (!grant)
		return error_nomem(b->err);
	b->grants = grant;
	grant += b->grant_count;
	*grant = (struct grant){.rule = rule};
	cause = resolver_follow(b, b->tree->workspace, path, &grant->links);
	grant->create = !cause && b->found.error == ENOENT && is_made_at_launch(b, rule, path);
	if (!cause && !grant->create)
		cause = b->found.error;
	grant->missing = cause == ENOENT && rule->source <= FROM_APPROVAL;
	if (cause && !grant->missing) {
		strv_clear(&grant->links);
		if (cause == ENOMEM)
			return error_nomem(b->err);
		return rule->source <= FROM_APPROVAL
			       ? resolver_complain(b, rule, false, "skipped: ", strerror(cause))
			       : 0;
	}
	b->grant_count++;
	grant->is_dir = !grant->missing && S_ISDIR(b->found.st.st_mode);
	grant->path = strdup(b->found.path);
	return grant->path ? 0 : error_nomem(b->err);
}

static bool restricts(const struct rule *rule)
{
	return rule->kind == RULE_PROTECT || rule->kind == RULE_DENY;
}

static int resolve_pattern(struct resolver *b, const struct rule *rule)
{
	char *fixed = strndup(rule->path, (size_t)rule->glob_at);
	char *dir = fixed ? path_join(b->tree->workspace, fixed) : NULL;
	struct strv matches = {0};
	int rc = 0;

	/* resolver_restrict_path() reports a folder that cannot be followed. */
	if (!dir || (restricts(rule) && resolver_follow(b, "/", dir, NULL) == 0 &&
		     !pattern_add(b->tree, rule, b->found.path)))
		rc = error_nomem(b->err);
	else if (b->purpose >= TREE_INSPECT &&
		 !glob_expand(dir, rule->path + rule->glob_at, &matches))
		rc = resolver_complain(b, rule, true, "cannot search: ", strerror(errno));
	for (size_t i = 0; rc == 0 && i < matches.count; i++)
		rc = restricts(rule) ? resolver_restrict_path(b, rule, "/", matches.items[i], true)
				     : offer_grant(b, rule, matches.items[i]);
	strv_clear(&matches);
	free(dir);
	free(fixed);
	return rc;
}

static int resolve_rule(struct resolver *b, const struct rule *rule)
{
	int rc = 0;

	if (rule->source == FROM_SELF && b->purpose == TREE_GLANCE && !b->plan->mount.count)
		return 0;
	if (rule->source == FROM_COMMANDS)
		return hide_program(b, rule);
	if (rule->glob_at >= 0)
		rc = resolve_pattern(b, rule);
	if (rc < 0)
		return rc;
	/* A pattern is also taken as it stands, since real names hold brackets too. */
	if (restricts(rule))
		return resolver_restrict_path(b, rule, b->tree->workspace, rule->path, false);
	return offer_grant(b, rule, rule->path);
}

const char *resolver_planted_link(const struct resolver *b, const struct strv *links)
{
	for (size_t i = 0; i < links->count; i++)
		if (paths_closest(&b->write_paths, links->items[i]))
			return links->items[i];
	return NULL;
}

/* A run under another policy may have had the workspace to write in. */
static const char *link_in_workspace(const struct resolver *b, const struct grant *grant)
{
	if (grant->rule->source > FROM_APPROVAL && grant->rule->source != FROM_MOUNT &&
	    grant->rule->source != FROM_CACHE && grant->rule->source != FROM_SHARED_CACHE)
		return NULL;
	for (size_t i = 0; i < grant->links.count; i++)
		if (path_within(grant->links.items[i], b->tree->workspace))
			return grant->links.items[i];
	return NULL;
}

static int accept_grant(struct resolver *b, const struct grant *grant)
{
	const enum rule_kind kind = grant->rule->kind;

	if (!grant->missing || kind == RULE_EXPOSE)
		return resolver_add_node(
			b, grant->rule, grant->path,
			(struct node){.exists = !grant->missing, .is_dir = grant->is_dir});
	if (kind == RULE_SOCKET)
		return 0;
	return resolver_add_node(
		b, NULL, grant->path,
		(struct node){.lifts = LIFTS_HIDING | (kind == RULE_WRITE ? LIFTS_GUARD : 0)});
}

static int accept_grants(struct resolver *b)
{
	int rc = 0;

	for (size_t i = 0; i < b->grant_count; i++)
		if (b->grants[i].rule->kind == RULE_WRITE && !b->grants[i].missing &&
		    !strv_add(&b->write_paths, b->grants[i].path))
			return error_nomem(b->err);
	strv_sort_unique(&b->write_paths);
	for (size_t i = 0; rc == 0 && i < b->grant_count; i++) {
		struct grant *grant = &b->grants[i];

		grant->planted = resolver_planted_link(b, grant->rule->source == FROM_WORKSPACE
								  ? &b->workspace_links
								  : &grant->links);
		if (!grant->planted)
			grant->planted = link_in_workspace(b, grant);
		if (!grant->planted)
			rc = accept_grant(b, grant);
	}
	return rc;
}

/* A grant that was left out is only missed if nothing else allows the place that it leads to. */
static int report_planted(struct resolver *b)
{
	const char *link = resolver_planted_link(b, &b->workspace_links);
	int rc = 0;

	if (link && !tree_find(b->tree, b->tree->workspace)->writable)
		return error_set(
			b->err, SBX_EPOLICY,
			"workspace: %s is a link that a command could have planted, and it "
			"leads out of the writable paths; name %s instead",
			link, b->tree->workspace);
	for (size_t i = 0; rc == 0 && i < b->grant_count; i++) {
		const struct grant *grant = &b->grants[i];
		const struct node *node = tree_find(b->tree, grant->path);
		enum rule_kind kind = grant->rule->kind;

		if (grant->planted && !grant->missing && !(kind == RULE_READ && node->readable) &&
		    !(kind == RULE_WRITE && node->writable))
			rc = resolver_complain(
				b, grant->rule, false,
				"skipped: it leads through a link in a writable path: ",
				grant->planted);
	}
	return rc;
}

static int report_missing(struct resolver *b)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < b->grant_count; i++) {
		const struct grant *grant = &b->grants[i];
		const struct node *node = tree_find(b->tree, grant->path);
		const bool has_lifted = node->writable && (node->unguarded || node->exposed);

		if (grant->missing && grant->rule->kind != RULE_EXPOSE && !has_lifted)
			rc = resolver_complain(b, grant->rule, false,
					       "skipped: ", strerror(ENOENT));
	}
	return rc;
}

static bool note_grant_links(struct resolver *b)
{
	bool ok = strv_add_all(&b->tree->grant_links, strv_items(&b->workspace_links));

	for (size_t i = 0; ok && i < b->grant_count; i++)
		if (b->grants[i].rule->source != FROM_MOUNT && !b->grants[i].missing &&
		    b->grants[i].rule->kind != RULE_EXPOSE)
			ok = strv_add_all(&b->tree->grant_links, strv_items(&b->grants[i].links));
	return ok && strv_drop_repeats(&b->tree->grant_links);
}

/* Goes by descriptor, so that a link which appears meanwhile cannot lead it elsewhere. */
static bool make_folders(const char *path)
{
#ifdef O_PATH
	const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
#else
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
#endif
	char names[PATH_MAX], *rest;
	int dir = open("/", flags);
	bool ok;

	snprintf(names, sizeof(names), "%s", path);
	for (char *name = strtok_r(names, "/", &rest); name && dir >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		int next = openat(dir, name, flags);

		if (next < 0 && errno == ENOENT &&
		    (mkdirat(dir, name, 0777) == 0 || errno == EEXIST))
			next = openat(dir, name, flags);
		fd_close(&dir);
		dir = next;
	}
	ok = dir >= 0;
	fd_close(&dir);
	return ok;
}

/* Sets *made if the file system changed. */
static int create_missing(struct resolver *b, bool *made)
{
	for (size_t i = 0; i < b->grant_count; i++) {
		const struct grant *grant = &b->grants[i];

		if (!grant->create || !tree_find(b->tree, grant->path)->writable)
			continue;
		if (!make_folders(grant->path))
			return resolver_complain(b, grant->rule, true,
						 "cannot create it: ", strerror(errno));
		*made = true;
	}
	return 0;
}

static int resolve_workspace(struct resolver *b)
{
	int cause = resolver_follow(b, "/", b->plan->workspace, &b->workspace_links);

	if (!cause)
		cause = b->found.error;
	if (!cause && !S_ISDIR(b->found.st.st_mode))
		cause = ENOTDIR;
	errno = cause;
	if (cause && cause != ENOMEM)
		return error_errno(b->err, SBX_EPOLICY, "workspace: %s", b->plan->workspace);
	b->tree->workspace = cause ? NULL : strdup(b->found.path);
	if (!b->tree->workspace || !strv_add_all(&b->tree->links, strv_items(&b->workspace_links)))
		return error_nomem(b->err);
	return resolver_add_node(b, NULL, "/", (struct node){.exists = true, .is_dir = true});
}

static int resolve_all(struct resolver *b, bool *made)
{
	const struct strv *words = &b->plan->rule;
	struct rule_tree *tree = b->tree;
	int rc = resolve_workspace(b);

	if (rc < 0)
		return rc;
	tree->rules = calloc(words->count + resolve_builtin_room(), sizeof(*tree->rules));
	if (!tree->rules)
		return error_nomem(b->err);
	for (; rc == 0 && tree->rule_count < words->count; tree->rule_count++)
		rc = rule_parse(words->items[tree->rule_count], &tree->rules[tree->rule_count])
			     ? resolve_rule(b, &tree->rules[tree->rule_count])
			     : error_set(b->err, SBX_EHELPER, "the plan holds a malformed rule");
	if (rc < 0 || (rc = accept_grants(b)) < 0)
		return rc;
	tree_evaluate(tree);
	if ((rc = report_planted(b)) < 0 || (rc = resolve_git(b)) < 0 ||
	    (rc = resolve_builtin(b)) < 0)
		return rc;
	tree_evaluate(tree);
	if ((rc = report_missing(b)) < 0)
		return rc;
	if (b->purpose == TREE_LAUNCH && ((rc = create_missing(b, made)) < 0 || *made))
		return rc;
	if (!note_grant_links(b))
		return error_nomem(b->err);
	if ((rc = resolve_devices(b)) < 0 ||
	    (b->plan->native_mounts && (rc = resolve_mounts(b)) < 0))
		return rc;
	return resolve_names(b);
}

int tree_resolve(const struct access_plan *plan, enum tree_purpose purpose, struct rule_tree *tree,
		 struct strv *warnings, sbx_error **err)
{
	struct resolver b = {
		.plan = plan, .purpose = purpose, .tree = tree, .warnings = warnings, .err = err};
	bool made = false;
	int rc;

	*tree = (struct rule_tree){.plan = plan};
	rc = resolve_all(&b, &made);
	rc = resource_error_report(rc, b.resource_error, "cannot follow the policy's paths", err);
	for (size_t i = 0; i < b.grant_count; i++) {
		free(b.grants[i].path);
		strv_clear(&b.grants[i].links);
	}
	for (size_t i = 0; i < ARRAY_SIZE(b.known); i++)
		free(b.known[i].path);
	free(b.grants);
	strv_clear(&b.write_paths);
	strv_clear(&b.workspace_links);
	if (rc == 0 && warnings && !strv_drop_repeats(warnings))
		rc = error_nomem(err);
	if (rc < 0 || !made)
		return rc;
	/* A new folder may be one that another rule names, or matches. */
	tree_clear(tree);
	return tree_resolve(plan, TREE_INSPECT, tree, warnings, err);
}
