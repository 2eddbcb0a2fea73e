/* Making, removing and moving names for the caller. */
#include "access/builtin.h"
#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"

/* Errors that the kernel would give come first, since `mkdir -p` relies on EEXIST. */
static int find_free(struct notification *notif, bool second, struct place *place)
{
	TRY_ERRNO(walk_arg(notif, second, END_NAME, place));
	return place->fd < 0 ? 0 : EEXIST;
}

/* A tool makes ~/.config before it names its own folder, which is the one to ask about. */
static bool is_made_unasked(struct notification *notif, const struct place *at, int *folder)
{
	const struct rule_tree *tree = &notif->run->tree;

	if (!plan_asks(&notif->run->plan) || run_is_staged(notif->run) || at->detached ||
	    at->path[0] != '/')
		return false;
	const struct verdict verdict = access_decide(tree, ACT_MKDIR, at->path);

	return !verdict.allowed && !verdict.rule && !verdict.builtin &&
	       builtin_is_standard_folder(tree, at->path) &&
	       crossing_find_folder(notif, at, folder) == 0;
}

int names_create(struct notification *notif)
{
	const enum action action = notif->call->action;
	const mode_t mode = (mode_t)notif_arg(notif, 'm');
	char text[PATH_MAX], *target = action == DO_SYMLINK ? text : NULL;
	struct place at;
	int folder;

	TRY_ERRNO(target ? notif_read_text(notif, notif_arg(notif, 't'), target)
			 : caller_lend_umask(notif));
	TRY_ERRNO(find_free(notif, false, &at));
	if (action == DO_MKNOD && (S_ISCHR(mode) || S_ISBLK(mode)))
		return EPERM;
	if (action == DO_MKDIR && is_made_unasked(notif, &at, &folder)) {
		TRY_ERRNO(record_name(notif, &at));
		return outcome(mkdirat(folder, at.name, mode & 0755));
	}
	TRY_ERRNO(permit_arriving(notif, &at, target ? S_IFLNK : S_IFREG));
	TRY_ERRNO(git_admit(notif, &at, action == DO_MKDIR ? S_IFDIR : 0, target));
	TRY_ERRNO(record_name(notif, &at));
	TRY_ERRNO(outcome(target	       ? symlinkat(target, at.dir, at.name)
			  : action == DO_MKDIR ? mkdirat(at.dir, at.name, mode)
					       : mknodat(at.dir, at.name, mode, 0)));
	shm_track(notif, &at, -1);
	return ANSWER_DONE;
}

int names_remove(struct notification *notif)
{
	const int flags =
		notif->call->action == DO_RMDIR ? AT_REMOVEDIR : (int)notif_arg(notif, 'f');
	struct place at;

	if (flags & ~AT_REMOVEDIR)
		return EINVAL;
	TRY_ERRNO(walk_existing(notif, END_NAME, &at));
	TRY_ERRNO(cache_redirect(notif, &at));
	if (!at.slash && S_ISDIR(at.st.st_mode) != (flags != 0))
		return flags ? ENOTDIR : EISDIR;
	if (at.is_draft)
		return drafts_remove(notif->run, &at);
	if (file_grant_holds(notif, &at))
		return file_grant_remove(notif, &at);
	TRY_ERRNO(permit_leaving(notif, &at));
	TRY_ERRNO(record_name(notif, &at));
	TRY_ERRNO(links_copy_up(notif, &at));
	return record_outcome(notif, &at, outcome(unlinkat(at.dir, at.name, flags)));
}

/* What a rename and a link both check of a file that gets a new name. */
static int permit_new_name(const struct notification *notif, const struct place *from,
			   const struct place *to)
{
	const struct rule_tree *tree = &notif->run->tree;

	TRY_ERRNO(links_permit_move(notif, from, to));
	/* A socket of the host's must not pass for one that is listed, or that was just bound. */
	if (tree_find(tree, to->path)->socket_by && !tree_find(tree, from->path)->socket_by)
		return EXDEV;
	if (!S_ISSOCK(from->st.st_mode) || own_holds(notif->run, &from->st))
		return 0;
	return access_socket_is_live(link_to(from->fd).text) ? EACCES : 0;
}

static int permit_rename(struct notification *notif, const struct place *from,
			 const struct place *to)
{
	TRY_ERRNO(permit_leaving(notif, from));
	TRY_ERRNO(permit_arriving(notif, to, from->st.st_mode));
	if (S_ISDIR(from->st.st_mode))
		TRY_ERRNO(permit_folder_move(notif, from, to));
	return permit_new_name(notif, from, to);
}

static int move_anywhere(struct notification *notif, const struct place *from,
			 const struct place *to, struct move move)
{
	const int error = mover_move(notif->run, move);

	return error == EXDEV ? crossing_move(notif, from, to, move) : error;
}

static int perform(struct notification *notif, const struct place *from, const struct place *to,
		   struct move move)
{
	int error = move_anywhere(notif, from, to, move);

	if (error == EXDEV && move.from_name &&
	    !(error = copy_up_folders(notif, from, to, move.flags & RENAME_EXCHANGE)))
		error = move_anywhere(notif, from, to, move);
	TRY_ERRNO(record_outcome(notif, to, error));
	shm_track(notif, to, -1);
	return 0;
}

int names_rename(struct notification *notif)
{
	const unsigned int flags = (unsigned int)notif_arg(notif, 'f');
	const bool swaps = flags & RENAME_EXCHANGE;
	struct place from, to;
	bool copied = false;

	if (flags & ~(unsigned int)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return EINVAL;
	TRY_ERRNO(walk_existing(notif, END_NAME, &from));
	TRY_ERRNO(walk_arg(notif, true, END_NAME, &to));
	if (to.fd < 0 ? swaps : flags == RENAME_NOREPLACE)
		return swaps ? ENOENT : EEXIST;
	TRY_ERRNO(cache_release(notif, &from, &to));
	if (!swaps && file_grant_is_saved(notif, &from, &to))
		return file_grant_save(notif, &from, &to);
	/* The observer cannot see a draft, and would take the call for one that fails anyway. */
	if (from.is_draft && !to.detached && to.path[0] == '/')
		observe_refusal(notif, to.fd < 0 ? ACT_CREATE : ACT_WRITE, to.path);
	TRY_ERRNO(permit_rename(notif, &from, &to));
	TRY_ERRNO(swaps ? permit_rename(notif, &to, &from) : 0);
	TRY_ERRNO(record_rename(notif, &from, &to, swaps));
	TRY_ERRNO(swaps ? record_rename(notif, &to, &from, swaps) : 0);
	TRY_ERRNO(links_copy_up(notif, &from));
	TRY_ERRNO(links_copy_up(notif, &to));
	TRY_ERRNO(git_admit_move(notif, &from, &to, swaps ? NULL : &copied));
	TRY_ERRNO(swaps ? git_admit_move(notif, &to, &from, NULL) : 0);
	if (copied)
		return outcome(unlinkat(from.dir, from.name, 0));
	TRY_ERRNO(perform(notif, &from, &to,
			  (struct move){from.dir, to.dir, from.name, to.name, flags}));
	links_track_rename(notif, &from, &to);
	crossed_track_rename(notif->run, from.path, to.path, swaps);
	if (swaps) {
		shm_track(notif, &from, -1);
		links_track_rename(notif, &to, &from);
	}
	return ANSWER_DONE;
}

int names_link(struct notification *notif)
{
	const int flags = (int)notif_arg(notif, 'f');
	struct place from, to;
	bool copied = false;

	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return EINVAL;
	TRY_ERRNO(walk_existing(notif, flags & AT_SYMLINK_FOLLOW ? END_FOLLOW : END_LINK, &from));
	TRY_ERRNO(find_free(notif, true, &to));
	if (S_ISDIR(from.st.st_mode))
		return EPERM;
	TRY_ERRNO(permit_arriving(notif, &to, from.st.st_mode));
	/* A second name would be a way to write the file. On this error programs make a copy. */
	if (permit(notif, ACT_REMOVE, &from) != 0)
		return EXDEV;
	TRY_ERRNO(permit_new_name(notif, &from, &to));
	TRY_ERRNO(git_permit_second_name(notif, &from));
	TRY_ERRNO(record_file(notif, ACT_METADATA, &from));
	TRY_ERRNO(record_name(notif, &to));
	TRY_ERRNO(links_copy_up(notif, &from));
	TRY_ERRNO(git_admit_move(notif, &from, &to, &copied));
	if (copied)
		return ANSWER_DONE;
	TRY_ERRNO(perform(notif, &from, &to, (struct move){from.fd, to.dir, NULL, to.name, 0}));
	links_track_link(notif, &from, &to);
	return ANSWER_DONE;
}
