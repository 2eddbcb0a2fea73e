#include "access/inodes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "util/array.h"

enum {
	BUCKETS = 262139 /* a prime */
};

static uint32_t keep_name(struct inodes *inodes, const char *name)
{
	const size_t at = inodes->text.length;

	buf_add(&inodes->text, name, strlen(name) + 1);
	return (uint32_t)at;
}

uint32_t inodes_add(struct inodes *inodes, struct inode_entry entry, const char *name)
{
	struct inode_entry *entries = array_grow(inodes->entries, inodes->count, sizeof(*entries));
	int names = 0;

	if (entries)
		inodes->entries = entries;
	if (!inodes->buckets)
		inodes->buckets = calloc(BUCKETS, sizeof(*inodes->buckets));
	if (!entries || !inodes->buckets || !buf_reserve(&inodes->text, strlen(name) + 1))
		return 0;

	uint32_t *bucket = &inodes->buckets[entry.inode % BUCKETS];
	for (uint32_t *link = bucket; *link; link = &entries[*link].next) {
		struct inode_entry *old = &inodes->entries[*link];

		if (old->inode != entry.inode || old->device != entry.device ||
		    old->is_folder != entry.is_folder)
			continue;
		if (old->folder == entry.folder && strcmp(inodes->text.data + old->name, name) == 0)
			return *link;
		if (old->is_folder) {
			old->folder = entry.folder;
			old->name = keep_name(inodes, name);
			return *link;
		}
		if (++names == INODE_MOST_NAMES) {
			*link = old->next;
			break;
		}
	}
	entry.name = keep_name(inodes, name);
	entry.next = *bucket;
	inodes->entries[++inodes->count] = entry;
	return *bucket = inodes->count;
}

uint32_t inodes_next(const struct inodes *inodes, dev_t device, ino_t inode, uint32_t after)
{
	const struct inode_entry *entries = inodes->entries;

	if (!inodes->count)
		return 0;
	uint32_t at = after ? entries[after].next : inodes->buckets[inode % BUCKETS];
	while (at && (entries[at].inode != inode || entries[at].device != device ||
		      entries[at].is_folder))
		at = entries[at].next;
	return at;
}

bool inodes_path(const struct inodes *inodes, uint32_t number, char *path)
{
	char *start = path + PATH_MAX - 1;

	*start = '\0';
	/* Folders that have moved can make a circle, which ends here as a path that is too long. */
	for (const struct inode_entry *entry = &inodes->entries[number]; entry->folder;
	     entry = &inodes->entries[entry->folder]) {
		const char *name = inodes->text.data + entry->name;
		const size_t length = strlen(name);

		if (length >= (size_t)(start - path))
			return false;
		start = memcpy(start - length, name, length);
		*--start = '/';
	}
	memmove(path, start, strlen(start) + 1);
	return path[0];
}

size_t inodes_bytes(const struct inodes *inodes)
{
	return inodes->count * sizeof(*inodes->entries) + inodes->text.length;
}

void inodes_clear(struct inodes *inodes)
{
	free(inodes->entries);
	free(inodes->buckets);
	buf_clear(&inodes->text);
	*inodes = (struct inodes){0};
}
