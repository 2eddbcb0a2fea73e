/*
 * Copy on write in a workspace's caches; see workspace/mirror.h. A command can make such links
 * itself, so nothing is done here that it could not do with its own rights.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/caches.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/kernel.h"
#include "util/path.h"
#include "workspace/folder.h"
#include "workspace/mirror.h"

/* Our own walks follow links as they are. */
static bool is_busy;

static bool unlinks(const struct trap *trap)
{
	return trap->call->action == DO_UNLINK && !(trap_arg(trap, 'f') & AT_REMOVEDIR);
}

static bool writes(const struct trap *trap)
{
	const enum action action = trap->call->action;

	if (action == DO_OPEN)
		return !trap_has_arg(trap, 'f') ||
		       (trap_arg(trap, 'f') & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC));
	if (action == DO_ACCESS)
		return trap_arg(trap, 'm') & W_OK;
	return action == DO_BIND || (action >= DO_MKDIR && action <= DO_XATTR);
}

/* A refusal here is not the call's. */
static bool may(struct trap *trap, enum act act, const struct place *place)
{
	const bool cleared = trap->cleared, allowed = permit(trap, act, place) == 0;

	trap->cleared = cleared;
	return allowed;
}

/* What a file in /proc holds may depend on who opens it. */
static bool may_copy(struct trap *trap, const struct place *host)
{
	return !host->by_proc && !path_within(host->path, "/proc") && may(trap, ACT_READ, host);
}

/* A view that has the list of secrets, which expose: :secrets leaves out of the run's. Or NULL. */
static const struct view *view_with_secrets(const struct run *run)
{
	static struct plan plan;
	static struct view view;

	if (run->plan.secrets != SECRETS_EXPOSED)
		return &run->view;
	if (view.count)
		return &view;
	plan = run->plan;
	plan.secrets = SECRETS_HIDDEN;
	if (view_bind(&plan, VIEW_INSPECT, &view, NULL, NULL) == 0)
		return &view;
	view_clear(&view);
	return NULL;
}

/* Even if this run may read it, since a later one would find the copy. In doubt it is. */
static bool is_secret(const struct run *run, const char *path)
{
	const struct view *view = view_with_secrets(run);

	for (const struct node *node = view ? view_find(view, path) : NULL; node;
	     node = node->parent)
		if (node->rules[RULE_HIDE] || node->rules[RULE_REDACT])
			return true;
	return !view;
}

static void release_from(struct trap *trap, size_t held_count)
{
	while (trap->held_count > held_count)
		close(trap->held[--trap->held_count]);
}

/* Into PATH_MAX bytes. */
static bool leads_to_host(const struct trap *trap, int link, char *target)
{
	const ssize_t length = readlinkat(link, "", target, PATH_MAX - 1);

	target[length < 0 ? 0 : length] = '\0';
	return *target == '/' && path_is_tidy(target) && mirror_find(&trap->run->plan, target);
}

/* Readers find the link or the whole mirror, where the file system can exchange two names. */
static void put_mirror(struct trap *trap, const struct place *link, const struct place *host,
		       const char *target)
{
	const int dir = link->dir;
	char draft[NAME_MAX];
	int folder;

	snprintf(draft, sizeof(draft), ".sbx-%x-%llx", (unsigned int)getpid(),
		 (unsigned long long)clock_now());
	if (mkdirat(dir, draft, S_IRWXU) < 0)
		return;
	folder = trap_hold(trap, folder_open(dir, draft));
	/* The umask may be the caller's. */
	if (folder < 0 ||
	    chmod(link_to(folder).text, S_IRWXU | (host->st.st_mode & (S_IRWXG | S_IRWXO))) < 0 ||
	    !mirror_fill(&trap->run->plan, &trap->run->view, caches_mirror_list(), folder,
			 link->path, target))
		unlinkat(dir, draft, AT_REMOVEDIR);
	else if (syscall(SYS_renameat2, dir, draft, dir, link->name, RENAME_EXCHANGE) == 0)
		unlinkat(dir, draft, 0);
	else if (unlinkat(dir, link->name, 0) == 0)
		renameat(dir, draft, dir, link->name);
	walk_forget();
}

static void replace(struct trap *trap, const struct place *link, enum ending ending)
{
	const bool truncates = trap->call->action == DO_OPEN && ending == END_FOLLOW &&
			       (!trap_has_arg(trap, 'f') || (trap_arg(trap, 'f') & O_TRUNC));
	const bool cleared = trap->cleared;
	char target[PATH_MAX];
	struct place host;
	int error;

	if (!leads_to_host(trap, link->fd, target))
		return;
	error = walk_from(trap, -1, target, END_FOLLOW, &host);
	trap->cleared = cleared;
	if (error && error != ENOENT && error != ENOTDIR && error != EACCES)
		return;
	if (!error && host.fd >= 0 && is_secret(trap->run, host.path))
		return;
	/* What the host no longer has, or the command may not read, makes way for its own. */
	if (error || host.fd < 0 || !may_copy(trap, &host))
		unlinkat(link->dir, link->name, 0);
	/* A policy that opens the host's cache means it to be written. */
	else if (!view_find(&trap->run->view, host.path)->tmp && may(trap, ACT_WRITE, &host))
		return;
	else if (S_ISDIR(host.st.st_mode))
		put_mirror(trap, link, &host, target);
	else if (S_ISREG(host.st.st_mode) && ending != END_NAME)
		copy_over(trap, &host, link, truncates ? 0 : WHOLE_FILE);
}

bool cache_unshare(struct trap *trap, const struct place *place, bool last, enum ending ending)
{
	const size_t held_count = trap->held_count;
	const int list = caches_mirror_list();
	char target[PATH_MAX];
	struct place link;
	bool is_ours;

	if (list < 0 || is_busy || !writes(trap) || (last && unlinks(trap)) ||
	    !leads_to_host(trap, place->fd, target) || !mirror_lock(list))
		return false;
	is_busy = true;
	/* Looked up again under the lock, since another run may have come first. */
	is_ours = walk_from(trap, place->dir, place->name, END_NAME, &link) == 0 &&
		  path_within(link.path, trap->run->plan.cache) && may(trap, ACT_REMOVE, &link);
	if (is_ours && S_ISLNK(link.st.st_mode))
		replace(trap, &link, last ? ending : END_NAME);
	is_busy = false;
	mirror_unlock(list);
	release_from(trap, held_count);
	return is_ours;
}

bool cache_stand_in(struct trap *trap, const struct place *place, char *path)
{
	const struct plan *plan = &trap->run->plan;
	char *const *words = caches_mirror_list() < 0 ? NULL : mirror_find(plan, place->path);
	char top[PATH_MAX];

	return words && trap_folder(trap, false) != AT_FDCWD && trap->path[0] != '/' &&
	       !may(trap, ACT_REMOVE, place) && may(trap, ACT_READ, place) &&
	       path_join_into(top, plan->cache, words[MIRROR_NAME] + 1) &&
	       path_rebase(place->path, words[MIRROR_HOST], top, path);
}
