#include "workspace/changes/set.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"
#include "util/sha256.h"

#define UNFINISHED "new"

void set_clear(struct set *set)
{
	const int cause = errno;

	/* A fork of the host may hold the descriptor too. */
	if (set->is_locked)
		flock(set->journal, LOCK_UN);
	fd_close(&set->journal);
	fd_close(&set->data);
	free(set->folder);
	free(set->workspace);
	free(set->command);
	entries_clear(&set->entries);
	buf_clear(&set->pending);
	*set = SET_EMPTY;
	errno = cause;
}

/* By path alone, so that a workspace which was removed and made again still finds its sets. */
bool set_locate(const char *state, const char *workspace, char *home)
{
	struct resolved real;
	char rest[64];

	snprintf(rest, sizeof(rest), CHANGES_ROOT "/%016" PRIx64, sha256_prefix(workspace));
	return !(errno = resolve("/", state, NULL, &real)) && path_join_into(home, real.path, rest);
}

bool set_remove(const char *folder, int stop)
{
	char aside[PATH_MAX];

	errno = ENAMETOOLONG;
	return snprintf(aside, sizeof(aside), "%s" SET_DROPPED, folder) < PATH_MAX &&
	       folder_remove(AT_FDCWD, aside, stop) && rename(folder, aside) == 0 &&
	       folder_remove(AT_FDCWD, aside, stop);
}

const char *set_show(const struct set *set, const char *path)
{
	if (!path_within(path, set->workspace))
		return path;
	path += strlen(set->workspace);
	return *path ? path + (*path == '/') : ".";
}

bool set_list(struct set *set, struct change_list *list)
{
	strv_clear(&list->changes);
	entries_sort(&set->entries);
	for (size_t i = 0; i < set->entries.count; i++) {
		const struct entry *entry = set->entries.items[i];

		if (entry_is_change(entry) && !strv_addf(&list->changes, "%d%s", entry_kind(entry),
							 set_show(set, entry->path)))
			return false;
	}
	snprintf(list->id, sizeof(list->id), "%s", list->changes.count ? set->id : "");
	return true;
}

struct data_name set_data_name(uint64_t number)
{
	struct data_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIu64, number);
	return name;
}

int set_open_data(const struct set *set, const struct image *image)
{
	return content_open(set->data, set_data_name(image->data).text);
}

/* What a failure has written would keep a full disk full. */
static bool copy_in(const struct set *set, int from, const char *name)
{
	AUTO_FD to = openat(set->data, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (to < 0 || content_copy(from, to, &set->progress))
		return to >= 0;
	const int cause = errno;
	unlinkat(set->data, name, 0);
	errno = cause;
	return false;
}

bool set_keep(struct set *set, int dir, const char *name, struct image *image, bool *may_link)
{
	if (image->type != IMAGE_FILE)
		return !(*may_link = false);
	const struct data_name kept = set_data_name(image->data = ++set->last_data);
	AUTO_FD fd = content_open(dir, name);
	struct stat st;

	if (fd < 0)
		return false;
	*may_link =
		*may_link && content_is_idle(fd) && linkat(dir, name, set->data, kept.text, 0) == 0;
	if (*may_link)
		return true;
	if (!copy_in(set, fd, kept.text) || fstatat(set->data, kept.text, &st, 0) < 0)
		return false;
	/* The host may be appending to it. */
	image->size = (uint64_t)st.st_size;
	return true;
}

bool set_unshare(struct set *set, struct entry *entry)
{
	const struct data_name kept = set_data_name(entry->before.data);
	struct stat st;

	if (fstatat(set->data, kept.text, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT;
	if (st.st_nlink > 1) {
		AUTO_FD fd = content_open(set->data, kept.text);

		unlinkat(set->data, UNFINISHED, 0);
		if (fd < 0 || !copy_in(set, fd, UNFINISHED) ||
		    renameat(set->data, UNFINISHED, set->data, kept.text) < 0)
			return false;
		/* The host has written to it meanwhile, and that version is the one that is kept.
		 */
		if (entry->before.size != (uint64_t)st.st_size) {
			entry->before.size = (uint64_t)st.st_size;
			set_put_image(set, entry, &entry->before);
		}
	}
	entry->is_linked = false;
	return set_flush(set);
}

/* The bytes are compared, since a command could match a digest to hide a change. */
static bool ended_as_it_began(const struct set *set, const struct entry *entry, int dir)
{
	if (entry->before.type != IMAGE_FILE || !image_same_shape(&entry->before, &entry->after) ||
	    !image_same_time(&entry->before, &entry->after))
		return false;
	AUTO_FD kept = set_open_data(set, &entry->before);
	AUTO_FD now = content_open(dir, path_last(entry->path));
	return kept >= 0 && now >= 0 && content_equal(kept, now, &set->progress);
}

/* A path that cannot be looked at is left out, and a file that cannot be read has no digest. */
static bool take_after(struct set *set, struct entry *entry, struct cursor *cursor)
{
	if (!entry->before.type)
		return true;
	if (entry->is_linked && !set_unshare(set, entry))
		return false;
	if (!entry->is_left && !cursor_look(cursor, entry->path, &entry->after, NULL)) {
		if (is_resource_error(errno))
			return false;
		entry->is_left = true;
	}
	entry->is_same = entry->is_left || ended_as_it_began(set, entry, cursor->fd);
	return entry->is_same ||
	       image_digest(cursor->fd, path_last(entry->path), &entry->after, &set->progress) ||
	       !is_resource_error(errno);
}

bool set_end(struct set *set, bool was_interrupted, struct change_list *list)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	const size_t count = set->origin == SET_STAGE ? 0 : set->entries.count;

	entries_sort(&set->entries);
	for (size_t i = 0; i < count; i++) {
		struct entry *entry = set->entries.items[i];

		entry->is_linked |= was_interrupted && entry->before.data;
		if (!progress_goes_on(&set->progress) || !take_after(set, entry, &cursor))
			return false;
	}
	cursor_leave(&cursor);
	if (!set_list(set, list))
		return false;
	if (!list->changes.count)
		return set->is_ended = set_remove(set->folder, -1);
	for (size_t i = 0; i < count; i++) {
		const struct entry *entry = set->entries.items[i];

		if (entry->is_same)
			set_put_flag(set, "same", entry);
		else if (entry->after.type)
			set_put_image(set, entry, &entry->after);
	}
	set_put_flag(set, was_interrupted ? "interrupted" : "end", NULL);
	set->was_interrupted = was_interrupted;
	return set->is_ended = set_flush(set);
}
