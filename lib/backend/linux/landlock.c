/* Landlock. The constants are ours, since distributions' headers lag far behind their kernels. */
#include <ctype.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/mounts/mount_api.h"
#include "backend/linux/mounts/mounts.h"
#include "backend/linux/nested.h"
#include "backend/linux/state.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "workspace/changes/recorder.h"

enum {
	CALL_CREATE = 444,
	CALL_ADD_RULE,
	CALL_RESTRICT,
	ABI_NEWEST = 9,
	SCOPE_SOCKETS_AND_SIGNALS = 3,

	EXECUTE = 1 << 0,
	WRITE_FILE = 1 << 1,
	READ_FILE = 1 << 2,
	READ_DIR = 1 << 3,
	REMOVE_FILE = 1 << 5,
	MAKE_CHAR = 1 << 6,
	MAKE_FILE = 1 << 8,
	MAKE_SOCKET = 1 << 9,
	MAKE_BLOCK = 1 << 11,
	REFER = 1 << 13,
	TRUNCATE = 1 << 14,
	IOCTL_DEV = 1 << 15,
	RESOLVE_UNIX = 1 << 16,

	READING = EXECUTE | READ_FILE | READ_DIR,
	WRITING = (IOCTL_DEV - 1) & ~(READING | MAKE_CHAR | MAKE_BLOCK),
	DEVICE = READ_FILE | WRITE_FILE | TRUNCATE | IOCTL_DEV,
	ON_FILES = EXECUTE | DEVICE | RESOLVE_UNIX,
};

static uint64_t rights_of(int64_t abi)
{
	/* The first right that each ABI lacks. ABIs 5 to 8 have the same rights. */
	static const uint64_t next_right[] = {1, REFER, TRUNCATE, IOCTL_DEV, IOCTL_DEV};

	if (abi < 5)
		return next_right[abi] - 1;
	return (abi < ABI_NEWEST ? RESOLVE_UNIX : RESOLVE_UNIX << 1) - 1;
}

/* Landlock's calls ignore a fourth argument, but an outer sandbox's filter does not. */
static long nested_mark(const struct run *run)
{
	return nested_is_inner(run) ? CALL_NESTED_LANDLOCK : 0;
}

static int create(const struct run *run, int64_t abi, uint64_t handled)
{
	const uint64_t attr[] = {handled, 0, abi >= ABI_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0};

	return (int)syscall(CALL_CREATE, attr, sizeof(attr), 0, nested_mark(run));
}

int64_t landlock_find_abi(const struct run *run)
{
	const int64_t most = run->plan.access.landlock_abi;
	int64_t abi = syscall(CALL_CREATE, NULL, 0, 1, nested_mark(run));

	/* Some kernels report an ABI and reject a part of it. */
	for (abi = abi < most ? abi : most; abi > 0; abi--) {
		AUTO_FD fd = create(run, abi, rights_of(abi));

		if (fd >= 0)
			return abi;
	}
	return 0;
}

static bool add_rule(const struct ruleset *ruleset, int fd, uint64_t rights)
{
	struct __attribute__((packed)) {
		uint64_t rights;
		int32_t fd;
	} rule = {rights & ruleset->handled, fd};

	return !rule.rights || syscall(CALL_ADD_RULE, ruleset->fd, 1, &rule, 0) == 0;
}

static bool allow_fd(const struct ruleset *ruleset, int fd, uint64_t rights)
{
	struct stat st;

	return fstat(fd, &st) == 0 &&
	       add_rule(ruleset, fd, S_ISDIR(st.st_mode) ? rights : rights & ON_FILES);
}

/* A path that is not there needs no grant. */
static bool allow_path(const struct ruleset *ruleset, const char *path, uint64_t rights)
{
	if (!(rights & ruleset->handled))
		return true;
	AUTO_FD fd = open_exact(path);

	return fd >= 0 ? allow_fd(ruleset, fd, rights)
		       : errno == ENOENT || errno == ENOTDIR || errno == EACCES;
}

/* Lets /dev/stdout and its like reopen the host's descriptors, with no more access than those. */
static void allow_streams(const struct run *run, const struct ruleset *ruleset)
{
	for (int i = 0; i < STANDARD_STREAMS + run->command.passed_count; i++) {
		const int fd =
			i < STANDARD_STREAMS ? i : run->command.passed[i - STANDARD_STREAMS].fd;
		int flags = fcntl(fd, F_GETFL), mode = flags & O_ACCMODE;
		struct stat st;

		if (flags < 0 || (flags & O_PATH) || fstat(fd, &st) < 0 || S_ISDIR(st.st_mode))
			continue;
		/* This fails for a pipe or a socket, which need no grant. */
		allow_fd(ruleset, fd,
			 (mode != O_WRONLY ? READ_FILE : 0) | IOCTL_DEV |
				 (mode != O_RDONLY ? WRITE_FILE | TRUNCATE : 0));
	}
}

static bool allow_devices(const struct rule_tree *tree, const struct ruleset *ruleset)
{
	char path[PATH_MAX];
	bool ok = true;

	for (const char *const *name = rule_devices; ok && *name; name++)
		ok = path_join_into(path, "/dev", *name) && allow_path(ruleset, path, DEVICE);
	for (size_t i = 0; ok && i < tree->devices.count; i++)
		ok = allow_path(ruleset, tree->devices.items[i], DEVICE);
	return ok;
}

static bool allow_for_command(const struct run *run, const struct ruleset *ruleset)
{
	if (!run->plan.access.namespaces)
		return allow_devices(&run->tree, ruleset) &&
		       (!ruleset->withheld || (allow_path(ruleset, "/proc", READING) &&
					       allow_path(ruleset, "/dev", READ_DIR)));
	return allow_path(ruleset, "/", run->tree.nodes[0].is_scratch ? READ_DIR : 0) &&
	       allow_path(ruleset, "/dev", DEVICE | READ_DIR) &&
	       allow_path(ruleset, "/dev/shm", (READING | WRITING) & ~ruleset->withheld) &&
	       allow_path(ruleset, "/dev/mqueue", READING | WRITING) &&
	       allow_path(ruleset, "/proc", READING | WRITE_FILE | TRUNCATE);
}

static bool is_excluded(const struct ruleset *ruleset, const char *path)
{
	return paths_closest(&ruleset->exclusions, path) == strlen(path);
}

/* A grant stays with its file, and the host may be about to rename .netrc.tmp to .netrc. */
static bool is_draft_of_exclusion(const struct ruleset *ruleset, char *path)
{
	bool found = false;

	for (char *end = path + strlen(path) - 1; !found && end[-1] != '/'; end--) {
		const char letter = *end;

		*end = '\0';
		found = !isalpha((unsigned char)letter) && is_excluded(ruleset, path);
		*end = letter;
	}
	return found;
}

/* Grants a path but for the exclusions below it. A folder that cannot be listed grants nothing. */
static bool allow_folder(const struct ruleset *ruleset, const char *path, uint64_t rights)
{
	const struct dirent *entry;
	char below[PATH_MAX];

	if (!rights || !paths_any_within(&ruleset->exclusions, path))
		return allow_path(ruleset, path, rights);
	if (is_excluded(ruleset, path))
		return true;
	/* A link that has taken a folder's place could lead to an exclusion. */
	int fd = open_without_links(path);
	AUTO_DIR *dir = fd < 0 ? NULL : folder_read(fd, ".", 0);
	bool ok = fd < 0 || allow_fd(ruleset, fd, rights & READ_DIR);

	fd_close(&fd);
	while (ok && dir && (entry = folder_next(dir))) {
		/* The sandbox has its own /dev and /proc. */
		if (entry->d_type == DT_LNK || !path_join_into(below, path, entry->d_name) ||
		    (ruleset->is_shared && strings_find(WORDS("/dev", "/proc"), below) >= 0))
			continue;
		if (paths_any_within(&ruleset->exclusions, below)) {
			ok = allow_folder(ruleset, below, rights);
		} else if (entry->d_type != DT_REG || !is_draft_of_exclusion(ruleset, below)) {
			AUTO_FD file =
				openat(dirfd(dir), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

			/* Hundreds of entries are too many to stat. A failure leaves no grant. */
			if (file >= 0 &&
			    (entry->d_type == DT_REG || !add_rule(ruleset, file, rights)))
				add_rule(ruleset, file, rights & ON_FILES);
		}
	}
	return ok;
}

/* What a node adds to the rights that reach it from above. */
static uint64_t rights_at(const struct node *node)
{
	const bool is_reached = node->parent && node->parent->readable && !node->rules[RULE_READ] &&
				!node->rules[RULE_WRITE] && !node->rules[RULE_EXPOSE];

	return (node->readable && !is_reached ? READING : 0) | (node->writable ? WRITING : 0);
}

static bool needs_rules(const struct ruleset *ruleset, const struct node *node)
{
	if (!node->exists || (!node->parent && ruleset->is_shared))
		return false;
	if (is_excluded(ruleset, "/dev") && path_within(node->path, "/dev") &&
	    !tree_overrides_private(node))
		return false;
	/* Rights pass down through a mount, and inputs come in thousands. */
	return !node->source || node->writable || node->rules[RULE_SOCKET] || !node->parent ||
	       !node->parent->readable;
}

static int allow_nodes(const struct run *run, const struct ruleset *ruleset, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	const bool has_copies = run->plan.access.namespaces && tree->exclusions.count;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		if (!needs_rules(ruleset, node))
			continue;
		AUTO_FD copy = has_copies && tree_redacts(node) ? redacted_open(node) : -1;

		if (!allow_folder(ruleset, node->path, rights_at(node) & ~ruleset->withheld) ||
		    (copy >= 0 && !allow_fd(ruleset, copy, READ_FILE)) ||
		    !allow_path(ruleset, node->path, node->socket_by ? RESOLVE_UNIX : 0))
			return error_errno(err, SBX_ESETUP, "Landlock refuses a rule for %s",
					   node->path);
	}
	return 0;
}

static int fill(const struct run *run, const struct ruleset *ruleset,
		bool (*allow_own)(const struct run *, const struct ruleset *), sbx_error **err)
{
	if (ruleset->fd < 0)
		return error_errno(err, SBX_ESETUP, "cannot create a Landlock ruleset");
	if (!allow_own(run, ruleset))
		return error_errno(err, SBX_ESETUP, "Landlock refuses a rule for /dev or /proc");
	return allow_nodes(run, ruleset, err);
}

static int enforce(const struct run *run, struct ruleset *ruleset, sbx_error **err)
{
	allow_streams(run, ruleset);
	if (syscall(CALL_RESTRICT, ruleset->fd, 0, 0, nested_mark(run)) < 0)
		return error_errno(err, SBX_ESETUP, "cannot enforce the Landlock ruleset");
	fd_close(&ruleset->fd);
	return 0;
}

static int begin(const struct run *run, struct ruleset *ruleset, sbx_error **err)
{
	const int64_t abi = run->plan.access.landlock_abi;

	ruleset->withheld = seccomp_conditions(run) & FILTER_WRITES ? WRITING : 0;
	/*
	 * Each open() looks for the right to truncate all the way up to the root. The broker sees
	 * every call that truncates by name, so it can do without.
	 */
	ruleset->handled = rights_of(abi) & ~(ruleset->withheld & TRUNCATE);
	if (!strv_add_all(&ruleset->exclusions, strv_items(&run->tree.exclusions)))
		return error_nomem(err);
	strv_sort_unique(&ruleset->exclusions);
	/* Where all may be read, leaving reads unhandled saves each open() a walk to the root. */
	if (run->tree.nodes[0].readable && !ruleset->exclusions.count)
		ruleset->handled &= ~(uint64_t)READING;
	ruleset->fd = create(run, abi, ruleset->handled);
	return 0;
}

int landlock_share(const struct run *run, sbx_error **err)
{
	struct ruleset *ruleset = &linux_state(run)->ruleset;
	const struct rule_tree *tree = &run->tree;

	/* A rule stays with its file, so the host's paths will do if no mount replaces one. */
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->cover || node->masked)
			return 0;
	if (!tree->exclusions.count || !tree->nodes->readable || tree->nodes->writable ||
	    tree->nodes->socket_by || run->plan.is_probe ||
	    !(seccomp_conditions(run) & FILTER_BROKER))
		return 0;
	TRY(begin(run, ruleset, err));
	ruleset->shared_fd = ruleset->fd;
	ruleset->is_shared = ruleset->fd >= 0;
	return 0;
}

int landlock_fill_shared(const struct run *run, sbx_error **err)
{
	struct ruleset *ruleset = &linux_state(run)->ruleset;

	if (!ruleset->is_shared)
		return 0;
	if (!allow_folder(ruleset, "/", READING))
		return error_errno(err, SBX_ESETUP, "Landlock refuses a rule for /");
	fd_close(&ruleset->fd);
	return 0;
}

int landlock_prepare(const struct run *run, sbx_error **err)
{
	struct ruleset *ruleset = &linux_state(run)->ruleset;

	if (run->plan.access.landlock_abi <= 0)
		return 0;
	run_debug(run, "apply Landlock, ABI %d", (int)run->plan.access.landlock_abi);
	if (ruleset->is_shared)
		ruleset->fd = ruleset->shared_fd;
	else
		TRY(begin(run, ruleset, err));
	/* These files are copies, which the supervisor has not seen. */
	for (size_t i = 0; ruleset->is_shared && i < run->tree.reowned.count; i++)
		allow_path(ruleset, run->tree.reowned.items[i], READ_FILE);
	return fill(run, ruleset, allow_for_command, err);
}

int landlock_enforce(const struct run *run, sbx_error **err)
{
	return run->plan.access.landlock_abi > 0 ? enforce(run, &linux_state(run)->ruleset, err)
						 : 0;
}

static bool allow_for_broker(const struct run *run, const struct ruleset *ruleset)
{
	const struct rule_tree *tree = &run->tree;
	char folder[PATH_MAX];

	/* A grant on one file would be lost when that is replaced, so this one is on its folder. */
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->by_name && node->writable &&
		    !(path_parent(node->path, folder) &&
		      allow_path(ruleset, folder,
				 WRITE_FILE | TRUNCATE | MAKE_FILE | REMOVE_FILE | REFER)))
			return false;
	if (run->changes_state && !(path_join_into(folder, run->changes_state, CHANGES_ROOT) &&
				    allow_path(ruleset, folder, WRITING)))
		return false;
	/* A grant may name any path. Landlock then only keeps the broker from other processes. */
	return allow_path(ruleset, "/", run->plan.access.grantable ? WRITING : 0) &&
	       allow_devices(tree, ruleset) && allow_path(ruleset, "/dev/ptmx", DEVICE) &&
	       allow_path(ruleset, "/dev/pts", DEVICE) &&
	       allow_path(ruleset, "/dev/shm", WRITING) && allow_path(ruleset, "/proc", DEVICE) &&
	       allow_path(ruleset, CGROUP_ROOT, run_tree_limits(run) ? WRITING : 0);
}

int landlock_confine_broker(const struct run *run, sbx_error **err)
{
	struct ruleset ruleset = {.handled = rights_of(run->plan.access.landlock_abi) &
					     (WRITING | MAKE_CHAR | MAKE_BLOCK)};

	/* With no scopes, since the supervisor has business with the host. */
	ruleset.fd = create(run, 1, ruleset.handled);
	TRY(fill(run, &ruleset, allow_for_broker, err));
	return enforce(run, &ruleset, err);
}

bool landlock_confine_binding(const struct run *run, int folder)
{
	AUTO_FD fd = create(run, 1, MAKE_SOCKET);

	return fd >= 0 &&
	       add_rule(&(struct ruleset){.fd = fd, .handled = MAKE_SOCKET}, folder, MAKE_SOCKET) &&
	       syscall(CALL_RESTRICT, fd, 0, 0, nested_mark(run)) == 0;
}
