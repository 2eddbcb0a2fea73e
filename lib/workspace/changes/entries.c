/* The table of a set's paths. */
#include <stdlib.h>

#include "util/array.h"
#include "util/path.h"
#include "workspace/changes/set.h"

static struct entry **slot_for(const struct entries *entries, const char *path)
{
	size_t at = path_hash(path) % entries->slot_count;

	while (entries->slots[at] && strcmp(entries->slots[at]->path, path) != 0)
		at = (at + 1) % entries->slot_count;
	return &entries->slots[at];
}

struct entry *entries_find(const struct entries *entries, const char *path)
{
	return entries->count ? *slot_for(entries, path) : NULL;
}

struct entry *entries_parent(const struct entries *entries, const char *path)
{
	char folder[PATH_MAX];

	return path_parent(path, folder) ? entries_find(entries, folder) : NULL;
}

static bool make_room(struct entries *entries)
{
	struct entry **items = array_grow(entries->items, entries->count, sizeof(struct entry *));

	if (!items)
		return false;
	entries->items = items;
	if (entries->count < entries->slot_count / 2)
		return true;
	const size_t count = entries->count * 4 + 61;
	struct entry **slots = calloc(count, sizeof(struct entry *));
	if (!slots)
		return false;
	free(entries->slots);
	entries->slots = slots;
	entries->slot_count = count;
	for (size_t i = 0; i < entries->count; i++)
		*slot_for(entries, items[i]->path) = items[i];
	return true;
}

struct entry *entries_get(struct entries *entries, const char *path)
{
	struct entry *entry = entries_find(entries, path);
	const size_t bytes = strlen(path) + 1;

	if (entry || !make_room(entries) || !(entry = calloc(1, sizeof(*entry) + bytes)))
		return entry;
	entry->path = memcpy(entry + 1, path, bytes);
	*slot_for(entries, path) = entry;
	return entries->items[entries->count++] = entry;
}

static int compare(const void *a, const void *b)
{
	return path_compare((*(struct entry *const *)a)->path, (*(struct entry *const *)b)->path);
}

void entries_sort(struct entries *entries)
{
	if (entries->count)
		qsort(entries->items, entries->count, sizeof(struct entry *), compare);
}

void entries_clear(struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++) {
		image_clear(&entries->items[i]->before);
		image_clear(&entries->items[i]->after);
		cleanup_free(&entries->items[i]);
	}
	cleanup_free(&entries->items);
	cleanup_free(&entries->slots);
	*entries = (struct entries){0};
}

bool entry_is_change(const struct entry *entry)
{
	const struct image *before = &entry->before, *after = &entry->after;

	if (!before->type || !after->type || entry->is_same)
		return false;
	return !image_same_shape(before, after) || before->type == IMAGE_FILE ||
	       (before->type != IMAGE_FOLDER && !image_same_time(before, after));
}

sbx_change_kind entry_kind(const struct entry *entry)
{
	if (entry->before.type == IMAGE_ABSENT)
		return SBX_CHANGE_ADDED;
	return entry->after.type == IMAGE_ABSENT ? SBX_CHANGE_DELETED : SBX_CHANGE_MODIFIED;
}
