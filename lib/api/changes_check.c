/* An undo or apply writes as the host, so each of its steps is judged as a command's would be. */
#include <fcntl.h>

#include "access/git/config.h"
#include "access/git/guard.h"
#include "api/changes.h"
#include "api/check.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resource_error.h"

enum {
	MOST_GIT_BYTES = 1 << 20
};

/* What git looks for in a git folder. */
static const char *const git_marks[] = {"HEAD", "objects", "refs", "commondir", NULL};

struct judge {
	struct checker checker;
	struct git_guard guard;
	struct restore *restore;
};

static void clear(struct judge *j)
{
	git_guard_forget(&j->guard);
	tree_clear(&j->checker.tree);
	plan_clear(&j->checker.plan);
}

/* Whether a folder is a git folder after the plan. With by_plan, only what that makes counts. */
static bool will_be_git_folder(const struct judge *j, const char *folder, bool by_plan)
{
	bool is = git_guard_is_dot_git(path_last(folder));
	unsigned int seen = 0;
	char path[PATH_MAX];

	for (const char *const *name = git_marks; !is && *name; name++) {
		const struct entry *step = path_join_into(path, folder, *name)
						   ? entries_find(&j->restore->plan, path)
						   : NULL;

		if (step ? step->after.type != IMAGE_ABSENT
			 : !by_plan && git_guard_holds(&j->checker.tree, folder, *name))
			is = git_guard_track_name(&seen, *name);
	}
	return is;
}

static bool find_role(struct judge *j, const char *path, struct git_spot *spot)
{
	char folder[PATH_MAX];

	if (git_guard_find(&j->guard, path, spot))
		return true;
	memcpy(folder, path, strlen(path) + 1);
	for (bool more = true; more;) {
		const bool is_guarded =
			strings_find_any_case(git_guarded_names, path_last(folder)) >= 0;

		more = path_up(folder);
		if (more && is_guarded && will_be_git_folder(j, folder, false) &&
		    git_guard_foresee(&j->checker.tree, folder, path + strlen(folder) + 1, spot))
			return true;
	}
	return false;
}

static bool read_text(int file, struct buf *text)
{
	AUTO_FD fd = file;
	char *room = fd < 0 ? NULL : buf_reserve(text, MOST_GIT_BYTES);
	const ssize_t length = room ? fd_read(fd, room, MOST_GIT_BYTES) : -1;

	if (length >= 0)
		buf_commit(text, (size_t)length);
	return length >= 0 && length < MOST_GIT_BYTES;
}

static bool list_harm(void *settings, const char *key, const char *value)
{
	return git_config_harm(key, value) == GIT_HARMLESS ||
	       strv_addf(settings, "%s%s%s", key, value ? "\n" : "", value ? value : "");
}

/* What is not harmless may stay, but may not be added. */
static bool text_fits(const struct judge *j, const struct entry *step, const struct git_spot *spot)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	AUTO_BUF old = {0}, text = {0};
	AUTO_STRV kept = {0}, wanted = {0};

	if (step->after.type != IMAGE_FILE ||
	    !read_text(set_open_data(j->restore->source, &step->after), &text) ||
	    (step->before.type == IMAGE_FILE &&
	     !(cursor_reach(&cursor, step->path) &&
	       read_text(content_open(cursor.fd, path_last(step->path)), &old))))
		return false;
	if (spot->role == GIT_STATE) {
		git_state_keep(spot->state, &old, &kept);
		return git_state_fits(spot->state, &text, &kept);
	}
	git_config_parse(&old, list_harm, &kept);
	bool ok = !git_config_shares_tree(&text) && git_config_parse(&text, list_harm, &wanted);
	for (size_t i = 0; ok && i < wanted.count; i++)
		ok = strings_find(strv_items(&kept), wanted.items[i]) >= 0;
	return ok;
}

/*
 * A command may remove a repository, and undoing that must bring back the user's own hooks and
 * settings. They are the user's if the guard already covered them when they were kept.
 */
static bool is_users_own(const struct judge *j, const struct entry *step,
			 const struct git_spot *spot)
{
	const enum set_origin origin = j->restore->source->origin;

	if ((origin != SET_RECORD && origin != SET_APPLY) || spot->role == GIT_UNKNOWN ||
	    spot->role == GIT_SOURCE ||
	    (spot->role == GIT_HOOK && step->before.type != IMAGE_ABSENT))
		return false;
	return spot->role == GIT_DOT_GIT || strstr(step->path, "/.git/") ||
	       will_be_git_folder(j, spot->folder, true);
}

/* Whether a step makes a git folder of one that already holds names which no one has judged. */
static bool completes_unjudged(const struct judge *j, const struct entry *step)
{
	const struct rule_tree *tree = &j->checker.tree;
	char folder[PATH_MAX], path[PATH_MAX];
	struct git_spot spot;

	if (step->before.type != IMAGE_ABSENT ||
	    strings_find_any_case(git_marks, path_last(step->path)) < 0 ||
	    !path_parent(step->path, folder) || git_guard_is_git_folder(tree, folder) ||
	    strstr(step->path, "/.git/") || !will_be_git_folder(j, folder, false))
		return false;
	for (const char *const *name = git_guarded_names; *name; name++) {
		const struct entry *other = path_join_into(path, folder, *name)
						    ? entries_find(&j->restore->plan, path)
						    : NULL;

		if ((!other ||
		     (other->before.type == IMAGE_FOLDER && other->after.type == IMAGE_FOLDER)) &&
		    git_guard_holds(tree, folder, *name) &&
		    git_guard_foresee(tree, folder, *name, &spot))
			return true;
	}
	return false;
}

static bool git_allows(struct judge *j, const struct entry *step)
{
	const enum image_type type = step->after.type;
	struct git_spot spot;

	if (type == IMAGE_ABSENT || !git_guard_covers(&j->checker.tree, step->path))
		return true;
	if (completes_unjudged(j, step))
		return false;
	if (!find_role(j, step->path, &spot))
		return type != IMAGE_LINK || !git_guard_has_source_below(&j->guard, step->path) ||
		       j->restore->source->origin != SET_STAGE;
	if (type == IMAGE_FOLDER || is_users_own(j, step, &spot))
		return spot.role != GIT_UNKNOWN;
	return (spot.role == GIT_CONFIG || spot.role == GIT_STATE) && text_fits(j, step, &spot);
}

static enum act act_of(const struct entry *step)
{
	if (step->before.type == IMAGE_ABSENT)
		return step->after.type == IMAGE_FOLDER ? ACT_MKDIR : ACT_CREATE;
	if (step->before.type != step->after.type || step->after.type == IMAGE_LINK)
		return ACT_REMOVE;
	return step->after.type == IMAGE_FOLDER ? ACT_METADATA : ACT_WRITE;
}

static int check_step(struct judge *j, struct entry *step, sbx_error **err)
{
	const struct rule_tree *tree = &j->checker.tree;
	const struct set *source = j->restore->source;
	const enum act act = act_of(step);
	struct verdict verdict = access_decide(tree, act, step->path);
	AUTO_BUF rule = {0};

	/* A folder whose time alone would be set, such as that of a granted file, is left alone. */
	if (!step->is_chosen) {
		if (!verdict.allowed)
			step->after.mtime = step->before.mtime;
		return 0;
	}
	if (verdict.allowed && !git_allows(j, step))
		verdict = (struct verdict){.rule = &git_guard_rule};
	if (!verdict.allowed)
		access_describe(&j->checker.plan.access, act, &verdict, &rule);
	else if (verdict.builtin ||
		 (source->origin == SET_STAGE && step->after.type == IMAGE_LINK &&
		  access_bars_link(tree, step->path)))
		buf_addf(&rule, "a command could not put that there");
	else
		return 0;
	return error_set(err, SBX_EREFUSED,
			 "nothing was changed, because the policy does not let %s be written (%s). "
			 "Name the other paths, or use a policy that does",
			 set_show(source, step->path), buf_text(&rule));
}

/* The guard takes a folder that it cannot read for a git folder. */
static void set_rights(const struct entry *step, mode_t rights)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	const struct image *now = &step->before;

	if (now->type == IMAGE_FOLDER && (now->mode & CURSOR_READ) != CURSOR_READ &&
	    cursor_reach(&cursor, step->path))
		fchmodat(cursor.fd, path_last(step->path), now->mode | rights, AT_SYMLINK_NOFOLLOW);
}

int changes_check_plan(sbx_manager *manager, struct restore *restore, sbx_error **err)
{
	CLEANUP(clear)
	struct judge j = {.checker = {.manager = manager, .confines = true, .err = err},
			  .restore = restore};

	for (size_t i = 0; i < restore->plan.count; i++)
		set_rights(restore->plan.items[i], S_IRWXU);
	int rc = check_resolve_rules(&j.checker);
	j.guard.survey.tree = &j.checker.tree;
	for (size_t i = 0; rc == 0 && i < restore->plan.count; i++)
		rc = check_step(&j, restore->plan.items[i], err);
	for (size_t i = restore->plan.count; i--;)
		set_rights(restore->plan.items[i], 0);
	return resource_error_report(rc, j.guard.survey.error, "cannot judge the paths", err);
}
