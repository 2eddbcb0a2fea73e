/*
 * Judging files and folders that exist, as they come to have a role. What is judged is replaced by
 * a copy, so that the command's descriptors and second names stay behind.
 */
#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"
#include "util/folder.h"

enum {
	MOST_DEPTH = 8 /* of folders among the hooks */
};

static int record_replacing(struct notification *notif, int dir, const char *name)
{
	const size_t held_count = notif->held_count;
	struct place place;
	int error = walk_from(notif, dir, name, END_NAME, &place);

	if (!error)
		error = record_name(notif, &place);
	walk_release(notif, held_count);
	return error;
}

int git_judge_file(struct notification *notif, const struct git_spot *spot, int file, int dir,
		   const char *name, const struct strv *kept)
{
	AUTO_FD old = git_stage_reopen(notif->run, file, O_RDONLY);
	/* A program that copies a repository may be filling the file as it adds other names. */
	const bool unfinished = old >= 0 && !kept && git_stage_has_writer(old);
	AUTO_BUF text = {0};
	char temporary[NAME_MAX];
	struct stat st;
	int error;

	if (old < 0 || fstat(old, &st) < 0 || (errno = git_read_file(old, &text)))
		return errno == EFBIG ? EACCES : errno;
	if (!git_content_fits(notif->run, spot, &text, kept))
		return EACCES;
	TRY_ERRNO(record_is_on(notif->run) ? record_replacing(notif, dir, name) : 0);
	mover_make_name(notif->run, temporary);
	AUTO_FD real = openat(dir, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (real < 0)
		return errno;
	if ((error = git_write_file(real, &text, &st)) ||
	    (error = outcome(renameat(dir, temporary, dir, name))))
		unlinkat(dir, temporary, 0);
	return error || !unfinished ? error : git_stage_adopt(notif, spot, old, real);
}

int git_judge_inside(struct notification *notif, int dir, const char *folder, const char *inside)
{
	AUTO_STRV names = {0};
	char below[PATH_MAX];
	int depth = 0;

	for (const char *slash = inside; (slash = strchr(slash, '/')); slash++)
		depth++;
	/* All are listed first, since judging replaces them. */
	if (depth > MOST_DEPTH || !folder_list(dir, ".", &names))
		return depth > MOST_DEPTH ? EACCES : errno;
	for (size_t i = 0; i < names.count; i++) {
		if (!path_join_into(below, inside, names.items[i]))
			return errno;
		TRY_ERRNO(git_judge_entry(notif, dir, names.items[i], folder, below));
	}
	return 0;
}

int git_judge_entry(struct notification *notif, int dir, const char *name, const char *folder,
		    const char *inside)
{
	char link[PATH_MAX] = "";
	struct git_spot spot;
	struct stat st;

	if (!git_guard_foresee(&notif->run->tree, folder, inside, &spot))
		return 0;
	AUTO_FD fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		return errno == ENOENT ? 0 : errno;
	if (S_ISREG(st.st_mode))
		return git_judge_file(notif, &spot, fd, dir, name, NULL);
	if (S_ISDIR(st.st_mode))
		return spot.role == GIT_CONFIG || spot.role == GIT_COMMONDIR
			       ? 0
			       : git_judge_inside(notif, fd, folder, inside);
	if (S_ISLNK(st.st_mode) && readlinkat(fd, "", link, sizeof(link) - 1) < 0)
		return errno;
	return S_ISLNK(st.st_mode) && git_content_link_fits(notif->run, &spot, link) ? 0 : EACCES;
}

int git_judge_folder(struct notification *notif, int dir, const char *folder)
{
	for (const char *const *name = git_guarded_names; *name; name++)
		TRY_ERRNO(git_judge_entry(notif, dir, *name, folder, *name));
	return 0;
}

static int judge_found_link(void *context, enum git_find what, int dir, int fd, const char *path)
{
	const struct notification *notif = context;
	char link[PATH_MAX] = "";

	(void)dir;
	if (what != GIT_FOUND_LINK || notif->run->plan.access.git != GIT_COMMIT)
		return what == GIT_FOUND_CLOSED ? EACCES : 0;
	if (readlinkat(fd, "", link, sizeof(link) - 1) < 0)
		return errno;
	return git_content_link_is_harmless(notif->run, path, link) ? 0 : EACCES;
}

int git_judge_links(struct notification *notif, int dir, const char *path)
{
	return git_search(dir, path, true, judge_found_link, notif);
}

static int judge_found(void *context, enum git_find what, int dir, int fd, const char *path)
{
	struct notification *notif = context;
	const struct git_move *move = &git_broker(notif->run)->arrival;
	struct git_spot spot = {.role = GIT_DOT_GIT};
	char now[PATH_MAX], top[PATH_MAX];
	struct stat st;

	if (what == GIT_FOUND_DOT_GIT) {
		if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
		    !path_join_into(spot.path, "/", path) || !path_parent(path, spot.folder))
			return EACCES;
		return git_judge_file(notif, &spot, fd, dir, path_last(path), NULL);
	}
	if (what != GIT_FOUND_FOLDER)
		return judge_found_link(notif, what, dir, fd, path);
	if (!path_rebase(path, move->to, move->from, now) ||
	    git_tree_is_prepared(notif->run, now, now))
		return EACCES;
	/* If the folder that moves is the .git, its working tree is the one that it arrives in. */
	if (git_guard_is_dot_git(path_last(path)) &&
	    (!path_parent(dir < 0 ? path : now, top) || git_tree_is_prepared(notif->run, top, now)))
		return EACCES;
	return git_judge_folder(notif, fd, path);
}

int git_judge_arrival(struct notification *notif, int dir, const char *from, const char *to)
{
	git_broker(notif->run)->arrival = (struct git_move){.from = from, .to = to};
	const int error = git_search(dir, to, false, judge_found, notif);
	git_broker(notif->run)->arrival = (struct git_move){0};
	return error;
}
