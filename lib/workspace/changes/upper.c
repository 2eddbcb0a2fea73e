#include "workspace/changes/upper.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"

#define LAYER "layer"
#define WORK ".work"
#define LOWER ".lower"

struct layer_name {
	char text[48];
};

/* A layer's paths start at the set's folder, as in /layer0/src. */
struct collection {
	struct recorder *recorder;
	bool is_final;
	struct cursor *cursor;
	char lower[PATH_MAX];
	struct strv present, opaque; /* sorted paths of the host's */
};

static struct layer_name name_of(const char *start, size_t index, const char *ending)
{
	struct layer_name name;

	snprintf(name.text, sizeof(name.text), "%s" LAYER "%zu%s", start, index, ending);
	return name;
}

static int make_folder(int set, const char *name)
{
	return mkdirat(set, name, S_IRWXU) < 0 ? -1 : openat(set, name, FOLDER_FLAGS);
}

/* An overlay shows its top folder as the upper layer has it. */
bool upper_make(int set, size_t index, const char *folder, int *upper, int *work)
{
	struct stat st;

	if (lstat(folder, &st) < 0 ||
	    (*upper = make_folder(set, name_of("", index, "").text)) < 0 ||
	    (*work = make_folder(set, name_of("", index, WORK).text)) < 0)
		return false;
	/* Only root can give a folder away. */
	if (fchown(*upper, st.st_uid, st.st_gid) < 0 && errno != EPERM && errno != EINVAL)
		return false;
	return fchmod(*upper, st.st_mode & 07777) == 0 &&
	       futimens(*upper, (struct timespec[]){st.st_mtim, st.st_mtim}) == 0 &&
	       symlinkat(folder, set, name_of("", index, LOWER).text) == 0;
}

static bool track_opaque(struct collection *c, const char *path, const char *host)
{
	AUTO_FD fd = cursor_enter(c->cursor, path) ? openat(c->cursor->fd, ".", FOLDER_FLAGS) : -1;
	char value = 0;

	if (fd < 0)
		return false;
#ifdef __linux__
	if (fgetxattr(fd, UPPER_OPAQUE, &value, 1) < 0 && errno != ENODATA && errno != EOPNOTSUPP)
		return false;
#endif
	return value != 'y' || strv_add(&c->opaque, host);
}

/*
 * Each change to one of the host's files was noted first. So what has no note is new, and if the
 * host has something there by now, that is a conflict.
 */
static bool note_as_new(struct set *set, const char *host)
{
	struct entry *entry = entries_get(&set->entries, host);

	if (!entry)
		return false;
	entry->before.type = IMAGE_ABSENT;
	set_put_image(set, entry, &entry->before);
	return true;
}

/* A whiteout is a device, and so is staged as absent. */
static bool collect_path(struct collection *c, const char *path, const char *host)
{
	struct set *set = recorder_set(c->recorder);
	const struct entry *entry = entries_find(&set->entries, host);
	const struct entry *parent = entries_parent(&set->entries, host);
	AUTO_IMAGE image = {0};
	struct stat st;

	if (!progress_goes_on(&set->progress) || !cursor_look(c->cursor, path, &image, &st) ||
	    !strv_add(&c->present, host))
		return false;
	const bool is_folder = image.type == IMAGE_FOLDER;

	if (!entry || !entry->before.type) {
		if ((!is_folder || (parent && parent->before.type == IMAGE_ABSENT)) &&
		    !note_as_new(set, host))
			return false;
	} else if ((S_ISSOCK(st.st_mode) && entry->before.type == IMAGE_OTHER) ||
		   (!c->is_final && !is_folder && image_same_shape(&image, &entry->after) &&
		    image_same_time(&image, &entry->after))) {
		return true;
	}
	return recorder_stage(c->recorder, host, c->cursor->fd, path_last(path), c->is_final) &&
	       (!is_folder || track_opaque(c, path, host));
}

/* No whiteout tells of what an opaque folder hides, nor of what was made and removed again. */
static bool collect_missing(struct collection *c)
{
	const struct entries *entries = &recorder_set(c->recorder)->entries;

	strv_sort_unique(&c->present);
	strv_sort_unique(&c->opaque);
	for (size_t i = 0; i < entries->count; i++) {
		const struct entry *entry = entries->items[i];

		if (entry->before.type && entry->after.type != IMAGE_ABSENT &&
		    path_within(entry->path, c->lower) &&
		    (entry->after.type || paths_closest(&c->opaque, entry->path)) &&
		    paths_closest(&c->present, entry->path) != strlen(entry->path) &&
		    !recorder_stage(c->recorder, entry->path, -1, "", c->is_final))
			return false;
	}
	return true;
}

static bool collect_layer(struct collection *c, const char *top)
{
	AUTO_STRV paths = {0};
	char host[PATH_MAX];
	bool ok = collect_path(c, top, c->lower) && cursor_list_below(c->cursor, top, &paths);

	for (size_t i = 0; ok && i < paths.count; i++)
		ok = path_rebase(paths.items[i], top, c->lower, host) &&
		     collect_path(c, paths.items[i], host);
	ok = ok && collect_missing(c);
	strv_clear(&c->present);
	strv_clear(&c->opaque);
	return ok;
}

/* Unless is_final, a file whose size and time are as they were last time is not read again. */
static bool collect(struct recorder *recorder, bool is_final)
{
	AUTO_FD set = fd_lift(folder_open(AT_FDCWD, recorder_set(recorder)->folder));
	AUTO_CURSOR(cursor, CURSOR_READ);

	cursor.root = set;
	for (size_t i = 0; set >= 0; i++) {
		struct collection c = {
			.recorder = recorder, .is_final = is_final, .cursor = &cursor};

		if (readlinkat(set, name_of("", i, LOWER).text, c.lower, sizeof(c.lower) - 1) < 0)
			return errno == ENOENT;
		if (!collect_layer(&c, name_of("/", i, "").text))
			break;
	}
	return false;
}

bool upper_list(struct recorder *recorder, struct change_list *list)
{
	return collect(recorder, false) && recorder_list(recorder, list);
}

/* The layers stay until the journal has all that they hold. */
static bool finish(struct recorder *recorder, bool was_interrupted, struct change_list *list)
{
	struct set *set = recorder_set(recorder);

	if (!collect(recorder, true) || !recorder_list(recorder, list) ||
	    !set_end(set, was_interrupted, list))
		return false;
	AUTO_FD dir = folder_open(AT_FDCWD, set->folder);

	for (size_t i = 0; unlinkat(dir, name_of("", i, LOWER).text, 0) == 0; i++) {
		fchmodat(dir, name_of("", i, "").text, S_IRWXU, 0);
		folder_remove(dir, name_of("", i, "").text, -1);
		folder_remove(dir, name_of("", i, WORK).text, -1);
	}
	return true;
}

bool upper_close(struct recorder *recorder, struct change_list *list)
{
	return recorder_set(recorder)->folder ? finish(recorder, false, list)
					      : recorder_close(recorder, list);
}

bool upper_recover(struct set *set, struct change_list *list)
{
	struct recorder *recorder = recorder_new("", "", true, NULL);

	if (!recorder)
		return false;
	struct set *own = recorder_set(recorder), unused = *own;

	*own = *set;
	const bool ok = finish(recorder, true, list);

	*set = *own;
	*own = unused;
	recorder_free(recorder);
	return ok;
}
