/*
 * Landlock cannot take a path out of a granted folder, and execve() cannot be brokered. So a denied
 * file is left to the broker unless it is a program: then its neighbours are granted one by one.
 */
#include <errno.h>

#include "backend/linux/state.h"
#include "util/fd.h"
#include "util/folder.h"

enum {
	MOST_NAMES = 10000
};

/* Says yes when in doubt. A script is harmless, since its interpreter has to open it. */
static bool holds_program(int parent, const char *name, int *budget)
{
	const struct dirent *entry;
	char start[4] = "";
	struct stat st;

	if (--*budget < 0 || fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return *budget < 0 || errno != ENOENT;
	if (S_ISREG(st.st_mode) && (st.st_mode & 0111)) {
		AUTO_FD fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		return fd_read(fd, start, sizeof(start)) < 0 || memcmp(start, "\177ELF", 4) == 0;
	}
	if (!S_ISDIR(st.st_mode))
		return false;
	AUTO_DIR *dir = folder_read(parent, name, O_NOFOLLOW);

	while ((entry = folder_next(dir)))
		if (holds_program(dirfd(dir), entry->d_name, budget))
			return true;
	return errno != 0;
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
		      strv_addf(&run->command.report.warning,
				"deny: %s may hold a program, so none that is built beside it can "
				"be run",
				node->path));
	}
	return ok;
}
