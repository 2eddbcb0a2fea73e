/*
 * What an overlay does otherwise than the file system below it. In a user namespace it cannot
 * rename a folder that the host has too, so the broker first replaces that by a new one.
 */
#include <sys/xattr.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/changes.h"
#include "supervisor/staging.h"
#include "util/folder.h"

enum {
	MOST_DEPTH = 256
};

static int replace_folder(struct notification *notif, int dir, const char *name, int depth);

static int rename_within(struct notification *notif, int from, const char *name, int to, int depth)
{
	const int error = outcome(renameat(from, name, to, name));

	if (error != EXDEV)
		return error;
	TRY_ERRNO(replace_folder(notif, from, name, depth + 1));
	return outcome(renameat(from, name, to, name));
}

/* A folder only changes its parent if it may be written. */
static int move_entry(struct notification *notif, int from, const char *name, int to, int depth)
{
	int error = rename_within(notif, from, name, to, depth);
	struct stat st;

	if (error != EACCES || fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISDIR(st.st_mode) || fchmodat(from, name, st.st_mode | S_IRWXU, 0) < 0)
		return error;
	error = rename_within(notif, from, name, to, depth);
	fchmodat(error ? from : to, name, st.st_mode, 0);
	return error;
}

/* A large folder takes long enough for init to think that the supervisor is blocked. */
static bool is_too_late(struct notification *notif)
{
	struct run *run = notif->run;
	struct attempt attempt;

	return changes_say_busy(run) &&
	       (!notif_attempt(notif, &attempt) ||
		changes_are_too_late(run, run_find_command(run, attempt.command)));
}

static int move_entries(struct notification *notif, int from, int to, int depth, bool may_stop)
{
	AUTO_STRV names = {0};

	if (!folder_list(from, ".", &names))
		return errno;
	for (size_t i = 0; i < names.count; i++)
		TRY_ERRNO(is_too_late(notif) && may_stop
				  ? ECANCELED
				  : move_entry(notif, from, names.items[i], to, depth));
	return 0;
}

/* Moving an entry copies it up. After a failure the entries go back, so nothing shows of it. */
static int refill(struct notification *notif, int dir, const char *name, const char *temporary,
		  const struct stat *st, int depth)
{
	AUTO_FD old = openat(dir, name, FOLDER_FLAGS);
	AUTO_FD new = old < 0 || fchmodat(dir, temporary, S_IRWXU, 0) < 0
			      ? -1
			      : openat(dir, temporary, FOLDER_FLAGS);

	if (new < 0 || fchown(new, st->st_uid, st->st_gid) < 0)
		return errno;
	fremovexattr(new, "system.posix_acl_default");
	int error = copy_attributes(old, new);

	if (!error && !(error = move_entries(notif, old, new, depth, true)))
		error = outcome(renameat(dir, temporary, dir, name));
	if (error)
		move_entries(notif, new, old, depth, false);
	return error;
}

static int replace_folder(struct notification *notif, int dir, const char *name, int depth)
{
	char temporary[NAME_MAX];
	struct stat st;

	if (depth > MOST_DEPTH)
		return EXDEV;
	TRY_ERRNO(outcome(fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW)));
	if (!S_ISDIR(st.st_mode))
		return EXDEV;
	TRY_ERRNO(outcome(fchmodat(dir, name, st.st_mode | S_IRWXU, 0)));
	mover_make_name(notif->run, temporary);
	int error = outcome(mkdirat(dir, temporary, S_IRWXU));

	if (!error && (error = refill(notif, dir, name, temporary, &st, depth)))
		unlinkat(dir, temporary, AT_REMOVEDIR);
	fchmodat(dir, name, st.st_mode, 0);
	utimensat(dir, name, (struct timespec[]){st.st_atim, st.st_mtim}, AT_SYMLINK_NOFOLLOW);
	return error;
}

/* Moving the entries would part each linked file from its other names. */
static int copy_up_links_in(struct notification *notif, int folder, int depth)
{
	const size_t held_count = notif->held_count;
	AUTO_STRV names = {0};
	int error = 0;

	if (depth > MOST_DEPTH || !folder_list(folder, ".", &names))
		return 0;
	for (size_t i = 0; !error && i < names.count; i++) {
		AUTO_FD below = openat(folder, names.items[i], FOLDER_FLAGS);
		struct place place;

		if (below >= 0)
			error = copy_up_links_in(notif, below, depth + 1);
		else if (walk_from(notif, folder, names.items[i], END_NAME, &place) == 0)
			error = links_copy_up(notif, &place);
		walk_release(notif, held_count);
	}
	return error;
}

static int copy_up_folder(struct notification *notif, const struct place *place)
{
	TRY_ERRNO(copy_up_links_in(notif, place->fd, 0));
	return replace_folder(notif, place->dir, place->name, 0);
}

int copy_up_folders(struct notification *notif, const struct place *from, const struct place *to,
		    bool swaps)
{
	const bool moves_from = S_ISDIR(from->st.st_mode),
		   moves_to = swaps && S_ISDIR(to->st.st_mode);
	struct stat source, target;

	/* Each overlay is a file system of its own. */
	if (!(moves_from || moves_to) || !staging_shows(notif->run, from->path) ||
	    fstat(from->dir, &source) < 0 || fstat(to->dir, &target) < 0 ||
	    source.st_dev != target.st_dev)
		return EXDEV;
	TRY_ERRNO(moves_from ? copy_up_folder(notif, from) : 0);
	return moves_to ? copy_up_folder(notif, to) : 0;
}

void copy_up_explain(struct notification *notif)
{
	struct attempt attempt;

	if (run_is_staged(notif->run) && !broker_state(notif->run)->has_explained_owner &&
	    notif_attempt(notif, &attempt)) {
		broker_state(notif->run)->has_explained_owner = true;
		command_warn(
			run_find_command(notif->run, attempt.command),
			"changes: stage cannot change a file or folder whose owner or group is "
			"not the user's own, nor what lies in one, and the call fails with "
			"\"Value too large\"; use changes: record");
	}
}
