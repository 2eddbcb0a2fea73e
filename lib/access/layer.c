/* Following each mount to its source on the host, and to its target as the sandbox will see it. */
#include "access/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/listing.h"
#include "util/path.h"

static int by_target(const void *a, const void *b)
{
	return path_compare(((const struct mount *)a)->target, ((const struct mount *)b)->target);
}

const struct mount *layer_over(const struct layer *layer, const char *path)
{
	const struct mount *const *found = NULL;
	char folder[PATH_MAX];

	for (bool more = layer->folders && path_join_into(folder, "/", path); more && !found;
	     more = path_up(folder))
		found = tfind(&(struct mount){.target = folder}, &layer->folders, by_target);
	return found ? *found : NULL;
}

static bool is_grant(const struct rule_tree *tree, const struct node *node)
{
	const struct rule *write = node->rules[RULE_WRITE];

	if (!node->exists || node->denied)
		return false;
	/* The rule for a mount's source is there for the restrictions that come with it. */
	return node->rules[RULE_READ] || (write && write->source != FROM_MOUNT) ||
	       node->rules[RULE_SOCKET] ||
	       (node->readable && strcmp(node->path, tree->workspace) == 0);
}

const struct node *layer_grant(const struct layer *layer, const struct node *node,
			       const struct mount *over)
{
	for (; node->parent && (!over || strlen(node->path) > strlen(over->target));
	     node = node->parent)
		if (is_grant(layer->b->tree, node))
			return node;
	return NULL;
}

bool layer_to_host(const struct layer *layer, const char *path, char *host)
{
	const struct mount *over = layer_over(layer, path);

	if ((!over && !layer->hermetic) ||
	    layer_grant(layer, tree_find(layer->b->tree, path), over))
		return path_join_into(host, "/", path);
	return over && over->source && path_rebase(path, over->target, over->source, host);
}

int layer_make_point(struct layer *layer, const char *host, bool is_dir)
{
	return strv_addf(&layer->b->tree->absent, "%s%s", host, is_dir ? "/" : "")
		       ? 0
		       : error_nomem(layer->b->err);
}

static int look_inside(void *context, const char *path, struct stat *st, char *target)
{
	const struct layer *layer = context;
	char host[PATH_MAX];

	if (layer_to_host(layer, path, host))
		return resolve_look_at(AT_FDCWD, host, st, target);
	if (strings_find(strv_items(&layer->b->tree->grant_links), path) >= 0)
		return resolve_look_at(AT_FDCWD, path, st, target);
	/* Whatever is needed will be made there. */
	*st = (struct stat){.st_mode = S_IFDIR};
	return 0;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Whether the folder of a path needs no following. The trail then stands in it. */
static bool enter_plain(struct layer *layer, struct trail *trail, const char *path,
			const struct resolve_options *options)
{
	const size_t length = (size_t)(path_last(path) - path) - 1;
	struct resolved *found = &layer->b->found;
	char *copy;

	if (length && strncmp(trail->folder, path, length) == 0 && !trail->folder[length])
		return true;
	strv_clear(&trail->files);
	trail->visits = 0;
	snprintf(trail->folder, PATH_MAX, "%.*s", (int)length, path);
	if (tfind(trail->folder, &trail->plain, by_text))
		return true;
	copy = length && length < PATH_MAX && resolve("/", trail->folder, options, found) == 0 &&
			       !trail->links.count && strcmp(found->path, trail->folder) == 0
		       ? strdup(found->path)
		       : NULL;
	if (copy && tsearch(copy, &trail->plain, by_text))
		return true;
	free(copy);
	trail->folder[0] = '\0';
	return false;
}

static bool is_listed_file(struct layer *layer, struct trail *trail, const char *name)
{
	enum {
		VISITS_BEFORE_LISTING = 8
	};

	/* Under another mount, or in a hermetic rule tree, a folder's names need not be the host's.
	 */
	if (++trail->visits == VISITS_BEFORE_LISTING &&
	    (trail == &layer->sources || (!layer->hermetic && !layer_over(layer, trail->folder)) ||
	     layer_grant(layer, tree_find(layer->b->tree, trail->folder),
			 layer_over(layer, trail->folder))))
		listing_read(trail->folder, &trail->files);
	return listing_has(&trail->files, name);
}

/* Into b->found, and the trail's links. Replaces the path with the canonical one. */
static int follow(struct layer *layer, const struct mount *mount, struct trail *trail, char **path)
{
	const struct resolve_options options = {.links = &trail->links,
						.look = trail == &layer->targets ? look_inside
										 : NULL,
						.context = layer};
	struct resolved *found = &layer->b->found;
	const char *name = path_last(*path);
	char *canonical;
	bool is_plain;

	strv_clear(&trail->links);
	is_plain = enter_plain(layer, trail, *path, &options);
	if (is_plain && is_listed_file(layer, trail, name)) {
		found->missing = found->error = 0;
		found->st.st_mode = S_IFREG;
		return 0;
	}
	errno = resolve(is_plain ? trail->folder : "/", is_plain ? name : *path, &options, found);
	if (errno)
		return error_errno(layer->b->err, SBX_EPOLICY, "%s: %s", mount->key, *path);
	canonical = strdup(found->path);
	if (!canonical)
		return error_nomem(layer->b->err);
	free(*path);
	*path = canonical;
	return 0;
}

static void clear_trail(struct trail *trail)
{
	while (trail->plain) {
		char *folder = *(char **)trail->plain;

		tdelete(folder, &trail->plain, by_text);
		free(folder);
	}
	strv_clear(&trail->files);
	strv_clear(&trail->links);
}

static int refuse(const struct layer *layer, const struct mount *mount, const char *path,
		  const char *why)
{
	return error_set(layer->b->err, SBX_EPOLICY, "%s: %s %s", mount->key, path, why);
}

static bool is_sandboxes_own(const char *path)
{
	return !path[1] || path_within(path, "/proc") || path_within(path, "/dev");
}

static int check_links(struct layer *layer, const struct trail *trail, const char *path)
{
	const struct rule_tree *tree = layer->b->tree;

	for (const char *const *link = strv_items(&trail->links); *link; link++)
		if (tree_movable(tree, *link) ||
		    (tree->workspace[1] && path_within(*link, tree->workspace)))
			return error_set(layer->b->err, SBX_EPOLICY,
					 "mounts: %s is a link that a command could have planted; "
					 "name %s instead",
					 *link, path);
	return 0;
}

static bool is_in_git(const char *path)
{
	for (; (path = strcasestr(path, "/.git")); path++)
		if (strchr("/", path[strlen("/.git")]))
			return true;
	return false;
}

/* The rule that comes with a mount must not have opened what the policy shuts. */
static bool may_write(const struct node *node)
{
	const struct node *above = node;

	while (above->write_by && above->write_by->source == FROM_MOUNT && above->parent)
		above = above->parent;
	return node->writable && (above->writable || !above->write_by) && !node->repository;
}

static int follow_source(struct layer *layer, struct mount *mount)
{
	const struct resolved *found = &layer->b->found;
	const struct rule_tree *tree = layer->b->tree;
	int rc = follow(layer, mount, &layer->sources, &mount->source);
	const char *source = mount->source;
	const struct node *node;

	if (rc < 0)
		return rc;
	if ((errno = found->error))
		return error_errno(layer->b->err, SBX_EPOLICY, "mounts: source %s", source);
	node = tree_find(tree, source);
	mount->is_dir = S_ISDIR(found->st.st_mode);
	if ((is_sandboxes_own(source) && !path_within(source, "/dev/shm")) ||
	    S_ISCHR(found->st.st_mode) || S_ISBLK(found->st.st_mode))
		return refuse(layer, mount, source,
			      "cannot be mounted; a device goes under devices");
	if (!node->writable && !path_within(source, tree->workspace))
		rc = check_links(layer, &layer->sources, source);
	if (rc == 0 && (node->stated.denied || tree_is_denied_secret(node->hidden_by)))
		return refuse(layer, mount, source, "is denied");
	if (rc == 0 && mount->writable && !may_write(node))
		return refuse(layer, mount, source, "is not writable under this policy");
	return rc;
}

static bool may_create(const struct layer *layer, const char *target, const char *host)
{
	const struct node *node = tree_find(layer->b->tree, target);

	if (strcmp(target, host) != 0)
		return layer_over(layer, target)->writable &&
		       tree_find(layer->b->tree, host)->writable;
	return node->writable || (!node->write_by && !is_in_git(target) &&
				  path_within(target, layer->b->tree->workspace));
}

static int follow_target(struct layer *layer, struct mount *mount)
{
	const struct resolved *found = &layer->b->found;
	const struct rule_tree *tree = layer->b->tree;
	int rc = follow(layer, mount, &layer->targets, &mount->target);
	const char *target = mount->target;
	char host[PATH_MAX];

	if (rc < 0)
		return rc;
	if (mount->in_workspace && !path_within(target, tree->workspace))
		return refuse(layer, mount, target, "is a target outside the workspace");
	if ((rc = check_links(layer, &layer->targets, target)) < 0)
		return rc;
	if (is_sandboxes_own(target) &&
	    !(path_within(target, "/dev/shm") && layer_grant(layer, tree_find(tree, target), NULL)))
		return refuse(layer, mount, target, "is the sandbox's own, and cannot be a target");
	if (tree_find(tree, target)->stated.denied ||
	    tree_is_denied_secret(tree_find(tree, target)->hidden_by))
		return refuse(layer, mount, target, "is denied");
	if (!mount->source && strcmp(target, tree->workspace) == 0)
		return refuse(layer, mount, target,
			      "is the workspace, whose changes would be lost");
	if (!layer_to_host(layer, target, host))
		return 0;
	if (!found->missing && mount->is_dir != S_ISDIR(found->st.st_mode))
		return refuse(layer, mount, target,
			      mount->is_dir ? "is a file, and a folder cannot be mounted on it"
					    : "is a folder, and a file cannot be mounted on it");
	if (!found->missing)
		return 0;
	if ((errno = found->error) != ENOENT)
		return error_errno(layer->b->err, SBX_EPOLICY, "%s: target %s", mount->key, target);
	return may_create(layer, target, host)
		       ? layer_make_point(layer, host, mount->is_dir)
		       : refuse(layer, mount, target,
				"is a missing target outside the writable paths");
}

static bool add(struct layer *layer, struct mount mount, const char *source, const char *target)
{
	const char *workspace = layer->b->tree->workspace;

	mount.source = source ? path_join(workspace, source) : NULL;
	mount.target = path_join(workspace, target);
	mount.in_workspace = target[0] != '/';
	layer->mounts[layer->count++] = mount;
	return mount.target && (mount.source || !source);
}

static bool read_plan(struct layer *layer)
{
	const struct access_plan *plan = layer->b->plan;
	bool ok = (layer->mounts = calloc(plan->mount.count / MOUNT_WORDS + plan->tmpfs.count + 1,
					  sizeof(*layer->mounts)));

	for (size_t i = 0; ok && i + MOUNT_WORDS <= plan->mount.count; i += MOUNT_WORDS) {
		char *const *words = plan->mount.items + i;

		ok = add(layer, (struct mount){"mounts", .writable = MOUNT_IS_WRITABLE(words)},
			 words[MOUNT_SOURCE], words[MOUNT_TARGET]);
	}
	for (size_t i = 0; ok && i < plan->tmpfs.count; i++)
		ok = add(layer, (struct mount){"tmpfs", .writable = true, .is_dir = true}, NULL,
			 plan->tmpfs.items[i]);
	return ok;
}

static void drop_folders(struct layer *layer)
{
	while (layer->folders)
		tdelete(*(void **)layer->folders, &layer->folders, by_target);
}

static int note_folder(struct layer *layer, const struct mount *mount)
{
	return !mount->is_dir || tsearch(mount, &layer->folders, by_target)
		       ? 0
		       : error_nomem(layer->b->err);
}

static void sort(struct layer *layer)
{
	for (size_t i = 1; i < layer->count; i++)
		if (by_target(&layer->mounts[i - 1], &layer->mounts[i]) > 0)
			qsort(layer->mounts, layer->count, sizeof(*layer->mounts), by_target);
}

int layer_build(struct layer *layer)
{
	struct mount *mount, *end;
	int rc = 0;

	if (!read_plan(layer))
		return error_nomem(layer->b->err);
	end = layer->mounts + layer->count;
	/* Parents first, since a target may lie in another mount. */
	sort(layer);
	for (mount = layer->mounts; rc == 0 && mount < end; mount++)
		if ((!mount->source || (rc = follow_source(layer, mount)) == 0) &&
		    (rc = follow_target(layer, mount)) == 0)
			rc = note_folder(layer, mount);
	/* Links may have changed the order. */
	drop_folders(layer);
	sort(layer);
	for (mount = layer->mounts; rc == 0 && mount < end; mount++) {
		if (mount + 1 < end && by_target(mount, mount + 1) == 0)
			return refuse(layer, mount, mount->target, "is the target of two mounts");
		if (mount + 1 < end && !mount->is_dir &&
		    path_within(mount[1].target, mount->target))
			return refuse(layer, mount, mount->target,
				      "is a file, and holds another target");
		rc = note_folder(layer, mount);
	}
	return rc;
}

void layer_clear(struct layer *layer)
{
	drop_folders(layer);
	for (size_t i = 0; i < layer->count; i++) {
		free(layer->mounts[i].source);
		free(layer->mounts[i].target);
	}
	free(layer->mounts);
	clear_trail(&layer->sources);
	clear_trail(&layer->targets);
}
