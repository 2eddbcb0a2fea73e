/*
 * Copy on write in a workspace's caches; see workspace/mirror.h. A command can make such links
 * itself, so nothing is done here that it could not do with its own rights.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/kernel.h"
#include "util/path.h"
#include "workspace/mirror.h"

enum {
	MOST_DEPTH = 64
};

/* Our own walks follow links as they are. */
static bool is_busy;

static bool unlinks(const struct notification *notif)
{
	return notif->call->action == DO_UNLINK && !(notif_arg(notif, 'f') & AT_REMOVEDIR);
}

static bool writes(const struct notification *notif)
{
	const enum action action = notif->call->action;

	if (action == DO_OPEN)
		return !notif_has_arg(notif, 'f') ||
		       (notif_arg(notif, 'f') & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC));
	if (action == DO_ACCESS)
		return notif_arg(notif, 'm') & W_OK;
	return action == DO_BIND || (action >= DO_MKDIR && action <= DO_XATTR);
}

/* A refusal here is not the call's. */
static bool may(struct notification *notif, enum act act, const struct place *place)
{
	const bool cleared = notif->cleared, allowed = permit(notif, act, place) == 0;

	notif->cleared = cleared;
	return allowed;
}

/* What a file in /proc holds may depend on who opens it. */
static bool may_copy(struct notification *notif, const struct place *host)
{
	return !host->by_proc && !path_within(host->path, "/proc") && may(notif, ACT_READ, host);
}

/* A rule tree that has the list of secrets, which expose: :secrets leaves out of the run's. Or
 * NULL. */
static const struct rule_tree *tree_with_secrets(const struct run *run)
{
	static struct sandbox_plan plan;
	static struct rule_tree tree;

	if (run->plan.access.secrets != SECRETS_EXPOSED)
		return &run->tree;
	if (tree.count)
		return &tree;
	plan = run->plan;
	plan.access.secrets = SECRETS_HIDDEN;
	if (tree_resolve(&plan.access, TREE_INSPECT, &tree, NULL, NULL) == 0)
		return &tree;
	tree_clear(&tree);
	return NULL;
}

/* Even if this run may read it, since a later one would find the copy. In doubt it is. */
static bool is_secret(const struct run *run, const char *path)
{
	const struct rule_tree *tree = tree_with_secrets(run);

	for (const struct node *node = tree ? tree_find(tree, path) : NULL; node;
	     node = node->parent)
		if (node->rules[RULE_HIDE] || node->rules[RULE_REDACT])
			return true;
	return !tree;
}

static void release_from(struct notification *notif, size_t held_count)
{
	while (notif->held_count > held_count)
		close(notif->held[--notif->held_count]);
}

/* Into PATH_MAX bytes. */
static bool leads_to_host(const struct notification *notif, int link, char *target)
{
	const ssize_t length = readlinkat(link, "", target, PATH_MAX - 1);

	target[length < 0 ? 0 : length] = '\0';
	return *target == '/' && path_is_tidy(target) && mirror_find(&notif->run->plan, target);
}

/* Readers find the link or the whole mirror, where the file system can exchange two names. */
static void put_mirror(struct notification *notif, const struct place *link,
		       const struct place *host, const char *target)
{
	const int dir = link->dir;
	char draft[NAME_MAX];
	struct stat now;
	int folder;

	copy_name_draft(draft);
	if (mkdirat(dir, draft, S_IRWXU) < 0)
		return;
	folder = notif_hold(notif, folder_open(dir, draft));
	/* The umask may be the caller's. A run that gave up on our lock may have come first. */
	if (folder >= 0 &&
	    chmod(link_to(folder).text, S_IRWXU | (host->st.st_mode & (S_IRWXG | S_IRWXO))) == 0 &&
	    mirror_fill(&notif->run->plan, &notif->run->tree, notif->run->caches.list, folder,
			link->path, target) &&
	    fstatat(dir, link->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
	    same_file(&now, &link->st) &&
	    syscall(SYS_renameat2, dir, draft, dir, link->name, RENAME_EXCHANGE) < 0 &&
	    unlinkat(dir, link->name, 0) == 0)
		renameat(dir, draft, dir, link->name);
	if (unlinkat(dir, draft, 0) < 0 && errno == EISDIR)
		folder_remove(dir, draft, -1);
	walk_forget();
}

static void replace(struct notification *notif, const struct place *link, enum ending ending)
{
	const bool truncates = notif->call->action == DO_OPEN && ending == END_FOLLOW &&
			       (!notif_has_arg(notif, 'f') || (notif_arg(notif, 'f') & O_TRUNC));
	const bool cleared = notif->cleared;
	char target[PATH_MAX];
	struct place host;
	int error;

	if (!leads_to_host(notif, link->fd, target))
		return;
	error = walk_from(notif, -1, target, END_FOLLOW, &host);
	notif->cleared = cleared;
	if (error && error != ENOENT && error != ENOTDIR && error != EACCES)
		return;
	if (!error && host.fd >= 0 && is_secret(notif->run, host.path))
		return;
	/* What the host no longer has, or the command may not read, makes way for its own. */
	if (error || host.fd < 0 || !may_copy(notif, &host))
		unlinkat(link->dir, link->name, 0);
	/* A policy that opens the host's cache means it to be written. */
	else if (!tree_find(&notif->run->tree, host.path)->tmp && may(notif, ACT_WRITE, &host))
		return;
	else if (S_ISDIR(host.st.st_mode))
		put_mirror(notif, link, &host, target);
	else if (S_ISREG(host.st.st_mode) && ending != END_NAME)
		copy_over(notif, &host, link, truncates ? 0 : WHOLE_FILE);
}

bool cache_unshare(struct notification *notif, const struct place *place, bool last,
		   enum ending ending)
{
	const size_t held_count = notif->held_count;
	struct cache_hold *hold = &notif->run->caches;
	char target[PATH_MAX];
	struct place link;
	bool is_ours;

	if (!hold->is_open || is_busy || !writes(notif) || (last && unlinks(notif)) ||
	    !leads_to_host(notif, place->fd, target))
		return false;
	mirror_lock(hold);
	is_busy = true;
	/* Looked up again under the lock, since another run may have come first. */
	is_ours = walk_from(notif, place->dir, place->name, END_NAME, &link) == 0 &&
		  path_within(link.path, notif->run->plan.access.cache) &&
		  may(notif, ACT_REMOVE, &link);
	if (is_ours && S_ISLNK(link.st.st_mode))
		replace(notif, &link, last ? ending : END_NAME);
	is_busy = false;
	flock(hold->list, LOCK_UN);
	release_from(notif, held_count);
	return is_ours;
}

/* A walk to a name puts a copy or a mirror there. The host's own links stay links. */
static void unshare_tree(struct notification *notif, int dir, const char *name, int depth)
{
	const size_t held_count = notif->held_count;
	char target[PATH_MAX];
	struct strv names = {0};
	struct place at;
	int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (leads_to_host(notif, fd, target) && walk_look(notif, target, &at.st) == 0 &&
	    !S_ISLNK(at.st.st_mode))
		walk_from(notif, dir, name, END_LINK, &at);
	release_from(notif, held_count);
	fd_close(&fd);
	if (depth < MOST_DEPTH && (fd = folder_open(dir, name)) >= 0)
		folder_list(fd, ".", &names);
	for (size_t i = 0; i < names.count && notif_is_live(notif); i++)
		unshare_tree(notif, fd, names.items[i], depth + 1);
	strv_clear(&names);
	fd_close(&fd);
}

int cache_release(struct notification *notif, struct place *from, const struct place *to)
{
	const char *const cache = notif->run->plan.access.cache;
	char name[sizeof(from->name)];
	int error;

	if (!notif->run->caches.is_open || !path_within(from->path, cache) ||
	    path_within(to->path, cache))
		return 0;
	memcpy(name, from->name, sizeof(name));
	unshare_tree(notif, from->dir, path_last(from->path), 0);
	error = walk_from(notif, from->dir, name, END_NAME, from);
	return error || from->fd >= 0 ? error : ENOENT;
}

bool cache_stand_in(struct notification *notif, const struct place *place, char *path)
{
	const struct sandbox_plan *plan = &notif->run->plan;
	char *const *words = !notif->run->caches.is_open ? NULL : mirror_find(plan, place->path);
	char top[PATH_MAX];

	return words && notif_folder(notif, false) != AT_FDCWD && notif->path[0] != '/' &&
	       !may(notif, ACT_REMOVE, place) && may(notif, ACT_READ, place) &&
	       path_join_into(top, plan->access.cache, words[MIRROR_NAME] + 1) &&
	       path_rebase(place->path, words[MIRROR_HOST], top, path);
}
