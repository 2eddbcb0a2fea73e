#include "plan/git.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "util/fd.h"
#include "util/path.h"
#include "util/resolve.h"

/* A command may have put anything there, so never wait on it or take much of it. */
static bool read_start(const char *file, char *text, size_t size)
{
	struct stat st;
	ssize_t got = -1;
	int fd;

	if (stat(file, &st) < 0 || !S_ISREG(st.st_mode))
		return false;
	fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0)
		got = fd_read(fd, text, size - 1);
	fd_close(&fd);
	while (got > 0 && (text[got - 1] == '\n' || text[got - 1] == '\r'))
		got--;
	if (got > 0)
		text[got] = '\0';
	return got > 0;
}

bool git_read_pointer(const char *file, const char *prefix, char *path)
{
	size_t length = strlen(prefix);

	if (!read_start(file, path, PATH_MAX) || strncmp(path, prefix, length) != 0)
		return false;
	memmove(path, path + length, strlen(path + length) + 1);
	return *path != '\0';
}

bool git_points_back(const char *gitdir, const char *root, struct strv *links)
{
	const struct resolve_options options = {.keep_last_link = true, .links = links};
	static const char setting[] = "\tworktree = ";
	char file[PATH_MAX], text[PATH_MAX], *value;
	struct resolved back;

	if (path_join_into(file, gitdir, "gitdir") && git_read_pointer(file, "", text))
		return resolve(gitdir, text, &options, &back) == 0 && path_up(back.path) &&
		       strcmp(back.path, root) == 0;
	/* A submodule's repository says it in its configuration instead. */
	if (!path_join_into(file, gitdir, "config") || !read_start(file, text, sizeof(text)))
		return false;
	value = strstr(text, setting);
	if (!value)
		return false;
	value += strlen(setting);
	value[strcspn(value, "\n")] = '\0';
	return resolve(gitdir, value, &options, &back) == 0 && strcmp(back.path, root) == 0;
}

bool git_common_dir(const char *gitdir, char *common)
{
	return path_join_into(common, "/", gitdir) && path_up(common) &&
	       strcmp(path_last(common), "worktrees") == 0 && path_up(common);
}
