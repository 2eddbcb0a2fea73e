#include "access/git/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "access/git/config.h"
#include "util/array.h"
#include "util/ascii.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

enum {
	MOST_BYTES = 4 << 20,
	CHUNK = 1 << 14
};

const struct rule git_protect = {RULE_PROTECT, FROM_GIT, 0, -1, ".git"};

int git_read_file(int fd, struct buf *text)
{
	ssize_t got;

	do {
		char *room = buf_reserve(text, CHUNK);

		if (!room || text->length > MOST_BYTES)
			return room ? EFBIG : ENOMEM;
		got = pread(fd, room, CHUNK, (off_t)text->length);
		if (got < 0 && errno != EINTR)
			return errno;
		buf_commit(text, got < 0 ? 0 : (size_t)got);
	} while (got);
	return 0;
}

int git_read_path(const char *path, struct buf *text)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return errno;
	if (!S_ISREG(st.st_mode))
		return ENOENT;
	AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? errno : git_read_file(fd, text);
}

int git_pointer_text(const char *file, const char *prefix, char *path)
{
	AUTO_BUF text = {0};
	const int error = git_read_path(file, &text);

	while (text.length && char_is_in(text.data[text.length - 1], "\r\n"))
		text.data[--text.length] = '\0';
	*path = '\0';
	if ((!error || error == EFBIG) && string_starts(buf_text(&text), prefix))
		snprintf(path, PATH_MAX, "%s", buf_text(&text) + strlen(prefix));
	return error;
}

bool git_same_text(const struct buf *a, const struct buf *b)
{
	return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

bool git_read_pointer(const char *file, const char *prefix, char *path, int *resource_error)
{
	resource_error_save(resource_error, git_pointer_text(file, prefix, path));
	return *path != '\0';
}

/* A linked worktree's git folder names its .git in a file, and a submodule's has core.worktree. */
bool git_points_back(const char *gitdir, const char *root, struct strv *links, int *resource_error)
{
	const struct resolve_options options = {.keep_last_link = true, .links = links};
	struct git_layout layout = {0};
	AUTO_BUF config = {0};
	char file[PATH_MAX];
	struct resolved back;
	const bool is_linked = path_join_into(file, gitdir, "gitdir") &&
			       git_read_pointer(file, "", layout.tree, resource_error);

	if (!is_linked && path_join_into(file, gitdir, "config") &&
	    !resource_error_save(resource_error, git_read_path(file, &config)))
		resource_error_save(resource_error, git_config_layout(&config, &layout));
	return layout.tree[0] &&
	       !resource_error_save(resource_error,
				    resolve(gitdir, layout.tree, &options, &back)) &&
	       (!is_linked || path_up(back.path)) && strcmp(back.path, root) == 0;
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
	return path_parent(gitdir, common) && strcmp(path_last(common), "worktrees") == 0 &&
	       path_up(common) && holds(common, "HEAD", S_IFREG) &&
	       holds(common, "objects", S_IFDIR);
}
