/* Following each mount to its source on the host, and to its target as the sandbox will see it. */
#include "plan/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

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

static bool is_grant(const struct view *view, const struct node *node)
{
	const struct rule *write = node->rules[RULE_WRITE];

	if (!node->exists || node->denied)
		return false;
	/* The rule for a mount's source is there for the restrictions that come with it. */
	return node->rules[RULE_READ] || (write && write->source != FROM_MOUNT) ||
	       node->rules[RULE_SOCKET] ||
	       (node->readable && strcmp(node->path, view->workspace) == 0);
}

const struct node *layer_grant(const struct layer *layer, const struct node *node,
			       const struct mount *over)
{
	for (; node->parent && (!over || strlen(node->path) > strlen(over->target));
	     node = node->parent)
		if (is_grant(layer->b->view, node))
			return node;
	return NULL;
}

bool layer_to_host(const struct layer *layer, const char *path, char *host)
{
	const struct mount *over = layer_over(layer, path);

	if ((!over && !layer->hermetic) ||
	    layer_grant(layer, view_find(layer->b->view, path), over))
		return path_join_into(host, "/", path);
	return over && over->source && path_rebase(path, over->target, over->source, host);
}

int layer_make_point(struct layer *layer, const char *host, bool is_dir)
{
	return strv_addf(&layer->b->view->absent, "%s%s", host, is_dir ? "/" : "")
		       ? 0
		       : error_nomem(layer->b->err);
}

static int look_inside(void *context, const char *path, struct stat *st, char *target)
{
	const struct layer *layer = context;
	char host[PATH_MAX];

	if (layer_to_host(layer, path, host))
		return resolve_look_at(AT_FDCWD, host, st, target);
	if (strings_find(strv_items(&layer->b->view->grant_links), path) >= 0)
		return resolve_look_at(AT_FDCWD, path, st, target);
	/* Whatever is needed will be made there. */
	*st = (struct stat){.st_mode = S_IFDIR};
	return 0;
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
	size_t length = (size_t)(name - *path);
	char *canonical;

	errno = length < PATH_MAX ? 0 : ENAMETOOLONG;
	if (!errno && (strncmp(trail->spelled, *path, length) != 0 || trail->spelled[length])) {
		snprintf(trail->spelled, PATH_MAX, "%.*s", (int)length, *path);
		strv_clear(&trail->links);
		if (!(errno = resolve("/", trail->spelled, &options, found)))
			memcpy(trail->found, found->path, strlen(found->path) + 1);
	}
	if (errno || (errno = resolve(trail->found, name, &options, found)))
		return error_errno(layer->b->err, SBX_EPOLICY, "%s: %s", mount->key, *path);
	canonical = strdup(found->path);
	if (!canonical)
		return error_nomem(layer->b->err);
	free(*path);
	*path = canonical;
	return 0;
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

static int check_links(struct layer *layer, const struct mount *mount, bool leads_out)
{
	const struct view *view = layer->b->view;
	struct trail *trail = &layer->sources;

	for (const char *const *link = strv_items(&trail->links); leads_out && *link; link++)
		if (view_movable(view, *link) || path_within(*link, view->workspace))
			return error_set(layer->b->err, SBX_EPOLICY,
					 "mounts: %s is a link that a command could have planted; "
					 "name %s instead",
					 *link, mount->source);
	/* The list may now hold a link that is this file's alone. */
	if (trail->links.count)
		trail->spelled[0] = '\0';
	return 0;
}

static int follow_source(struct layer *layer, struct mount *mount)
{
	const struct resolved *found = &layer->b->found;
	const struct view *view = layer->b->view;
	int rc = follow(layer, mount, &layer->sources, &mount->source);
	const char *source = mount->source;
	const struct node *node;

	if (rc < 0)
		return rc;
	if ((errno = found->error))
		return error_errno(layer->b->err, SBX_EPOLICY, "mounts: source %s", source);
	node = view_find(view, source);
	mount->is_dir = S_ISDIR(found->st.st_mode);
	if ((is_sandboxes_own(source) && !path_within(source, "/dev/shm")) ||
	    S_ISCHR(found->st.st_mode) || S_ISBLK(found->st.st_mode))
		return refuse(layer, mount, source,
			      "cannot be mounted; a device goes under devices");
	rc = check_links(layer, mount, !node->writable && !path_within(source, view->workspace));
	if (rc == 0 && node->denied)
		return refuse(layer, mount, source, "is denied");
	if (rc == 0 && mount->writable && (!node->writable || node->repository))
		return refuse(layer, mount, source, "is not writable under this policy");
	return rc;
}

static bool may_create(const struct layer *layer, const char *target, const char *host)
{
	const struct node *node = view_find(layer->b->view, target);

	if (strcmp(target, host) != 0)
		return layer_over(layer, target)->writable &&
		       view_find(layer->b->view, host)->writable;
	return node->writable ||
	       (!node->write_by && path_within(target, layer->b->view->workspace));
}

static int follow_target(struct layer *layer, struct mount *mount)
{
	const struct resolved *found = &layer->b->found;
	const struct view *view = layer->b->view;
	int rc = follow(layer, mount, &layer->targets, &mount->target);
	const char *target = mount->target;
	char host[PATH_MAX];

	if (rc < 0)
		return rc;
	if (mount->in_workspace && !path_within(target, view->workspace))
		return refuse(layer, mount, target, "is a target outside the workspace");
	if (is_sandboxes_own(target))
		return refuse(layer, mount, target, "is the sandbox's own, and cannot be a target");
	if (view_find(view, target)->denied)
		return refuse(layer, mount, target, "is denied");
	if (!mount->source && strcmp(target, view->workspace) == 0)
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
	const char *workspace = layer->b->view->workspace;

	mount.source = source ? path_join(workspace, source) : NULL;
	mount.target = path_join(workspace, target);
	mount.in_workspace = target[0] != '/';
	layer->mounts[layer->count++] = mount;
	return mount.target && (mount.source || !source);
}

static bool read_plan(struct layer *layer)
{
	const struct plan *plan = layer->b->plan;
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

int layer_build(struct layer *layer)
{
	struct mount *mount, *end;
	int rc = 0;

	if (!read_plan(layer))
		return error_nomem(layer->b->err);
	end = layer->mounts + layer->count;
	/* Parents first, since a target may lie in another mount. */
	qsort(layer->mounts, layer->count, sizeof(*mount), by_target);
	for (mount = layer->mounts; rc == 0 && mount < end; mount++)
		if ((!mount->source || (rc = follow_source(layer, mount)) == 0) &&
		    (rc = follow_target(layer, mount)) == 0)
			rc = note_folder(layer, mount);
	/* Links may have changed the order. */
	drop_folders(layer);
	qsort(layer->mounts, layer->count, sizeof(*mount), by_target);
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
	strv_clear(&layer->sources.links);
	strv_clear(&layer->targets.links);
}
