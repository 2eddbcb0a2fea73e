#include "supervisor/storage.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "access/tmp.h"
#include "supervisor/child.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resolve.h"
#include "workspace/changes/recorder.h"
#include "workspace/mirror.h"

static bool is_still_there(int held, const char *path)
{
	struct stat opened, named;

	return fstat(held, &opened) == 0 && lstat(path, &named) == 0 &&
	       opened.st_ino == named.st_ino;
}

/* Each run holds a shared lock on the folder, and the last one to leave removes it. */
static void enter_tmpdir(struct run *run)
{
	const char *path = run->plan.tmpdir;
	const int most_tries = 20;

	for (int tries = 0; path && tries < most_tries; tries++) {
		fd_close(&run->tmpdir_lock);
		if (mkdir(path, S_IRWXU) < 0 && (errno != EEXIST || !tmp_is_usable(path)))
			return;
		const int held = fd_lift(open(path, FOLDER_FLAGS));

		run->tmpdir_lock = held;
		/* The lock is not waited for, since a command can take it too. */
		if (held >= 0 && flock(held, LOCK_SH | LOCK_NB) == 0 && is_still_there(held, path))
			return;
		poll(NULL, 0, 1);
	}
}

/* Also forgets the owners of what is gone from the temporary folders. */
static void leave_tmpdir(struct run *run)
{
	const struct rule_tree *tree = &run->tree;
	const int held = run->tmpdir_lock;

	if (held >= 0 && flock(held, LOCK_EX | LOCK_NB) == 0)
		rmdir(run->plan.tmpdir);
	/* A fork of ours may share the descriptor. */
	if (held >= 0)
		flock(held, LOCK_UN);
	fd_close(&run->tmpdir_lock);
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->tmp == node && tmp_root(tree, node->path))
			tmp_sweep(&run->plan.access, node->path);
}

/* The sweep has a process of its own, which works while the command runs and is not confined. */
static void start_sweep(struct assistant *sweeper, void (*sweep)(const char *folder, int stop),
			const char *folder)
{
	if (child_start(sweeper, SOCK_STREAM) != 0)
		return;
	signals_block_all();
	streams_release(false);
	if (child_keep_only(&sweeper->socket, 1))
		sweep(folder, sweeper->socket);
	_exit(0);
}

void storage_enter(struct run *run)
{
	struct sandbox_plan *plan = &run->plan;
	struct cache_hold *hold = &run->caches;
	char text[PATH_MAX + 128];
	struct resolved workspace;
	bool is_new = false;
	int cause = 0;

	enter_tmpdir(run);
	if (!plan->access.cache || !plan->access.state)
		return;
	*hold = (struct cache_hold){.lock = -1, .list = -1, .files = -1};
	if ((errno = resolve("/", plan->access.workspace, NULL, &workspace)) ||
	    (hold->lock = cache_open(plan->access.cache, workspace.path, &is_new)) < 0 ||
	    (hold->list = mirror_open(plan)) < 0) {
		cause = errno;
		fd_close(&hold->lock);
		snprintf(text, sizeof(text), "caches: cannot use %s: %s", plan->access.cache,
			 strerror(cause));
		run_warn(run, text);
		free(plan->access.cache);
		plan->access.cache = NULL;
	}
	hold->is_open = hold->list >= 0;
	/* A failure is no reason to skip the sweep, since the cause may be a full disk. */
	if (cause != ELOOP && path_join_into(text, plan->access.state, CACHE_ROOT) &&
	    (is_new || cache_sweep_is_due(text)))
		start_sweep(&run->sweeper, cache_sweep, text);
}

/* A later run takes up what is left. */
static void end_sweep(struct assistant *sweeper)
{
	const int grace_ms = 250;

	if (sweeper->pid <= 0)
		return;
	poll(&(struct pollfd){sweeper->socket, POLLIN, 0}, 1, grace_ms);
	shutdown(sweeper->socket, SHUT_RDWR);
	fd_close(&sweeper->socket);
	child_wait(&sweeper->pid);
}

void storage_sweep_changes(struct run *run)
{
	struct assistant *sweeper = &run->changes_sweeper;

	/* In a live sandbox, the last one may still be at work. */
	if (sweeper->pid > 0 && poll(&(struct pollfd){sweeper->socket, POLLIN, 0}, 1, 0) == 0)
		return;
	end_sweep(sweeper);
	start_sweep(sweeper, changes_sweep, run->changes_state);
}

void storage_leave(struct run *run)
{
	leave_tmpdir(run);
	if (run->caches.is_open) {
		fd_close(&run->caches.lock);
		fd_close(&run->caches.list);
		fd_close(&run->caches.files);
	}
	end_sweep(&run->sweeper);
	end_sweep(&run->changes_sweeper);
}

void storage_clear_away(struct run *run)
{
	run->tmpdir_lock = run->plan.tmpdir ? open(run->plan.tmpdir, FOLDER_FLAGS) : -1;
	leave_tmpdir(run);
}
