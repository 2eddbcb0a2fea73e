/* Making, removing and moving names for the caller. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "util/kernel.h"

/* Errors that the kernel would give come first, since `mkdir -p` relies on EEXIST. */
static int find_free(struct notification *notif, bool second, struct place *place)
{
	int error = walk_arg(notif, second, END_NAME, place);

	return error || place->fd < 0 ? error : EEXIST;
}

static int find_taken(struct notification *notif, enum ending ending, struct place *place)
{
	int error = walk_arg(notif, false, ending, place);

	return error || place->fd >= 0 ? error : ENOENT;
}

int names_create(struct notification *notif)
{
	const enum action action = notif->call->action;
	const mode_t mode = (mode_t)notif_arg(notif, 'm');
	char target[PATH_MAX];
	struct place at;
	int error = action == DO_SYMLINK ? notif_read_text(notif, notif_arg(notif, 't'), target)
					 : caller_lend_umask(notif);

	if (error || (error = find_free(notif, false, &at)))
		return error;
	if (action == DO_MKNOD && (S_ISCHR(mode) || S_ISBLK(mode)))
		return EPERM;
	error = permit_arriving(notif, &at, action == DO_SYMLINK ? S_IFLNK : S_IFREG);
	if (!error)
		error = git_admit(notif, &at, action == DO_MKDIR ? S_IFDIR : 0,
				  action == DO_SYMLINK ? target : NULL);
	if (!error)
		error = outcome(action == DO_SYMLINK ? symlinkat(target, at.dir, at.name)
				: action == DO_MKDIR ? mkdirat(at.dir, at.name, mode)
						     : mknodat(at.dir, at.name, mode, 0));
	if (!error)
		shm_track(notif, &at, -1);
	return error;
}

int names_remove(struct notification *notif)
{
	int flags = notif->call->action == DO_RMDIR ? AT_REMOVEDIR : (int)notif_arg(notif, 'f');
	struct place at;
	int error = flags & ~AT_REMOVEDIR ? EINVAL : find_taken(notif, END_NAME, &at);
	char own[PATH_MAX];

	if (!error && cache_stand_in(notif, &at, own) &&
	    !(error = walk_from(notif, -1, own, END_NAME, &at)) && at.fd < 0)
		error = ENOENT;
	if (!error && !at.slash && S_ISDIR(at.st.st_mode) != (flags != 0))
		error = flags ? ENOTDIR : EISDIR;
	if (!error && at.is_draft) {
		drafts_remove(&at);
		return ANSWER_DONE;
	}
	if (error || (error = permit_leaving(notif, &at)))
		return error;
	return outcome(unlinkat(at.dir, at.name, flags));
}

/* A socket of the host's must not pass for one that was just bound, or one that is listed. */
static int keep_sockets_apart(const struct notification *notif, const struct place *from,
			      const struct place *to)
{
	const struct rule_tree *tree = &notif->run->tree;

	if (tree_find(tree, to->path)->socket_by && !tree_find(tree, from->path)->socket_by)
		return EXDEV;
	return S_ISSOCK(from->st.st_mode) && !own_holds(&from->st) &&
			       access_socket_is_live(link_to(from->fd).text)
		       ? EACCES
		       : 0;
}

static int permit_move(struct notification *notif, const struct place *from, const struct place *to)
{
	int error = permit_leaving(notif, from);

	if (error || (error = permit_arriving(notif, to, from->st.st_mode)) ||
	    (S_ISDIR(from->st.st_mode) && (error = permit_folder_move(notif, from, to))))
		return error;
	error = links_permit_move(notif, from, to);
	return error ? error : keep_sockets_apart(notif, from, to);
}

static int carry_out(struct notification *notif, struct move *move, const struct place *from,
		     const struct place *to)
{
	int error;

	move->to = to->dir;
	memcpy(move->to_name, to->name, sizeof(to->name));
	error = mover_move(move);
	if (error == EXDEV)
		error = crossing_move(notif, from, to, *move);
	if (!error)
		shm_track(notif, to, -1);
	return error;
}

int names_rename(struct notification *notif)
{
	struct move move = {.flags = (unsigned int)notif_arg(notif, 'f')};
	bool swaps = move.flags & RENAME_EXCHANGE;
	struct place from, to;
	bool copied = false;
	int error;

	if (move.flags & ~(unsigned int)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return EINVAL;
	if ((error = find_taken(notif, END_NAME, &from)) ||
	    (error = walk_arg(notif, true, END_NAME, &to)))
		return error;
	if (to.fd < 0 ? swaps : move.flags == RENAME_NOREPLACE)
		return swaps ? ENOENT : EEXIST;
	if ((error = cache_release(notif, &from, &to)))
		return error;
	if (!swaps && file_grant_is_saved(notif, &from, &to))
		return file_grant_save(notif, &from, &to);
	if ((error = permit_move(notif, &from, &to)) ||
	    (swaps && (error = permit_move(notif, &to, &from))))
		return error;
	if ((error = git_admit_move(notif, &from, &to, swaps ? NULL : &copied)) ||
	    (swaps && (error = git_admit_move(notif, &to, &from, NULL))))
		return error;
	if (copied)
		return outcome(unlinkat(from.dir, from.name, 0));
	move.from = from.dir;
	memcpy(move.from_name, from.name, sizeof(from.name));
	error = carry_out(notif, &move, &from, &to);
	if (!error) {
		links_track_rename(notif, &from, &to);
		crossed_track_rename(from.path, to.path, swaps);
	}
	if (!error && swaps) {
		shm_track(notif, &from, -1);
		links_track_rename(notif, &to, &from);
	}
	return error;
}

int names_link(struct notification *notif)
{
	int flags = (int)notif_arg(notif, 'f'), error;
	struct place from, to;
	bool copied = false;

	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return EINVAL;
	if ((error = find_taken(notif, flags & AT_SYMLINK_FOLLOW ? END_FOLLOW : END_LINK, &from)) ||
	    (error = find_free(notif, true, &to)))
		return error;
	if (S_ISDIR(from.st.st_mode))
		return EPERM;
	if ((error = permit_arriving(notif, &to, from.st.st_mode)))
		return error;
	/* A second name would be a way to write it. On this error programs make a copy. */
	if (permit(notif, ACT_REMOVE, &from) != 0)
		return EXDEV;
	if ((error = links_permit_move(notif, &from, &to)) ||
	    (error = keep_sockets_apart(notif, &from, &to)) ||
	    (error = git_permit_second_name(notif, &from)) ||
	    (error = git_admit_move(notif, &from, &to, &copied)) || copied ||
	    (error = carry_out(notif, &(struct move){.links = true, .from = from.fd}, &from, &to)))
		return error;
	links_track_link(notif, &from, &to);
	return ANSWER_DONE;
}
