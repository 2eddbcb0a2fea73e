#include "supervisor/caches.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisor/child.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resolve.h"
#include "workspace/cache.h"
#include "workspace/folder.h"
#include "workspace/mirror.h"

/* How long the end of a run waits for its sweep. A later run takes up what is left. */
enum {
	SWEEP_GRACE_MS = 250
};

static int record = -1, list = -1, files = -1, to_sweeper = -1;
static pid_t sweeper;

/* In a process of its own, which works while the command runs and is not confined with us. */
static void start_sweep(const char *shelf)
{
	int ends[2];

	if (!fd_socketpair(SOCK_STREAM, ends))
		return;
	sweeper = fork();
	if (sweeper == 0) {
		signals_block_all();
		streams_release(false);
		if (child_keep_only(&ends[1], 1))
			cache_sweep(shelf, ends[1]);
		_exit(0);
	}
	fd_close(&ends[1]);
	if (sweeper < 0)
		fd_close(&ends[0]);
	to_sweeper = ends[0];
}

void caches_enter(struct run *run)
{
	struct sandbox_plan *plan = &run->plan;
	char text[PATH_MAX + 128];
	struct resolved workspace;
	bool is_new = false;
	int cause = 0;

	if (!plan->access.cache || !plan->access.state)
		return;
	if ((errno = resolve("/", plan->access.workspace, NULL, &workspace)) ||
	    (record = cache_open(plan->access.cache, workspace.path, &is_new)) < 0 ||
	    (list = mirror_open(plan)) < 0) {
		cause = errno;
		snprintf(text, sizeof(text), "caches: cannot use %s: %s", plan->access.cache,
			 strerror(cause));
		run_warn(run, text);
		free(plan->access.cache);
		plan->access.cache = NULL;
	}
	/* Also after a failure, which may be that of a full disk. */
	if (cause != ELOOP && path_join_into(text, plan->access.state, CACHE_SHELF) &&
	    (is_new || cache_sweep_is_due(text)))
		start_sweep(text);
}

void caches_refresh(const struct run *run)
{
	bool is_alone;

	if (list < 0 || (files = fd_lift(open(run->plan.access.cache, FOLDER_FLAGS))) < 0)
		return;
	mirror_lock(list);
	/* Each run keeps a shared lock on the folder, so that the next can tell. */
	is_alone = flock(files, LOCK_EX | LOCK_NB) == 0;
	flock(files, LOCK_SH | LOCK_NB);
	mirror_refresh(&run->plan, &run->tree, list, files, is_alone);
	flock(list, LOCK_UN);
}

int caches_mirror_list(void)
{
	return list;
}

void caches_leave(void)
{
	fd_close(&record);
	fd_close(&list);
	fd_close(&files);
	if (to_sweeper < 0)
		return;
	poll(&(struct pollfd){to_sweeper, POLLIN, 0}, 1, SWEEP_GRACE_MS);
	shutdown(to_sweeper, SHUT_RDWR);
	fd_close(&to_sweeper);
	while (waitpid(sweeper, NULL, 0) < 0 && errno == EINTR)
		;
}
