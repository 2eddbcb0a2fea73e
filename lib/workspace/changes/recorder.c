#include "workspace/changes/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resource_error.h"
#include "workspace/changes/set.h"

struct recorder {
	struct set set;
	char *state;
	int root; /* the host's "/", if overlays may hide its files from this process; or 0 */
	/* Files with several names, by inode. Each name gets the image that the first one had. */
	struct entries inodes;
	int64_t unnoted_names; /* of those files */
};

struct recorder *recorder_new(const char *state, const char *workspace, bool staged,
			      const char *command)
{
	struct recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder)
		return NULL;
	recorder->set = SET_EMPTY;
	recorder->set.origin = staged ? SET_STAGE : SET_RECORD;
	if (staged)
		recorder->root = fd_lift(folder_open(AT_FDCWD, "/"));
	if (recorder->root >= 0 && (recorder->state = strdup(state)) &&
	    (recorder->set.workspace = strdup(workspace)) &&
	    (recorder->set.command = strdup(command ? command : "")))
		return recorder;
	recorder_free(recorder);
	return NULL;
}

struct set *recorder_set(struct recorder *recorder)
{
	return &recorder->set;
}

const char *recorder_folder(struct recorder *recorder)
{
	struct set *set = &recorder->set;
	char home[PATH_MAX];

	if (!set->folder && set_locate(recorder->state, set->workspace, home))
		set_create(set, home);
	return set->folder;
}

/* Gives NULL in *inode for a file that has had no other name. version tells its contents apart. */
static bool find_inode(struct recorder *recorder, int dir, const char *name, const struct stat *st,
		       uint64_t version, struct entry **inode)
{
	struct identity id;
	char key[80];

	*inode = NULL;
	if (!S_ISREG(st->st_mode) || (st->st_nlink == 1 && !recorder->inodes.count))
		return true;
	if (!identity_at(dir, name, &id))
		return false;
	snprintf(key, sizeof(key), "%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
		 (uint64_t)st->st_dev, id.inode, id.birth, version);
	*inode = st->st_nlink > 1 ? entries_get(&recorder->inodes, key)
				  : entries_find(&recorder->inodes, key);
	return *inode || st->st_nlink == 1;
}

/*
 * An overlay may go on showing what the host has replaced since. The note is of what it shows, so
 * that a change to an outdated file is a conflict. Only folders are made without a note.
 */
static bool finish_staged_before(struct recorder *recorder, int dir, struct entry *entry)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	AUTO_IMAGE hosts = {0};

	if (entry->before.type != IMAGE_FOLDER)
		return image_digest(dir, path_last(entry->path), &entry->before,
				    &recorder->set.progress) ||
		       errno == EACCES;
	cursor.root = recorder->root;
	return cursor_look(&cursor, entry->path, &hosts, NULL) &&
	       (hosts.type != IMAGE_ABSENT || image_copy(&entry->before, &hosts));
}

static bool take_before(struct recorder *recorder, struct cursor *cursor, struct entry *entry,
			enum change_act act)
{
	const char *name = path_last(entry->path);
	struct entry *inode;
	struct stat st;

	if (!cursor_look(cursor, entry->path, &entry->before, &st))
		return false;
	if (recorder->set.origin == SET_STAGE)
		return finish_staged_before(recorder, cursor->fd, entry);
	if (!find_inode(recorder, cursor->fd, name, &st, 0, &inode))
		return false;
	entry->has_other_names = inode;
	if (inode)
		recorder->unnoted_names += inode->before.type ? -1 : (int64_t)st.st_nlink - 1;
	if (inode && inode->before.type)
		return image_copy(&entry->before, &inode->before);
	entry->is_linked = act == CHANGE_REMOVE && !inode;
	return set_keep(&recorder->set, cursor->fd, name, &entry->before, &entry->is_linked) &&
	       (!inode || image_copy(&inode->before, &entry->before));
}

static bool note_one(struct recorder *recorder, struct cursor *cursor, const char *path,
		     enum change_act act)
{
	struct set *set = &recorder->set;
	struct entry *entry = entries_get(&set->entries, path);

	if (!entry || !progress_goes_on(&set->progress))
		return false;
	if (!entry->before.type) {
		bool ok = recorder_folder(recorder) && take_before(recorder, cursor, entry, act);

		if (ok)
			set_put_image(set, entry, &entry->before);
		if (!ok || !set_flush(set)) {
			if (entry->is_linked)
				unlinkat(set->data, set_data_name(entry->before.data).text, 0);
			entry->is_linked = false;
			image_clear(&entry->before);
			return false;
		}
	}
	/* The removal for which it was kept by a link may have failed. */
	return !entry->is_linked || act == CHANGE_REMOVE || set_unshare(set, entry);
}

static bool note(struct recorder *recorder, struct cursor *cursor, const char *path,
		 enum change_act act)
{
	char folder[PATH_MAX];

	errno = strlen(path) < PATH_MAX ? EINVAL : ENAMETOOLONG;
	if (errno == ENAMETOOLONG || !path_is_tidy(path))
		return false;
	if (strcmp(path, recorder->set.workspace) != 0 && path_parent(path, folder) &&
	    !note_one(recorder, cursor, folder, CHANGE_REMOVE))
		return false;
	return note_one(recorder, cursor, path, act);
}

/* Unless to is NULL, also notes where each path would be after a rename. */
static bool note_tree(struct recorder *recorder, const char *from, const char *to)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	AUTO_STRV paths = {0};
	char moved[PATH_MAX];
	bool ok = note(recorder, &cursor, from, CHANGE_MOVE) &&
		  (!to || note(recorder, &cursor, to, CHANGE_REMOVE)) &&
		  cursor_list_below(&cursor, from, &paths);

	for (size_t i = 0; ok && i < paths.count; i++)
		ok = note(recorder, &cursor, paths.items[i], CHANGE_MOVE);
	for (size_t i = 0; ok && to && i < paths.count; i++)
		ok = path_rebase(paths.items[i], from, to, moved) &&
		     note(recorder, &cursor, moved, CHANGE_MOVE);
	return ok;
}

bool recorder_note(struct recorder *recorder, const char *path, enum change_act act)
{
	AUTO_CURSOR(cursor, CURSOR_READ);

	return act == CHANGE_MOVE ? note_tree(recorder, path, NULL)
				  : note(recorder, &cursor, path, act);
}

bool recorder_note_rename(struct recorder *recorder, const char *from, const char *to)
{
	return note_tree(recorder, from, to);
}

void recorder_set_progress(struct recorder *recorder, struct progress progress)
{
	recorder->set.progress = progress;
}

bool recorder_has(const struct recorder *recorder, const char *path)
{
	const struct entry *entry = entries_find(&recorder->set.entries, path);

	return entry && entry->before.type;
}

static bool share(struct set *set, struct entry *entry)
{
	if (!entry || !entry->before.type || entry->is_shared)
		return true;
	set_put_flag(set, "shared", entry);
	return entry->is_shared = set_flush(set);
}

bool recorder_share(struct recorder *recorder, const char *path, enum change_act act)
{
	struct set *set = &recorder->set;
	bool ok = share(set, entries_find(&set->entries, path));
	struct stat st;

	if (act != CHANGE_MOVE || lstat(path, &st) < 0 || !S_ISDIR(st.st_mode))
		return ok;
	for (size_t i = 0; ok && i < set->entries.count; i++)
		ok = !path_within(set->entries.items[i]->path, path) ||
		     share(set, set->entries.items[i]);
	return ok;
}

static bool is_unchanged(const struct image *old, const struct image *image)
{
	return image_same_shape(old, image) && image_same_time(old, image) &&
	       old->digest == image->digest;
}

static bool put_after(struct set *set, struct entry *entry, const struct image *image)
{
	if (!image_copy(&entry->after, image))
		return false;
	entry->is_same = image->type == IMAGE_FILE && is_unchanged(&entry->before, image);
	set_put_image(set, entry, &entry->after);
	if (entry->is_same)
		set_put_flag(set, "same", entry);
	return set_flush(set);
}

bool recorder_stage(struct recorder *recorder, const char *path, int dir, const char *name,
		    bool is_final)
{
	struct set *set = &recorder->set;
	struct entry *entry = entries_find(&set->entries, path), *inode;
	AUTO_IMAGE image = {0};
	struct stat st;

	if (!image_look(dir, name, &image, &st) || !image_digest(dir, name, &image, &set->progress))
		return false;
	if (image.type == IMAGE_OTHER)
		image = (struct image){.type = IMAGE_ABSENT};
	if (!entry || !entry->before.type) {
		if (!recorder_note(recorder, path,
				   image.type == IMAGE_FOLDER ? CHANGE_WRITE : CHANGE_MOVE))
			return false;
		entry = entries_find(&set->entries, path);
	}
	if (is_unchanged(&entry->after, &image) && st.st_nlink <= 1)
		return true;
	/* With other names it is kept all the same, since the kept file is what joins them. */
	if (is_unchanged(&entry->before, &image) && (image.type != IMAGE_FILE || st.st_nlink == 1))
		return put_after(set, entry, &image);
	if (!find_inode(recorder, dir, name, &st, image.digest, &inode))
		return false;
	const uint64_t outdated = entry->has_other_names ? 0 : entry->after.data;
	if (inode && inode->after.data)
		image.data = inode->after.data;
	else if (!set_keep(set, dir, name, &image, &is_final))
		return false;
	if (inode)
		inode->after.data = image.data;
	entry->has_other_names = inode;
	if (!put_after(set, entry, &image))
		return false;
	if (outdated)
		unlinkat(set->data, set_data_name(outdated).text, 0);
	return true;
}

/* Nothing lies below what is no longer a folder. */
static bool stage_removals(struct set *set)
{
	const char *gone = NULL;

	entries_sort(&set->entries);
	for (size_t i = 0; i < set->entries.count; i++) {
		struct entry *entry = set->entries.items[i];

		if (!gone || !path_within(entry->path, gone))
			gone = entry->after.type && entry->after.type != IMAGE_FOLDER ? entry->path
										      : NULL;
		else if (entry->after.type != IMAGE_ABSENT &&
			 !put_after(set, entry, &(struct image){.type = IMAGE_ABSENT}))
			return false;
	}
	return true;
}

bool recorder_list(struct recorder *recorder, struct change_list *list)
{
	return stage_removals(&recorder->set) && set_list(&recorder->set, list);
}

bool recorder_note_other_names(struct recorder *recorder)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	AUTO_STRV paths = {0};
	AUTO_IMAGE image = {0};
	struct entry *inode;
	struct stat st;

	if (!recorder->unnoted_names)
		return true;
	if (!cursor_list_below(&cursor, recorder->set.workspace, &paths) &&
	    is_resource_error(errno))
		return false;
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = paths.items[i];

		if (!entries_find(&recorder->set.entries, path) &&
		    cursor_look(&cursor, path, &image, &st) &&
		    find_inode(recorder, cursor.fd, path_last(path), &st, 0, &inode) && inode &&
		    inode->before.type && !note(recorder, &cursor, path, CHANGE_WRITE))
			return false;
	}
	return true;
}

bool recorder_close(struct recorder *recorder, struct change_list *list)
{
	struct set *set = &recorder->set;

	if (!set->folder || set->is_ended)
		return set_list(set, list);
	if (set->origin == SET_STAGE ? !stage_removals(set) : !recorder_note_other_names(recorder))
		return false;
	return set_end(set, false, list);
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	set_clear(&recorder->set);
	entries_clear(&recorder->inodes);
	if (recorder->root)
		fd_close(&recorder->root);
	cleanup_free(&recorder->state);
	cleanup_free(&recorder);
}
