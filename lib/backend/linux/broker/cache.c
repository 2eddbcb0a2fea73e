/*
 * Copy on write in a workspace's caches; see workspace/mirror.h. A command can make such links
 * itself, so nothing is done here that the command could not do with its own rights.
 */
#include <sys/file.h>

#include "backend/linux/broker/broker.h"
#include "util/folder.h"
#include "workspace/mirror.h"

enum {
	MOST_DEPTH = 64
};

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

/*
 * A secret is not copied even if this run may read it, since a later run would find the copy.
 * `expose: :secrets` leaves the list out of the run's rule tree, so that takes a second tree.
 */
static bool may_be_secret(const struct run *run, const char *path)
{
	struct broker_state *state = broker_state(run);
	const bool exposed = run->plan.access.secrets == SECRETS_EXPOSED;
	struct rule_tree *second = &state->secrets_tree;

	if (exposed && !second->count) {
		state->secrets_plan = run->plan.access;
		state->secrets_plan.secrets = SECRETS_HIDDEN;
		if (tree_resolve(&state->secrets_plan, TREE_INSPECT, second, NULL, NULL) != 0) {
			tree_clear(second);
			return true;
		}
	}
	for (const struct node *node = tree_find(exposed ? second : &run->tree, path); node;
	     node = node->parent)
		if (node->rules[RULE_HIDE] || node->rules[RULE_REDACT])
			return true;
	return false;
}

/* Reads the link's target into PATH_MAX bytes. */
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
	char temporary[NAME_MAX];
	struct stat now;

	mover_make_name(notif->run, temporary);
	if (mkdirat(dir, temporary, S_IRWXU) < 0)
		return;
	const int folder = notif_hold(notif, folder_open(dir, temporary));
	/* The umask may be the caller's. A run that gave up on our lock may have come first. */
	if (folder >= 0 &&
	    chmod(link_to(folder).text, S_IRWXU | (host->st.st_mode & (S_IRWXG | S_IRWXO))) == 0 &&
	    mirror_fill(&notif->run->plan, &notif->run->tree, notif->run->caches.list, folder,
			link->path, target) &&
	    fstatat(dir, link->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
	    same_file(&now, &link->st) &&
	    kernel_rename(dir, temporary, dir, link->name, RENAME_EXCHANGE) < 0 &&
	    unlinkat(dir, link->name, 0) == 0)
		renameat(dir, temporary, dir, link->name);
	if (unlinkat(dir, temporary, 0) < 0 && errno == EISDIR)
		folder_remove(dir, temporary, -1);
	walk_forget(notif->run);
}

static void replace(struct notification *notif, const struct place *link, enum ending ending)
{
	const bool truncates = notif->call->action == DO_OPEN && ending == END_FOLLOW &&
			       (!notif_has_arg(notif, 'f') || (notif_arg(notif, 'f') & O_TRUNC));
	char target[PATH_MAX];
	struct place host;

	if (!leads_to_host(notif, link->fd, target))
		return;
	const int error = walk_quietly(notif, target, END_FOLLOW, &host);
	if (error && error != ENOENT && error != ENOTDIR && error != EACCES)
		return;
	if (!error && may_be_secret(notif->run, host.path))
		return;
	/*
	 * What the host no longer has, or the command may not read, makes way for a new file. So
	 * does a file in /proc, whose text may depend on who opens it.
	 */
	if (error || host.by_proc || path_within(host.path, "/proc") ||
	    !is_permitted(notif, ACT_READ, &host))
		unlinkat(link->dir, link->name, 0);
	/* A policy that opens the host's cache means it to be written. */
	else if (!tree_find(&notif->run->tree, host.path)->tmp &&
		 is_permitted(notif, ACT_WRITE, &host))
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
	const bool unlinks =
		notif->call->action == DO_UNLINK && !(notif_arg(notif, 'f') & AT_REMOVEDIR);
	bool *is_unsharing = &broker_state(notif->run)->is_unsharing;
	struct cache_hold *hold = &notif->run->caches;
	char target[PATH_MAX];
	struct place link;

	/* The walks that are made from here follow links as they are. */
	if (!hold->is_open || *is_unsharing || !writes(notif) || (last && unlinks) ||
	    !leads_to_host(notif, place->fd, target))
		return false;
	mirror_lock(hold);
	*is_unsharing = true;
	/* The link is looked up again under the lock, since another run may have come first. */
	const bool is_ours = walk_from(notif, place->dir, place->name, END_NAME, &link) == 0 &&
			     path_within(link.path, notif->run->plan.access.cache) &&
			     is_permitted(notif, ACT_REMOVE, &link);
	if (is_ours && S_ISLNK(link.st.st_mode))
		replace(notif, &link, last ? ending : END_NAME);
	*is_unsharing = false;
	flock(hold->list, LOCK_UN);
	walk_release(notif, held_count);
	return is_ours;
}

/* A walk to a name puts a copy or a mirror there. The host's own links stay links. */
static void unshare_all(struct notification *notif, int dir, const char *name, int depth)
{
	const size_t held_count = notif->held_count;
	char target[PATH_MAX];
	AUTO_STRV names = {0};
	struct place at;
	AUTO_FD fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (leads_to_host(notif, fd, target) && walk_look(notif, target, &at.st) == 0 &&
	    !S_ISLNK(at.st.st_mode))
		walk_from(notif, dir, name, END_LINK, &at);
	walk_release(notif, held_count);
	fd_close(&fd);
	if (depth < MOST_DEPTH && (fd = folder_open(dir, name)) >= 0)
		folder_list(fd, ".", &names);
	for (size_t i = 0; i < names.count && notif_is_live(notif); i++)
		unshare_all(notif, fd, names.items[i], depth + 1);
}

int cache_release(struct notification *notif, struct place *from, const struct place *to)
{
	const char *const cache = notif->run->plan.access.cache;
	char name[sizeof(from->name)];

	if (!notif->run->caches.is_open || !path_within(from->path, cache) ||
	    path_within(to->path, cache))
		return 0;
	memcpy(name, from->name, sizeof(name));
	unshare_all(notif, from->dir, path_last(from->path), 0);
	TRY_ERRNO(walk_from(notif, from->dir, name, END_NAME, from));
	return from->fd >= 0 ? 0 : ENOENT;
}

int cache_redirect(struct notification *notif, struct place *place)
{
	const struct sandbox_plan *plan = &notif->run->plan;
	char *const *words = notif->run->caches.is_open ? mirror_find(plan, place->path) : NULL;
	char top[PATH_MAX], path[PATH_MAX];

	if (!words || notif_folder(notif, false) == AT_FDCWD || notif->path[0] == '/' ||
	    is_permitted(notif, ACT_REMOVE, place) || !is_permitted(notif, ACT_READ, place) ||
	    !path_join_into(top, plan->access.cache, words[MIRROR_NAME] + 1) ||
	    !path_rebase(place->path, words[MIRROR_HOST], top, path))
		return 0;
	TRY_ERRNO(walk_from(notif, -1, path, END_NAME, place));
	return place->fd >= 0 ? 0 : ENOENT;
}
