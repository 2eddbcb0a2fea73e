/*
 * The key `changes`. Each function here comes between permit() and a change, and has the caller's
 * recorder keep what undoes it. If that fails, the change is refused with the same error.
 *
 * A write through a descriptor or a mapping is never seen, so a file is noted when it is opened.
 */
#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "supervisor/changes.h"
#include "util/clock.h"
#include "util/folder.h"
#include "workspace/changes/recorder.h"

enum {
	PATIENCE_MS = 100 /* a command that is about to be ended may still make quick changes */
};

bool record_is_on(const struct run *run)
{
	return run->plan.setting[KEY_CHANGES] != CHANGES_DIRECT;
}

/* Gives the host's path, but not for temporary folders, caches and the sandbox's own mounts. */
static bool is_covered(const struct run *run, const char *path, char *host)
{
	const struct rule_tree *tree = &run->tree;

	if (path[0] != '/')
		return false;
	const struct node *node = tree_find(tree, path);
	const struct rule *rule = node->stated.write_by;

	if ((node->cover && node->cover->is_scratch) || (rule && rule->source == FROM_CACHE) ||
	    (tree_in_dev_or_proc(path) && access_decide(tree, ACT_WRITE, path).builtin))
		return false;
	return (path_within(path, tree->workspace) || !(node->tmp || rule_is_cache(rule))) &&
	       tree_to_host(tree, path, host);
}

static bool has_several_commands(const struct run *run)
{
	return run->command.next && run->command.next->next;
}

/* Finding a task's command is slow, and most sandboxes have one command at a time. */
static struct command *find_caller(struct notification *notif)
{
	struct command *only = notif->run->command.next;
	struct attempt attempt;

	if (!has_several_commands(notif->run))
		return run_find_command(notif->run, only ? only->serial : 0);
	notif_attempt(notif, &attempt);
	return run_find_command(notif->run, attempt.command);
}

struct keeping {
	const struct notification *notif;
	const struct command *command;
	int64_t patient_until;
};

static bool goes_on(void *context)
{
	const struct keeping *k = context;
	struct run *run = k->notif->run;

	return !changes_say_busy(run) || clock_now() < k->patient_until ||
	       (notif_is_live(k->notif) && !changes_are_too_late(run, k->command));
}

/* Only a file that nobody has open for writing can be leased for reading. */
static bool has_writer(const char *path)
{
	AUTO_FD fd = -1;
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
	    (fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) < 0)
		return false;
	return git_stage_has_writer(fd);
}

/* Undoing one of a live sandbox's commands must not take back another's work unasked. */
static bool tell_other_sets(const struct run *run, const struct recorder *own, const char *path,
			    enum change_act act)
{
	for (const struct command *other = &run->command; other; other = other->next)
		if (other->recorder && other->recorder != own &&
		    !recorder_share(other->recorder, path, act))
			return false;
	return true;
}

static bool try_note(const struct run *run, struct recorder *recorder, const char *path,
		     enum change_act act, const char *to)
{
	const bool is_shared = act == CHANGE_WRITE && has_several_commands(run) &&
			       !run_is_staged(run) && !recorder_has(recorder, path) &&
			       has_writer(path);

	return (to ? recorder_note_rename(recorder, path, to)
		   : recorder_note(recorder, path, act)) &&
	       (!is_shared || recorder_share(recorder, path, act)) &&
	       tell_other_sets(run, recorder, path, act);
}

/* With a second path, this is a rename. Both are the host's. */
static int note(struct notification *notif, const char *path, enum change_act act, const char *to)
{
	struct command *command = find_caller(notif);
	struct recorder *recorder = changes_recorder(notif->run, command);
	struct keeping keeping = {notif, command, clock_after(PATIENCE_MS)};
	int error;

	if (!recorder)
		return ENOMEM;
	/* The umask may be the caller's. */
	const mode_t lent = umask(S_IRWXG | S_IRWXO);

	recorder_set_progress(recorder, (struct progress){goes_on, &keeping});
	do
		error = try_note(notif->run, recorder, path, act, to) ? 0 : errno;
	while (error == EWOULDBLOCK && git_stage_serve(notif->run));
	recorder_set_progress(recorder, (struct progress){0});
	umask(lent);
	if (error)
		changes_warn_unkept(notif->run, command, path, error);
	return error;
}

static int note_covered(struct notification *notif, const char *path, enum change_act act)
{
	char host[PATH_MAX];

	return is_covered(notif->run, path, host) ? note(notif, host, act, NULL) : 0;
}

/* A draft has no name on the host. */
static bool is_name(const struct notification *notif, const struct place *place)
{
	return record_is_on(notif->run) && !place->is_draft && !place->detached;
}

int record_name(struct notification *notif, const struct place *place)
{
	return is_name(notif, place) ? note_covered(notif, place->path, CHANGE_REMOVE) : 0;
}

/* A file that has kept its name must not share its inode with the set. */
int record_outcome(struct notification *notif, const struct place *place, int error)
{
	if (error && place->fd >= 0 && S_ISREG(place->st.st_mode) && is_name(notif, place))
		note_covered(notif, place->path, CHANGE_WRITE);
	return error;
}

int record_file(struct notification *notif, enum act act, const struct place *place)
{
	const mode_t mode = place->st.st_mode;
	AUTO_STRV names = {0};

	/* What the host has handed over as a descriptor is its own business. */
	if (!is_name(notif, place) || place->path[0] != '/' || !place->st.st_nlink ||
	    (act == ACT_WRITE &&
	     (!S_ISREG(mode) || (place->dir < 0 && is_given(notif->run, act, place)))))
		return 0;
	if (!place->unlinked)
		TRY_ERRNO(note_covered(notif, place->path, CHANGE_WRITE));
	if (S_ISDIR(mode) || (!place->unlinked && place->st.st_nlink == 1))
		return 0;
	links_find_names(notif, place, &names);
	/* Its last name may be the one by which a recorded set keeps it. */
	if (place->unlinked && !names.count && !run_is_staged(notif->run))
		return ENOENT;
	for (const char *const *name = strv_items(&names); *name; name++)
		TRY_ERRNO(note_covered(notif, *name, CHANGE_WRITE));
	return 0;
}

/* For what a folder brings from where nothing is recorded. path has PATH_MAX bytes. */
static int note_arrivals(struct notification *notif, int dir, const char *name, char *path)
{
	const size_t length = strlen(path);
	AUTO_FD fd = folder_open(dir, name);
	AUTO_STRV names = {0};

	if (fd < 0 && (errno == ENOTDIR || errno == ELOOP))
		return 0;
	/* On this error programs copy the folder, name by name. */
	if (fd < 0 || !folder_list(fd, ".", &names))
		return EXDEV;
	for (const char *const *below = strv_items(&names); *below; below++) {
		if (snprintf(path + length, PATH_MAX - length, "/%s", *below) >=
		    (int)(PATH_MAX - length))
			return ENAMETOOLONG;
		TRY_ERRNO(note(notif, path, CHANGE_WRITE, NULL));
		TRY_ERRNO(note_arrivals(notif, fd, *below, path));
	}
	return 0;
}

int record_rename(struct notification *notif, const struct place *from, const struct place *to,
		  bool swaps)
{
	char source[PATH_MAX], target[PATH_MAX];

	if (!record_is_on(notif->run))
		return 0;
	const bool leaves = is_name(notif, from) && is_covered(notif->run, from->path, source);
	const bool arrives = is_name(notif, to) && is_covered(notif->run, to->path, target);

	if (arrives)
		TRY_ERRNO(swaps ? note(notif, target, CHANGE_MOVE, NULL) : record_name(notif, to));
	if (leaves)
		return note(notif, source, CHANGE_MOVE, arrives ? target : NULL);
	return arrives && S_ISDIR(from->st.st_mode) ? note_arrivals(notif, from->fd, ".", target)
						    : 0;
}
