/* The rule tree as mounts: everything read-only, then each place where access changes on top. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/mounts/internal.h"
#include "backend/linux/mounts/mount_api.h"
#include "supervisor/run.h"
#include "util/fd.h"
#include "util/kernel.h"
#include "util/path.h"

#define LIST_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define NO_PROGRAM "/dev/.no-program"

/* Read-only copies of the host's tree, with nothing of ours mounted in them. */
struct base {
	int detached;
	int linkless;	   /* or -1 */
	const char *last;  /* the last source that came from linkless */
	bool is_in_folder; /* the current folder is that one's, and not the top */
};

enum state {
	READ_ONLY,
	WRITABLE,
	MASKED,
	NO_PROGRAMS,
	CLOSED, /* denied but in sight: the broker refuses to open it, and the mount to run it */
	REDACTED
};

/* With no Landlock the broker holds `read`, but it cannot stop a program from being run. */
static bool stops_programs;

/* Where the broker holds the built-in rules, their paths need no mounts. */
static bool holds_builtin;
static bool shows_copies;

static struct stated access_of(const struct node *node)
{
	return holds_builtin
		       ? (struct stated){node->readable, node->writable, node->denied, NULL, NULL}
		       : node->stated;
}

static enum state state_of(const struct node *node)
{
	const struct stated access = access_of(node);

	if (node->masked)
		return MASKED;
	if (shows_copies && tree_redacts(node))
		return REDACTED;
	if (access.denied)
		return CLOSED;
	if (stops_programs && !access.readable)
		return NO_PROGRAMS;
	return access.writable ? WRITABLE : READ_ONLY;
}

static uint64_t attributes_of(const struct node *node)
{
	return (access_of(node).writable ? 0 : ATTR_READ_ONLY) |
	       (access_of(node).denied ? ATTR_NO_PROGRAMS : 0);
}

static bool is_private(const char *path)
{
	return path_within(path, "/dev") || path_within(path, "/proc");
}

static bool needs_mount(const struct node *node)
{
	if (!node->exists || !node->parent)
		return false;
	if (node->cover == node)
		return true;
	if (!is_private(node->path))
		return state_of(node) != state_of(node->parent);
	/* The host's own is covered there, so even what is only read has to be brought in. */
	return tree_overrides_private(node) &&
	       (state_of(node) != state_of(node->parent) || !tree_overrides_private(node->parent));
}

bool mounts_mask_from_root(const struct run *run)
{
	const struct rule_tree *tree = &run->tree;

	if (!run->plan.access.namespaces || !userns_is_privileged(run))
		return false;
	for (size_t i = 0; i < tree->count; i++)
		if (tree->nodes[i].masked && tree->nodes[i].is_dir && needs_mount(&tree->nodes[i]))
			return true;
	return false;
}

/* A build beside the launch may remove a path between our look and our mount. */
static bool has_vanished(void)
{
	return errno == ENOENT || errno == ENOTDIR;
}

/* The rule then still holds by name, or it is a pattern, which other files may match later too. */
static bool may_vanish(const struct rule_tree *tree, const struct node *node)
{
	return !node->writable && node->cover != node &&
	       (node->matched_by || node->reserved ||
		paths_closest(&tree->exclusions, node->path) ||
		(node->denied && (tree->by_name & BY_NAME_READS)));
}

static bool add_pins(const struct rule_tree *tree, const char *start, bool itself,
		     struct strv *pins)
{
	static char last[PATH_MAX];
	char path[PATH_MAX], host[PATH_MAX];
	bool ok = path_join_into(path, "/", start), more = ok && (itself || path_up(path));

	/* Thousands of inputs share a few folders. */
	if (!more || strcmp(path, last) == 0)
		return ok;
	memcpy(last, path, strlen(path) + 1);
	for (; ok && more; more = path_up(path)) {
		const struct node *cover = tree_find(tree, path)->cover;

		/* A mount holds itself, and a folder of our own is not on the host's tree. */
		if (cover && (cover->is_scratch || strcmp(cover->path, path) == 0))
			continue;
		if (tree_movable(tree, path) &&
		    (!is_private(path) || path_within(path, "/dev/shm")))
			ok = tree_to_host(tree, path, host) && strv_add(pins, host);
	}
	return ok;
}

static int by_path(const void *a, const void *b)
{
	return path_compare(*(char *const *)a, *(char *const *)b);
}

/*
 * Moving a folder or link on the way to a rule's path would point the rule elsewhere. The kernel
 * refuses to move whatever has a mount on it anywhere in the namespace, so these mounts go on the
 * host's tree, to be covered by the writable copies: there they are no boundary to rename().
 */
static int pin_parents(const struct rule_tree *tree, sbx_error **err)
{
	enum {
		FEW_PINS = 500
	};
	struct strv pins = {0};
	bool ok = add_pins(tree, tree->workspace, true, &pins);
	int from = AT_FDCWD, rc;

	for (const struct node *node = tree->nodes; ok && node < tree->nodes + tree->count; node++)
		if (node->rules[RULE_SOCKET] ||
		    (needs_mount(node) && (!node->writable || node->cover == node)))
			ok = add_pins(tree, node->path, !needs_mount(node), &pins);
	for (size_t i = 0; ok && i < tree->links.count; i++)
		ok = add_pins(tree, tree->links.items[i], true, &pins);
	rc = ok ? 0 : error_nomem(err);
	/* Parents first, or each copy would double the pins below it. */
	if (pins.count)
		qsort(pins.items, pins.count, sizeof(*pins.items), by_path);
	/* A copy looks at every mount beside it, so many are taken from a tree that has none of
	 * them. */
	if (rc == 0 && pins.count > FEW_PINS &&
	    ((from = mount_clone("/", 0)) < 0 || !mount_attach(fd_dup(from), "/proc")))
		rc = error_errno(err, SBX_ESETUP, "cannot copy the host's mounts");
	for (size_t i = 0; rc == 0 && i < pins.count; i++)
		if ((!i || strcmp(pins.items[i - 1], pins.items[i]) != 0) &&
		    !mount_attach(mount_clone_in(from, pins.items[i], 0), pins.items[i]) &&
		    !has_vanished())
			rc = error_errno(err, SBX_ESETUP, "cannot hold %s in place", pins.items[i]);
	if (rc == 0 && from >= 0 && (close(from) < 0 || umount2("/proc", MNT_DETACH) < 0))
		rc = error_errno(err, SBX_ESETUP, "cannot drop a copy of the host's mounts");
	strv_clear(&pins);
	return rc;
}

/* Root's capabilities do not apply to a file whose group its namespace lacks. */
static gid_t mask_gid;

static bool mount_tmpfs(const char *path, const char *options)
{
	int fd = open_exact(path);
	char place[32];
	bool ok;

	snprintf(place, sizeof(place), "/proc/self/fd/%d", fd);
	ok = fd >= 0 && mount("sbx", place, "tmpfs", MS_NOSUID | MS_NODEV, options) == 0;
	fd_close(&fd);
	return ok;
}

static bool mask_folder(const struct rule_tree *tree, const struct node *node)
{
	char options[64];

	snprintf(options, sizeof(options), "mode=%s,gid=%u",
		 tree_opens_below(tree, node->path) ? "111" : "0", mask_gid);
	return mount_tmpfs(node->path, options);
}

/* Its files are memory that no process maps, so sampling would miss them. */
static bool mount_scratch(const struct run *run, const struct node *node)
{
	char options[64] = "mode=1777";

	if (run->plan.memory)
		snprintf(options, sizeof(options), "mode=1777,size=%lld",
			 (long long)run->plan.memory);
	return mount_tmpfs(node->path, options);
}

/* Only ever called for a path in a file system of our own, which holds no link. */
static bool make_mount_point(const struct node *node)
{
	const struct node *above = node->parent;
	char path[PATH_MAX];
	size_t at;

	while (above->parent && !needs_mount(above))
		above = above->parent;
	if (!above->masked && is_private(node->path) && !is_private(above->path))
		return private_make(node->path, strlen("/dev/shm"), node->is_dir);
	if (!above->masked)
		return !above->is_scratch ||
		       private_make(node->path, above->parent ? strlen(above->path) : 0,
				    node->is_dir);
	at = strlen(above->path);
	while (node->path[at]) {
		at += 1 + strcspn(node->path + at + 1, "/");
		snprintf(path, sizeof(path), "%.*s", (int)at, node->path);
		if (!node->path[at] && !node->is_dir)
			return mknod(path, S_IFREG, 0) == 0;
		if (mkdir(path, 0755) < 0 && errno != EEXIST)
			return false;
		if (chmod(path, 0111) < 0 || chown(path, (uid_t)-1, mask_gid) < 0)
			return false;
	}
	return true;
}

/* A device on a mount that allows none refuses every open with EACCES, even root's. */
static int file_mask(void)
{
	return mount_clone("/dev/null", ATTR_READ_ONLY | ATTR_INERT);
}

/* It looks runnable and fails with EACCES, because a shell has to try for a denial to be seen. */
static int program_mask(void)
{
	static const char script[] = "#!/dev/null\nexit 126\n";
	int fd = open(NO_PROGRAM, O_WRONLY | O_CREAT | O_CLOEXEC, 0);
	bool ok = fd >= 0 && write(fd, script, strlen(script)) > 0 && fchmod(fd, 0555) == 0;

	fd_close(&fd);
	return ok ? mount_clone(NO_PROGRAM, ATTR_READ_ONLY) : -1;
}

/*
 * A mask that must be crossed to reach a grant would answer ENOENT for everything else, so each
 * name that it hides gets a stand-in that refuses. real is the hidden folder, and is closed.
 */
static void fill_mask(const struct rule_tree *tree, const char *folder, int real)
{
	enum {
		MOST_NAMES = 10000
	};
	DIR *dir = real < 0 ? NULL : fdopendir(real);
	const struct dirent *entry;

	for (int names = 0; dir && names < MOST_NAMES && (entry = readdir(dir)); names++) {
		const struct node *node;
		char *path = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0
				     ? path_join(folder, entry->d_name)
				     : NULL;

		node = path ? tree_find(tree, path) : NULL;
		if (node && node->masked && tree_opens_below(tree, path))
			fill_mask(tree, path, openat(real, entry->d_name, LIST_FLAGS));
		else if (node && entry->d_type != DT_DIR)
			mknod(path, S_IFCHR, 0); /* the one device that needs no privilege */
		else if (node && mkdir(path, 0) == 0 && chown(path, (uid_t)-1, mask_gid) < 0)
			rmdir(path);
		free(path);
	}
	if (dir)
		closedir(dir);
}

static bool comes_from_base(const struct node *node)
{
	return node->source && !node->writable && !node->denied;
}

/*
 * Files come in thousands, and a mount by name costs half as much. No link can lead the source
 * astray, since the current folder is a copy that follows none. One that appears on the way to
 * the target could only misplace an input, so a mount that protects its own source goes the long
 * way.
 */
static bool mount_from_base(const struct node *node, struct base *base)
{
	const char *name = path_last(node->source);
	const size_t length = (size_t)(name - node->source);

	if (base->linkless < 0 || node->is_dir || strcmp(node->source, node->path) == 0)
		return mount_attach(mount_clone_in(base->detached, node->source, 0), node->path);
	/* Entering a folder only pays once a second file comes from it. */
	if (!base->last || strncmp(base->last, node->source, length) != 0 ||
	    path_last(base->last) != base->last + length) {
		if ((!base->last || base->is_in_folder) && fchdir(base->linkless) < 0)
			return false;
		base->is_in_folder = false;
	} else if (!base->is_in_folder && length > 1) {
		char folder[PATH_MAX];

		snprintf(folder, sizeof(folder), "%.*s", (int)length - 1, node->source + 1);
		base->is_in_folder = chdir(folder) == 0;
	}
	base->last = node->source;
	return mount(base->is_in_folder ? name : node->source + 1, node->path, NULL, MS_BIND,
		     NULL) == 0;
}

static void report_mount(const struct run *run, const struct node *node)
{
	static const char *const states[] = {"read-only",  "writable", "hidden",
					     "unreadable", "closed",   "redacted"};

	run_debug(run, "mount %s: %s%s%s", node->path,
		  node->is_scratch ? "empty" : states[state_of(node)],
		  node->source ? ", from " : "", node->source ? node->source : "");
}

static bool mount_node(const struct run *run, const struct node *node, int detached,
		       struct base *base)
{
	const struct rule_tree *tree = &run->tree;
	bool ok;

	report_mount(run, node);
	if (state_of(node) == REDACTED) {
		/* What we cannot read, its tool cannot either. */
		ok = mount_attach(redacted_mount(node), node->path) ||
		     mount_attach(file_mask(), node->path);
		redacted_drop();
		return ok;
	}
	if (!node->masked && !make_mount_point(node))
		return false;
	if (node->is_scratch)
		return mount_scratch(run, node);
	if (!node->masked)
		return comes_from_base(node) ? mount_from_base(node, base)
					     : mount_attach(detached, node->path);
	if (node->is_dir)
		ok = mask_folder(tree, node);
	else
		ok = mount_attach(node->read_by->source == FROM_COMMANDS ? program_mask()
									 : file_mask(),
				  node->path);
	return ok || (errno == ENOENT && path_within(node->path, "/dev"));
}

static void cover_again(const struct rule_tree *tree, const struct node *node, bool is_dir)
{
	if (!node->masked && state_of(node) != REDACTED)
		mount_attach(mount_clone(node->path, attributes_of(node)), node->path);
	else if (!is_dir)
		mount_attach(file_mask(), node->path);
	else if (mask_folder(tree, node))
		mount_restrict(node->path, ATTR_READ_ONLY, false);
}

bool mounts_renew(const struct run *run)
{
	const struct rule_tree *tree = &run->tree;
	bool any = false;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		struct whereabouts found;

		if (!needs_mount(node) || node->writable || node->parent->masked ||
		    node->cover == node)
			continue;
		any = true;
		if (kernel_locate(AT_FDCWD, node->path, AT_SYMLINK_NOFOLLOW, &found) &&
		    !found.is_mount_root)
			cover_again(tree, node, found.is_folder);
	}
	return any;
}

static bool needs_copy(const struct node *node)
{
	return needs_mount(node) && !node->masked && state_of(node) != REDACTED &&
	       !node->is_scratch && !comes_from_base(node);
}

/* A writable copy has to be taken while the host's tree is still as it was. */
static bool is_copied_early(const struct node *node)
{
	return node->writable || is_private(node->path) || state_of(node->parent) >= MASKED;
}

static bool is_copied_late(const struct node *node)
{
	return needs_copy(node) && !is_copied_early(node);
}

/* A copy looks at every mount beside it, so many are taken from the base, which has none. */
static bool has_many_late_copies(const struct rule_tree *tree)
{
	enum {
		FEW_COPIES = 200
	};
	size_t count = 0;

	for (size_t i = 0; i < tree->count; i++)
		count += is_copied_late(&tree->nodes[i]);
	return count > FEW_COPIES;
}

static int copy_late(const struct rule_tree *tree, const struct node *node, int base)
{
	char host[PATH_MAX];

	if (base < 0 || !node->parent->writable || (node->cover && node->cover->is_scratch))
		return mount_clone(node->path, attributes_of(node));
	return tree_to_host(tree, node->path, host)
		       ? mount_clone_in(base, host, attributes_of(node))
		       : -1;
}

/* A grant is often spelled through a link, such as /bin, that an empty file system lacks. */
static bool copy_links(const struct rule_tree *tree, int base)
{
	char target[PATH_MAX], folder[PATH_MAX];
	bool ok = true;

	for (const char *const *path = strv_items(&tree->grant_links); ok && *path; path++) {
		const struct node *cover = tree_find(tree, *path)->cover;
		int link = cover && cover->is_scratch && !is_private(*path)
				   ? open_exact_in(base, *path)
				   : -1;
		ssize_t length = link < 0 ? -1 : readlinkat(link, "", target, sizeof(target) - 1);

		fd_close(&link);
		if (length < 0)
			continue;
		target[length] = '\0';
		ok = path_join_into(folder, "/", *path) && path_up(folder) &&
		     (!folder[1] || private_make(folder, 0, true)) &&
		     (symlink(target, *path) == 0 || errno == EEXIST);
	}
	return ok;
}

static int copy_early(const struct run *run, int *copies, struct base *base, sbx_error **err)
{
	enum {
		FEW_MOUNTS = 32
	};
	const struct rule_tree *tree = &run->tree;
	char host[PATH_MAX];

	if ((run->plan.access.native_mounts || has_many_late_copies(tree)) &&
	    (base->detached = mount_clone("/", ATTR_INERT | ATTR_READ_ONLY)) < 0)
		return error_errno(err, SBX_ESETUP, "cannot copy the host's mounts");
	if (run->plan.access.mount.count / MOUNT_WORDS > FEW_MOUNTS && base->detached >= 0)
		base->linkless = mount_clone("/", ATTR_INERT | ATTR_READ_ONLY | ATTR_NO_LINKS);
	for (size_t i = 0; i < tree->count; i++) {
		const struct node *node = &tree->nodes[i];

		if (needs_copy(node) && is_copied_early(node) &&
		    (!tree_to_host(tree, node->path, host) ||
		     (copies[i] = mount_clone(host, ATTR_INERT | attributes_of(node))) < 0) &&
		    !(has_vanished() && may_vanish(tree, node)))
			return error_errno(err, SBX_ESETUP, "cannot mount %s", node->path);
	}
	return 0;
}

static int build(const struct run *run, int *copies, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	const struct node *nodes = tree->nodes;
	struct base base = {.detached = -1, .linkless = -1};
	int rc = copy_early(run, copies, &base, err);

	if (rc == 0)
		rc = pin_parents(tree, err);
	if (rc == 0 && state_of(nodes) == NO_PROGRAMS &&
	    !mount_restrict("/", ATTR_NO_PROGRAMS, true))
		rc = error_errno(err, SBX_ESETUP, "cannot stop the host's programs from running");
	if (rc < 0 ||
	    (rc = private_mount(run, (const int[]){base.detached, base.linkless, -1}, err)) < 0)
		return rc;

	for (size_t i = 0; i < tree->count; i++) {
		if (!needs_mount(&nodes[i]) ||
		    (needs_copy(&nodes[i]) && is_copied_early(&nodes[i]) && copies[i] < 0))
			continue;
		if (is_copied_late(&nodes[i]))
			copies[i] = copy_late(tree, &nodes[i], base.detached);
		if (nodes[i].masked && tree_opens_below(tree, nodes[i].path))
			copies[i] = open(nodes[i].path, LIST_FLAGS);
		if (!mount_node(run, &nodes[i], copies[i], &base) &&
		    !(has_vanished() && may_vanish(tree, &nodes[i])))
			return error_errno(err, SBX_ESETUP, "cannot mount %s", nodes[i].path);
	}
	if (base.detached >= 0 &&
	    (chdir("/") < 0 || !copy_links(tree, base.detached) ||
	     (nodes->is_scratch && !mount_restrict("/", ATTR_READ_ONLY, false))))
		return error_errno(err, SBX_ESETUP, "cannot finish the sandbox's own folders");
	fd_close(&base.detached);
	fd_close(&base.linkless);
	unlink(NO_PROGRAM);
	if ((rc = reowned_mount(run, err)) < 0)
		return rc;
	/* Our own file systems had to stay writable until their mount points were made. */
	for (size_t i = 0; i < tree->count; i++) {
		if (!needs_mount(&nodes[i]) || !nodes[i].masked || !nodes[i].is_dir)
			continue;
		fill_mask(tree, nodes[i].path, copies[i]);
		if (!mount_restrict(nodes[i].path, ATTR_READ_ONLY, false) && !has_vanished())
			return error_errno(err, SBX_ESETUP, "cannot seal %s", nodes[i].path);
	}
	return mount_restrict("/dev", ATTR_READ_ONLY, false)
		       ? 0
		       : error_errno(err, SBX_ESETUP, "cannot seal /dev");
}

int mounts_build(const struct run *run, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	int *copies, rc;

	if (tree->nodes[0].denied)
		return error_set(err, SBX_ESETUP,
				 "deny: / cannot be hidden; list what may be read instead");
	/* Otherwise what the host mounts later would appear here, and be writable. */
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_errno(err, SBX_ESETUP, "cannot detach the mounts from the host's");
	stops_programs = run->plan.access.broker && !run->plan.access.landlock_abi;
	mask_gid = userns_is_privileged(run) ? linux_state(run)->userns.unmapped_group : getegid();
	holds_builtin = tree->mounts_builtin;
	shows_copies = !(tree->by_name & BY_NAME_READS);
	copies = malloc(tree->count * sizeof(*copies));
	if (!copies)
		return error_nomem(err);
	memset(copies, -1, tree->count * sizeof(*copies));
	/* On failure init exits, which closes the copies. */
	rc = build(run, copies, err);
	free(copies);
	return rc;
}
