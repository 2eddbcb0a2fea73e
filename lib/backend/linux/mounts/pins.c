/*
 * Moving a folder or link on the way to a rule's path would point the rule elsewhere. The kernel
 * refuses to move whatever has a mount on it anywhere in the namespace, so these mounts go on the
 * host's files, to be covered by the writable copies: there they are no boundary to rename().
 */
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "backend/linux/mounts/internal.h"
#include "util/fd.h"
#include "util/path.h"

enum {
	FEW_PINS = 500
};

/* last is the path that the call before started from, since thousands of inputs share a folder. */
static bool add_pins(const struct rule_tree *tree, const char *start, bool itself, char *last,
		     struct strv *pins)
{
	char path[PATH_MAX], host[PATH_MAX];

	if (!path_join_into(path, "/", start))
		return false;
	if ((!itself && !path_up(path)) || strcmp(path, last) == 0)
		return true;
	memcpy(last, path, strlen(path) + 1);
	do {
		const struct node *cover = tree_find(tree, path)->cover;

		/* A mount holds itself, and a folder of our own is not the host's. */
		if (cover && (cover->is_scratch || strcmp(cover->path, path) == 0))
			continue;
		if (tree_movable(tree, path) &&
		    (!tree_in_dev_or_proc(path) || path_within(path, "/dev/shm")) &&
		    !(tree_to_host(tree, path, host) && strv_add(pins, host)))
			return false;
	} while (path_up(path));
	return true;
}

int pins_mount(const struct run *run, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	AUTO_STRV pins = {0};
	char last[PATH_MAX] = "";
	bool ok = add_pins(tree, tree->workspace, true, last, &pins);
	int from = AT_FDCWD;

	for (const struct node *node = tree->nodes; ok && node < tree->nodes + tree->count; node++)
		if (node->rules[RULE_SOCKET] ||
		    (mount_is_needed(run, node) && (!node->writable || node->cover == node)))
			ok = add_pins(tree, node->path, !mount_is_needed(run, node), last, &pins);
	for (size_t i = 0; ok && i < tree->links.count; i++)
		ok = add_pins(tree, tree->links.items[i], true, last, &pins);
	if (!ok)
		return error_nomem(err);
	/* Parents first, or each copy would double the pins below it. */
	strv_sort_unique(&pins);
	/* A copy looks at every mount beside it, so many are taken from mounts that have none. */
	if (pins.count > FEW_PINS &&
	    ((from = mount_clone("/", 0)) < 0 || !mount_attach(fd_dup(from), "/proc")))
		return error_errno(err, SBX_ESETUP, "cannot copy the host's mounts");
	for (const char *const *pin = strv_items(&pins); *pin; pin++)
		if (!mount_attach(mount_clone_in(from, *pin, 0), *pin) && !has_vanished())
			return error_errno(err, SBX_ESETUP, "cannot hold %s in place", *pin);
	if (from >= 0 && (close(from) < 0 || umount2("/proc", MNT_DETACH) < 0))
		return error_errno(err, SBX_ESETUP, "cannot drop a copy of the host's mounts");
	return 0;
}
