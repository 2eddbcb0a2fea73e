#include "access/git/repository.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

const struct rule git_protect = {RULE_PROTECT, FROM_GIT, 0, -1, ".git"};

/* A command may have put anything there, so never wait on it or take much of it. */
static bool read_start(const char *file, char *text, size_t size, int *resource_error)
{
	struct stat st;
	ssize_t got = -1;
	int fd;

	if (!resource_error_unless(resource_error, stat(file, &st) == 0) || !S_ISREG(st.st_mode))
		return false;
	fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0)
		got = fd_read(fd, text, size - 1);
	resource_error_unless(resource_error, got >= 0);
	fd_close(&fd);
	while (got > 0 && (text[got - 1] == '\n' || text[got - 1] == '\r'))
		got--;
	if (got > 0)
		text[got] = '\0';
	return got > 0;
}

bool git_read_pointer(const char *file, const char *prefix, char *path, int *resource_error)
{
	size_t length = strlen(prefix);

	if (!read_start(file, path, PATH_MAX, resource_error) || strncmp(path, prefix, length) != 0)
		return false;
	memmove(path, path + length, strlen(path + length) + 1);
	return *path != '\0';
}

/* Where a submodule's git folder says that its files are, into PATH_MAX bytes. */
static bool submodule_root(const char *gitdir, struct strv *links, char *root, int *resource_error)
{
	const struct resolve_options options = {.keep_last_link = true, .links = links};
	static const char setting[] = "\tworktree = ";
	char file[PATH_MAX], text[PATH_MAX], *value;
	struct resolved back;

	if (!path_join_into(file, gitdir, "config") ||
	    !read_start(file, text, sizeof(text), resource_error))
		return false;
	value = strstr(text, setting);
	if (!value)
		return false;
	value += strlen(setting);
	value[strcspn(value, "\n")] = '\0';
	return !resource_error_save(resource_error, resolve(gitdir, value, &options, &back)) &&
	       path_join_into(root, "/", back.path);
}

bool git_points_back(const char *gitdir, const char *root, struct strv *links, int *resource_error)
{
	const struct resolve_options options = {.keep_last_link = true, .links = links};
	char file[PATH_MAX], text[PATH_MAX];
	struct resolved back;

	if (path_join_into(file, gitdir, "gitdir") &&
	    git_read_pointer(file, "", text, resource_error))
		return !resource_error_save(resource_error,
					    resolve(gitdir, text, &options, &back)) &&
		       path_up(back.path) && strcmp(back.path, root) == 0;
	return submodule_root(gitdir, links, text, resource_error) && strcmp(text, root) == 0;
}

bool git_working_tree(const char *path, char *top)
{
	const char *dot_git = strstr(path, "/.git/");

	if (dot_git)
		snprintf(top, PATH_MAX, "%.*s", dot_git == path ? 1 : (int)(dot_git - path), path);
	return dot_git;
}

bool git_steers(const char *inside)
{
	/* Some file systems ignore letter case. */
	static const char *const names[] = {"hooks", "config", "config.worktree", "commondir",
					    ".git"};

	/* A branch may have any name. */
	if (path_within(inside, "/refs") || path_within(inside, "/logs"))
		return false;
	for (size_t length; *(inside += strspn(inside, "/")); inside += length) {
		length = strcspn(inside, "/");
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (length == strlen(names[i]) &&
			    strncasecmp(inside, names[i], length) == 0)
				return true;
	}
	return false;
}

static bool holds(const char *folder, const char *name, mode_t type)
{
	char path[PATH_MAX];
	struct stat st;

	return path_join_into(path, folder, name) && stat(path, &st) == 0 &&
	       (st.st_mode & S_IFMT) == type;
}

/* Any folder may be called worktrees, so the one above must look like a repository too. */
bool git_common_dir(const char *gitdir, char *common)
{
	return path_join_into(common, "/", gitdir) && path_up(common) &&
	       strcmp(path_last(common), "worktrees") == 0 && path_up(common) &&
	       holds(common, "HEAD", S_IFREG) && holds(common, "objects", S_IFDIR);
}
