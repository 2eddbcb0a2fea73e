/* From a rule tree of the host to the sandbox's: mounts hide some nodes, and bring others along. */
#include <errno.h>
#include <stdlib.h>

#include "access/layer.h"
#include "util/array.h"
#include "util/path.h"

static const struct rule mount_read = {RULE_READ, FROM_MOUNT, 0, -1, "a read-only mount"},
			 mount_protect = {RULE_PROTECT, FROM_MOUNT, 0, -1, "a read-only mount"},
			 mount_write = {RULE_WRITE, FROM_MOUNT, 0, -1, "a writable mount"};

/* They wait apart, since the rule tree must stay settled while it is being asked. */
struct additions {
	struct layer layer;
	struct node *nodes;
	size_t count;
	size_t *aliases; /* the writable folders that are mounted elsewhere */
	size_t alias_count;
};

static bool is_in_place(const struct mount *mount)
{
	return mount->source && strcmp(mount->source, mount->target) == 0;
}

static bool add(struct additions *more, struct node node, const char *path, const char *source)
{
	struct node *nodes = array_grow(more->nodes, more->count, sizeof(node));

	if (!nodes)
		return false;
	more->nodes = nodes;
	node.path = strdup(path);
	node.source = source ? strdup(source) : NULL;
	nodes[more->count++] = node;
	return node.path && (node.source || !source);
}

static bool shows(const struct layer *layer, const char *path, const char *host)
{
	char shown[PATH_MAX];

	return layer_to_host(layer, path, shown) && strcmp(shown, host) == 0;
}

/* The rules inside a folder hold wherever it is seen. */
static bool carry_rules(struct additions *more, const struct mount *mount)
{
	struct rule_tree *tree = more->layer.b->tree;
	char path[PATH_MAX];
	bool ok = true;

	for (const struct node *node = tree_first_from(tree, mount->source);
	     ok && node < tree->nodes + tree->count && path_within(node->path, mount->source);
	     node++) {
		struct node copy = *node;

		if (strcmp(node->path, mount->source) == 0)
			continue;
		if (!mount->writable && copy.rules[RULE_WRITE]) {
			copy.rules[RULE_READ] = &mount_read;
			copy.rules[RULE_WRITE] = NULL;
		}
		ok = path_rebase(node->path, mount->source, mount->target, path) &&
		     (!shows(&more->layer, path, node->path) || add(more, copy, path, NULL));
	}
	for (size_t i = 0, count = tree->links.count; ok && mount->writable && i < count; i++)
		if (path_within(tree->links.items[i], mount->source))
			ok = path_rebase(tree->links.items[i], mount->source, mount->target,
					 path) &&
			     strv_add(&tree->links, path);
	return ok;
}

static bool add_mount(struct additions *more, const struct mount *mount)
{
	const char *source = mount->source;
	const struct node *home = source ? tree_find(more->layer.b->tree, source) : NULL;
	struct node node = {.exists = true, .is_dir = mount->is_dir, .is_scratch = !source};
	char path[PATH_MAX];

	if (mount->writable) {
		node.rules[RULE_WRITE] = &mount_write;
	} else {
		node.rules[RULE_READ] = &mount_read;
		node.rules[RULE_PROTECT] = &mount_protect;
	}
	if (!add(more, node, mount->target, source))
		return false;
	if (!source || is_in_place(mount))
		return true;
	/*
	 * Or an input could be written where it comes from, unless the policy asks for just
	 * that.
	 */
	if (!mount->writable && home->writable && shows(&more->layer, source, source) &&
	    !(home->rules[RULE_WRITE] && strcmp(home->path, source) == 0) &&
	    !add(more, node, source, source))
		return false;
	for (size_t i = 0; !mount->writable && i < more->alias_count; i++) {
		const struct mount *alias = &more->layer.mounts[more->aliases[i]];

		if (path_within(source, alias->source) && strcmp(source, alias->source) != 0 &&
		    (!path_rebase(source, alias->source, alias->target, path) ||
		     (shows(&more->layer, path, source) && !add(more, node, path, source))))
			return false;
	}
	return !mount->is_dir || carry_rules(more, mount);
}

static int bring_in(struct layer *layer, struct node *node, const struct mount *over)
{
	char host[PATH_MAX];
	struct stat st;

	node->source = strdup(node->path);
	if (!node->source)
		return error_nomem(layer->b->err);
	if (over && !node->writable && !node->rules[RULE_PROTECT])
		node->rules[RULE_PROTECT] = &mount_protect;
	if (!over || !over->source || !path_rebase(node->path, over->target, over->source, host) ||
	    lstat(host, &st) == 0)
		return 0;
	if (over->writable && tree_find(layer->b->tree, host)->writable)
		return layer_make_point(layer, host, node->is_dir);
	return error_set(layer->b->err, SBX_EPOLICY,
			 "mounts: %s would hide %s, and has no place to bring it in at",
			 over->source, node->path);
}

static bool is_stated(const struct rule *rule)
{
	return rule && rule->source == FROM_POLICY;
}

/* A rule that names a path below a target means what will be seen there. */
static int restrict_inside(struct layer *layer, struct node *node, const struct mount *over)
{
	struct resolved *found = &layer->b->found;
	char host[PATH_MAX];

	if (!path_rebase(node->path, over->target, over->source, host) ||
	    resolve("/", host, NULL, found) != 0 || strcmp(found->path, host) != 0 ||
	    (found->error && found->error != ENOENT))
		return error_set(
			layer->b->err, SBX_EPOLICY,
			"mounts: the rule on %s cannot follow it into %s; name the file there",
			node->path, over->source);
	node->exists = !found->missing;
	node->is_dir = S_ISDIR(found->st.st_mode);
	return 0;
}

static int cover(struct layer *layer, struct node *node)
{
	const struct mount *over = layer_over(layer, node->path);
	const struct node *grant = layer_grant(layer, node, over);

	if (path_within(node->path, "/dev") || path_within(node->path, "/proc") ||
	    (over ? is_in_place(over) || strcmp(over->target, node->path) == 0 : !layer->hermetic))
		return 0;
	if (grant)
		return layer_grant(layer, node->parent, over) ? 0 : bring_in(layer, node, over);
	if (over && over->source &&
	    (is_stated(node->rules[RULE_DENY]) || is_stated(node->rules[RULE_PROTECT])))
		return restrict_inside(layer, node, over);
	/* Where nothing takes its place, a restriction still says that no grant would help. */
	for (int kind = 0; kind < RULE_KINDS; kind++)
		if (over || kind == RULE_WRITE)
			node->rules[kind] = NULL;
	node->matched_by = NULL;
	node->exists = node->is_repository = false;
	return 0;
}

static bool find_aliases(struct additions *more)
{
	const struct layer *layer = &more->layer;

	more->aliases = calloc(layer->count + 1, sizeof(*more->aliases));
	for (const struct mount *mount = layer->mounts;
	     more->aliases && mount < layer->mounts + layer->count; mount++)
		if (mount->writable && mount->is_dir && mount->source && !is_in_place(mount))
			more->aliases[more->alias_count++] = (size_t)(mount - layer->mounts);
	return more->aliases;
}

static int lay_over(struct additions *more)
{
	struct layer *layer = &more->layer;
	struct resolver *b = layer->b;
	struct rule_tree *tree = b->tree;
	int rc = resolver_add_node(b, NULL, tree->workspace,
				   (struct node){.exists = true, .is_dir = true});

	if (rc < 0)
		return rc;
	tree_evaluate(tree);
	rc = layer_build(layer);
	if (rc == 0 && !find_aliases(more))
		rc = error_nomem(b->err);
	for (size_t i = 0; rc == 0 && i < layer->count; i++)
		if (!add_mount(more, &layer->mounts[i]))
			rc = error_errno(b->err, SBX_EPOLICY, "mounts: %s",
					 layer->mounts[i].target);
	for (size_t i = 1; rc == 0 && i < tree->count; i++)
		rc = cover(layer, &tree->nodes[i]);
	tree->nodes[0].is_scratch = layer->hermetic;
	for (size_t i = 0; rc == 0 && i < more->count; i++) {
		struct node *nodes = array_grow(tree->nodes, tree->count, sizeof(*nodes));

		if (!nodes)
			return error_nomem(b->err);
		tree->nodes = nodes;
		nodes[tree->count++] = more->nodes[i];
		more->nodes[i] = (struct node){0};
	}
	if (rc == 0)
		tree_evaluate(tree);
	return rc < 0 || !more->alias_count || tree_list_held(tree) ? rc : error_nomem(b->err);
}

int resolve_mounts(struct resolver *b)
{
	struct additions *more = calloc(1, sizeof(*more));
	int rc;

	if (!more)
		return error_nomem(b->err);
	more->layer.b = b;
	more->layer.hermetic = b->plan->hermetic && !b->tree->nodes[0].readable;
	rc = lay_over(more);
	for (size_t i = 0; i < more->count; i++) {
		free(more->nodes[i].path);
		free(more->nodes[i].source);
	}
	free(more->nodes);
	free(more->aliases);
	layer_clear(&more->layer);
	free(more);
	return rc;
}
