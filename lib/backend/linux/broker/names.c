/* Making, removing and moving names for the caller. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git.h"
#include "util/kernel.h"

/* Errors that the kernel would give come first, since `mkdir -p` relies on EEXIST. */
static int find_free(struct trap *trap, bool second, struct place *place)
{
	int error = walk_arg(trap, second, END_NAME, place);

	return error || place->fd < 0 ? error : EEXIST;
}

static int find_taken(struct trap *trap, enum ending ending, struct place *place)
{
	int error = walk_arg(trap, false, ending, place);

	return error || place->fd >= 0 ? error : ENOENT;
}

int names_create(struct trap *trap)
{
	const enum action action = trap->call->action;
	const mode_t mode = (mode_t)trap_arg(trap, 'm');
	char target[PATH_MAX];
	struct place at;
	int error = action == DO_SYMLINK ? trap_read_text(trap, trap_arg(trap, 't'), target)
					 : caller_lend_umask(trap);

	if (error || (error = find_free(trap, false, &at)))
		return error;
	if (action == DO_MKNOD && (S_ISCHR(mode) || S_ISBLK(mode)))
		return EPERM;
	error = permit_arriving(trap, &at, action == DO_SYMLINK ? S_IFLNK : S_IFREG);
	if (!error)
		error = git_admit(trap, &at, action == DO_MKDIR ? S_IFDIR : 0,
				  action == DO_SYMLINK ? target : NULL);
	if (!error)
		error = outcome(action == DO_SYMLINK ? symlinkat(target, at.dir, at.name)
				: action == DO_MKDIR ? mkdirat(at.dir, at.name, mode)
						     : mknodat(at.dir, at.name, mode, 0));
	if (!error)
		shm_note(trap, &at, -1);
	return error;
}

int names_remove(struct trap *trap)
{
	int flags = trap->call->action == DO_RMDIR ? AT_REMOVEDIR : (int)trap_arg(trap, 'f');
	struct place at;
	int error = flags & ~AT_REMOVEDIR ? EINVAL : find_taken(trap, END_NAME, &at);
	char own[PATH_MAX];

	if (!error && cache_stand_in(trap, &at, own) &&
	    !(error = walk_from(trap, -1, own, END_NAME, &at)) && at.fd < 0)
		error = ENOENT;
	if (!error && !at.slash && S_ISDIR(at.st.st_mode) != (flags != 0))
		error = flags ? ENOTDIR : EISDIR;
	if (!error && at.is_draft) {
		drafts_remove(&at);
		return ANSWER_DONE;
	}
	if (error || (error = permit_leaving(trap, &at)))
		return error;
	return outcome(unlinkat(at.dir, at.name, flags));
}

/* A socket of the host's must not pass for one that was just bound, or one that is listed. */
static int keep_sockets_apart(const struct trap *trap, const struct place *from,
			      const struct place *to)
{
	const struct view *view = &trap->run->view;

	if (view_find(view, to->path)->socket_by && !view_find(view, from->path)->socket_by)
		return EXDEV;
	return S_ISSOCK(from->st.st_mode) && !own_holds(&from->st) &&
			       judge_socket_is_live(link_to(from->fd).text)
		       ? EACCES
		       : 0;
}

static int permit_move(struct trap *trap, const struct place *from, const struct place *to)
{
	int error = permit_leaving(trap, from);

	if (error || (error = permit_arriving(trap, to, from->st.st_mode)) ||
	    (S_ISDIR(from->st.st_mode) && (error = permit_folder_move(trap, from, to))))
		return error;
	error = links_permit_move(trap, from, to);
	return error ? error : keep_sockets_apart(trap, from, to);
}

static int carry_out(struct trap *trap, struct move *move, const struct place *from,
		     const struct place *to)
{
	int error;

	move->to = to->dir;
	memcpy(move->to_name, to->name, sizeof(to->name));
	error = mover_move(move);
	if (error == EXDEV)
		error = crossing_move(trap, from, to, *move);
	if (!error)
		shm_note(trap, to, -1);
	return error;
}

int names_rename(struct trap *trap)
{
	struct move move = {.flags = (unsigned int)trap_arg(trap, 'f')};
	bool swaps = move.flags & RENAME_EXCHANGE;
	struct place from, to;
	bool copied = false;
	int error;

	if (move.flags & ~(unsigned int)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return EINVAL;
	if ((error = find_taken(trap, END_NAME, &from)) ||
	    (error = walk_arg(trap, true, END_NAME, &to)))
		return error;
	if (to.fd < 0 ? swaps : move.flags == RENAME_NOREPLACE)
		return swaps ? ENOENT : EEXIST;
	if (!swaps && file_grant_is_saved(trap, &from, &to))
		return file_grant_save(trap, &from, &to);
	if ((error = permit_move(trap, &from, &to)) ||
	    (swaps && (error = permit_move(trap, &to, &from))))
		return error;
	if ((error = git_admit_move(trap, &from, &to, swaps ? NULL : &copied)) ||
	    (swaps && (error = git_admit_move(trap, &to, &from, NULL))))
		return error;
	if (copied)
		return outcome(unlinkat(from.dir, from.name, 0));
	move.from = from.dir;
	memcpy(move.from_name, from.name, sizeof(from.name));
	error = carry_out(trap, &move, &from, &to);
	if (!error) {
		links_note_rename(trap, &from, &to);
		crossed_note_rename(from.path, to.path, swaps);
	}
	if (!error && swaps) {
		shm_note(trap, &from, -1);
		links_note_rename(trap, &to, &from);
	}
	return error;
}

int names_link(struct trap *trap)
{
	int flags = (int)trap_arg(trap, 'f'), error;
	struct place from, to;
	bool copied = false;

	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return EINVAL;
	if ((error = find_taken(trap, flags & AT_SYMLINK_FOLLOW ? END_FOLLOW : END_LINK, &from)) ||
	    (error = find_free(trap, true, &to)))
		return error;
	if (S_ISDIR(from.st.st_mode))
		return EPERM;
	if ((error = permit_arriving(trap, &to, from.st.st_mode)))
		return error;
	/* A second name would be a way to write it. On this error programs make a copy. */
	if (permit(trap, ACT_REMOVE, &from) != 0)
		return EXDEV;
	if ((error = links_permit_move(trap, &from, &to)) ||
	    (error = keep_sockets_apart(trap, &from, &to)) ||
	    (error = git_permit_second_name(trap, &from)) ||
	    (error = git_admit_move(trap, &from, &to, &copied)) || copied ||
	    (error = carry_out(trap, &(struct move){.links = true, .from = from.fd}, &from, &to)))
		return error;
	links_note_link(trap, &from, &to);
	return ANSWER_DONE;
}
