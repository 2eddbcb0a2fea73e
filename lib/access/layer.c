#include "access/layer.h"

#include <errno.h>
#include <fnmatch.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/folder.h"
#include "util/path.h"

enum {
	VISITS_BEFORE_LISTING = 8,
	MOST_LISTED = 1024
};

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
		if (is_grant(layer->r->tree, node))
			return node;
	return NULL;
}

bool layer_to_host(const struct layer *layer, const char *path, char *host)
{
	const struct mount *over = layer_over(layer, path);

	if ((!over && !layer->hermetic) ||
	    layer_grant(layer, tree_find(layer->r->tree, path), over))
		return path_join_into(host, "/", path);
	return over && over->source && path_rebase(path, over->target, over->source, host);
}

int layer_make_point(struct layer *layer, const char *host, bool is_dir)
{
	return resolver_allocated(
		layer->r, strv_addf(&layer->r->tree->absent, "%s%s", host, is_dir ? "/" : ""));
}

static int look_inside(void *context, const char *path, struct stat *st, char *target)
{
	const struct layer *layer = context;
	char host[PATH_MAX];

	if (layer_to_host(layer, path, host))
		return resolver_look(layer->r, host, st, target);
	if (strings_find(strv_items(&layer->r->tree->grant_links), path) >= 0)
		return resolver_look(layer->r, path, st, target);
	/* Whatever is needed will be made there. */
	*st = (struct stat){.st_mode = S_IFDIR};
	return 0;
}

/* Whether a path's folder is spelled canonically. If so, it becomes the last folder. */
static bool enter(struct layer *layer, struct last_folder *last, const char *path,
		  const struct resolve_options *options)
{
	const size_t length = (size_t)(path_last(path) - path) - 1;

	if (length && strncmp(last->folder, path, length) == 0 && !last->folder[length])
		return true;
	strv_clear(&last->files);
	last->visits = 0;
	snprintf(last->folder, PATH_MAX, "%.*s", (int)length, path);
	if (length >= PATH_MAX || resolve("/", last->folder, options, &layer->r->found) != 0 ||
	    last->links.count || strcmp(layer->r->found.path, last->folder) != 0)
		last->folder[0] = '\0';
	return last->folder[0];
}

/* Reading a folder's plain files at once takes a tenth of the time of asking about each. */
static void list_files(struct last_folder *last)
{
	AUTO_DIR *dir = folder_read(AT_FDCWD, last->folder, 0);
	const struct dirent *entry;

	for (int names = 0; names < MOST_LISTED && (entry = folder_next(dir)); names++)
		if (entry->d_type == DT_REG)
			strv_add(&last->files, entry->d_name);
	strv_sort_unique(&last->files);
}

/* Follows a path into r->found and last->links, and replaces it with the canonical one. */
static int follow(struct layer *layer, const struct mount *mount, struct last_folder *last,
		  char **path)
{
	const bool is_target = last == &layer->targets;
	const struct resolve_options options = {.links = &last->links,
						.look = is_target ? look_inside : resolver_look,
						.context = is_target ? (void *)layer : layer->r};
	struct resolved *found = &layer->r->found;
	const char *name = path_last(*path);
	char host[PATH_MAX];

	strv_clear(&last->links);
	const bool is_plain = enter(layer, last, *path, &options);
	/* Under another mount, or in a hermetic sandbox, the folder need not be the host's. */
	if (is_plain && ++last->visits == VISITS_BEFORE_LISTING &&
	    (!is_target ||
	     (layer_to_host(layer, last->folder, host) && strcmp(host, last->folder) == 0)))
		list_files(last);
	if (paths_closest(&last->files, name)) {
		found->missing = found->error = 0;
		found->st.st_mode = S_IFREG;
		return 0;
	}
	errno = resolve(is_plain ? last->folder : "/", is_plain ? name : *path, &options, found);
	if (errno)
		return error_errno(layer->r->err, SBX_EPOLICY, "%s: %s", mount->key, *path);
	free(*path);
	*path = strdup(found->path);
	return *path ? 0 : error_nomem(layer->r->err);
}

static int refuse(const struct layer *layer, const struct mount *mount, const char *path,
		  const char *why)
{
	return error_set(layer->r->err, SBX_EPOLICY, "%s: %s %s", mount->key, path, why);
}

static bool is_sandboxes_own(const char *path)
{
	return !path[1] || tree_in_dev_or_proc(path);
}

static int check_links(struct layer *layer, const struct strv *links, const char *path)
{
	const struct rule_tree *tree = layer->r->tree;

	for (const char *const *link = strv_items(links); *link; link++)
		if (tree_movable(tree, *link) ||
		    (tree->workspace[1] && path_within(*link, tree->workspace)))
			return error_set(layer->r->err, SBX_EPOLICY,
					 "mounts: %s is a link that a command could have planted; "
					 "name %s instead",
					 *link, path);
	return 0;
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
	const struct resolved *found = &layer->r->found;
	const struct rule_tree *tree = layer->r->tree;

	TRY(follow(layer, mount, &layer->sources, &mount->source));
	const char *source = mount->source;
	if ((errno = found->error))
		return error_errno(layer->r->err, SBX_EPOLICY, "mounts: source %s", source);
	const struct node *node = tree_find(tree, source);
	mount->is_dir = S_ISDIR(found->st.st_mode);
	if ((is_sandboxes_own(source) && !path_within(source, "/dev/shm")) ||
	    S_ISCHR(found->st.st_mode) || S_ISBLK(found->st.st_mode))
		return refuse(layer, mount, source,
			      "cannot be mounted; a device goes under devices");
	if (!node->writable && !path_within(source, tree->workspace))
		TRY(check_links(layer, &layer->sources.links, source));
	if (tree_is_denied(node))
		return refuse(layer, mount, source, "is denied");
	if (mount->writable && !may_write(node))
		return refuse(layer, mount, source, "is not writable under this policy");
	return 0;
}

static bool may_create(const struct layer *layer, const char *target, const char *host)
{
	const struct node *node = tree_find(layer->r->tree, target);
	const bool is_in_git = strings_match(WORDS("*/.git", "*/.git/*"), target, FNM_CASEFOLD);

	if (strcmp(target, host) != 0)
		return layer_over(layer, target)->writable &&
		       tree_find(layer->r->tree, host)->writable;
	return node->writable ||
	       (!node->write_by && !is_in_git && path_within(target, layer->r->tree->workspace));
}

static int follow_target(struct layer *layer, struct mount *mount)
{
	const struct resolved *found = &layer->r->found;
	const struct rule_tree *tree = layer->r->tree;
	char host[PATH_MAX];

	TRY(follow(layer, mount, &layer->targets, &mount->target));
	const char *target = mount->target;
	if (mount->in_workspace && !path_within(target, tree->workspace))
		return refuse(layer, mount, target, "is a target outside the workspace");
	TRY(check_links(layer, &layer->targets.links, target));
	if (is_sandboxes_own(target) &&
	    !(path_within(target, "/dev/shm") && layer_grant(layer, tree_find(tree, target), NULL)))
		return refuse(layer, mount, target, "is the sandbox's own, and cannot be a target");
	if (tree_is_denied(tree_find(tree, target)))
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
		return error_errno(layer->r->err, SBX_EPOLICY, "%s: target %s", mount->key, target);
	if (!may_create(layer, target, host))
		return refuse(layer, mount, target,
			      "is a missing target outside the writable paths");
	return layer_make_point(layer, host, mount->is_dir);
}

static bool add(struct layer *layer, struct mount mount, const char *source, const char *target)
{
	const char *workspace = layer->r->tree->workspace;

	mount.source = source ? path_join(workspace, source) : NULL;
	mount.target = path_join(workspace, target);
	mount.in_workspace = target[0] != '/';
	layer->mounts[layer->count++] = mount;
	return mount.target && (mount.source || !source);
}

static bool read_plan(struct layer *layer)
{
	const struct access_plan *plan = layer->r->plan;
	const size_t room = plan->mount.count / MOUNT_WORDS + plan->tmpfs.count + 1;
	bool ok = (layer->mounts = calloc(room, sizeof(*layer->mounts))) &&
		  (layer->aliases = calloc(room, sizeof(*layer->aliases)));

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

static int index_folder(struct layer *layer, const struct mount *mount)
{
	return resolver_allocated(layer->r,
				  !mount->is_dir || tsearch(mount, &layer->folders, by_target));
}

int layer_build(struct layer *layer)
{
	TRY(resolver_allocated(layer->r, read_plan(layer)));
	const struct mount *end = layer->mounts + layer->count;

	/* Parents first, since a target may lie in another mount. */
	qsort(layer->mounts, layer->count, sizeof(*end), by_target);
	for (struct mount *mount = layer->mounts; mount < end; mount++) {
		if (mount->source)
			TRY(follow_source(layer, mount));
		TRY(follow_target(layer, mount));
		TRY(index_folder(layer, mount));
	}
	/* Links may have changed the order. */
	drop_folders(layer);
	qsort(layer->mounts, layer->count, sizeof(*end), by_target);
	for (const struct mount *mount = layer->mounts; mount < end; mount++) {
		if (mount + 1 < end && by_target(mount, mount + 1) == 0)
			return refuse(layer, mount, mount->target, "is the target of two mounts");
		if (mount + 1 < end && !mount->is_dir &&
		    path_within(mount[1].target, mount->target))
			return refuse(layer, mount, mount->target,
				      "is a file, and holds another target");
		TRY(index_folder(layer, mount));
		if (mount->writable && mount->is_dir && mount->source &&
		    strcmp(mount->source, mount->target) != 0)
			layer->aliases[layer->alias_count++] = (size_t)(mount - layer->mounts);
	}
	return 0;
}

void layer_clear(struct layer *layer)
{
	drop_folders(layer);
	for (size_t i = 0; i < layer->count; i++) {
		free(layer->mounts[i].source);
		free(layer->mounts[i].target);
	}
	free(layer->mounts);
	free(layer->aliases);
	strv_clear(&layer->sources.files);
	strv_clear(&layer->sources.links);
	strv_clear(&layer->targets.files);
	strv_clear(&layer->targets.links);
	tree_clear(&layer->added);
}
