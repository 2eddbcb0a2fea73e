#include "plan/view.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

static void merge(struct node *into, struct node *from)
{
	/* Of two rules of a kind, keep the one that the user wrote: it decides on grants. */
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (from->rules[kind] &&
		    (!into->rules[kind] || rank(from->rules[kind]) < rank(into->rules[kind])))
			into->rules[kind] = from->rules[kind];
	into->exists |= from->exists;
	into->is_dir |= from->is_dir;
	into->sealed |= from->sealed;
	into->direct |= from->direct;
	into->is_repository |= from->is_repository;
	into->is_tree |= from->is_tree;
	into->is_scratch |= from->is_scratch;
	/* A mount from elsewhere lies on top of the path's own file. */
	if (from->source && (!into->source || strcmp(into->source, into->path) == 0)) {
		free(into->source);
		into->source = from->source;
	} else {
		free(from->source);
	}
}

static bool is_policy(const struct rule *rule)
{
	return rule && !is_approval(rule);
}

static bool is_listed(const struct node *node)
{
	while (node && !is_policy(node->rules[RULE_READ]) && !is_policy(node->rules[RULE_WRITE]))
		node = node->parent;
	return node;
}

static void work_out(struct node *node)
{
	static const struct node nothing = {0};
	const struct node *parent = node->parent ? node->parent : &nothing;
	const struct rule *const *rules = node->rules;

	node->readable = parent->readable;
	node->writable = parent->writable;
	node->denied = parent->denied;
	node->read_by = parent->read_by;
	node->write_by = parent->write_by;
	node->socket_by = parent->socket_by;
	node->repository = node->is_repository ? node : parent->repository;
	node->tree = node->is_tree ? node : parent->tree;
	node->cover = node->source || node->is_scratch ? node : parent->cover;
	node->sealed |= parent->sealed;
	if (parent->sealed)
		return;
	/* The policy may open a place inside a denied one, but no approval can. */
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (parent->denied && is_approval(rules[kind]))
			node->rules[kind] = NULL;
	if (rules[RULE_SOCKET] && !node->denied)
		node->socket_by = rules[RULE_SOCKET];
	if (rules[RULE_READ] || rules[RULE_WRITE]) {
		node->readable = true;
		node->read_by = rules[RULE_READ] ? rules[RULE_READ] : rules[RULE_WRITE];
		node->denied = false;
	}
	if (rules[RULE_WRITE]) {
		node->writable = true;
		node->write_by = rules[RULE_WRITE];
	}
	/* A stated `protect` means read-only, so it undoes a `deny` above, but not what `read`
	 * omits. */
	if (node->direct && node->denied && node->exists && is_listed(node)) {
		node->readable = true;
		node->read_by = rules[RULE_PROTECT];
		node->denied = false;
	}
	if (rules[RULE_PROTECT] && !node->denied) {
		node->writable = false;
		node->write_by = rules[RULE_PROTECT];
	}
	if (rules[RULE_DENY]) {
		node->readable = node->writable = false;
		node->read_by = node->write_by = rules[RULE_DENY];
		node->socket_by = NULL;
		node->denied = true;
	}
}

/* A few nodes of the host's followed by thousands of sorted mounts is the case that counts. */
static void sort(struct node *nodes, size_t count)
{
	size_t head = count - 1, at = 0, next;
	struct node *first;

	while (head && by_path(&nodes[head - 1], &nodes[head]) <= 0)
		head--;
	first = head ? malloc(head * sizeof(*first)) : NULL;
	if (!first) {
		qsort(nodes, head ? count : 0, sizeof(*nodes), by_path);
		return;
	}
	qsort(memcpy(first, nodes, head * sizeof(*first)), head, sizeof(*first), by_path);
	next = head;
	for (size_t i = 0; i < head;)
		nodes[at++] = next < count && by_path(&nodes[next], &first[i]) < 0 ? nodes[next++]
										   : first[i++];
	free(first);
}

void view_settle(struct view *view)
{
	size_t kept = 1;

	sort(view->nodes, view->count);
	for (size_t i = 1; i < view->count; i++) {
		if (by_path(&view->nodes[kept - 1], &view->nodes[i]) == 0) {
			merge(&view->nodes[kept - 1], &view->nodes[i]);
			free(view->nodes[i].path);
		} else {
			view->nodes[kept++] = view->nodes[i];
		}
	}
	view->count = kept;
	for (size_t i = 0; i < view->count; i++) {
		struct node *node = &view->nodes[i];

		node->parent = i ? node - 1 : NULL;
		while (node->parent && !path_within(node->path, node->parent->path))
			node->parent = node->parent->parent;
		work_out(node);
	}
}

static const struct node *last_up_to(const struct view *view, const char *path)
{
	size_t low = 0, high = view->count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (path_compare(view->nodes[middle].path, path) <= 0)
			low = middle;
		else
			high = middle;
	}
	return &view->nodes[low];
}

const struct node *view_find(const struct view *view, const char *path)
{
	const struct node *node = last_up_to(view, path);

	while (node->parent && !path_within(path, node->path))
		node = node->parent;
	return node;
}

bool view_movable(const struct view *view, const char *path)
{
	char folder[PATH_MAX];

	return path_join_into(folder, "/", path) && path_up(folder) &&
	       view_find(view, folder)->writable;
}

const struct node *view_first_from(const struct view *view, const char *path)
{
	const struct node *node = last_up_to(view, path);

	return node + (path_compare(node->path, path) < 0);
}

bool view_to_host(const struct view *view, const char *path, char *host)
{
	const struct node *cover = view_find(view, path)->cover;

	return cover && cover->source ? path_rebase(path, cover->path, cover->source, host)
				      : path_join_into(host, "/", path);
}

bool view_replaces(const struct view *view, const char *path)
{
	const struct node *cover = view_find(view, path)->cover;

	return cover && cover->parent &&
	       !(cover->source && strcmp(cover->source, cover->path) == 0);
}

bool view_has_device(const struct view *view, const char *path)
{
	for (size_t i = 0; i < view->devices.count; i++)
		if (path_within(path, view->devices.items[i]))
			return true;
	return false;
}

static bool is_pinned(const struct node *node)
{
	return node->rules[RULE_SOCKET] || node->is_repository || node->cover == node ||
	       (!node->writable && node->exists);
}

static int by_text(const void *a, const void *b)
{
	return path_compare(*(char *const *)a, *(char *const *)b);
}

bool view_list_held(struct view *view)
{
	char host[PATH_MAX];
	bool ok = strv_add(&view->held, view->workspace);

	for (size_t i = 0; ok && i < view->links.count; i++)
		ok = view_to_host(view, view->links.items[i], host) && strv_add(&view->held, host);
	for (const struct node *node = view->nodes + 1; ok && node < view->nodes + view->count;
	     node++) {
		const struct node *under = node->parent->cover;

		if (is_pinned(node) && under && under->source)
			ok = path_rebase(node->path, under->path, under->source, host) &&
			     strv_add(&view->held, host);
		else if (is_pinned(node) && !under)
			ok = strv_add(&view->held, node->path);
	}
	if (ok)
		qsort(view->held.items, view->held.count, sizeof(char *), by_text);
	return ok;
}

static int holds_text(const void *key, const void *item)
{
	return path_within(*(char *const *)item, key) ? 0 : path_compare(key, *(char *const *)item);
}

bool view_pins(const struct view *view, const char *path)
{
	char host[PATH_MAX];

	for (const struct node *node = view_first_from(view, path);
	     node < view->nodes + view->count && path_within(node->path, path); node++)
		if (is_pinned(node))
			return true;
	if (view->held.count &&
	    (!view_to_host(view, path, host) ||
	     bsearch(host, view->held.items, view->held.count, sizeof(char *), holds_text)))
		return true;
	for (size_t i = 0; i < view->links.count; i++)
		if (path_within(view->links.items[i], path))
			return true;
	return path_within(view->workspace, path);
}

bool view_reserves_below(const struct view *view, const char *path)
{
	for (const struct node *node = view_first_from(view, path);
	     node < view->nodes + view->count && path_within(node->path, path); node++)
		if (node->reserved)
			return true;
	return false;
}

bool view_overrides_private(const struct node *node)
{
	/* Only a grant brings the host's own in; a restriction must never show more. */
	for (const struct node *at = node; path_within(at->path, "/dev/shm"); at = at->parent)
		if (at->rules[RULE_READ] || at->rules[RULE_WRITE] || at->rules[RULE_SOCKET])
			return true;
	return node->denied &&
	       (path_within(node->path, "/dev") || path_within(node->path, "/proc"));
}

bool view_opens_below(const struct view *view, const char *path)
{
	for (const struct node *node = view_first_from(view, path);
	     node < view->nodes + view->count && path_within(node->path, path); node++)
		if (node->exists && !node->denied)
			return true;
	return false;
}

static bool equal_rules(const struct rule *a, const struct rule *b)
{
	return a && b ? a->kind == b->kind && a->source == b->source && a->path == b->path : a == b;
}

/* The rest of a node follows from these, and from its parents. */
static bool equal_nodes(const struct node *a, const struct node *b)
{
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (!equal_rules(a->rules[kind], b->rules[kind]))
			return false;
	return strcmp(a->path, b->path) == 0 && strings_equal(a->source, b->source) &&
	       a->exists == b->exists && a->is_dir == b->is_dir && a->direct == b->direct &&
	       a->sealed == b->sealed && a->reserved == b->reserved &&
	       a->is_repository == b->is_repository && a->is_tree == b->is_tree &&
	       a->is_scratch == b->is_scratch && a->readable == b->readable &&
	       a->writable == b->writable && a->denied == b->denied;
}

bool view_equal(const struct view *a, const struct view *b)
{
	bool equal = a->count == b->count && a->guarded == b->guarded &&
		     strcmp(a->workspace, b->workspace) == 0 && strv_equal(&a->links, &b->links) &&
		     strv_equal(&a->grant_links, &b->grant_links) &&
		     strv_equal(&a->held, &b->held) && strv_equal(&a->absent, &b->absent) &&
		     strv_equal(&a->devices, &b->devices);

	for (size_t i = 0; equal && i < a->count; i++)
		equal = equal_nodes(&a->nodes[i], &b->nodes[i]);
	return equal;
}

void view_clear(struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		free(view->nodes[i].path);
		free(view->nodes[i].source);
	}
	free(view->nodes);
	free(view->rules);
	free(view->workspace);
	strv_clear(&view->links);
	strv_clear(&view->grant_links);
	strv_clear(&view->absent);
	strv_clear(&view->held);
	strv_clear(&view->devices);
	*view = (struct view){0};
}
