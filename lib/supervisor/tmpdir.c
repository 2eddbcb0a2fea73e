#include "supervisor/tmpdir.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include "access/tmp.h"
#include "util/fd.h"

static bool is_still_there(int held, const char *path)
{
	struct stat opened, named;

	return fstat(held, &opened) == 0 && lstat(path, &named) == 0 &&
	       opened.st_ino == named.st_ino;
}

/* Each run holds a shared lock on the folder, and the last one to leave removes it. */
void tmpdir_enter(struct run *run)
{
	const char *path = run->plan.tmpdir;
	const int most_tries = 20;
	int held;

	for (int tries = 0; path && tries < most_tries; tries++) {
		fd_close(&run->tmpdir_lock);
		if (mkdir(path, S_IRWXU) < 0 && (errno != EEXIST || !tmp_is_usable(path)))
			return;
		held = fd_lift(open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
		run->tmpdir_lock = held;
		/* The lock is not waited for, since a command can take it too. */
		if (held >= 0 && flock(held, LOCK_SH | LOCK_NB) == 0 && is_still_there(held, path))
			return;
		poll(NULL, 0, 1);
	}
}

void tmpdir_leave(struct run *run)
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
