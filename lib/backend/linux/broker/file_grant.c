/*
 * A grant on one file, held by name. The grant's mount stays with the file that was there at
 * launch, so once that has been replaced the broker reaches the new file through the host's mounts.
 * So it does if there was none. The name only ever gets a regular file, since the next run would
 * follow a link, and open all of a folder.
 *
 * A draft is what an editor creates beside such a file, to rename over it. The folder is not
 * writable, so a draft is a file without a name there. Only the broker knows what it was called.
 */
#include <fnmatch.h>
#include <stdlib.h>

#include "access/drafts.h"
#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/mounts/mount_api.h"
#include "events/tool_folder.h"
#include "util/array.h"
#include "util/resource_error.h"

static bool is_draft_of_a_grant(const struct rule_tree *tree, const char *path, int flags)
{
	char folder[PATH_MAX];

	if (!path_parent(path, folder) || tree_find(tree, folder)->writable)
		return false;
	for (const struct node *node = NULL; (node = tree_next(tree, folder, node));)
		if (node->by_name && node->writable &&
		    path_last(node->path) - node->path == path_last(path) - path &&
		    draft_is_named(path_last(path), path_last(node->path), flags & O_EXCL))
			return true;
	return false;
}

/* No grant fits such a name, so the question has to wait for the rename that names the file. */
static bool is_draft_to_ask_about(const struct run *run, const char *path, int flags)
{
	char folder[PATH_MAX];

	return plan_asks(&run->plan) && draft_is_named(path_last(path), NULL, flags & O_EXCL) &&
	       !tree_find(&run->tree, path)->write_by && !tree_find(&run->tree, path)->hidden_by &&
	       path_parent(path, folder) && folder_is_shared(&run->tree, folder);
}

/*
 * A shell's redirection is followed by mv(1), which looks for the draft before it replaces a file,
 * and would not find it. A name that is the same in each run can be asked about, and is then real.
 */
static bool is_for_a_question(const struct run *run, const char *path, int flags)
{
	char file[PATH_MAX];

	if (!plan_asks(&run->plan) || flags & (O_EXCL | O_CLOEXEC) ||
	    !strings_match(WORDS("*[!0-9].new", "*[!0-9].tmp"), path, 0) ||
	    !path_join_into(file, "/", path))
		return false;
	draft_to_file(file);
	return access(file, F_OK) == 0;
}

static int open_draft(struct notification *notif, const struct place *place, int flags, int *fd)
{
	struct broker_state *state = broker_state(notif->run);
	struct draft draft = {0};
	struct attempt attempt;
	AUTO_FD kept = -1;
	struct stat st;
	int folder;

	TRY_ERRNO(crossing_find_folder(notif, place, &folder));
	TRY_ERRNO(caller_lend_umask(notif));
	flags = (flags & ~(O_CREAT | O_EXCL | O_TRUNC | O_NOFOLLOW)) | O_TMPFILE | O_CLOEXEC;
	/* flock(1) creates its file for reading, which O_TMPFILE refuses. */
	flags |= flags & O_WRONLY ? 0 : O_RDWR;
	*fd = notif_hold(notif, openat(folder, ".", flags, (mode_t)notif_arg(notif, 'm')));
	if (*fd < 0 || (kept = open(link_to(*fd).text, O_PATH | O_CLOEXEC)) < 0 ||
	    fstat(kept, &st) < 0 || !(draft.path = strdup(place->path)))
		return errno;
	draft.fd = fd_take(&kept);
	draft.id = (struct file_id){st.st_dev, st.st_ino};
	if (notif_attempt(notif, &attempt) && attempt.program)
		snprintf(draft.program, sizeof(draft.program), "%s", attempt.program);
	draft.command = attempt.command;
	state->drafts[state->draft_count++] = draft;
	return 0;
}

bool drafts_take_open(struct notification *notif, const struct place *place, int flags, int *answer)
{
	const struct broker_state *state = broker_state(notif->run);
	int error, fd = -1;

	if (place->detached || state->draft_count == ARRAY_SIZE(state->drafts) ||
	    is_for_a_question(notif->run, place->path, flags) ||
	    !((notif->run->tree.by_name & BY_NAME_FILES &&
	       is_draft_of_a_grant(&notif->run->tree, place->path, flags)) ||
	      is_draft_to_ask_about(notif->run, place->path, flags)))
		return false;
	error = open_draft(notif, place, flags, &fd);
	/* On a file system that has no files without names, the refusal stands. */
	if (error && !is_resource_error(error))
		return false;
	notif->cleared = true;
	notif->created = !error;
	*answer = error ? error : caller_give(notif, fd, flags & O_CLOEXEC);
	return true;
}

static struct draft *find_draft(const struct run *run, const struct place *place)
{
	struct broker_state *state = broker_state(run);

	for (size_t i = 0; i < state->draft_count; i++)
		if (place->fd >= 0
			    ? is_file(state->drafts[i].id, &place->st)
			    : !place->detached && strcmp(state->drafts[i].path, place->path) == 0)
			return &state->drafts[i];
	return NULL;
}

static void release_draft(const struct run *run, struct draft *draft)
{
	struct broker_state *state = broker_state(run);

	fd_close(&draft->fd);
	free(draft->path);
	*draft = state->drafts[--state->draft_count];
}

static void discard_draft(struct run *run, struct draft *draft, bool optional)
{
	const struct attempt attempt = {draft->program[0] ? draft->program : NULL, optional,
					.command = draft->command};

	if (run->plan.access.observe)
		denial_log_path(run_denials(run, &attempt), &attempt, ACT_CREATE, draft->path);
	release_draft(run, draft);
}

/* The program has given the file up, as an editor does its swap file, so nothing is lost. */
int drafts_remove(struct run *run, const struct place *place)
{
	discard_draft(run, find_draft(run, place), true);
	return ANSWER_DONE;
}

void warn_of_loss(struct run *run, int64_t serial, const char *path, const char *reason)
{
	char text[PATH_MAX + 128];

	snprintf(text, sizeof(text), "what was written to %s is discarded: %s", path, reason);
	for (char *at = text; *at; at++)
		if ((unsigned char)*at < ' ')
			*at = '?';
	command_warn(run_find_command(run, serial), text);
}

/* The command was told that it had made these files. */
void drafts_end(struct run *run, int64_t serial)
{
	struct broker_state *state = broker_state(run);

	for (size_t i = state->draft_count; i-- > 0;) {
		struct draft *draft = &state->drafts[i];
		struct stat st;

		if (serial && draft->command != serial)
			continue;
		/* Programs leave behind the file that they have locked. */
		const bool is_lock = fnmatch("*.lock", draft->path, 0) == 0 &&
				     fstat(draft->fd, &st) == 0 && !st.st_size;

		if (!is_lock)
			warn_of_loss(run, draft->command, draft->path,
				     "its folder is not writable, and it was not renamed to a file "
				     "that is");
		discard_draft(run, draft, is_lock);
	}
}

static const struct node *find_grant(const struct notification *notif, const struct place *place)
{
	return S_ISREG(place->st.st_mode) && !place->unlinked
		       ? tree_file_grant(&notif->run->tree, place->path)
		       : NULL;
}

/*
 * The sandbox shows the new file on its folder's read-only mount. A mask goes on showing the old
 * file, and there every change is brokered, so a descriptor of the host's allows no more.
 */
static bool needs_hosts(const struct node *node, const struct place *place, const struct stat *st)
{
	if (same_file(st, &place->st))
		return node->writable && (place->detached || !mount_is_writable(place->fd));
	return S_ISREG(st->st_mode) && place->dir >= 0 && !place->detached &&
	       (node->writable || node->parent->masked);
}

int file_grant_reach(const struct notification *notif, struct place *place)
{
	struct stat st;

	if (!(notif->run->tree.by_name & BY_NAME_FILES || broker_state(notif->run)->draft_count) ||
	    place->path[0] != '/')
		return 0;
	const struct draft *draft = place->st.st_nlink ? NULL : find_draft(notif->run, place);
	place->is_draft = place->by_host = draft;
	if (draft && place->fd < 0 &&
	    ((place->fd = fd_dup(draft->fd)) < 0 || fstat(place->fd, &place->st) < 0))
		return errno;
	const struct node *node =
		notif->run->plan.access.namespaces ? find_grant(notif, place) : NULL;
	if (!node)
		return 0;
	AUTO_FD fd = open_exact(place->path);
	if (fd < 0)
		return is_resource_error(errno) ? errno : 0;
	if (fstat(fd, &st) == 0 && needs_hosts(node, place, &st)) {
		fd_close(&place->fd);
		place->fd = fd_take(&fd);
		place->st = st;
		place->detached = false;
		place->by_host = true;
	}
	return 0;
}

bool file_grant_holds(const struct notification *notif, const struct place *place)
{
	const struct rule_tree *tree = &notif->run->tree;
	const struct node *node = tree->by_name & BY_NAME_FILES && place->path[0] == '/'
					  ? tree_file_grant(tree, place->path)
					  : NULL;

	return node && node->writable && !node->parent->writable && !node->parent->masked &&
	       !tree_pins(tree, place->path) && !place->slash && !place->is_draft &&
	       (place->fd < 0 || find_grant(notif, place));
}

int file_grant_remove(struct notification *notif, const struct place *place)
{
	int folder;

	TRY_ERRNO(permit(notif, ACT_WRITE, place));
	TRY_ERRNO(crossing_find_folder(notif, place, &folder));
	TRY_ERRNO(record_name(notif, place));
	return outcome(unlinkat(folder, place->name, 0));
}

bool file_grant_is_saved(const struct notification *notif, const struct place *from,
			 const struct place *to)
{
	return file_grant_holds(notif, to) && S_ISREG(from->st.st_mode) && from->st.st_nlink <= 1 &&
	       !from->slash && (to->fd < 0 || !same_file(&from->st, &to->st));
}

int file_grant_save(struct notification *notif, const struct place *from, const struct place *to)
{
	struct move move = {.to_name = to->name,
			    .flags = (unsigned int)notif_arg(notif, 'f') & RENAME_NOREPLACE};
	const bool is_granted = file_grant_holds(notif, from);
	int file;

	TRY_ERRNO(permit(notif, ACT_WRITE, to));
	if (!from->is_draft)
		TRY_ERRNO(is_granted ? permit(notif, ACT_WRITE, from)
				     : permit_leaving(notif, from));
	TRY_ERRNO(record_rename(notif, from, to, false));
	TRY_ERRNO(git_admit_move(notif, from, to, NULL));
	TRY_ERRNO(crossing_find_folder(notif, to, &move.to));
	move.from = move.to;
	if (from->is_draft) {
		TRY_ERRNO(mover_put(notif->run, from->fd, move.to, move, NULL));
		release_draft(notif->run, find_draft(notif->run, from));
		return ANSWER_DONE;
	}
	if (is_granted) {
		TRY_ERRNO(crossing_find_file(notif, from->fd, from->path, &file));
		TRY_ERRNO(mover_put(notif->run, file, move.to, move, NULL));
		return file_grant_remove(notif, from);
	}
	if (!mount_is_writable(from->dir))
		return EROFS;
	/* The file would keep its old name too if that could not be removed. */
	TRY_ERRNO(outcome(faccessat(AT_FDCWD, link_to(from->dir).text, W_OK, AT_EACCESS)));
	TRY_ERRNO(git_permit_second_name(notif, from));
	/* Moved by name, the file could be swapped for a link that the next run would follow. */
	TRY_ERRNO(crossing_find_file(notif, from->fd, from->path, &file));
	TRY_ERRNO(mover_put(notif->run, file, move.to, move, NULL));
	return outcome(unlinkat(from->dir, from->name, 0));
}
