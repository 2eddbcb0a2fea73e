/*
 * The rule tree as a container's mounts. A "root" is a mount that brings in a part of the host. The
 * rules are then applied below each root, since one file can be seen through several.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <mntent.h>
#endif

#include "backend/docker/container.h"
#include "util/array.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

struct builder {
	const char *inside; /* where the container has the workspace */
	const struct rule_tree *tree;
	struct docker_layout *layout;
	size_t roots; /* how many of the mounts are roots, which come first */
	sbx_error **err;
};

static enum docker_access access_at(const struct node *node, bool may_write)
{
	if (node->denied)
		return DOCKER_MASKED;
	return node->writable && may_write ? DOCKER_WRITABLE : DOCKER_READ_ONLY;
}

static int append(struct builder *b, const char *source, const char *target,
		  enum docker_access access, bool is_dir)
{
	struct docker_layout *layout = b->layout;
	struct docker_mount *mount = array_grow(layout->mounts, layout->count, sizeof(*mount));

	if (!mount)
		return error_nomem(b->err);
	layout->mounts = mount;
	mount += layout->count++;
	*mount = (struct docker_mount){strdup(source), strdup(target), access, is_dir};
	return mount->source && mount->target ? 0 : error_nomem(b->err);
}

/* The root that a container's path belongs to, or NULL if it is the image's. */
static const struct docker_mount *root_at(const struct builder *b, const char *target)
{
	const struct docker_mount *found = NULL;

	for (size_t i = 0; i < b->roots; i++) {
		const struct docker_mount *root = &b->layout->mounts[i];

		if (path_within(target, root->target) &&
		    (!found || path_within(root->target, found->target)))
			found = root;
	}
	return found;
}

static bool shows(const struct docker_mount *root, const char *source, const char *target)
{
	char place[PATH_MAX];

	return root && path_within(source, root->source) &&
	       path_rebase(source, root->source, root->target, place) && strcmp(place, target) == 0;
}

/* A root is writable if anything below it may be, until docker_lay_out() corrects that. */
static int add_root(struct builder *b, const char *source, const char *target, bool may_write,
		    bool is_dir)
{
	const struct docker_mount *above = root_at(b, target);

	/* A read-only mount does not keep a terminal from being written. */
	if (is_dir && (strcmp(source, "/dev") == 0 || path_within(source, "/dev/pts")))
		return error_set(b->err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot bring in %s read-only", source);
	if (!target[1] || path_within(source, "/proc") ||
	    (above && strcmp(above->target, target) == 0))
		return error_set(b->err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot put %s at %s, which is taken", source,
				 target);
	TRY(append(b, source, target, may_write ? DOCKER_WRITABLE : DOCKER_READ_ONLY, is_dir));
	b->roots++;
	return 0;
}

/* Where the container has a host's path that no `mounts` entry moved. */
static bool usual_place(const struct builder *b, const char *path, char *target)
{
	const char *workspace = b->tree->workspace;

	return path_within(path, workspace) ? path_rebase(path, workspace, b->inside, target)
					    : path_join_into(target, "/", path);
}

static int add_grant(struct builder *b, const char *path, bool is_dir)
{
	char target[PATH_MAX];

	if (!usual_place(b, path, target))
		return error_errno(b->err, SBX_EPOLICY, "%s", path);
	const struct docker_mount *above = root_at(b, target);
	if (shows(above, path, target))
		return 0;
	/* The engine would leave a mount point behind in the root above. */
	if (above)
		return error_set(b->err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot put %s at %s, which is within %s; "
				 "change docker.workspace",
				 path, target, above->source);
	return add_root(b, path, target, true, is_dir);
}

static bool is_granted(const struct node *node)
{
	for (int kind = RULE_READ; kind <= RULE_WRITE; kind++)
		if (node->rules[kind] && node->rules[kind]->source != FROM_MOUNT)
			return node->readable;
	return node->rules[RULE_SOCKET] && node->socket_by;
}

static int add_grants(struct builder *b)
{
	const struct rule_tree *tree = b->tree;
	bool workspace_due = tree_find(tree, tree->workspace)->readable;

	/* The workspace takes its turn by its place inside, so that parents come first. */
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		if (!node->exists || !is_granted(node))
			continue;
		if (workspace_due && (path_within(node->path, tree->workspace) ||
				      path_within(node->path, b->inside))) {
			workspace_due = false;
			TRY(add_grant(b, tree->workspace, true));
		}
		if (node->is_dir && !node->readable)
			return error_set(b->err, SBX_EUNSUPPORTED,
					 "fail-closed: unix_sockets: docker cannot bring in %s "
					 "unless it may be read",
					 node->path);
		TRY(add_grant(b, node->path, node->is_dir));
	}
	return workspace_due ? add_grant(b, tree->workspace, true) : 0;
}

/* Adds an entry of `mounts`. */
static int add_stated(struct builder *b, char *const *words)
{
	const char *workspace = b->tree->workspace, *name = words[MOUNT_SOURCE];
	AUTO_STRV links = {0};
	struct resolved source;
	char target[PATH_MAX];

	errno = resolve(workspace, name, &(struct resolve_options){.links = &links}, &source);
	if (errno || (errno = source.error))
		return error_errno(b->err, SBX_EPOLICY, "mounts: %s", name);
	for (size_t i = 0; i < links.count && !path_within(source.path, workspace); i++)
		if (tree_movable(b->tree, links.items[i]) || path_within(links.items[i], workspace))
			return error_set(b->err, SBX_EPOLICY,
					 "mounts: %s is a link that a command could have planted; "
					 "name %s instead",
					 links.items[i], source.path);
	const struct node *node = tree_find(b->tree, source.path);
	/* The rule that came with a spec's mount must not have opened what is denied. */
	if (!node->readable ||
	    (MOUNT_IS_SPECS(words) && !is_granted(node) && node->parent &&
	     (node->parent->stated.denied || tree_is_denied_secret(node->parent->hidden_by))))
		return error_set(b->err, SBX_EPOLICY, "mounts: the policy does not let %s be read",
				 source.path);
	if (MOUNT_IS_SPECS(words) && MOUNT_IS_WRITABLE(words) && !node->writable)
		return error_set(b->err, SBX_EPOLICY,
				 "mounts: the policy does not let %s be written", source.path);
	if (!path_join_into(target, b->inside, words[MOUNT_TARGET]))
		return error_errno(b->err, SBX_EPOLICY, "mounts: %s", words[MOUNT_TARGET]);
	return add_root(b, source.path, target, MOUNT_IS_WRITABLE(words),
			S_ISDIR(source.st.st_mode));
}

/* Mounts a path again where a root shows it, unless something else is there. */
static int add_below(struct builder *b, size_t root, const char *path, enum docker_access access,
		     bool is_dir)
{
	const struct docker_mount *mounts = b->layout->mounts;
	char target[PATH_MAX];

	if (!path_within(path, mounts[root].source))
		return 0;
	if (!path_rebase(path, mounts[root].source, mounts[root].target, target))
		return error_errno(b->err, SBX_EPOLICY, "%s", path);
	if (root_at(b, target) != &mounts[root])
		return 0;
	for (size_t i = 0; i < b->layout->count; i++)
		if (strcmp(mounts[i].target, target) == 0)
			return 0;
	return append(b, path, target, access, is_dir);
}

static bool may_write(const struct builder *b, size_t root)
{
	return b->layout->mounts[root].access == DOCKER_WRITABLE;
}

/* Moving a folder on the way to a path would escape its rule, and a mount point cannot be moved. */
static int pin(struct builder *b, size_t root, const char *start)
{
	char path[PATH_MAX];

	for (bool more = may_write(b, root) && path_join_into(path, "/", start); more;
	     more = path_up(path))
		if (tree_movable(b->tree, path) && tree_find(b->tree, path)->writable)
			TRY(add_below(b, root, path, DOCKER_WRITABLE, true));
	return 0;
}

/* An engine follows a link instead of mounting on it, so nothing can hold a link in place. */
static int pin_link(struct builder *b, size_t root, const char *path)
{
	struct stat st;

	if (!may_write(b, root) || !path_within(path, b->layout->mounts[root].source))
		return 0;
	if (lstat(path, &st) == 0 && !S_ISLNK(st.st_mode))
		return pin(b, root, path);
	if (!tree_movable(b->tree, path) || b->tree->plan->waived & BIT(GUARANTEE_PROTECT))
		return 0;
	return error_set(b->err, SBX_EUNSUPPORTED,
			 "fail-closed: docker cannot guarantee protect: a rule leads through the "
			 "link %s, which a command could replace; name its target, protect its "
			 "folder, or waive protect",
			 path);
}

/* Moving a folder above another root's target would let the command put its own files there. */
static int pin_target(struct builder *b, size_t root, const struct docker_mount *inner)
{
	const struct docker_mount *outer = &b->layout->mounts[root];
	const bool is_dir = inner->is_dir;
	char folder[PATH_MAX], path[PATH_MAX];
	AUTO_STRV links = {0};
	struct resolved place;

	if (!path_join_into(folder, "/", inner->target) || !path_up(folder) ||
	    root_at(b, folder) != outer ||
	    !path_rebase(inner->target, outer->target, outer->source, path))
		return 0;
	const struct node *node = tree_find(b->tree, path);
	if (resolve("/", path, &(struct resolve_options){.links = &links}, &place) != 0 ||
	    links.count)
		return error_set(b->err, SBX_EPOLICY,
				 "mounts: %s: a link is on the way to the target", path);
	if (!place.missing && is_dir != S_ISDIR(place.st.st_mode))
		return error_set(b->err, SBX_EPOLICY, "mounts: cannot mount a %s on the %s %s",
				 is_dir ? "folder" : "file", is_dir ? "file" : "folder", path);
	if (place.missing && !node->writable &&
	    (node->write_by || strstr(path, "/.git/") || !path_within(path, b->tree->workspace)))
		return error_set(b->err, SBX_EPOLICY,
				 "mounts: %s is missing, and lies outside the writable paths",
				 path);
	/* The engine would make the mount point too, as root, and leave it behind. */
	if (place.missing && !strv_addf(&b->layout->absent, "%s%s", path, is_dir ? "/" : ""))
		return error_nomem(b->err);
	return path_up(place.path) ? pin(b, root, place.path) : 0;
}

static int apply_rules(struct builder *b, size_t root)
{
	const struct rule_tree *tree = b->tree;

	for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		enum docker_access access = access_at(node, may_write(b, root));

		if (!node->exists || access == access_at(node->parent, may_write(b, root)))
			continue;
		TRY(add_below(b, root, node->path, access, node->is_dir));
		TRY(pin(b, root, node->path));
	}
	for (size_t i = 0; i < b->roots; i++)
		TRY(pin(b, root, b->layout->mounts[i].source));
	for (size_t i = 0; i < b->roots; i++)
		TRY(pin_target(b, root, &b->layout->mounts[i]));
	for (size_t i = 0; i < tree->links.count; i++)
		TRY(pin_link(b, root, tree->links.items[i]));
	return 0;
}

/* Engines bring a folder's own mounts along, and many leave those writable. */
static int seal_host_mounts(struct builder *b)
{
	int rc = 0, resource_error = 0;
#ifdef __linux__
	FILE *table = setmntent("/proc/self/mounts", "re");
	char space[2 * PATH_MAX];
	struct mntent entry;
	struct stat st;

	if (!table)
		return error_errno(b->err, SBX_ESETUP, "cannot list the host's mounts");
	while (rc == 0 && getmntent_r(table, &entry, space, sizeof(space))) {
		const char *path = entry.mnt_dir;
		/* Even read-only, these file systems reach the host's processes or terminals. */
		bool leaks = strings_find(WORDS("proc", "devpts"), entry.mnt_type) >= 0;

		if (path_within(path, "/proc") && strcmp(path, "/proc") != 0)
			continue;
		for (size_t i = 0; rc == 0 && i < b->roots; i++) {
			enum docker_access access =
				access_at(tree_find(b->tree, path), may_write(b, i));

			if ((access == DOCKER_READ_ONLY || (leaks && access != DOCKER_MASKED)) &&
			    path_within(path, b->layout->mounts[i].source) &&
			    resource_error_unless(&resource_error, lstat(path, &st) == 0))
				rc = add_below(b, i, path, leaks ? DOCKER_MASKED : access,
					       S_ISDIR(st.st_mode));
		}
	}
	resource_error_unless(&resource_error, !ferror(table));
	endmntent(table);
#endif
	return resource_error_report(rc, resource_error, "cannot list the host's mounts", b->err);
}

static bool place_cwd(struct builder *b, const char *name)
{
	const struct docker_mount *roots = b->layout->mounts;
	char *inside = b->layout->cwd;
	struct resolved cwd;

	if (resolve("/", name, NULL, &cwd) != 0 || !tree_find(b->tree, cwd.path)->readable)
		return false;
	if (usual_place(b, cwd.path, inside) && shows(root_at(b, inside), cwd.path, inside))
		return true;
	for (size_t i = 0; i < b->roots; i++)
		if (path_within(cwd.path, roots[i].source) &&
		    path_rebase(cwd.path, roots[i].source, roots[i].target, inside) &&
		    root_at(b, inside) == &roots[i])
			return true;
	return false;
}

static int require_cwd(struct builder *b, const char *name)
{
	if (place_cwd(b, name))
		return 0;
	return error_set(b->err, SBX_EPOLICY, "cwd: the container cannot see %s; add it to read",
			 name);
}

/* A mount below a root shows the same files as the root, so each can be taken for one. */
int docker_place_cwd(const struct sandbox_plan *plan, const struct rule_tree *tree,
		     struct docker_layout *layout, const char *cwd, sbx_error **err)
{
	struct builder b = {docker_settings(plan).inside, tree, layout, layout->count, err};

	return require_cwd(&b, cwd);
}

static int by_target(const void *a, const void *b)
{
	return path_compare(((const struct docker_mount *)a)->target,
			    ((const struct docker_mount *)b)->target);
}

int docker_lay_out(const struct sandbox_plan *plan, const struct command_plan *command,
		   const struct rule_tree *tree, struct docker_layout *layout, sbx_error **err)
{
	struct builder b = {docker_settings(plan).inside, tree, layout, 0, err};

	TRY(add_grants(&b));
	for (size_t i = 0; i + MOUNT_WORDS <= plan->access.mount.count; i += MOUNT_WORDS)
		TRY(add_stated(&b, plan->access.mount.items + i));
	for (size_t i = 0; i < b.roots; i++)
		if (layout->mounts[i].is_dir)
			TRY(apply_rules(&b, i));
	TRY(seal_host_mounts(&b));
	TRY(require_cwd(&b, command->cwd));
	for (size_t i = 0; i < b.roots; i++)
		layout->mounts[i].access =
			access_at(tree_find(tree, layout->mounts[i].source), may_write(&b, i));
	if (layout->count)
		qsort(layout->mounts, layout->count, sizeof(*layout->mounts), by_target);
	return 0;
}

void docker_layout_clear(struct docker_layout *layout)
{
	for (size_t i = 0; i < layout->count; i++) {
		free(layout->mounts[i].source);
		free(layout->mounts[i].target);
	}
	free(layout->mounts);
	strv_clear(&layout->absent);
}

void docker_path_to_host(const struct sandbox_plan *plan, const struct rule_tree *tree, char *path)
{
	const char *source = tree->workspace, *target = docker_settings(plan).inside;
	char base[PATH_MAX], found[PATH_MAX];

	if (target && !path_within(path, target))
		target = NULL;
	for (size_t i = 0; i + MOUNT_WORDS <= plan->access.mount.count; i += MOUNT_WORDS) {
		char *const *words = plan->access.mount.items + i;

		/* A relative target is left out, since it has a host's path in the workspace. */
		if (words[MOUNT_TARGET][0] == '/' && path_within(path, words[MOUNT_TARGET]) &&
		    (!target || path_within(words[MOUNT_TARGET], target))) {
			source = words[MOUNT_SOURCE];
			target = words[MOUNT_TARGET];
		}
	}
	if (target && path_join_into(base, tree->workspace, source) &&
	    path_rebase(path, target, base, found))
		memcpy(path, found, strlen(found) + 1);
}
