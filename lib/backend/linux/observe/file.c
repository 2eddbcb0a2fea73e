/* Working out what a call on a path is about to try. The kernel decides; this only reports. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/state.h"
#include "util/kernel.h"
#include "util/path.h"

/* git status and its like refresh the index if they can, and say nothing if they cannot. */
static bool is_optional_git_lock(const struct notification *notif, const struct attempt *attempt,
				 const char *path)
{
	static const char *const readers[] = {"status", "diff", "describe", NULL};
	static const char *const with_value[] = {"-C", "-c", "--git-dir", "--work-tree", NULL};
	struct buf words = {0};
	bool optional = false, skip = true;
	char file[32];

	if (!attempt->program || strcmp(attempt->program, "git") != 0 ||
	    strcmp(path_last(path), "index.lock") != 0)
		return false;
	snprintf(file, sizeof(file), "/proc/%u/cmdline", notif->request.pid);
	buf_add_file(&words, file, 1 << 16);
	for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1) {
		if (!skip && words.data[at] != '-') {
			optional = strings_find(readers, words.data + at) >= 0;
			break;
		}
		skip = !skip && strings_find(with_value, words.data + at) >= 0;
	}
	buf_clear(&words);
	return optional;
}

static void observe_path(struct notification *notif, enum act act, const char *path)
{
	struct attempt attempt;

	if (!denial_holds(&notif->run->denials, act, path) || !notif_attempt(notif, &attempt))
		return;
	/* Every HTTP client looks there. One that misses it says so, and that is inferred. */
	attempt.optional = is_optional_git_lock(notif, &attempt, path) ||
			   (act == ACT_READ && strcmp(path_last(path), ".netrc") == 0 &&
			    rule_hides(tree_find(&notif->run->tree, path)->read_by));
	denial_log_path(&notif->run->denials, &attempt, act, path);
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

/* The host's own descriptors may be opened again, as /dev/stdout does. */
static bool is_given_stream(const struct run *run, const struct stat *st)
{
	for (int fd = 0; fd < STANDARD_STREAMS + run->passed_count; fd++)
		if (run->given[fd].st_ino == st->st_ino && run->given[fd].st_dev == st->st_dev)
			return true;
	return false;
}

static void see_open(struct notification *notif, int flags)
{
	bool exclusive = (flags & O_CREAT) && (flags & O_EXCL);
	bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
	bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
	struct resolved place;

	if ((flags & O_PATH) ||
	    notif_is_plainly_allowed(notif, writes || (flags & O_CREAT) ? ACT_WRITE : ACT_READ) ||
	    !notif_path(notif, false, !(flags & O_NOFOLLOW) && !exclusive, &place))
		return;
	if (place.missing) {
		if (flags & O_CREAT)
			observe_place(notif, ACT_CREATE, &place);
		return;
	}
	/* These fail with or without a sandbox. */
	if (exclusive || S_ISLNK(place.st.st_mode) || S_ISSOCK(place.st.st_mode) ||
	    (S_ISDIR(place.st.st_mode) ? writes && !unnamed : (flags & O_DIRECTORY) != 0))
		return;
	if (!is_given_stream(notif->run, &place.st))
		observe_place(notif, writes ? ACT_WRITE : ACT_READ, &place);
}

static bool is_empty(const char *path)
{
	DIR *dir = opendir(path);
	int entries = 0;

	while (dir && entries <= 2 && readdir(dir))
		entries++;
	if (dir)
		closedir(dir);
	return entries <= 2;
}

static void see_remove(struct notification *notif, bool folder)
{
	struct resolved place;

	if (notif_path(notif, false, false, &place) && !place.missing &&
	    folder == S_ISDIR(place.st.st_mode) &&
	    (!folder ||
	     (denial_holds(&notif->run->denials, ACT_REMOVE, place.path) && is_empty(place.path))))
		observe_place(notif, ACT_REMOVE, &place);
}

/* Whether the flags of a rename make it fail with or without a sandbox. */
static bool flags_rule_out(const struct notification *notif, const struct resolved *to)
{
	const struct seccomp_data *data = &notif->request.data;

	return data->nr == SYS_renameat2 &&
	       (data->args[4] & (to->missing ? RENAME_EXCHANGE : RENAME_NOREPLACE));
}

static void see_two_paths(struct notification *notif, bool renames)
{
	struct resolved from, to;
	struct attempt attempt;

	if (!notif_path(notif, false, notif_arg(notif, 'f') & AT_SYMLINK_FOLLOW, &from) ||
	    from.missing || !notif_path(notif, true, false, &to) || to.missing > 1 ||
	    (from.st.st_dev != to.st.st_dev && !tree_replaces(&notif->run->tree, from.path) &&
	     !tree_replaces(&notif->run->tree, to.path)) ||
	    flags_rule_out(notif, &to))
		return;
	observe_place(notif, renames && !to.missing ? ACT_REMOVE : ACT_CREATE, &to);
	if (renames) {
		observe_place(notif, ACT_REMOVE, &from);
	} else if (to.missing && denial_holds(&notif->run->denials, ACT_WRITE, from.path) &&
		   notif_attempt(notif, &attempt)) {
		/* No grant helps, since a link cannot cross mounts; all but ln copy instead. */
		attempt.optional = !attempt.program || strcmp(attempt.program, "ln") != 0;
		denial_log_other(&notif->run->denials, &attempt, SBX_OP_WRITE, from.path, NULL);
	}
}

static void see_one_path(struct notification *notif, enum act act, bool follow)
{
	struct resolved place;

	if (notif_is_plainly_allowed(notif, act) ||
	    !notif_path(notif, false, follow && !(notif_arg(notif, 'f') & AT_SYMLINK_NOFOLLOW),
			&place))
		return;
	/* Only `deny` keeps a command from entering a folder. */
	if (notif->call->action != SEE_CHDIR || tree_find(&notif->run->tree, place.path)->denied)
		observe_place(notif, act, &place);
}

void observe_file(struct notification *notif)
{
	enum action action = notif->call->action;

	switch (action) {
	case SEE_OPEN:
	case SEE_CREAT:
		see_open(notif,
			 action == SEE_OPEN ? (int)notif_arg(notif, 'f') : O_CREAT | O_WRONLY);
		break;
	case SEE_CREATE:
	case SEE_MKDIR:
		see_one_path(notif, action == SEE_MKDIR ? ACT_MKDIR : ACT_CREATE, false);
		break;
	case SEE_REMOVE:
	case SEE_RMDIR:
		see_remove(notif, action == SEE_RMDIR || (notif_arg(notif, 'f') & AT_REMOVEDIR));
		break;
	case SEE_RENAME:
	case SEE_LINK:
		see_two_paths(notif, action == SEE_RENAME);
		break;
	case SEE_METADATA:
	case SEE_LINK_METADATA:
		see_one_path(notif, ACT_METADATA, action == SEE_METADATA);
		break;
	case SEE_TRUNCATE:
		see_one_path(notif, ACT_WRITE, true);
		break;
	default:
		see_one_path(notif, action == SEE_EXEC ? ACT_EXEC : ACT_READ, true);
	}
}
