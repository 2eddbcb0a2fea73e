/* Whether the broker may act on a place. access_decide() judges the path, and this the open file.
 */
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "access/tmp.h"
#include "backend/linux/broker/broker.h"

static bool is_memfd(const struct run *run, const struct place *place)
{
	struct stat *any = &broker_state(run)->any_memfd;
	AUTO_FD fd = -1;

	if (strncmp(place->path, "/memfd:", strlen("/memfd:")) != 0)
		return false;
	if (!any->st_dev && (fd = memfd_create("", MFD_CLOEXEC)) >= 0)
		fstat(fd, any);
	return any->st_dev && place->st.st_dev == any->st_dev;
}

/*
 * After a command's end, the number of its file or terminal may pass to another. So its background
 * processes can open again only what they still have open.
 */
bool is_given(const struct run *run, enum act act, const struct place *place)
{
	const bool is_open =
		place->dir < 0 && (act == ACT_WRITE ? place->was_writable : place->was_readable);

	return run_was_given(run, &place->st, act == ACT_WRITE ? O_RDONLY : O_WRONLY, is_open);
}

/* Of the host's /dev and /proc, the part that a sandbox with namespaces would have to itself. */
static bool is_own_part(const struct run *run, enum act act, const struct place *place)
{
	static const char *const folders[] = {"/dev", "/dev/pts", "/dev/shm", NULL};
	const char *path = place->path;

	if (path_within(path, "/proc"))
		return act == ACT_READ ||
		       (act == ACT_WRITE && !strstr(path, "/net/") &&
			process_is_inside(run, (pid_t)strtol(path + strlen("/proc/"), NULL, 10)));
	if (act == ACT_READ && strings_find(folders, path) >= 0)
		return true;
	if (path_within(path, "/dev/shm"))
		return shm_is_own(run, act, place);
	if (tree_has_device(&run->tree, path))
		return true;
	if (!S_ISCHR(place->st.st_mode))
		return false;
	if (place->st.st_rdev == PTY_MAKER)
		return act <= ACT_WRITE;
	return own_holds(run, &place->st) ||
	       strings_find(rule_devices, path + strlen("/dev/")) >= 0;
}

static bool is_in_shared_tmp(const struct run *run, const char *path)
{
	const struct node *root = tmp_root(&run->tree, path);
	char entry[PATH_MAX];

	return root && !(tmp_entry(root, path, entry) && tmp_is_tmpdir(&run->plan.access, entry));
}

bool is_permitted(const struct notification *notif, enum act act, const struct place *place)
{
	const struct run *run = notif->run;
	const mode_t mode = place->st.st_mode;
	struct statfs fs;

	if (is_memfd(run, place) || place->is_draft)
		return act <= ACT_METADATA;
	if (place->path[0] != '/')
		return (act <= ACT_METADATA && (S_ISFIFO(mode) || S_ISSOCK(mode))) ||
		       (act == ACT_READ && fstatfs(place->fd, &fs) == 0 && fs.f_type == NSFS_MAGIC);
	/* /dev/stdout opens again whatever the host gave, for no more than it was given. */
	if (act <= ACT_WRITE && !S_ISDIR(mode) && (place->by_proc || S_ISCHR(mode)) &&
	    is_given(run, act, place))
		return true;
	if (place->detached || mount_is_closed(notif, place->fd >= 0 ? place->fd : place->dir))
		return false;
	const struct verdict verdict = access_decide(&run->tree, act, place->path);
	if (verdict.builtin)
		return verdict.allowed && act != ACT_CONNECT &&
		       (run->plan.access.namespaces || is_own_part(run, act, place));
	if (act <= ACT_WRITE && (S_ISCHR(mode) || S_ISBLK(mode)))
		return false;
	/* Only open.c and file_grant.c may fill the name of a granted file. */
	if (act == ACT_CREATE && tree_find(&run->tree, place->path)->by_name)
		return false;
	if (verdict.listable && S_ISDIR(mode))
		return true;
	/* A file in /tmp that has lost its name may be anyone's, and still in use. */
	if (act == ACT_WRITE && place->unlinked && !place->was_writable &&
	    is_in_shared_tmp(run, place->path))
		return false;
	return verdict.allowed && !(access_forbids_in_any_case(&run->tree, act, place->path) &&
				    spelling_is_loose(notif, place->path));
}

bool permit_copy(const struct notification *notif, const struct place *place)
{
	return place->path[0] == '/' && S_ISREG(place->st.st_mode) && !place->detached &&
	       access_decide(&notif->run->tree, ACT_READ, place->path).redacted;
}

/* access() looks at the mode before it looks at the mount. */
static bool mode_forbids(enum act act, const struct place *place)
{
	const int fd = act == ACT_WRITE || place->dir < 0 ? place->fd : place->dir;

	return act != ACT_METADATA && access(link_to(fd).text, W_OK) < 0 && errno == EACCES;
}

int permit(struct notification *notif, enum act act, const struct place *place)
{
	if (is_permitted(notif, act, place))
		return 0;
	notif->cleared = false;
	if (!notif->run->plan.access.namespaces || act <= ACT_EXEC || act == ACT_CONNECT ||
	    place->path[0] != '/')
		return EACCES;
	/*
	 * Where the policy's own rules do not let the command write, a read-only mount stands. That
	 * would give EROFS, unless the call would fail outside too.
	 */
	const struct node *node = tree_find(&notif->run->tree, place->path);
	return node->denied || node->stated.writable || mode_forbids(act, place) ? EACCES : EROFS;
}

int refuse_and_report(struct notification *notif, sbx_op op, const char *path, const char *rule,
		      const char *grant)
{
	struct attempt attempt;

	if (notif->run->plan.access.observe && notif->call->action != DO_ACCESS &&
	    ask_attempt(notif, path, &attempt))
		denial_log_other(run_denials(notif->run, &attempt), &attempt, op, path, rule,
				 grant);
	notif->cleared = true;
	return EACCES;
}

/* Whether a path names anything, or passes a link after its first at bytes. In doubt, yes. */
static bool is_filled(const struct notification *notif, char *path, size_t at)
{
	struct stat st = {.st_mode = S_IFDIR};
	int error = 0;

	while (!error && !S_ISLNK(st.st_mode) && path[at]) {
		at += 1 + strcspn(path + at + 1, "/");

		const char next = path[at];

		path[at] = '\0';
		error = walk_look(notif, path, &st);
		path[at] = next;
	}
	return error != ENOENT && error != ENOTDIR;
}

/* A reserved name below a place that a folder would fill if it stood there. With no folder, any. */
static const struct node *find_reserved(const struct notification *notif, const char *place,
					const char *folder)
{
	const struct rule_tree *tree = &notif->run->tree;
	char path[PATH_MAX];

	for (const struct node *node = NULL; (node = tree_next(tree, place, node));)
		if (node->reserved && (!folder || !path_rebase(node->path, place, folder, path) ||
				       is_filled(notif, path, strlen(folder))))
			return node;
	return NULL;
}

/* There are often several names below one folder, so the grant is for a whole list. */
static int refuse_for(struct notification *notif, const struct node *reserved, const char *path)
{
	const struct rule *rule = reserved ? reserved->write_by : NULL;
	const char *grant = NULL;
	AUTO_BUF text = {0};

	access_describe(&notif->run->plan.access, ACT_CREATE, &(struct verdict){.rule = rule},
			&text);
	if (rule && rule->kind == RULE_GUARD)
		grant = "write=:autorun";
	else if (rule_hides(rule) && !tree_is_denied_secret(rule))
		grant = "expose=:secrets";
	return refuse_and_report(notif, SBX_OP_WRITE, path, buf_text(&text), grant);
}

int permit_folder_move(struct notification *notif, const struct place *from, const struct place *to)
{
	const struct node *reserved = find_reserved(notif, to->path, from->path);

	if (reserved)
		return refuse_for(notif, reserved, to->path);
	/* The host may have filled a reserved name since the launch. */
	reserved = find_reserved(notif, from->path, from->path);
	if (reserved || access_bars_move(&notif->run->tree, from->path, to->path))
		return refuse_for(notif, reserved, from->path);
	return 0;
}

/* A mount pins a path only against members of its namespace, which the broker has not joined. */
int permit_leaving(struct notification *notif, const struct place *place)
{
	links_track_leaving(notif->run, place);
	if (!tree_pins(&notif->run->tree, place->path))
		return permit(notif, ACT_REMOVE, place);
	notif->cleared = false;
	return EACCES;
}

int permit_arriving(struct notification *notif, const struct place *place, mode_t type)
{
	const struct node *reserved;

	if (place->fd < 0 && notif->call->action != DO_MKDIR && file_grant_holds(notif, place))
		return refuse_and_report(notif, SBX_OP_WRITE, place->path,
					 "write: an entry for a file allows only a regular file "
					 "with one name; for anything else, grant its folder",
					 NULL);
	TRY_ERRNO(place->fd >= 0 ? permit_leaving(notif, place) : permit(notif, ACT_CREATE, place));
	/* A link brings names with it that nobody has judged. */
	if (S_ISLNK(type) && ((reserved = find_reserved(notif, place->path, NULL)) ||
			      access_bars_link(&notif->run->tree, place->path)))
		return refuse_for(notif, reserved, place->path);
	return tmp_expect(notif->run, place);
}
