/* The rule tree as mounts: everything read-only, then each place where access changes on top. */
#include "backend/linux/mounts/mounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/mounts/internal.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/kernel.h"
#include "util/path.h"
#include "util/resource_error.h"

enum {
	FEW_MOUNTS = 32,
	FEW_COPIES = 200
};

/* Read-only copies of the host's mounts, with nothing of ours mounted in them. Each may be -1. */
struct base {
	int plain, linkless;
};

enum state {
	READ_ONLY,
	WRITABLE,
	MASKED,
	NO_PROGRAMS,
	CLOSED, /* denied but in sight: the broker refuses to open it, and the mount to run it */
	REDACTED
};

/* Where the broker holds the built-in rules, their paths need no mounts. */
static struct stated access_of(const struct run *run, const struct node *node)
{
	struct stated access = node->stated;

	if (run->tree.mounts_builtin)
		return (struct stated){node->readable, node->writable, node->denied, NULL, NULL};
	/* A later mount would not reach a process that has a folder open already. */
	access.writable |= run->plan.access.grantable && !node->cover && !access.denied;
	return access;
}

bool mounts_root_is_writable(const struct run *run)
{
	return access_of(run, run->tree.nodes).writable;
}

static enum state state_of(const struct run *run, const struct node *node)
{
	const struct stated access = access_of(run, node);

	if (node->masked)
		return MASKED;
	if (!(run->tree.by_name & BY_NAME_READS) && tree_redacts(node))
		return REDACTED;
	if (access.denied)
		return CLOSED;
	/* With no Landlock the broker holds `read`, but it cannot stop a program from being run. */
	if (run->plan.access.broker && !run->plan.access.landlock_abi && !access.readable)
		return NO_PROGRAMS;
	return access.writable ? WRITABLE : READ_ONLY;
}

static uint64_t attributes_of(const struct run *run, const struct node *node)
{
	return (access_of(run, node).writable ? 0 : ATTR_READ_ONLY) |
	       (access_of(run, node).denied ? ATTR_NO_PROGRAMS : 0);
}

bool mount_is_needed(const struct run *run, const struct node *node)
{
	if (!node->exists || !node->parent)
		return false;
	if (node->cover == node)
		return true;
	const bool differs = state_of(run, node) != state_of(run, node->parent);
	if (!tree_in_dev_or_proc(node->path))
		return differs;
	/* The host's files are covered there, so even what is only read has to be brought in. */
	return tree_overrides_private(node) && (differs || !tree_overrides_private(node->parent));
}

static bool is_masked_folder(const struct run *run, const struct node *node)
{
	return node->masked && node->is_dir && mount_is_needed(run, node);
}

bool mounts_mask_from_root(const struct run *run)
{
	for (size_t i = 0; run->plan.access.namespaces && i < run->tree.count; i++)
		if (is_masked_folder(run, &run->tree.nodes[i]))
			return userns_is_privileged(run);
	return false;
}

/* Harmless if the rule still holds by name, or is a pattern that later files may match too. */
static bool has_harmlessly_vanished(const struct rule_tree *tree, const struct node *node)
{
	return has_vanished() && !node->writable && node->cover != node &&
	       (node->matched_by || node->reserved ||
		paths_closest(&tree->exclusions, node->path) ||
		(node->denied && (tree->by_name & BY_NAME_READS)));
}

/* Does nothing unless the path lies in a file system of our own. */
static bool make_mount_point(const struct run *run, const struct node *node)
{
	const struct node *above = node->parent;

	while (above->parent && !mount_is_needed(run, above))
		above = above->parent;
	if (!above->masked && tree_in_dev_or_proc(node->path) && !tree_in_dev_or_proc(above->path))
		return private_make(node->path, strlen("/dev/shm"), node->is_dir, NO_MASK);
	return (!above->masked && !above->is_scratch) ||
	       private_make(node->path, above->parent ? strlen(above->path) : 0, node->is_dir,
			    above->masked ? mask_group(run) : NO_MASK);
}

static bool comes_from_base(const struct node *node)
{
	return node->source && !node->writable && !node->denied;
}

/*
 * Files come in thousands, and a mount by name costs half as much. No link can lead the source
 * astray, since the current folder is a copy that follows none. A link that appears on the way to
 * the target could only misplace an input, so a mount that protects its own source goes the long
 * way.
 */
static bool mount_from_base(const struct node *node, struct base base)
{
	if (base.linkless < 0 || node->is_dir || strcmp(node->source, node->path) == 0)
		return mount_attach(mount_clone_in(base.plain, node->source, 0), node->path);
	return mount(node->source + 1, node->path, NULL, MS_BIND, NULL) == 0;
}

static bool needs_copy(const struct run *run, const struct node *node)
{
	return !comes_from_base(node) && !node->masked && !node->is_scratch &&
	       mount_is_needed(run, node) && state_of(run, node) != REDACTED;
}

/* A writable copy has to be taken while the host's mounts are still as they were. */
static bool is_copied_early(const struct run *run, const struct node *node)
{
	return needs_copy(run, node) && (node->writable || tree_in_dev_or_proc(node->path) ||
					 state_of(run, node->parent) >= MASKED);
}

static int copy_late(const struct run *run, const struct node *node, int base)
{
	char host[PATH_MAX];

	if (base < 0 || !node->parent->writable || (node->cover && node->cover->is_scratch))
		return mount_clone(node->path, attributes_of(run, node));
	return tree_to_host(&run->tree, node->path, host)
		       ? mount_clone_in(base, host, attributes_of(run, node))
		       : -1;
}

/* Takes the node's early copy, if it has one. For a mask, leaves the hidden folder in its place. */
static bool mount_node(const struct run *run, const struct node *node, int *fd, struct base base)
{
	static const char *const states[] = {"read-only",  "writable", "hidden",
					     "unreadable", "closed",   "redacted"};
	const enum state state = state_of(run, node);

	run_debug(run, "mount %s: %s%s%s", node->path, node->is_scratch ? "empty" : states[state],
		  node->source ? ", from " : "", node->source ? node->source : "");
	/* A file that we cannot read is of no use to the command either, and is masked. */
	if (state == REDACTED)
		return mask_with_copy(node->path, node) || mask_file(node->path);
	if (*fd < 0 && needs_copy(run, node))
		*fd = copy_late(run, node, base.plain);
	if (state != MASKED && !make_mount_point(run, node))
		return false;
	if (node->is_scratch) {
		char options[64] = "mode=1777";

		/* The files of a tmpfs are memory that no process maps, so sampling misses them. */
		if (run->plan.memory)
			snprintf(options, sizeof(options), "mode=1777,size=%lld",
				 (long long)run->plan.memory);
		return mount_tmpfs(node->path, options);
	}
	if (state != MASKED)
		return comes_from_base(node) ? mount_from_base(node, base)
					     : mount_attach(*fd, node->path);
	if (tree_opens_below(&run->tree, node->path))
		*fd = open(node->path, FOLDER_FLAGS);
	return mask_node(run, node) || (errno == ENOENT && path_within(node->path, "/dev"));
}

bool mounts_renew(const struct run *run)
{
	const struct rule_tree *tree = &run->tree;
	struct whereabouts found;
	bool any = false;

	if (!run->plan.access.namespaces)
		return false;
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		if (!mount_is_needed(run, node) || node->writable || node->parent->masked ||
		    node->cover == node)
			continue;
		any = true;
		if (!kernel_locate(AT_FDCWD, node->path, AT_SYMLINK_NOFOLLOW, &found) ||
		    found.is_mount_root)
			continue;
		if (!node->masked && state_of(run, node) != REDACTED)
			mount_attach(mount_clone(node->path, attributes_of(run, node)), node->path);
		else if (!found.is_folder)
			mask_file(node->path);
		else if (mask_folder(run, node))
			mount_restrict(node->path, ATTR_READ_ONLY, false);
	}
	return any;
}

/* A grant is often spelled through a link, such as /bin, that an empty file system lacks. */
static bool copy_links(const struct rule_tree *tree, int base)
{
	char target[PATH_MAX], folder[PATH_MAX];

	for (const char *const *path = strv_items(&tree->grant_links); *path; path++) {
		const struct node *cover = tree_find(tree, *path)->cover;
		AUTO_FD link = cover && cover->is_scratch && !tree_in_dev_or_proc(*path)
				       ? open_exact_in(base, *path)
				       : -1;
		ssize_t length = link < 0 ? -1 : readlinkat(link, "", target, sizeof(target) - 1);

		if (length < 0)
			continue;
		target[length] = '\0';
		if (!path_parent(*path, folder) ||
		    (folder[1] && !private_make(folder, 0, true, NO_MASK)) ||
		    (symlink(target, *path) < 0 && errno != EEXIST))
			return false;
	}
	return true;
}

static int copy_early(const struct run *run, int *fds, struct base *base, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	char host[PATH_MAX];
	size_t late = 0;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		int *copy = &fds[node - tree->nodes];

		*copy = -1;
		if (!is_copied_early(run, node))
			late += needs_copy(run, node);
		else if ((!tree_to_host(tree, node->path, host) ||
			  (*copy = mount_clone(host, ATTR_INERT | attributes_of(run, node))) < 0) &&
			 !has_harmlessly_vanished(tree, node))
			return error_errno(err, SBX_ESETUP, "cannot mount %s", node->path);
	}
	/* A copy looks at every mount beside it, and the base has none, so many come from there. */
	if ((run->plan.access.native_mounts || late > FEW_COPIES) &&
	    (base->plain = mount_clone("/", ATTR_INERT | ATTR_READ_ONLY)) < 0)
		return error_errno(err, SBX_ESETUP, "cannot copy the host's mounts");
	if (run->plan.access.mount.count / MOUNT_WORDS > FEW_MOUNTS && base->plain >= 0)
		base->linkless = mount_clone("/", ATTR_INERT | ATTR_READ_ONLY | ATTR_NO_LINKS);
	return 0;
}

/* Our own file systems had to stay writable until their mount points were made. */
static int seal(const struct run *run, const int *fds, sbx_error **err)
{
	const struct node *nodes = run->tree.nodes;

	unlink(NO_PROGRAM);
	for (const char *const *path = strv_items(&run->tree.reowned); *path; path++) {
		run_debug(run, "mount %s: a copy that the user owns", *path);
		/* A file that has gone, or that the user cannot read, is left as it is. */
		if (!mask_with_copy(*path, NULL) && is_resource_error(errno))
			return error_errno(err, SBX_ESETUP, "cannot mount %s", *path);
	}
	for (size_t i = 0; i < run->tree.count; i++) {
		if (!is_masked_folder(run, &nodes[i]))
			continue;
		mask_fill(run, nodes[i].path, fds[i]);
		if (!mount_restrict(nodes[i].path, ATTR_READ_ONLY, false) && !has_vanished())
			return error_errno(err, SBX_ESETUP, "cannot seal %s", nodes[i].path);
	}
	if (!mount_restrict("/dev", ATTR_READ_ONLY, false))
		return error_errno(err, SBX_ESETUP, "cannot seal /dev");
	return 0;
}

/* fds has room for a descriptor for each node. On failure init exits, which closes them. */
static int build(const struct run *run, int *fds, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	const struct node *nodes = tree->nodes;
	struct base base = {.plain = -1, .linkless = -1};

	if (nodes->denied)
		return error_set(err, SBX_ESETUP,
				 "deny: / cannot be hidden; list what may be read instead");
	/* Otherwise what the host mounts later would appear here, and be writable. */
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_errno(err, SBX_ESETUP, "cannot detach the mounts from the host's");
	TRY(copy_early(run, fds, &base, err));
	TRY(pins_mount(run, err));
	if (state_of(run, nodes) == NO_PROGRAMS && !mount_restrict("/", ATTR_NO_PROGRAMS, true))
		return error_errno(err, SBX_ESETUP, "cannot stop the host's programs from running");
	TRY(private_mount(run, (const int[]){base.plain, base.linkless, -1}, err));
	if (base.linkless >= 0 && fchdir(base.linkless) < 0)
		return error_errno(err, SBX_ESETUP, "cannot enter a copy of the host's mounts");
	for (size_t i = 0; i < tree->count; i++) {
		const bool is_gone = fds[i] < 0 && is_copied_early(run, &nodes[i]);

		if (mount_is_needed(run, &nodes[i]) && !is_gone &&
		    !mount_node(run, &nodes[i], &fds[i], base) &&
		    !has_harmlessly_vanished(tree, &nodes[i]))
			return error_errno(err, SBX_ESETUP, "cannot mount %s", nodes[i].path);
	}
	if (base.plain >= 0 && (chdir("/") < 0 || !copy_links(tree, base.plain) ||
				(nodes->is_scratch && !mount_restrict("/", ATTR_READ_ONLY, false))))
		return error_errno(err, SBX_ESETUP, "cannot finish the sandbox's own folders");
	fd_close(&base.plain);
	fd_close(&base.linkless);
	return seal(run, fds, err);
}

int mounts_build(const struct run *run, sbx_error **err)
{
	int *fds = calloc(run->tree.count, sizeof(*fds));
	const int rc = fds ? build(run, fds, err) : error_nomem(err);

	free(fds);
	return rc;
}
