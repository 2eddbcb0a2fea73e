/*
 * Landlock cannot take a path out of a granted folder, and execve() cannot be brokered. So a denied
 * file is left to the broker unless it is a program: then its neighbours are granted one by one.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/state.h"
#include "util/fd.h"

enum {
	MOST_NAMES = 10000,
	FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC
};

/* A script is harmless, since its interpreter has to open it. */
static bool is_program(int fd)
{
	char start[4] = "";

	return fd_read(fd, start, sizeof(start)) < 0 || memcmp(start, "\177ELF", 4) == 0;
}

/* In doubt, it does. */
static bool holds_program(int parent, const char *name, int *budget)
{
	const struct dirent *entry;
	bool found = false;
	struct stat st;
	DIR *dir;
	int fd;

	if (--*budget < 0 || fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return *budget < 0 || errno != ENOENT;
	if (!S_ISDIR(st.st_mode) && !(S_ISREG(st.st_mode) && (st.st_mode & 0111)))
		return false;
	fd = openat(parent, name, FLAGS);
	dir = fd >= 0 && S_ISDIR(st.st_mode) ? fdopendir(fd) : NULL;
	if (!dir) {
		found = is_program(fd);
		fd_close(&fd);
		return found;
	}
	while (!found && (entry = readdir(dir)))
		found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
			holds_program(fd, entry->d_name, budget);
	closedir(dir);
	return found;
}

bool exclusions_find(struct run *run)
{
	const struct rule_tree *tree = &run->tree;
	struct strv *exclusions = &linux_state(run)->ruleset.exclusions;
	bool ok = strv_add(exclusions, "/dev");

	for (const struct node *node = tree->nodes; ok && node < tree->nodes + tree->count;
	     node++) {
		if (!node->exists || !node->stated.denied ||
		    (node->parent && node->parent->stated.denied) ||
		    !holds_program(AT_FDCWD, node->path, &(int){MOST_NAMES}))
			continue;
		ok = strv_add(exclusions, node->path) &&
		     (!tree_movable(tree, node->path) ||
		      strv_addf(&run->report.warning,
				"deny: %s may hold a program, so none that is built beside it can "
				"be run",
				node->path));
	}
	return ok;
}
