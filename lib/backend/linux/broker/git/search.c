/* Finding the repositories below a folder, without following a link. */
#include "backend/linux/broker/git/git.h"
#include "util/folder.h"

enum {
	MOST_DEPTH = 256
};

struct search {
	git_finder *found;
	void *context;
	char path[PATH_MAX];
};

/* Lists the names that need a closer look. EACCES unless the folder can also be entered. */
static int list(int folder, struct strv *names, bool *is_git)
{
	AUTO_DIR *dir = folder_read(folder, ".", 0);
	unsigned int seen = 0;

	for (const struct dirent *entry; (entry = folder_next(dir));) {
		*is_git |= git_guard_track_name(&seen, entry->d_name);
		if ((entry->d_type != DT_REG || git_guard_is_dot_git(entry->d_name)) &&
		    !strv_add(names, entry->d_name))
			return ENOMEM;
	}
	return errno;
}

static int search_folder(struct search *s, int dir, int fd, bool in_git, int depth)
{
	const size_t length = strlen(s->path), start = length > 1 ? length + 1 : 1;
	bool is_git = git_guard_is_dot_git(path_last(s->path));
	AUTO_STRV names = {0};
	int error = list(fd, &names, &is_git);

	if (error == EACCES)
		error = s->found(s->context, GIT_FOUND_CLOSED, dir, fd, s->path);
	else if (!error && is_git)
		error = s->found(s->context, GIT_FOUND_FOLDER, dir, fd, s->path);
	for (size_t i = 0; !error && i < names.count; i++) {
		const char *name = names.items[i];
		struct stat st;

		if (depth >= MOST_DEPTH || start + strlen(name) >= sizeof(s->path))
			return ENAMETOOLONG;
		s->path[start - 1] = '/';
		memcpy(s->path + start, name, strlen(name) + 1);
		AUTO_FD entry = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (entry < 0 || fstat(entry, &st) < 0)
			error = errno == ENOENT ? 0 : errno;
		else if (S_ISDIR(st.st_mode))
			error = search_folder(s, fd, entry, in_git || is_git, depth + 1);
		else if (git_guard_is_dot_git(name))
			error = s->found(s->context, GIT_FOUND_DOT_GIT, fd, entry, s->path);
		else if (S_ISLNK(st.st_mode) && (in_git || is_git))
			error = s->found(s->context, GIT_FOUND_LINK, fd, entry, s->path);
		s->path[length] = '\0';
	}
	return error;
}

int git_search(int fd, const char *path, bool in_git, git_finder *found, void *context)
{
	struct search s = {.found = found, .context = context};

	return path_join_into(s.path, "/", path) ? search_folder(&s, -1, fd, in_git, 0) : errno;
}
