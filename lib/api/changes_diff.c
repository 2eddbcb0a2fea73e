/* sbx_changes_diff(). */
#include <errno.h>
#include <inttypes.h>

#include "api/changes.h"
#include "util/fd.h"
#include "util/path.h"
#include "workspace/changes/patch.h"

enum {
	MOST_FILE_BYTES = 64 << 20,
	MOST_PATCH_BYTES = 1 << 30
};

struct differ {
	const sbx_changes *changes;
	struct set set, later;
	struct cursor cursor;
	bool is_summary, has_paths;
	struct buf notes, patch;
	size_t files, in_git;
	struct line_counts total;
};

static void clear(struct differ *d)
{
	cursor_leave(&d->cursor);
	set_clear(&d->set);
	set_clear(&d->later);
	buf_clear(&d->notes);
	buf_clear(&d->patch);
}

static bool is_plain(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

/* In quotes and with escapes if it needs them, as git writes it. */
static void add_name(struct buf *out, const char *prefix, const char *name)
{
	const char *quote = name[strlen(name) - 1] == ' ' ? "\"" : "";

	for (const char *c = name; *c; c++)
		quote = is_plain(*c) ? quote : "\"";
	buf_addf(out, "%s%s", quote, prefix);
	for (const char *c = name; *c; c++)
		if (is_plain(*c))
			buf_add(out, c, 1);
		else
			buf_addf(out, "\\%03o", (unsigned char)*c);
	buf_addf(out, "%s", quote);
}

/* 0 for what git does not keep. */
static unsigned int git_mode(const struct image *image)
{
	if (image->type == IMAGE_FILE)
		return image->mode & S_IXUSR ? 0100755 : 0100644;
	return image->type == IMAGE_LINK ? 0120000 : 0;
}

static int open_kept(struct set *set, const char *path, struct image *image)
{
	struct entry *entry = entries_find(&set->entries, path);

	return entry && entry->before.data &&
			       restore_matches(set, image, set->data,
					       set_data_name(entry->before.data).text,
					       &entry->before)
		       ? set_open_data(set, &entry->before)
		       : -1;
}

/* A set keeps one side. The other is the host's file, or what a later set has kept of that. */
static int open_side(struct differ *d, const char *path, struct image *image)
{
	AUTO_IMAGE now = {0};
	AUTO_STRV ids = {0};

	if (image->data)
		return set_open_data(&d->set, image);
	if (!cursor_look(&d->cursor, path, &now, NULL))
		return -1;
	now.mode = image->mode;
	if (restore_matches(&d->set, image, d->cursor.fd, path_last(path), &now))
		return content_open(d->cursor.fd, path_last(path));
	int fd = open_kept(&d->later, path, image);
	if (fd < 0 && !store_list(d->changes->home, &ids))
		return -1;
	for (size_t i = 0; fd < 0 && i < ids.count; i++)
		if (strcmp(ids.items[i], d->set.id) > 0 &&
		    set_load(&d->later, d->changes->home, ids.items[i], d->set.workspace))
			fd = open_kept(&d->later, path, image);
	errno = ESTALE;
	return fd;
}

/* EFBIG if it is too large, and ESTALE if it has changed since. */
static bool read_side(struct differ *d, const char *path, struct image *image, struct buf *text)
{
	if (image->type == IMAGE_LINK)
		buf_addf(text, "%s", image->target);
	errno = text->failed ? ENOMEM : EFBIG;
	if (image->type != IMAGE_FILE || !image->size || image->size > MOST_FILE_BYTES)
		return !text->failed && !image->size;
	AUTO_FD fd = open_side(d, path, image);
	char *room = fd < 0 ? NULL : buf_reserve(text, (size_t)image->size);
	if (!room || !fd_read_all(fd, room, (size_t)image->size))
		return false;
	buf_commit(text, (size_t)image->size);
	return true;
}

static bool is_binary(const struct buf *text)
{
	return strlen(buf_text(text)) != text->length;
}

static void add_label(struct buf *out, const char *mark, const char *prefix, const char *name)
{
	buf_addf(out, "%s ", mark);
	add_name(out, name ? prefix : "", name ? name : "/dev/null");
	buf_addf(out, "%s\n", name && strchr(name, ' ') ? "\t" : "");
}

/* A side whose mode is 0 does not exist, and is empty. */
static void add_file(struct buf *out, const char *name, unsigned int old_mode,
		     const struct buf *old, unsigned int new_mode, const struct buf *new,
		     struct line_counts *counts)
{
	const bool is_same =
		old->length == new->length &&memcmp(buf_text(old), buf_text(new), old->length) == 0;

	if (is_same && old_mode == new_mode)
		return;
	buf_addf(out, "diff --git ");
	add_name(out, "a/", name);
	buf_addf(out, " ");
	add_name(out, "b/", name);
	buf_addf(out, "\n");
	if (!old_mode || !new_mode)
		buf_addf(out, "%s file mode %o\n", old_mode ? "deleted" : "new",
			 old_mode | new_mode);
	else if (old_mode != new_mode)
		buf_addf(out, "old mode %o\nnew mode %o\n", old_mode, new_mode);
	/* Without this line some releases of git make a plain file when they reverse a deletion. */
	if (!new_mode && old_mode != 0100644)
		buf_addf(out, "new mode %o\n", old_mode);
	if (is_same)
		return;
	if (is_binary(old) || is_binary(new)) {
		patch_add_binary(out, old_mode ? old : NULL, new_mode ? new : NULL);
		return;
	}
	add_label(out, "---", "a/", old_mode ? name : NULL);
	add_label(out, "+++", "b/", new_mode ? name : NULL);
	patch_add_hunks(out, old, new, counts);
}

/* For a change that a patch cannot hold. Git skips these lines. */
static void add_note(struct differ *d, const struct entry *entry, const char *what)
{
	buf_addf(&d->notes, "# not in this patch: ");
	add_name(&d->notes, "", set_show(&d->set, entry->path));
	buf_addf(&d->notes, " (%s, %s)\n", what, sbx_change_kind_name(entry_kind(entry)));
}

static void add_to_summary(struct differ *d, struct entry *entry)
{
	AUTO_BUF old = {0}, new = {0}, hunks = {0};
	struct line_counts counts = {0};
	const bool is_read = read_side(d, entry->path, &entry->before, &old) &&
			     read_side(d, entry->path, &entry->after, &new);
	const int cause = is_read ? 0 : errno;

	d->files++;
	buf_addf(&d->patch, " ");
	add_name(&d->patch, "", set_show(&d->set, entry->path));
	if (cause == EFBIG || (is_read && (is_binary(&old) || is_binary(&new)))) {
		buf_addf(&d->patch, " | Bin %" PRIu64 " -> %" PRIu64 " bytes\n", entry->before.size,
			 entry->after.size);
	} else if (!is_read) {
		buf_addf(&d->patch, " | %s\n", cause == ESTALE ? "changed since" : strerror(cause));
	} else {
		patch_add_hunks(&hunks, &old, &new, &counts);
		buf_addf(&d->patch, " | +%zu -%zu\n", counts.added, counts.removed);
	}
	d->patch.failed |= hunks.failed || cause == ENOMEM;
	d->total.added += counts.added;
	d->total.removed += counts.removed;
}

static int add_to_patch(struct differ *d, struct entry *entry, sbx_error **err)
{
	const unsigned int old_mode = git_mode(&entry->before), new_mode = git_mode(&entry->after);
	const char *name = set_show(&d->set, entry->path);
	AUTO_BUF old = {0}, new = {0};

	if (!read_side(d, entry->path, &entry->before, &old) ||
	    !read_side(d, entry->path, &entry->after, &new)) {
		if (errno != ESTALE && errno != EFBIG)
			return error_errno(err, errno == ENOMEM ? SBX_ENOMEM : SBX_ESYSTEM,
					   "cannot read %s", name);
		return error_set(err, errno == EFBIG ? SBX_ETOOBIG : SBX_EREFUSED,
				 "%s %s; name the other paths, or ask for the summary", name,
				 errno == EFBIG
					 ? "is larger than the 64 MiB that a patch can hold"
					 : "has changed since, so no patch can be made of it");
	}
	/* To git, a file that becomes a link is one that goes and one that comes. */
	if (old_mode && new_mode && entry->before.type != entry->after.type) {
		add_file(&d->patch, name, old_mode, &old, 0, &(struct buf){0}, &d->total);
		add_file(&d->patch, name, 0, &(struct buf){0}, new_mode, &new, &d->total);
	} else {
		add_file(&d->patch, name, old_mode, &old, new_mode, &new, &d->total);
	}
	if (old_mode && old_mode == new_mode && entry->before.mode != entry->after.mode)
		add_note(d, entry, "its mode");
	return d->patch.length > MOST_PATCH_BYTES
		       ? error_set(err, SBX_ETOOBIG, "the patch is over 1 GiB; name fewer paths")
		       : 0;
}

static bool is_in_git_folder(const char *name)
{
	for (const char *at = name; (at = strcasestr(at, ".git")); at++)
		if ((at == name || at[-1] == '/') && (!at[4] || at[4] == '/'))
			return true;
	return false;
}

/* A folder that comes or goes with what it holds needs no word of its own. */
static bool is_implied(const struct entries *entries, size_t at)
{
	const struct entry *entry = entries->items[at];

	return (entry->before.type == IMAGE_FOLDER) != (entry->after.type == IMAGE_FOLDER) &&
	       !git_mode(&entry->before) && !git_mode(&entry->after) && at + 1 < entries->count &&
	       path_within(entries->items[at + 1]->path, entry->path) &&
	       entry_is_change(entries->items[at + 1]);
}

static int add_entry(struct differ *d, struct entry *entry, sbx_error **err)
{
	const char *name = set_show(&d->set, entry->path);

	/* Git refuses a whole patch that has a path in .git, or outside its folder. */
	if (d->is_summary)
		add_to_summary(d, entry);
	else if (!d->has_paths && *name == '/')
		add_note(d, entry, "outside the workspace");
	else if (!d->has_paths && is_in_git_folder(name))
		d->in_git++;
	else if (!git_mode(&entry->before) && !git_mode(&entry->after))
		add_note(d, entry,
			 entry->before.type == IMAGE_FOLDER || entry->after.type == IMAGE_FOLDER
				 ? "a folder"
				 : "a special file");
	else
		return add_to_patch(d, entry, err);
	return 0;
}

SBX_EXPORT int sbx_changes_diff(const sbx_changes *changes, const char *const *paths,
				unsigned int flags, char **patch, sbx_error **err)
{
	AUTO_LOCK lock = -1;
	CLEANUP(clear)
	struct differ d = {changes,
			   SET_EMPTY,
			   SET_EMPTY,
			   {-1, .rights = CURSOR_READ},
			   .is_summary = flags & SBX_CHANGES_STAT,
			   .has_paths = paths};

	REQUIRE(changes, patch);
	if (flags & ~(unsigned int)SBX_CHANGES_STAT)
		return error_set(err, SBX_EINVAL, "unknown flags: %#x", flags);
	TRY(changes_lock(changes, &lock, err));
	TRY(changes_load(changes, &d.set, err));
	if (!d.set.is_ended && d.set.origin != SET_STAGE)
		return error_set(err, SBX_EREFUSED, "the change set %s is not finished", d.set.id);
	TRY(changes_choose(&d.set, paths, err));
	for (size_t i = 0; i < d.set.entries.count; i++) {
		struct entry *entry = d.set.entries.items[i];

		if (entry->is_chosen && entry_is_change(entry) && !is_implied(&d.set.entries, i))
			TRY(add_entry(&d, entry, err));
	}
	if (d.in_git)
		buf_addf(&d.notes, "# not in this patch: %zu in .git, which show if named\n",
			 d.in_git);
	if (d.is_summary)
		buf_addf(&d.patch, " %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n",
			 d.files, d.files == 1 ? "" : "s", d.total.added,
			 d.total.added == 1 ? "" : "s", d.total.removed,
			 d.total.removed == 1 ? "" : "s");
	buf_add(&d.notes, buf_text(&d.patch), d.patch.length);
	if (d.patch.failed || d.notes.failed || !buf_reserve(&d.notes, 1))
		return error_nomem(err);
	buf_commit(&d.notes, 0);
	*patch = d.notes.data;
	d.notes = (struct buf){0};
	return 0;
}
