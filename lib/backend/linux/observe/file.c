/* Working out what a call on a path is about to try. The kernel decides; this only reports. */
#include <sys/syscall.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/linux/proc.h"
#include "util/folder.h"
#include "util/kernel.h"
#include "util/path.h"

/* git status and its like refresh the index if they can, and say nothing if they cannot. */
static bool is_optional_git_lock(const struct notification *notif, const struct attempt *attempt,
				 const char *path)
{
	AUTO_BUF words = {0};
	bool skip = true;

	if (!strings_equal(attempt->program, "git") || strcmp(path_last(path), "index.lock") != 0)
		return false;
	proc_read_file((pid_t)notif->request.pid, "cmdline", &words);
	for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1) {
		const char *word = words.data + at;

		if (!skip && word[0] != '-')
			return strings_find(WORDS("status", "diff", "describe"), word) >= 0;
		skip = !skip &&
		       strings_find(WORDS("-C", "-c", "--git-dir", "--work-tree"), word) >= 0;
	}
	return false;
}

static void observe_path(struct notification *notif, enum act act, const char *path)
{
	struct attempt attempt;

	if (!access_is_denial(&notif->run->tree, act, path) || !ask_attempt(notif, path, &attempt))
		return;
	/* Landlock's list of the programs that may run cannot grow. */
	if (act == ACT_EXEC && !notif->run->tree.nodes->readable)
		attempt.wait = NULL;
	/* Every HTTP client tries .netrc. A client that needs it says so, and that is inferred. */
	attempt.optional = is_optional_git_lock(notif, &attempt, path) ||
			   (act == ACT_READ && strcmp(path_last(path), ".netrc") == 0 &&
			    rule_hides(tree_find(&notif->run->tree, path)->read_by));
	denial_log_path(run_denials(notif->run, &attempt), &attempt, act, path);
}

void observe_place(struct notification *notif, enum act act, const struct resolved *place)
{
	if (!place->detour)
		observe_path(notif, act, place->path);
}

void observe_refusal(struct notification *notif, enum act act, const char *path)
{
	if (notif->run->plan.access.observe)
		observe_path(notif, act, path);
	notif->cleared = true;
}

static void see_open(struct notification *notif, int flags)
{
	const struct run *run = notif->run;
	bool exclusive = (flags & O_CREAT) && (flags & O_EXCL);
	bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
	bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
	struct resolved place;

	if ((flags & O_PATH) ||
	    notif_is_plainly_allowed(notif, writes || (flags & O_CREAT) ? ACT_WRITE : ACT_READ) ||
	    !notif_path(notif, false, !(flags & O_NOFOLLOW) && !exclusive, &place))
		return;
	if (place.missing && (flags & O_CREAT))
		observe_place(notif, ACT_CREATE, &place);
	/* These fail with or without a sandbox. */
	if (place.missing || exclusive || S_ISLNK(place.st.st_mode) || S_ISSOCK(place.st.st_mode) ||
	    (S_ISDIR(place.st.st_mode) ? writes && !unnamed : (flags & O_DIRECTORY) != 0))
		return;
	/* The host's own descriptors may be opened again, as /dev/stdout does. */
	if (!run_was_given(run, &place.st, -1, true))
		observe_place(notif, writes ? ACT_WRITE : ACT_READ, &place);
}

static void see_remove(struct notification *notif, bool folder)
{
	struct resolved place;

	if (!notif_path(notif, false, false, &place) || place.missing ||
	    folder != S_ISDIR(place.st.st_mode) ||
	    (folder && !access_is_denial(&notif->run->tree, ACT_REMOVE, place.path)))
		return;
	/* A folder that has entries cannot be removed with or without a sandbox. */
	AUTO_DIR *dir = folder ? opendir(place.path) : NULL;

	if (!folder_next(dir))
		observe_place(notif, ACT_REMOVE, &place);
}

static void see_two_paths(struct notification *notif, bool renames)
{
	const uint64_t flags = notif_arg(notif, 'f');
	struct resolved from, to;
	struct attempt attempt;

	/* These fail with or without a sandbox. */
	if (!notif_path(notif, false, flags & AT_SYMLINK_FOLLOW, &from) || from.missing ||
	    !notif_path(notif, true, false, &to) || to.missing > 1 ||
	    (from.st.st_dev != to.st.st_dev && !tree_replaces(&notif->run->tree, from.path) &&
	     !tree_replaces(&notif->run->tree, to.path)) ||
	    (renames && (flags & (to.missing ? RENAME_EXCHANGE : RENAME_NOREPLACE))))
		return;
	observe_place(notif,
		      renames && !to.missing	 ? ACT_REMOVE
		      : S_ISDIR(from.st.st_mode) ? ACT_MKDIR
						 : ACT_CREATE,
		      &to);
	if (renames) {
		observe_place(notif, ACT_REMOVE, &from);
	} else if (to.missing && access_is_denial(&notif->run->tree, ACT_WRITE, from.path) &&
		   notif_attempt(notif, &attempt)) {
		/* No grant helps, since a link cannot cross mounts; all but ln copy instead. */
		attempt.optional = !strings_equal(attempt.program, "ln");
		denial_log_other(run_denials(notif->run, &attempt), &attempt, SBX_OP_WRITE,
				 from.path, "a file that is not writable cannot be linked to",
				 NULL);
	}
}

/* Only a denied folder cannot be entered. A grantable sandbox puts no mask on a hidden one. */
static bool bars_entry(const struct run *run, const char *path)
{
	return tree_find(&run->tree, path)->denied &&
	       !(run->plan.access.grantable && access_decide(&run->tree, ACT_READ, path).listable);
}

static void see_one_path(struct notification *notif, enum act act, bool follow)
{
	struct resolved place;

	if (notif_is_plainly_allowed(notif, act) ||
	    !notif_path(notif, false, follow && !(notif_arg(notif, 'f') & AT_SYMLINK_NOFOLLOW),
			&place))
		return;
	if (notif->call->number != SYS_chdir || bars_entry(notif->run, place.path))
		observe_place(notif, act, &place);
}

void observe_file(struct notification *notif)
{
	const enum action action = notif->call->action & ~SEE;
	const int flags = (int)notif_arg(notif, 'f');

	if (action == DO_OPEN)
		see_open(notif, notif_has_arg(notif, 'f') ? flags : O_CREAT | O_WRONLY);
	else if (action == DO_MKDIR || action == DO_MKNOD || action == DO_SYMLINK)
		see_one_path(notif, action == DO_MKDIR ? ACT_MKDIR : ACT_CREATE, false);
	else if (action == DO_UNLINK || action == DO_RMDIR)
		see_remove(notif, action == DO_RMDIR || (flags & AT_REMOVEDIR));
	else if (action == DO_RENAME || action == DO_LINK)
		see_two_paths(notif, action == DO_RENAME);
	else if (action == DO_ENTER)
		see_one_path(notif, notif->call->number == SYS_chdir ? ACT_READ : ACT_EXEC, true);
	else
		see_one_path(notif, action == DO_TRUNCATE ? ACT_WRITE : ACT_METADATA,
			     !notif_has_arg(notif, 'N'));
}
