#include "access/tree.h"

#include <limits.h>
#include <stdlib.h>

#include "util/array.h"
#include "util/path.h"

static int by_path(const void *a, const void *b)
{
	return path_compare(((const struct node *)a)->path, ((const struct node *)b)->path);
}

static bool is_approval(const struct rule *rule)
{
	return rule && (rule->source == FROM_APPROVAL || rule->source == FROM_APPROVED_SYSTEM);
}

static int rank(const struct rule *rule)
{
	return is_approval(rule) ? RULE_SOURCES : (int)rule->source;
}

bool tree_is_denied_secret(const struct rule *hidden_by)
{
	return hidden_by && hidden_by->source == FROM_SECRETS;
}

bool tree_is_denied(const struct node *node)
{
	return node->stated.denied || tree_is_denied_secret(node->hidden_by);
}

static const struct rule *stricter(const struct rule *a, const struct rule *b)
{
	return !a || (b && b->kind > a->kind) ? b : a;
}

static void merge(struct node *into, struct node *from)
{
	/* Of two rules of a kind, keep the one that the user wrote: it decides on grants. */
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (from->rules[kind] &&
		    (!into->rules[kind] || rank(from->rules[kind]) < rank(into->rules[kind])))
			into->rules[kind] = from->rules[kind];
	into->exists |= from->exists;
	into->is_dir |= from->is_dir;
	into->lifts |= from->lifts;
	into->matched_by = stricter(into->matched_by, from->matched_by);
	into->is_repository |= from->is_repository;
	into->is_scratch |= from->is_scratch;
	/* A mount from elsewhere lies on top of the path's own file. */
	if (from->source && (!into->source || strcmp(into->source, into->path) == 0)) {
		free(into->source);
		into->source = from->source;
	} else {
		free(from->source);
	}
	free(from->path);
}

static bool is_own_file(const struct rule *rule)
{
	return rule && rule->source == FROM_SELF;
}

static bool is_stated(const struct rule *rule)
{
	return rule &&
	       (rule->source == FROM_POLICY || rule->source == FROM_BRACES || is_own_file(rule));
}

static bool is_stated_protect(const struct rule *rule)
{
	return is_stated(rule) && rule->kind == RULE_PROTECT;
}

bool tree_keep_restrictions(const struct rule_tree *tree, struct access_plan *plan)
{
	for (size_t i = 0; tree->links.count && i < tree->count; i++) {
		const struct node *node = &tree->nodes[i];
		const struct rule *rule =
			node->rules[is_stated(node->rules[RULE_DENY]) ? RULE_DENY : RULE_PROTECT];

		if (is_stated(rule) && (rule->glob_at < 0 || node->exists) &&
		    !rule_add(plan,
			      &(struct rule){rule->kind, rule->source, rule->line, -1, node->path}))
			return false;
	}
	return strv_drop_repeats(&plan->rule);
}

static void apply_stated(const struct access_plan *plan, struct node *node,
			 const struct node *parent)
{
	const struct rule *const *rules = node->rules;
	struct stated *stated = &node->stated;

	/* The policy may open a place inside a denied one, but no approval can. */
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (tree_is_denied(parent) && is_approval(rules[kind]))
			node->rules[kind] = NULL;
	/* The same goes for a protected one, once the sandbox has started. */
	if (plan->grantable && is_approval(rules[RULE_WRITE]) &&
	    is_stated_protect(stated->write_by))
		node->rules[RULE_WRITE] = NULL;
	/* No cache is opened inside what the policy denies or protects. */
	if (rule_is_cache(rules[RULE_WRITE]) && parent->stated.write_by && !parent->stated.writable)
		node->rules[RULE_WRITE] = NULL;
	if (rules[RULE_SOCKET] && !stated->denied)
		node->socket_by = rules[RULE_SOCKET];
	if (rules[RULE_READ] || rules[RULE_WRITE]) {
		stated->readable = true;
		stated->read_by = rules[RULE_READ] ? rules[RULE_READ] : rules[RULE_WRITE];
		stated->denied = false;
	}
	if (rules[RULE_WRITE] && !parent->matched_by) {
		/* A temporary folder takes nothing away from a writable path that it lies in. */
		const bool is_tmp = rules[RULE_WRITE]->source == FROM_TMP;

		node->tmp = is_tmp && (!stated->writable || parent->tmp) ? node : NULL;
		stated->writable = true;
		stated->write_by = rules[RULE_WRITE];
	}
	if (rules[RULE_PROTECT] && !stated->denied) {
		stated->writable = false;
		stated->write_by = rules[RULE_PROTECT];
	}
	if (rules[RULE_DENY]) {
		*stated = (struct stated){
			.denied = true, .read_by = rules[RULE_DENY], .write_by = rules[RULE_DENY]};
		node->socket_by = NULL;
	}
	/* Whoever reaches a live sandbox's socket can run commands there, and widen it. */
	if (is_own_file(stated->write_by))
		node->socket_by = NULL;
}

/* A grant on or inside a built-in path wins. Under deny: :secrets, only one inside it does. */
static void apply_hiding(struct node *node)
{
	const struct rule *const *rules = node->rules;
	const struct rule *expose = rules[RULE_EXPOSE];
	const bool granted = rules[RULE_READ] || rules[RULE_WRITE];
	const bool is_inside = node->hidden_by;

	if (!is_inside)
		node->hidden_by = stricter(rules[RULE_HIDE], rules[RULE_REDACT]);
	node->exposed |= expose && expose->source != FROM_BUILTIN;
	if (tree_is_denied_secret(node->hidden_by)) {
		if (is_inside && granted)
			node->hidden_by = NULL;
	} else if (node->hidden_by) {
		node->exposed |= granted || (node->lifts & LIFTS_HIDING);
		if (node->exposed)
			node->hidden_by = NULL;
	}
	if (expose && expose->source == FROM_BUILTIN)
		node->hidden_by = NULL;
}

static void apply_guard(struct node *node)
{
	if (!node->guarded_by)
		node->guarded_by = node->rules[RULE_GUARD];
	node->unguarded |=
		node->guarded_by && (node->rules[RULE_WRITE] || (node->lifts & LIFTS_GUARD));
	if (node->unguarded)
		node->guarded_by = NULL;
}

static void combine(struct node *node)
{
	const struct stated *stated = &node->stated;
	const bool hidden = node->hidden_by && stated->readable;
	const struct rule *closed_by = stricter(node->guarded_by, node->hidden_by);

	/* The grant for a guard opens a secret too, and not the other way round. */
	if (node->guarded_by && !tree_is_denied_secret(node->hidden_by))
		closed_by = node->guarded_by;
	node->readable = stated->readable && !hidden;
	node->denied = stated->denied || hidden;
	node->read_by = hidden ? node->hidden_by : stated->read_by;
	node->writable = stated->writable && !closed_by;
	node->write_by = stated->writable && closed_by ? closed_by : stated->write_by;
	if (hidden && !(node->rules[RULE_SOCKET] && !tree_is_denied_secret(node->hidden_by)))
		node->socket_by = NULL;
}

static void evaluate_node(const struct access_plan *plan, struct node *node)
{
	static const struct node nothing = {0};
	const struct node *parent = node->parent ? node->parent : &nothing;

	node->stated = parent->stated;
	node->socket_by = parent->socket_by;
	node->tmp = parent->tmp;
	node->exposed = parent->exposed;
	node->unguarded = parent->unguarded;
	node->hidden_by = parent->hidden_by;
	node->guarded_by = parent->guarded_by;
	node->repository = node->is_repository ? node : parent->repository;
	node->cover = node->source || node->is_scratch ? node : parent->cover;
	node->matched_by = stricter(node->matched_by, parent->matched_by);
	if (!parent->matched_by || parent->matched_by->kind != RULE_DENY)
		apply_stated(plan, node, parent);
	apply_hiding(node);
	apply_guard(node);
	combine(node);
}

bool tree_add(struct rule_tree *tree, struct node node, const char *path, const char *source)
{
	struct node *nodes = array_grow(tree->nodes, tree->count, sizeof(node));

	if (!nodes)
		return false;
	tree->nodes = nodes;
	node.path = strdup(path);
	node.source = source ? strdup(source) : NULL;
	nodes[tree->count++] = node;
	return node.path && (node.source || !source);
}

void tree_evaluate(struct rule_tree *tree)
{
	size_t kept = 1;

	qsort(tree->nodes, tree->count, sizeof(*tree->nodes), by_path);
	for (size_t i = 1; i < tree->count; i++) {
		if (by_path(&tree->nodes[kept - 1], &tree->nodes[i]) == 0)
			merge(&tree->nodes[kept - 1], &tree->nodes[i]);
		else
			tree->nodes[kept++] = tree->nodes[i];
	}
	tree->count = kept;
	for (size_t i = 0; i < tree->count; i++) {
		struct node *node = &tree->nodes[i];

		node->parent = i ? node - 1 : NULL;
		while (node->parent && !path_within(node->path, node->parent->path))
			node->parent = node->parent->parent;
		evaluate_node(tree->plan, node);
	}
}

static const struct node *last_up_to(const struct rule_tree *tree, const char *path)
{
	size_t low = 0, high = tree->count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (path_compare(tree->nodes[middle].path, path) <= 0)
			low = middle;
		else
			high = middle;
	}
	return &tree->nodes[low];
}

const struct node *tree_find(const struct rule_tree *tree, const char *path)
{
	const struct node *node = last_up_to(tree, path);

	while (node->parent && !path_within(path, node->path))
		node = node->parent;
	return node;
}

const struct node *tree_file_grant(const struct rule_tree *tree, const char *path)
{
	const struct node *node = tree_find(tree, path);

	return node->by_name && strcmp(node->path, path) == 0 ? node : NULL;
}

bool tree_movable(const struct rule_tree *tree, const char *path)
{
	char folder[PATH_MAX];

	return path_parent(path, folder) && tree_find(tree, folder)->writable;
}

const struct node *tree_next(const struct rule_tree *tree, const char *path,
			     const struct node *node)
{
	const struct node *from = node ? node : last_up_to(tree, path);

	node = from + (node || path_compare(from->path, path) < 0);
	return node < tree->nodes + tree->count && path_within(node->path, path) ? node : NULL;
}

bool tree_to_host(const struct rule_tree *tree, const char *path, char *host)
{
	const struct node *cover = tree_find(tree, path)->cover;

	return cover && cover->source ? path_rebase(path, cover->path, cover->source, host)
				      : path_join_into(host, "/", path);
}

bool tree_replaces(const struct rule_tree *tree, const char *path)
{
	const struct node *cover = tree_find(tree, path)->cover;

	return cover && cover->parent &&
	       !(cover->source && strcmp(cover->source, cover->path) == 0);
}

bool tree_judges_names(const struct access_plan *plan)
{
	return plan->broker || plan->traits & TRAIT_MATCHES_NAMES;
}

bool tree_has_device(const struct rule_tree *tree, const char *path)
{
	for (size_t i = 0; i < tree->devices.count; i++)
		if (path_within(path, tree->devices.items[i]))
			return true;
	return false;
}

static bool is_pinned(const struct node *node)
{
	return node->rules[RULE_SOCKET] || node->is_repository || node->cover == node ||
	       (!node->writable && node->exists);
}

bool tree_list_held(struct rule_tree *tree)
{
	char host[PATH_MAX];
	bool ok = strv_add(&tree->held, tree->workspace);

	for (size_t i = 0; ok && i < tree->links.count; i++)
		ok = tree_to_host(tree, tree->links.items[i], host) && strv_add(&tree->held, host);
	for (const struct node *node = tree->nodes + 1; ok && node < tree->nodes + tree->count;
	     node++) {
		const struct node *under = node->parent->cover;

		if (is_pinned(node) && under && under->source)
			ok = path_rebase(node->path, under->path, under->source, host) &&
			     strv_add(&tree->held, host);
		else if (is_pinned(node) && !under)
			ok = strv_add(&tree->held, node->path);
	}
	strv_sort_unique(&tree->held);
	return ok;
}

bool tree_pins(const struct rule_tree *tree, const char *path)
{
	char host[PATH_MAX];

	for (const struct node *node = NULL; (node = tree_next(tree, path, node));)
		if (is_pinned(node))
			return true;
	if (tree->held.count &&
	    (!tree_to_host(tree, path, host) || paths_any_within(&tree->held, host)))
		return true;
	for (size_t i = 0; i < tree->links.count; i++)
		if (path_within(tree->links.items[i], path))
			return true;
	return path_within(tree->workspace, path);
}

const struct node *tree_existing_parent(const struct node *node)
{
	do
		node = node->parent;
	while (!node->exists);
	return node;
}

bool tree_in_dev_or_proc(const char *path)
{
	return path_within(path, "/dev") || path_within(path, "/proc");
}

bool tree_overrides_private(const struct node *node)
{
	/* Only a grant brings the host's own in; a restriction must never show more. */
	for (const struct node *at = node; path_within(at->path, "/dev/shm"); at = at->parent)
		if (at->rules[RULE_READ] || at->rules[RULE_WRITE] || at->rules[RULE_SOCKET])
			return true;
	return node->denied && tree_in_dev_or_proc(node->path);
}

bool tree_opens_below(const struct rule_tree *tree, const char *path)
{
	for (const struct node *node = NULL; (node = tree_next(tree, path, node));)
		if (node->exists && !node->denied)
			return true;
	return false;
}

bool tree_redacts(const struct node *node)
{
	return node->denied && node->read_by->kind == RULE_REDACT && !node->is_dir &&
	       node->read_by == node->rules[RULE_REDACT];
}

static bool equal_rules(const struct rule *a, const struct rule *b)
{
	return a && b ? a->kind == b->kind && a->source == b->source && a->path == b->path : a == b;
}

/* The other fields of a node follow from those compared here, and from its parents. */
static bool equal_nodes(const struct node *a, const struct node *b)
{
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (!equal_rules(a->rules[kind], b->rules[kind]))
			return false;
	return strcmp(a->path, b->path) == 0 && strings_equal(a->source, b->source) &&
	       a->exists == b->exists && a->is_dir == b->is_dir &&
	       equal_rules(a->matched_by, b->matched_by) && a->reserved == b->reserved &&
	       a->is_repository == b->is_repository && a->is_scratch == b->is_scratch &&
	       a->readable == b->readable && a->writable == b->writable && a->denied == b->denied;
}

bool tree_equal(const struct rule_tree *a, const struct rule_tree *b)
{
	bool equal = a->count == b->count && a->by_name == b->by_name &&
		     a->pattern_count == b->pattern_count &&
		     a->exclusions_stamp == b->exclusions_stamp &&
		     strcmp(a->workspace, b->workspace) == 0 && strv_equal(&a->links, &b->links) &&
		     strv_equal(&a->grant_links, &b->grant_links) &&
		     strv_equal(&a->held, &b->held) && strv_equal(&a->absent, &b->absent) &&
		     strv_equal(&a->devices, &b->devices);

	for (size_t i = 0; equal && i < a->count; i++)
		equal = equal_nodes(&a->nodes[i], &b->nodes[i]);
	for (size_t i = 0; equal && i < a->pattern_count; i++)
		equal = strcmp(a->patterns[i].glob, b->patterns[i].glob) == 0;
	return equal;
}

void tree_clear(struct rule_tree *tree)
{
	for (size_t i = 0; i < tree->count; i++) {
		free(tree->nodes[i].path);
		free(tree->nodes[i].source);
	}
	for (size_t i = 0; i < tree->pattern_count; i++) {
		free(tree->patterns[i].base);
		free(tree->patterns[i].glob);
	}
	free(tree->patterns);
	free(tree->nodes);
	free(tree->rules);
	free(tree->workspace);
	strv_clear(&tree->links);
	strv_clear(&tree->grant_links);
	strv_clear(&tree->absent);
	strv_clear(&tree->held);
	strv_clear(&tree->exclusions);
	strv_clear(&tree->reowned);
	strv_clear(&tree->devices);
	*tree = (struct rule_tree){0};
}
