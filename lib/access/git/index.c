#include "access/git/index.h"

#include <stdint.h>
#include <string.h>

enum {
	HEADER = 12,
	MODE_AT = 24,
	HASH_AT = 40,
	SUBMODULE_MODE = 0160000,
	HAS_MORE_FLAGS = 0x4000,
	NAME_LENGTH = 0xfff,
	SHA1_BYTES = 20,
	SHA256_BYTES = 32
};

static uint32_t number(const char *bytes, int count)
{
	uint32_t value = 0;

	for (int i = 0; i < count; i++)
		value = value << 8 | (unsigned char)bytes[i];
	return value;
}

/* In version 4 a name starts with how much to drop from the end of the one before. */
static bool drop_from_name(const struct buf *index, size_t *at, struct buf *name)
{
	unsigned char byte = (unsigned char)index->data[(*at)++];
	size_t drop = byte & 0x7f;

	while ((byte & 0x80) && drop <= name->length) {
		byte = (unsigned char)index->data[(*at)++];
		drop = (drop + 1) << 7 | (byte & 0x7f);
	}
	if (drop > name->length || *at >= index->length)
		return false;
	name->length -= drop;
	return true;
}

/* Gives the place of the next entry, or 0. */
static size_t read_entry(const struct buf *index, size_t start, size_t hash, struct buf *name)
{
	const bool is_compressed = number(index->data + 4, 4) == 4;
	size_t at = start + HASH_AT + hash;

	if (at + 2 * sizeof(uint16_t) >= index->length)
		return 0;
	const uint32_t flags = number(index->data + at, 2);
	at += flags & HAS_MORE_FLAGS ? 4 : 2;
	if (!is_compressed)
		name->length = 0;
	else if (!drop_from_name(index, &at, name))
		return 0;
	const size_t length = strlen(index->data + at);
	buf_add(name, index->data + at, length + 1);
	if (name->failed ||
	    (--name->length < NAME_LENGTH ? name->length : NAME_LENGTH) != (flags & NAME_LENGTH))
		return 0;
	at += length;
	return is_compressed ? at + 1 : start + ((at - start + 8) & ~(size_t)7);
}

static bool read_entries(const struct buf *index, size_t hash, struct strv *paths)
{
	AUTO_BUF name = {0};
	size_t at = HEADER;

	for (uint32_t left = number(index->data + 8, 4); at && left; left--) {
		const size_t start = at;

		at = read_entry(index, start, hash, &name);
		if (at && number(index->data + start + MODE_AT, 4) == SUBMODULE_MODE &&
		    !strv_add(paths, name.data))
			at = 0;
	}
	return at;
}

bool git_index_submodules(const struct buf *index, struct strv *paths)
{
	if (index->length < HEADER || memcmp(index->data, "DIRC", 4) != 0)
		return false;
	/* An index does not name its hash, but with the wrong one the lengths do not agree. */
	const bool known = read_entries(index, SHA1_BYTES, paths);
	return read_entries(index, SHA256_BYTES, paths) || known;
}
