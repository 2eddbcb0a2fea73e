/*
 * Finding a file again that has crossed from one mount to another. A descriptor or working folder
 * from before stays on the mount that the file has left, where the kernel calls it "/".
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/mounts/mount_api.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"

enum {
	MOST_NAMES = 100000,
	MOST_OPEN = 8
};

/* Where the latest files lie now. They only say where to look. */
static char *paths[64];
static size_t count;

static struct {
	struct stat wanted;
	int budget;
	char found[PATH_MAX];
} search;

void crossed_track(const char *path)
{
	char **slot = &paths[count++ % ARRAY_SIZE(paths)];

	free(*slot);
	*slot = strdup(path);
}

void crossed_track_rename(const char *from, const char *to, bool swaps)
{
	char now[PATH_MAX];

	for (char **path = paths; count && path < paths + ARRAY_SIZE(paths); path++) {
		if (*path &&
		    (path_within(*path, from) ? path_rebase(*path, from, to, now)
					      : swaps && path_within(*path, to) &&
							path_rebase(*path, to, from, now))) {
			free(*path);
			*path = strdup(now);
		}
	}
}

static int visit(const char *path, const struct stat *st, int type, struct FTW *where)
{
	(void)where;
	if (type != FTW_NS && same_file(st, &search.wanted))
		snprintf(search.found, sizeof(search.found), "%s", path);
	return search.found[0] || --search.budget <= 0;
}

/* A descriptor for the wanted file if it is at or below a path, or -1. */
static int find_within(const struct notification *notif, const char *path)
{
	const struct link root = link_to(notif->root);
	char top[PATH_MAX];
	struct stat st;
	int fd;

	search.found[0] = '\0';
	if (!path || !path_join_into(top, root.text, path + 1) ||
	    nftw(top, visit, MOST_OPEN, FTW_PHYS | FTW_MOUNT) <= 0 || !search.found[0])
		return -1;
	fd = open_exact_in(notif->root, search.found + strlen(root.text));
	if (fd >= 0 && (fstat(fd, &st) < 0 || !same_file(&st, &search.wanted)))
		fd_close(&fd);
	return fd;
}

void crossed_follow(const struct notification *notif, int fd)
{
	struct stat root;
	char name[2];
	int found = -1;

	if (fd < 0 || !count || readlink(link_to(fd).text, name, sizeof(name)) != 1 ||
	    fstat(fd, &search.wanted) < 0 || fstat(notif->root, &root) < 0 ||
	    same_file(&root, &search.wanted))
		return;
	search.budget = MOST_NAMES;
	for (size_t i = 1; found < 0 && i <= count && i <= ARRAY_SIZE(paths); i++)
		found = find_within(notif, paths[(count - i) % ARRAY_SIZE(paths)]);
	if (found >= 0)
		dup3(found, fd, O_CLOEXEC);
	fd_close(&found);
}
