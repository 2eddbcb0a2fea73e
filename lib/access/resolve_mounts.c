/* From a rule tree of the host to the sandbox's: mounts hide some nodes, and bring others along. */
#include <errno.h>

#include "access/layer.h"
#include "util/path.h"

static const struct rule mount_read = {RULE_READ, FROM_MOUNT, 0, -1, "a read-only mount"},
			 mount_protect = {RULE_PROTECT, FROM_MOUNT, 0, -1, "a read-only mount"},
			 mount_write = {RULE_WRITE, FROM_MOUNT, 0, -1, "a writable mount"};

static bool is_in_place(const struct mount *mount)
{
	return mount->source && strcmp(mount->source, mount->target) == 0;
}

static bool shows(const struct layer *layer, const char *path, const char *host)
{
	char shown[PATH_MAX];

	return layer_to_host(layer, path, shown) && strcmp(shown, host) == 0;
}

/* The rules inside a folder hold wherever it is seen. */
static bool carry_rules(struct layer *layer, const struct mount *mount)
{
	struct rule_tree *tree = layer->r->tree;
	char path[PATH_MAX];
	bool ok = true;

	for (const struct node *node = NULL; ok && (node = tree_next(tree, mount->source, node));) {
		struct node copy = *node;

		if (strcmp(node->path, mount->source) == 0)
			continue;
		if (!mount->writable && copy.rules[RULE_WRITE]) {
			copy.rules[RULE_READ] = &mount_read;
			copy.rules[RULE_WRITE] = NULL;
		}
		ok = path_rebase(node->path, mount->source, mount->target, path) &&
		     (!shows(layer, path, node->path) || tree_add(&layer->added, copy, path, NULL));
	}
	for (size_t i = 0, count = tree->links.count; ok && mount->writable && i < count; i++)
		if (path_within(tree->links.items[i], mount->source))
			ok = path_rebase(tree->links.items[i], mount->source, mount->target,
					 path) &&
			     strv_add(&tree->links, path);
	return ok;
}

static bool add_mount(struct layer *layer, const struct mount *mount)
{
	const char *source = mount->source;
	const struct node *home = source ? tree_find(layer->r->tree, source) : NULL;
	struct node node = {.exists = true, .is_dir = mount->is_dir, .is_scratch = !source};
	char path[PATH_MAX];

	if (mount->writable) {
		node.rules[RULE_WRITE] = &mount_write;
	} else {
		node.rules[RULE_READ] = &mount_read;
		node.rules[RULE_PROTECT] = &mount_protect;
	}
	if (!tree_add(&layer->added, node, mount->target, source))
		return false;
	if (!source || is_in_place(mount))
		return true;
	/* An input is also read-only at its source, unless a `write` names that very path. */
	if (!mount->writable && home->writable && shows(layer, source, source) &&
	    !(home->rules[RULE_WRITE] && strcmp(home->path, source) == 0) &&
	    !tree_add(&layer->added, node, source, source))
		return false;
	for (size_t i = 0; !mount->writable && i < layer->alias_count; i++) {
		const struct mount *alias = &layer->mounts[layer->aliases[i]];

		if (path_within(source, alias->source) && strcmp(source, alias->source) != 0 &&
		    (!path_rebase(source, alias->source, alias->target, path) ||
		     (shows(layer, path, source) && !tree_add(&layer->added, node, path, source))))
			return false;
	}
	return !mount->is_dir || carry_rules(layer, mount);
}

static int bring_in(struct layer *layer, struct node *node, const struct mount *over)
{
	char host[PATH_MAX];
	struct stat st;

	node->source = strdup(node->path);
	if (!node->source)
		return error_nomem(layer->r->err);
	if (over && !node->writable && !node->rules[RULE_PROTECT])
		node->rules[RULE_PROTECT] = &mount_protect;
	if (!over || !over->source || !path_rebase(node->path, over->target, over->source, host) ||
	    lstat(host, &st) == 0)
		return 0;
	if (over->writable && tree_find(layer->r->tree, host)->writable)
		return layer_make_point(layer, host, node->is_dir);
	return error_set(layer->r->err, SBX_EPOLICY,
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
	struct resolved *found = &layer->r->found;
	char host[PATH_MAX];

	if (!path_rebase(node->path, over->target, over->source, host) ||
	    resolve("/", host, NULL, found) != 0 || strcmp(found->path, host) != 0 ||
	    (found->error && found->error != ENOENT))
		return error_set(
			layer->r->err, SBX_EPOLICY,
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

	if (tree_in_dev_or_proc(node->path) ||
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

int resolve_mounts(struct resolver *r)
{
	struct rule_tree *tree = r->tree;
	CLEANUP(layer_clear)
	struct layer layer = {.r = r, .hermetic = r->plan->hermetic && !tree->nodes[0].readable};

	TRY(resolver_add_node(r, NULL, tree->workspace, true, true));
	tree_evaluate(tree);
	TRY(layer_build(&layer));
	for (size_t i = 0; i < layer.count; i++)
		if (!add_mount(&layer, &layer.mounts[i]))
			return error_errno(r->err, SBX_EPOLICY, "mounts: %s",
					   layer.mounts[i].target);
	for (size_t i = 1; i < tree->count; i++)
		TRY(cover(&layer, &tree->nodes[i]));
	tree->nodes[0].is_scratch = layer.hermetic;
	for (size_t i = 0; i < layer.added.count; i++) {
		const struct node *node = &layer.added.nodes[i];

		TRY(resolver_allocated(r, tree_add(tree, *node, node->path, node->source)));
	}
	tree_evaluate(tree);
	return resolver_allocated(r, !layer.alias_count || tree_list_held(tree));
}
