/* What an undo or apply has to do, and where the host's own changes are in the way. */
#include <errno.h>
#include <sys/stat.h>

#include "util/path.h"
#include "workspace/changes/restore.h"

void restore_clear(struct restore *restore)
{
	entries_clear(&restore->plan);
	strv_clear(&restore->conflicts);
}

bool restore_matches(const struct set *set, struct image *image, int dir, const char *name,
		     struct image *now)
{
	if (!image_same_shape(image, now))
		return false;
	return image->type != IMAGE_FILE ||
	       ((!image->data ||
		 image_digest(set->data, set_data_name(image->data).text, image, NULL)) &&
		image_digest(dir, name, now, NULL) && image->digest == now->digest);
}

static struct image *expected(const struct restore *r, struct entry *entry)
{
	return r->source->origin == SET_STAGE ? &entry->before : &entry->after;
}

static struct image *wanted(const struct restore *r, struct entry *entry)
{
	return r->source->origin == SET_STAGE ? &entry->after : &entry->before;
}

static bool conflict(struct restore *r, const char *path)
{
	return r->force || strv_add(&r->conflicts, set_show(r->source, path));
}

static bool add_step(struct restore *r, const char *path, const struct image *now,
		     const struct image *to, bool is_change)
{
	struct entry *step = entries_get(&r->plan, path);

	if (!step || !image_copy(&step->before, now) || !image_copy(&step->after, to))
		return false;
	step->is_chosen = is_change;
	if (to->type == IMAGE_OTHER)
		step->after = (struct image){.type = IMAGE_ABSENT};
	if (r->source->origin == SET_STAGE) {
		step->after.mode &= to->type == IMAGE_FOLDER ? 03777 : 0777;
		step->after.uid = now->type == IMAGE_ABSENT ? (uid_t)-1 : now->uid;
		step->after.gid = now->type == IMAGE_ABSENT ? (gid_t)-1 : now->gid;
	}
	return true;
}

static bool will_be_folder(const struct restore *r, const char *path)
{
	const struct entry *step = entries_find(&r->plan, path);

	return step && step->after.type == IMAGE_FOLDER;
}

/* Plans the folders on the way to a path that is to be made. */
static bool plan_way(struct restore *r, struct cursor *cursor, const char *path)
{
	AUTO_IMAGE now = {0};
	char folder[PATH_MAX];

	memcpy(folder, path, strlen(path) + 1);
	while (path_up(folder) && !will_be_folder(r, folder)) {
		struct entry *entry = entries_find(&r->source->entries, folder);
		struct image to = {IMAGE_FOLDER, 0755, (uid_t)-1, (gid_t)-1, .mtime = {0, 0}};

		if (!cursor_look(cursor, folder, &now, NULL))
			return false;
		if (now.type == IMAGE_FOLDER)
			break;
		clock_gettime(CLOCK_REALTIME, &to.mtime);
		const bool is_known = entry && wanted(r, entry)->type == IMAGE_FOLDER;
		const bool is_ours = is_known && entry_is_change(entry) &&
				     restore_matches(r->source, expected(r, entry), cursor->fd,
						     path_last(folder), &now);
		if (is_ours)
			entry->is_chosen = true;
		if ((!is_ours && !conflict(r, folder)) ||
		    !add_step(r, folder, &now, is_known ? wanted(r, entry) : &to, true))
			return false;
	}
	return true;
}

/* A folder that the set leaves standing gets its time back, unless the host has changed it. */
static bool plan_time(struct restore *r, struct entry *entry, const struct image *now)
{
	struct image to = *now;

	if (now->type != IMAGE_FOLDER || !image_same_time(now, expected(r, entry)))
		return true;
	to.mtime = wanted(r, entry)->mtime;
	return add_step(r, entry->path, now, &to, false);
}

/* Whether the host has put something else in place of the folder that holds a path. */
static bool check_folder(struct restore *r, struct cursor *cursor, const char *path)
{
	struct entry *folder = entries_parent(&r->source->entries, path);
	AUTO_IMAGE now = {0};

	if (!folder || expected(r, folder)->type != IMAGE_FOLDER ||
	    wanted(r, folder)->type != IMAGE_FOLDER)
		return true;
	return cursor_look(cursor, folder->path, &now, NULL) &&
	       (now.type == IMAGE_ABSENT || conflict(r, folder->path));
}

static bool plan_entry(struct restore *r, struct cursor *cursor, struct entry *entry)
{
	struct image *from = expected(r, entry), *to = wanted(r, entry);
	const char *name = path_last(entry->path);
	const bool stays_folder = from->type == IMAGE_FOLDER && to->type == IMAGE_FOLDER;
	AUTO_IMAGE now = {0};

	if (!entry_is_change(entry) && !stays_folder)
		return true;
	if (!cursor_look(cursor, entry->path, &now, NULL))
		return false;
	if (!entry_is_change(entry))
		return plan_time(r, entry, &now);
	/* A call that was killed while it had a closed folder open has left it so. */
	const bool is_expected = restore_matches(r->source, from, cursor->fd, name, &now) ||
				 (now.type == IMAGE_FOLDER && from->type == IMAGE_FOLDER &&
				  now.mode == (from->mode | S_IRWXU));
	const bool is_unreached = cursor->fd < 0;
	if (to->type == IMAGE_OTHER && (now.type == IMAGE_ABSENT || now.type == IMAGE_OTHER))
		return true;
	if ((!is_expected || now.type == IMAGE_FOLDER || image_same_time(to, &now)) &&
	    restore_matches(r->source, to, cursor->fd, name, &now))
		return !is_unreached || check_folder(r, cursor, entry->path);
	if (((!is_expected || entry->is_shared) && !conflict(r, entry->path)) ||
	    !add_step(r, entry->path, &now, to, true))
		return false;
	if (stays_folder && now.type == IMAGE_FOLDER && !image_same_time(&now, from))
		entries_find(&r->plan, entry->path)->after.mtime = now.mtime;
	return !is_unreached || to->type == IMAGE_ABSENT || plan_way(r, cursor, entry->path);
}

/* What else lies in a folder that is to go was put there by the host. */
static bool plan_rest_of(struct restore *r, struct cursor *cursor, const char *folder)
{
	AUTO_STRV paths = {0};
	AUTO_IMAGE now = {0};
	bool ok = cursor_list_below(cursor, folder, &paths);

	for (size_t i = 0; ok && i < paths.count; i++) {
		const struct entry *step = entries_find(&r->plan, paths.items[i]);

		if (!step || step->after.type != IMAGE_ABSENT)
			ok = conflict(r, paths.items[i]) &&
			     cursor_look(cursor, paths.items[i], &now, NULL) &&
			     add_step(r, paths.items[i], &now,
				      &(struct image){.type = IMAGE_ABSENT}, true);
	}
	return ok;
}

bool restore_plan(struct restore *r)
{
	AUTO_CURSOR(cursor, CURSOR_READ);
	const struct entries *entries = &r->source->entries;
	const char *gone = NULL;

	for (size_t i = 0; i < entries->count; i++)
		if (entries->items[i]->is_chosen && !plan_entry(r, &cursor, entries->items[i]))
			return false;
	entries_sort(&r->plan);
	for (size_t i = 0, count = r->plan.count; i < count; i++) {
		const struct entry *step = r->plan.items[i];

		if (step->before.type == IMAGE_FOLDER && step->after.type != IMAGE_FOLDER &&
		    !(gone && path_within(step->path, gone)) &&
		    !plan_rest_of(r, &cursor, gone = step->path))
			return false;
	}
	entries_sort(&r->plan);
	strv_sort_unique(&r->conflicts);
	return true;
}
