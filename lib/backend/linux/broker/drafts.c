/*
 * Drafts: what an editor creates beside a granted file, to rename over it. The folder is not
 * writable, so a draft is a file without a name there. Only the broker knows what it was called.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resource_error.h"

static const char *const patterns[] = {
#include "drafts.list"
	NULL,
};

static struct draft {
	struct run *run;
	int fd; /* O_PATH */
	struct stat st;
	char *path;
	char program[32];
} drafts[64];
static size_t count;

static bool matches(const char *pattern, const char *name, const char *file)
{
	const size_t before = strcspn(pattern, "@");

	if (!pattern[before])
		return fnmatch(pattern, name, 0) == 0;
	return strncmp(name, pattern, before) == 0 &&
	       strncmp(name + before, file, strlen(file)) == 0 &&
	       fnmatch(pattern + before + 1, name + before + strlen(file), 0) == 0;
}

static bool is_named_as_draft(const char *name, const char *file, int flags)
{
	for (const char *const *pattern = patterns; *pattern; pattern++)
		if (**pattern == '+' ? matches(*pattern + 1, name, file)
				     : (flags & O_EXCL) && matches(*pattern, name, file))
			return true;
	return false;
}

static bool is_draft_of_a_grant(const struct rule_tree *tree, const char *path, int flags)
{
	char folder[PATH_MAX];

	if (!path_join_into(folder, "/", path) || !path_up(folder) ||
	    tree_find(tree, folder)->writable)
		return false;
	for (const struct node *node = tree_first_from(tree, folder);
	     node < tree->nodes + tree->count && path_within(node->path, folder); node++)
		if (node->by_name && node->writable &&
		    path_last(node->path) - node->path == path_last(path) - path &&
		    is_named_as_draft(path_last(path), path_last(node->path), flags))
			return true;
	return false;
}

static bool keep(struct notification *notif, const struct place *place, int fd)
{
	struct draft *draft = &drafts[count];
	struct attempt attempt;

	*draft =
		(struct draft){.run = notif->run, .fd = open(link_to(fd).text, O_PATH | O_CLOEXEC)};
	if (draft->fd < 0 || fstat(fd, &draft->st) < 0 || !(draft->path = strdup(place->path))) {
		fd_close(&draft->fd);
		return false;
	}
	if (notif_attempt(notif, &attempt) && attempt.program)
		snprintf(draft->program, sizeof(draft->program), "%s", attempt.program);
	count++;
	return true;
}

bool drafts_take_open(struct notification *notif, const struct place *place, int flags, mode_t mode,
		      int *answer)
{
	const int ours =
		(flags & ~(O_CREAT | O_EXCL | O_TRUNC | O_NOFOLLOW)) | O_TMPFILE | O_CLOEXEC;
	int folder, fd = -1, error;

	if (!(notif->run->tree.by_name & BY_NAME_FILES) || place->detached ||
	    count == ARRAY_SIZE(drafts) ||
	    !is_draft_of_a_grant(&notif->run->tree, place->path, flags))
		return false;
	if (!(error = crossing_find_folder(notif, place, &folder)) &&
	    !(error = caller_lend_umask(notif)) &&
	    ((fd = notif_hold(notif, openat(folder, ".", ours, mode))) < 0 ||
	     !keep(notif, place, fd)))
		error = errno;
	/* On a file system that has no such files, the refusal stands. */
	if (error && !is_resource_error(error))
		return false;
	notif->cleared = true;
	notif->created = !error;
	*answer = error ? error : caller_give(notif, fd, flags & O_CLOEXEC);
	return true;
}

static struct draft *find(const struct place *place)
{
	for (struct draft *draft = drafts; draft < drafts + count; draft++)
		if (place->fd >= 0 ? same_file(&draft->st, &place->st)
				   : !place->detached && strcmp(draft->path, place->path) == 0)
			return draft;
	return NULL;
}

int drafts_reach(struct place *place)
{
	const struct draft *draft = find(place);

	place->is_draft = place->by_host = draft;
	if (!draft || place->fd >= 0)
		return 0;
	place->fd = fd_dup(draft->fd);
	return outcome(place->fd < 0 ? -1 : fstat(place->fd, &place->st));
}

static void release(struct draft *draft)
{
	fd_close(&draft->fd);
	free(draft->path);
	*draft = drafts[--count];
}

void drafts_forget(const struct place *place)
{
	release(find(place));
}

static void report(const struct draft *draft, bool optional)
{
	const struct attempt attempt = {draft->program[0] ? draft->program : NULL, optional};

	if (draft->run->plan.access.observe)
		denial_log_path(&draft->run->denials, &attempt, ACT_CREATE, draft->path);
}

/* The program has given the file up, as an editor does its swap file, so nothing is lost. */
void drafts_remove(const struct place *place)
{
	report(find(place), true);
	drafts_forget(place);
}

/* The command was told that it had made these files. */
void drafts_end(void)
{
	char text[PATH_MAX + 128];

	while (count) {
		report(drafts, false);
		snprintf(text, sizeof(text),
			 "what was written to %s is discarded: its folder is not writable, and it "
			 "was not renamed to a file that is",
			 drafts->path);
		for (char *at = text; *at; at++)
			if ((unsigned char)*at < ' ')
				*at = '?';
		run_warn(drafts->run, text);
		release(drafts);
	}
}
