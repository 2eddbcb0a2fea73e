/* Judging each call that could give a repository a hook, or a setting that runs a program. */
#include <stdio.h>

#include "backend/linux/broker/git/git.h"

void git_report(struct run *run, const struct attempt *attempt, const char *path,
		enum git_grant grant)
{
	char lift[PATH_MAX], text[PATH_MAX + sizeof("write=")] = "git=write";
	AUTO_BUF rule = {0};

	if (!run->plan.access.observe)
		return;
	rule_describe(&run->plan.access, &git_guard_rule, &rule);
	if (grant == GIT_NARROW && git_guard_lift(&run->tree, path, lift, NULL))
		snprintf(text, sizeof(text), "write=%s", lift);
	else if (run->plan.access.git != GIT_COMMIT)
		snprintf(text, sizeof(text), "write=%s", git_guard_rule.path);
	denial_log_other(run_denials(run, attempt), attempt, SBX_OP_WRITE, path, buf_text(&rule),
			 text);
}

static int refuse(struct notification *notif, const char *path, enum git_grant grant)
{
	struct attempt attempt;

	if (ask_attempt(notif, path, &attempt))
		git_report(notif->run, &attempt, path, grant);
	return EACCES;
}

static struct git_guard *guard_of(const struct notification *notif)
{
	struct git_guard *guard = &git_broker(notif->run)->guard;

	guard->survey.tree = &notif->run->tree;
	return guard;
}

static bool bars_links(const struct notification *notif, const char *path)
{
	return notif->run->plan.access.git == GIT_COMMIT &&
	       git_guard_covers(&notif->run->tree, path);
}

/* Other policies leave temporary folders unguarded, so their files may never have been judged. */
static bool is_always_guarded(const struct notification *notif, const char *path)
{
	return git_guard_covers(&notif->run->tree, path) &&
	       !git_guard_is_exempt(&notif->run->tree, path);
}

/* A working tree may get hooks while its git folder is away, so its pointer must be known. */
static enum git_role find_once(const struct notification *notif, const char *path,
			       struct git_spot *spot)
{
	struct git_guard *guard = guard_of(notif);

	git_guard_find(guard, path, spot);
	for (size_t i = 0; i < guard->tops.count; i++) {
		if (!git_pointer_track(notif->run, guard->tops.items[i])) {
			git_guard_forget(guard);
			return spot->role = GIT_UNKNOWN;
		}
	}
	strv_clear(&guard->tops);
	return spot->role;
}

static enum git_role find(const struct notification *notif, const char *path, struct git_spot *spot)
{
	if (!git_guard_covers(&notif->run->tree, path))
		return spot->role = GIT_NO_ROLE;
	if (find_once(notif, path, spot) < GIT_SOURCE)
		return spot->role;
	/* The repository may have been removed since its survey, or a stage may hold a file up. */
	do {
		git_stage_serve(notif->run);
		git_guard_forget(guard_of(notif));
	} while (find_once(notif, path, spot) == GIT_UNKNOWN && git_stage_serve(notif->run));
	return spot->role;
}

/* Makes the checks that any new name needs, and fills in the spot's role. */
static int admit_name(struct notification *notif, const struct place *at, struct git_spot *spot)
{
	char folder[PATH_MAX];

	if (find(notif, at->path, spot) == GIT_DOT_GIT &&
	    git_submodule_gains(notif->run, NULL, spot->folder))
		return refuse(notif, at->path, GIT_NARROW);
	if (at->fd >= 0 || !git_guard_completes(&notif->run->tree, at->path) ||
	    !git_guard_covers(&notif->run->tree, at->path))
		return 0;
	path_parent(at->path, folder);
	int error = git_tree_is_prepared(notif->run, folder, folder)
			    ? EACCES
			    : git_judge_folder(notif, at->dir, folder);
	if (!error && notif->run->plan.access.git == GIT_COMMIT)
		error = git_judge_links(notif, at->dir, folder);
	git_guard_forget(guard_of(notif));
	return error == EACCES ? refuse(notif, at->path, GIT_WIDE) : error;
}

/* A link, or a folder from elsewhere, brings names with it. */
static int admit_names_below(struct notification *notif, const char *from, const char *to)
{
	if (!git_guard_is_on(&notif->run->plan.access))
		return 0;
	if (git_guard_covers(&notif->run->tree, to) &&
	    (git_guard_has_source_below(guard_of(notif), to) ||
	     (from && git_submodule_gains(notif->run, from, to))))
		return refuse(notif, to, GIT_WIDE);
	/* The search reads the whole workspace, so it is left to runs that ask for the key. */
	if (notif->run->plan.access.git == GIT_COMMIT && is_always_guarded(notif, to) &&
	    !git_pointers_recall(notif))
		return refuse(notif, to, GIT_WIDE);
	return git_pointers_survive(notif->run, from, to) ? 0 : refuse(notif, to, GIT_WIDE);
}

static int admit_dot_git_folder(struct notification *notif, const struct git_spot *spot)
{
	git_guard_forget(guard_of(notif));
	return git_tree_is_prepared(notif->run, spot->folder, NULL)
		       ? refuse(notif, spot->path, GIT_NARROW)
		       : 0;
}

int git_admit(struct notification *notif, const struct place *at, mode_t type, const char *link)
{
	struct git_spot spot;

	TRY_ERRNO(admit_name(notif, at, &spot));
	if (S_ISDIR(type))
		return spot.role == GIT_DOT_GIT ? admit_dot_git_folder(notif, &spot) : 0;
	if (spot.role && !(link && git_content_link_fits(notif->run, &spot, link)))
		return refuse(notif, at->path, GIT_NARROW);
	if (!link)
		return 0;
	if (!find(notif, at->path, &spot) && bars_links(notif, at->path) &&
	    git_guard_is_in_git_folder(&notif->run->tree, at->path) &&
	    !git_content_link_is_harmless(notif->run, at->path, link))
		return refuse(notif, at->path, GIT_WIDE);
	const int error = admit_names_below(notif, NULL, at->path);
	if (git_guard_completes(&notif->run->tree, at->path))
		git_guard_forget(guard_of(notif));
	return error;
}

/* Whether any part of a folder would come under the guard by moving. */
static bool comes_under_guard(const struct notification *notif, const char *from, const char *to)
{
	const struct rule_tree *tree = &notif->run->tree;
	const char *const ends[] = {from, to};
	char before[PATH_MAX], after[PATH_MAX];

	for (int i = 0; i < 2; i++)
		for (const struct node *node = NULL; (node = tree_next(tree, ends[i], node));)
			if (!path_rebase(node->path, ends[i], from, before) ||
			    !path_rebase(node->path, ends[i], to, after) ||
			    (git_guard_is_exempt(tree, before) && is_always_guarded(notif, after)))
				return true;
	return git_guard_is_exempt(tree, from) && is_always_guarded(notif, to);
}

/* A git folder has been guarded all along, but what it names by a relative path may not have. */
static int judge_moved_folder(struct notification *notif, const struct place *from,
			      const struct place *to, const struct git_spot *spot)
{
	if (spot->role == GIT_HOOK || spot->role == GIT_STATE)
		return git_judge_inside(notif, from->fd, spot->folder,
					spot->path + strlen(spot->folder) +
						(spot->folder[1] != '\0'));
	if (!git_guard_covers(&notif->run->tree, to->path))
		return 0;
	if (!git_guard_is_git_folder(&notif->run->tree, from->path))
		return spot->role == GIT_DOT_GIT ? git_judge_folder(notif, from->fd, to->path) : 0;
	return git_folder_has_sources(notif->run, from->path)
		       ? git_judge_folder(notif, from->fd, to->path)
		       : git_judge_entry(notif, from->fd, "commondir", to->path, "commondir");
}

static int admit_folder(struct notification *notif, const struct place *from,
			const struct place *to, const struct git_spot *spot)
{
	int error;

	if (git_guard_covers(&notif->run->tree, to->path))
		git_guard_find(guard_of(notif), to->path, &(struct git_spot){0});
	TRY_ERRNO(admit_names_below(notif, from->path, to->path));
	if (spot->role == GIT_DOT_GIT)
		TRY_ERRNO(admit_dot_git_folder(notif, spot));
	if (bars_links(notif, to->path) &&
	    (spot->role == GIT_DOT_GIT ||
	     git_guard_is_in_git_folder(&notif->run->tree, to->path)) &&
	    (error = git_judge_links(notif, from->fd, to->path)))
		return error == EACCES ? refuse(notif, to->path, GIT_WIDE) : error;
	/* On EXDEV programs copy the folder, name by name. */
	if (comes_under_guard(notif, from->path, to->path) &&
	    git_judge_arrival(notif, from->fd, from->path, to->path) != 0)
		error = EXDEV;
	else
		error = judge_moved_folder(notif, from, to, spot);
	git_guard_forget(guard_of(notif));
	return error == EACCES ? refuse(notif, to->path, GIT_NARROW) : error;
}

static int admit_file(struct notification *notif, const struct place *from, const struct place *to,
		      const struct git_spot *spot)
{
	AUTO_BUF present = {0};
	AUTO_STRV kept = {0};

	if (S_ISREG(to->st.st_mode) && git_stage_read(notif->run, to->fd, &present) == 0)
		git_content_keep(spot, &present, &kept);
	const int error = git_judge_file(notif, spot, from->fd, to->dir, to->name, &kept);
	git_guard_forget(guard_of(notif));
	return error == EACCES ? refuse(notif, to->path, GIT_NARROW) : error;
}

int git_admit_move(struct notification *notif, const struct place *from, const struct place *to,
		   bool *copied)
{
	const mode_t type = from->st.st_mode;
	char link[PATH_MAX] = "";
	struct git_spot spot;

	if (!git_guard_is_on(&notif->run->plan.access) ||
	    (to->fd >= 0 && same_file(&from->st, &to->st)))
		return 0;
	if (S_ISLNK(type) && readlinkat(from->fd, "", link, sizeof(link) - 1) < 0)
		return errno;
	if (!S_ISDIR(type) && !S_ISREG(type))
		return git_admit(notif, to, type, S_ISLNK(type) ? link : NULL);
	/* Pointers are followed through one move at a time, and an exchange is two. */
	if (S_ISDIR(type) && !copied && git_pointer_lies_in(notif->run, from->path))
		return EINVAL;
	TRY_ERRNO(admit_name(notif, to, &spot));
	if (S_ISDIR(type) && spot.role >= GIT_SOURCE)
		return refuse(notif, to->path, GIT_NARROW);
	if (S_ISDIR(type)) {
		/* A stage judges its file by where it was opened. */
		git_stage_end(notif->run, from->path);
		/* A staged pointer that was accepted from now on would escape the move's checks. */
		git_broker(notif->run)->judging++;
		const int error = admit_folder(notif, from, to, &spot);
		git_broker(notif->run)->judging--;
		return error;
	}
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
	if ((at->fd >= 0 && (!S_ISREG(at->st.st_mode) || spot->role == GIT_SOURCE)) ||
	    (spot->role >= GIT_HOOK && !git_content_fits(notif->run, spot, NULL, NULL)))
		return refuse(notif, at->path, GIT_NARROW);
	const int real = at->fd >= 0
				 ? git_stage_reopen(notif->run, at->fd, O_RDWR)
				 : openat(at->dir, at->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
					  (mode_t)notif_arg(notif, 'm'));
	if (notif_hold(notif, real) < 0)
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

	return find(notif, at->path, &spot) ? refuse(notif, at->path, GIT_NARROW) : 0;
}

int git_permit_enabling(struct notification *notif, const struct place *at)
{
	AUTO_BUF text = {0};
	struct git_spot spot;

	if (!S_ISREG(at->st.st_mode) || find(notif, at->path, &spot) < GIT_HOOK ||
	    (git_stage_read(notif->run, at->fd, &text) == 0 &&
	     git_content_fits(notif->run, &spot, &text, NULL)))
		return 0;
	return refuse(notif, at->path, GIT_NARROW);
}

/* On EXDEV most programs make a copy. */
int git_permit_second_name(struct notification *notif, const struct place *from)
{
	struct attempt attempt;
	struct git_spot spot;

	if (!find(notif, from->path, &spot))
		return 0;
	if (notif_attempt(notif, &attempt)) {
		attempt.optional = !strings_equal(attempt.program, "ln") &&
				   !strings_equal(attempt.program, "cp");
		git_report(notif->run, &attempt, from->path, GIT_NARROW);
	}
	return EXDEV;
}
