/* Judging each call that could give a repository a hook, or a setting that runs a program. */
#include "backend/linux/broker/git/git.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/path.h"

enum {
	MOST_DEPTH = 8 /* of folders among the hooks */
};

static struct git_guard guard;

void git_forget_repositories(void)
{
	git_guard_forget(&guard);
}

static void report(struct run *run, const struct attempt *attempt, const char *path,
		   const char *lift)
{
	char grant[PATH_MAX + sizeof("write=")] = "git=write";

	if (lift || run->plan.access.git != GIT_COMMIT)
		snprintf(grant, sizeof(grant), "write=%s", lift ? lift : git_guard_rule.path);
	if (run->plan.access.observe)
		denial_log_other(&run->denials, attempt, SBX_OP_WRITE, path, grant);
}

void git_report(struct run *run, const struct attempt *attempt, const char *path)
{
	char lift[PATH_MAX];

	report(run, attempt, path, git_guard_lift(&run->tree, path, lift, NULL) ? lift : NULL);
}

static int refuse(struct notification *notif, const char *path)
{
	struct attempt attempt;

	if (notif_attempt(notif, &attempt))
		git_report(notif->run, &attempt, path);
	return EACCES;
}

/* For what a name would bring with it, so that a grant on that name is of no use. */
static int refuse_widely(struct notification *notif, const char *path)
{
	struct attempt attempt;

	if (notif_attempt(notif, &attempt))
		report(notif->run, &attempt, path, NULL);
	return EACCES;
}

static bool covers(const struct notification *notif, const char *path)
{
	guard.survey.plan = &notif->run->plan.access;
	guard.survey.tree = &notif->run->tree;
	return git_guard_covers(&guard.survey, path);
}

/* Other policies leave temporary folders unguarded, so what lies there may never have been judged.
 */
static bool is_always_guarded(const struct notification *notif, const char *path)
{
	return covers(notif, path) && !git_guard_is_exempt(&notif->run->tree, path);
}

/* A tree may be given hooks while its git folder is moved away, so its pointer must be known. */
static enum git_role find_once(const char *path, struct git_spot *spot)
{
	bool met = true;

	git_guard_find(&guard, path, spot);
	for (size_t i = 0; met && i < guard.tops.count; i++)
		met = git_pointer_meet(guard.survey.tree, guard.tops.items[i]);
	strv_clear(&guard.tops);
	if (met)
		return spot->role;
	git_guard_forget(&guard);
	return spot->role = GIT_UNKNOWN;
}

static enum git_role find(const struct notification *notif, const char *path, struct git_spot *spot)
{
	if (!covers(notif, path))
		return spot->role = GIT_NO_ROLE;
	if (find_once(path, spot) < GIT_SOURCE)
		return spot->role;
	/* The repository may have been removed since its survey, or a stage may hold a file up. */
	do {
		git_stage_serve();
		git_guard_forget(&guard);
	} while (find_once(path, spot) == GIT_UNKNOWN && git_stage_serve());
	return spot->role;
}

static bool read_plain(int fd, struct buf *text)
{
	int opened = git_stage_reopen(fd, O_RDONLY);
	const bool ok = opened >= 0 && git_read_file(opened, text) == 0;

	fd_close(&opened);
	return ok;
}

/*
 * Judges a plain file, and puts a copy of what was judged at a name, since the command may still be
 * able to write the file. EACCES if it does not fit.
 */
static int put_copy(struct notification *notif, const struct git_spot *spot, int file, int dir,
		    const char *name, const struct strv *kept)
{
	struct buf text = {0};
	int old = git_stage_reopen(file, O_RDONLY), real = -1, error = 0;
	/* A program that copies a repository may be filling the file as it adds other names. */
	const bool unfinished = old >= 0 && !kept && git_stage_has_writer(old);
	struct stat st;

	if (old < 0 || fstat(old, &st) < 0 || (errno = git_read_file(old, &text)))
		error = errno == EFBIG ? EACCES : errno;
	else if (!git_content_fits(notif->run, spot, &text, kept))
		error = EACCES;
	else if ((real = git_copy_over(dir, name, &text, &st)) < 0)
		error = errno;
	else if (unfinished)
		error = git_stage_adopt(notif, spot, old, real);
	fd_close(&old);
	fd_close(&real);
	buf_clear(&text);
	return error;
}

static int judge_link_file(const struct notification *notif, const struct git_spot *spot, int fd)
{
	char link[PATH_MAX] = "";

	if (readlinkat(fd, "", link, sizeof(link) - 1) < 0)
		return errno;
	return git_content_link_fits(notif->run, spot, link) ? 0 : EACCES;
}

static int judge_entry(struct notification *notif, int dir, const char *name, const char *folder,
		       const char *inside, int depth);

/* Judges what a folder holds as hooks or as state. inside is its path from the git folder. */
static int judge_inside(struct notification *notif, int held, const char *folder,
			const char *inside, int depth)
{
	int fd = depth > MOST_DEPTH ? -1 : openat(held, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct strv names = {0};
	char below[PATH_MAX];
	int error;

	if (!dir) {
		fd_close(&fd);
		return EACCES;
	}
	/* All are listed first, since judging replaces them. */
	while ((errno = 0, entry = readdir(dir)) &&
	       (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
		strv_add(&names, entry->d_name)))
		;
	error = entry ? ENOMEM : errno;
	closedir(dir);
	for (size_t i = 0; !error && i < names.count; i++)
		error = path_join_into(below, inside, names.items[i])
				? judge_entry(notif, held, names.items[i], folder, below, depth + 1)
				: errno;
	strv_clear(&names);
	return error;
}

/* Judges a name in dir, if it is there, as that path inside a git folder. */
static int judge_entry(struct notification *notif, int dir, const char *name, const char *folder,
		       const char *inside, int depth)
{
	struct git_spot spot;
	struct stat st;
	int fd, error = EACCES;

	if (!git_guard_foresee(&notif->run->tree, folder, inside, &spot))
		return 0;
	fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		error = errno == ENOENT ? 0 : errno;
	else if (S_ISDIR(st.st_mode))
		error = spot.role == GIT_CONFIG || spot.role == GIT_COMMONDIR
				? 0
				: judge_inside(notif, fd, folder, inside, depth);
	else if (S_ISLNK(st.st_mode))
		error = judge_link_file(notif, &spot, fd);
	else if (S_ISREG(st.st_mode))
		error = put_copy(notif, &spot, fd, dir, name, NULL);
	fd_close(&fd);
	return error;
}

/* Judges what dir holds as if it were a git folder at that path. */
static int judge_folder(struct notification *notif, int dir, const char *folder)
{
	int error = 0;

	for (const char *const *name = git_guarded_names; !error && *name; name++)
		error = judge_entry(notif, dir, *name, folder, *name, 0);
	return error;
}

static bool bars_links(const struct notification *notif)
{
	return notif->run->plan.access.git == GIT_COMMIT;
}

static int judge_found_link(void *context, enum git_find what, int dir, int fd, const char *path)
{
	const struct notification *notif = context;
	char link[PATH_MAX] = "";

	(void)dir;
	if (what != GIT_FOUND_LINK || !bars_links(notif))
		return what == GIT_FOUND_CLOSED ? EACCES : 0;
	if (readlinkat(fd, "", link, sizeof(link) - 1) < 0)
		return errno;
	return git_content_link_is_harmless(notif->run, path, link) ? 0 : EACCES;
}

/* For a folder that is to be a git folder at that path, or a part of one. */
static int judge_links(struct notification *notif, int dir, const char *path)
{
	return bars_links(notif) ? git_search(dir, path, true, judge_found_link, notif) : 0;
}

/* What any new name needs. It fills in the spot's role. */
static int admit_name(struct notification *notif, const struct place *at, struct git_spot *spot)
{
	char folder[PATH_MAX];
	int error;

	if (find(notif, at->path, spot) == GIT_DOT_GIT &&
	    git_submodule_gains(&notif->run->tree, NULL, spot->folder))
		return refuse(notif, at->path);
	if (at->fd >= 0 || !git_guard_completes(&notif->run->tree, at->path) ||
	    !covers(notif, at->path))
		return 0;
	path_join_into(folder, "/", at->path);
	path_up(folder);
	error = git_tree_is_prepared(notif->run, folder, folder)
			? EACCES
			: judge_folder(notif, at->dir, folder);
	if (!error)
		error = judge_links(notif, at->dir, folder);
	git_forget_repositories();
	return error == EACCES ? refuse_widely(notif, at->path) : error;
}

/* A link, or a folder from elsewhere, brings names with it. */
static int admit_names_below(struct notification *notif, const char *from, const char *to)
{
	if (!git_guard_is_on(&notif->run->plan.access))
		return 0;
	if (covers(notif, to) && (git_guard_has_source_below(&guard, to) ||
				  (from && git_submodule_gains(&notif->run->tree, from, to))))
		return refuse_widely(notif, to);
	/* The search reads the whole workspace, so it is left to runs that ask for the key. */
	if (notif->run->plan.access.git == GIT_COMMIT && is_always_guarded(notif, to) &&
	    !git_pointers_recall(notif))
		return refuse_widely(notif, to);
	return git_pointers_survive(notif->run, from, to) ? 0 : refuse_widely(notif, to);
}

static int admit_dot_git_folder(struct notification *notif, const struct git_spot *spot)
{
	git_forget_repositories();
	return git_tree_is_prepared(notif->run, spot->folder, NULL) ? refuse(notif, spot->path) : 0;
}

int git_admit(struct notification *notif, const struct place *at, mode_t type, const char *link)
{
	struct git_spot spot;
	int error = admit_name(notif, at, &spot);

	if (error)
		return error;
	if (S_ISDIR(type))
		return spot.role == GIT_DOT_GIT ? admit_dot_git_folder(notif, &spot) : 0;
	if (spot.role && !(link && git_content_link_fits(notif->run, &spot, link)))
		return refuse(notif, at->path);
	if (!link)
		return 0;
	if (!find(notif, at->path, &spot) && bars_links(notif) && covers(notif, at->path) &&
	    git_guard_is_in_git_folder(&notif->run->tree, at->path) &&
	    !git_content_link_is_harmless(notif->run, at->path, link))
		return refuse_widely(notif, at->path);
	error = admit_names_below(notif, NULL, at->path);
	if (git_guard_completes(&notif->run->tree, at->path))
		git_forget_repositories();
	return error;
}

/* Whether any part of a folder would come under the guard by moving. */
static bool comes_under_guard(const struct notification *notif, const char *from, const char *to)
{
	const struct rule_tree *tree = &notif->run->tree;
	const char *const ends[] = {from, to};
	char before[PATH_MAX], after[PATH_MAX];

	for (int i = 0; i < 2; i++)
		for (const struct node *node = tree_first_from(tree, ends[i]);
		     node < tree->nodes + tree->count && path_within(node->path, ends[i]); node++)
			if (!path_rebase(node->path, ends[i], from, before) ||
			    !path_rebase(node->path, ends[i], to, after) ||
			    (git_guard_is_exempt(tree, before) && is_always_guarded(notif, after)))
				return true;
	return git_guard_is_exempt(tree, from) && is_always_guarded(notif, to);
}

struct arrival {
	struct notification *notif;
	const char *from, *to;
};

static int judge_found(void *context, enum git_find what, int dir, int fd, const char *path)
{
	const struct arrival *a = context;
	struct git_spot spot = {.role = GIT_DOT_GIT};
	char now[PATH_MAX], top[PATH_MAX];
	struct stat st;

	if (what == GIT_FOUND_DOT_GIT)
		return fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
				       path_join_into(spot.path, "/", path) &&
				       path_join_into(spot.folder, "/", path) &&
				       path_up(spot.folder)
			       ? put_copy(a->notif, &spot, fd, dir, path_last(path), NULL)
			       : EACCES;
	if (what != GIT_FOUND_FOLDER)
		return judge_found_link(a->notif, what, dir, fd, path);
	if (!path_rebase(path, a->to, a->from, now) || !path_join_into(top, "/", now) ||
	    git_tree_is_prepared(a->notif->run, now, now))
		return EACCES;
	/* If the folder that moves is the .git, its tree is the one that it arrives in. */
	if (git_guard_is_dot_git(path_last(path)) &&
	    (!(dir >= 0 || path_join_into(top, "/", path)) || !path_up(top) ||
	     git_tree_is_prepared(a->notif->run, top, now)))
		return EACCES;
	return judge_folder(a->notif, fd, path);
}

/*
 * Judges every repository in a folder that has not been guarded. What is judged is replaced by a
 * copy, so descriptors and second names stay behind. On EXDEV programs copy it, name by name.
 */
static int judge_arrival(struct notification *notif, const struct place *from,
			 const struct place *to)
{
	int error;

	git_pointers_expect(from->path, to->path);
	error = git_search(from->fd, to->path, false, judge_found,
			   &(struct arrival){notif, from->path, to->path});
	git_pointers_expect(NULL, NULL);
	return error ? EXDEV : 0;
}

/* A git folder has been guarded all along, but what it names by a relative path may not have. */
static int judge_moved_folder(struct notification *notif, const struct place *from,
			      const struct place *to, const struct git_spot *spot)
{
	const struct run *run = notif->run;

	if (spot->role == GIT_HOOK || spot->role == GIT_STATE)
		return judge_inside(notif, from->fd, spot->folder,
				    spot->path + strlen(spot->folder) + (spot->folder[1] != '\0'),
				    0);
	if (!covers(notif, to->path))
		return 0;
	if (!git_guard_is_git_folder(&run->tree, from->path))
		return spot->role == GIT_DOT_GIT ? judge_folder(notif, from->fd, to->path) : 0;
	return git_folder_has_sources(run, from->path)
		       ? judge_folder(notif, from->fd, to->path)
		       : judge_entry(notif, from->fd, "commondir", to->path, "commondir", 0);
}

static int admit_folder(struct notification *notif, const struct place *from,
			const struct place *to, const struct git_spot *spot)
{
	int error;

	if (spot->role >= GIT_SOURCE)
		return refuse(notif, to->path);
	/* A stage judges its file by where it was opened. */
	git_stage_end(from->path);
	if (covers(notif, to->path))
		git_guard_find(&guard, to->path, &(struct git_spot){0});
	if ((error = admit_names_below(notif, from->path, to->path)) ||
	    (spot->role == GIT_DOT_GIT && (error = admit_dot_git_folder(notif, spot))))
		return error;
	if (bars_links(notif) && covers(notif, to->path) &&
	    (spot->role == GIT_DOT_GIT ||
	     git_guard_is_in_git_folder(&notif->run->tree, to->path)) &&
	    (error = judge_links(notif, from->fd, to->path)))
		return error == EACCES ? refuse_widely(notif, to->path) : error;
	if (comes_under_guard(notif, from->path, to->path))
		error = judge_arrival(notif, from, to);
	if (!error)
		error = judge_moved_folder(notif, from, to, spot);
	git_forget_repositories();
	return error == EACCES ? refuse(notif, to->path) : error;
}

static int admit_file(struct notification *notif, const struct place *from, const struct place *to,
		      const struct git_spot *spot)
{
	struct buf present = {0};
	struct strv kept = {0};
	int error;

	if (S_ISREG(to->st.st_mode) && read_plain(to->fd, &present))
		git_content_keep(spot, &present, &kept);
	error = put_copy(notif, spot, from->fd, to->dir, to->name, &kept);
	git_forget_repositories();
	buf_clear(&present);
	strv_clear(&kept);
	return error == EACCES ? refuse(notif, to->path) : error;
}

int git_admit_move(struct notification *notif, const struct place *from, const struct place *to,
		   bool *copied)
{
	const mode_t type = from->st.st_mode;
	char link[PATH_MAX] = "";
	struct git_spot spot;
	int error;

	if (!git_guard_is_on(&notif->run->plan.access) ||
	    (to->fd >= 0 && same_file(&from->st, &to->st)))
		return 0;
	if (S_ISLNK(type) && readlinkat(from->fd, "", link, sizeof(link) - 1) < 0)
		return errno;
	if (!S_ISDIR(type) && !S_ISREG(type))
		return git_admit(notif, to, type, S_ISLNK(type) ? link : NULL);
	/* Pointers are followed through one move at a time, and an exchange is two. */
	if (S_ISDIR(type) && !copied && git_pointer_lies_in(from->path))
		return EINVAL;
	if ((error = admit_name(notif, to, &spot)))
		return error;
	if (S_ISDIR(type))
		return admit_folder(notif, from, to, &spot);
	if (!spot.role)
		return 0;
	if (!copied || from->slash)
		return copied ? ENOTDIR : EINVAL;
	*copied = true;
	return admit_file(notif, from, to, &spot);
}

static int open_staged(struct notification *notif, const struct place *at,
		       const struct git_spot *spot, int flags)
{
	int real;

	if (spot->role == GIT_UNKNOWN || (at->fd >= 0 && !S_ISREG(at->st.st_mode)) ||
	    (spot->role == GIT_SOURCE &&
	     (at->fd >= 0 || !git_content_is_tracked(notif->run, spot, NULL))) ||
	    (spot->role == GIT_HOOK && !git_content_in_template(notif->run, spot)))
		return refuse(notif, at->path);
	real = notif_hold(notif, at->fd >= 0 ? git_stage_reopen(at->fd, O_RDWR)
					     : openat(at->dir, at->name,
						      O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
						      (mode_t)notif_arg(notif, 'm')));
	if (real < 0)
		return errno;
	notif->created |= at->fd < 0;
	return git_stage_open(notif, spot, real, flags);
}

bool git_takes_open(struct notification *notif, const struct place *at, int flags, int *answer)
{
	struct git_spot spot;

	*answer = admit_name(notif, at, &spot);
	if (!*answer && spot.role)
		*answer = open_staged(notif, at, &spot, flags);
	return *answer || spot.role;
}

int git_permit_truncating(struct notification *notif, const struct place *at)
{
	struct git_spot spot;

	return find(notif, at->path, &spot) ? refuse(notif, at->path) : 0;
}

int git_permit_enabling(struct notification *notif, const struct place *at)
{
	struct buf text = {0};
	struct git_spot spot;
	bool fits;

	if (!S_ISREG(at->st.st_mode) || find(notif, at->path, &spot) < GIT_HOOK)
		return 0;
	fits = read_plain(at->fd, &text) && git_content_fits(notif->run, &spot, &text, NULL);
	buf_clear(&text);
	return fits ? 0 : refuse(notif, at->path);
}

/* On this error most programs make a copy. */
int git_permit_second_name(struct notification *notif, const struct place *from)
{
	struct attempt attempt;
	struct git_spot spot;

	if (!find(notif, from->path, &spot))
		return 0;
	if (notif_attempt(notif, &attempt)) {
		attempt.optional = !strings_equal(attempt.program, "ln") &&
				   !strings_equal(attempt.program, "cp");
		git_report(notif->run, &attempt, from->path);
	}
	return EXDEV;
}
