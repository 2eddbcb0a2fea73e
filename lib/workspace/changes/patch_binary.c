/* Git's binary patches: each side whole, as a zlib stream of stored blocks, in base 85. */
#include <inttypes.h>
#include <string.h>

#include "util/ascii.h"
#include "workspace/changes/patch.h"

enum {
	LINE_BYTES = 52,
	MOST_STORED = 0xffff,
	ADLER_MODULUS = 65521
};

static uint32_t rotate(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

static void add_big_endian(struct buf *bytes, uint64_t number, int count)
{
	while (count--)
		buf_add(bytes, &(unsigned char){(unsigned char)(number >> 8 * count)}, 1);
}

static void sha1_block(uint32_t *state, const unsigned char *block)
{
	uint32_t w[80] = {0}, a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];

	for (int i = 0; i < 64; i++)
		w[i / 4] = w[i / 4] << 8 | block[i];
	for (int i = 16; i < 80; i++)
		w[i] = rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
	for (int i = 0; i < 80; i++) {
		const uint32_t mixed = i < 20	? ((b & c) | (~b & d)) + 0x5a827999
				       : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
				       : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
						: (b ^ c ^ d) + 0xca62c1d6;
		const uint32_t next = rotate(a, 5) + mixed + e + w[i];

		e = d;
		d = c;
		c = rotate(b, 30);
		b = a;
		a = next;
	}
	state[0] += a;
	state[1] += b;
	state[2] += c;
	state[3] += d;
	state[4] += e;
}

/* Git takes a binary patch only with the whole SHA-1 name of each side. */
static void add_object_name(struct buf *patch, const struct buf *content)
{
	uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
	AUTO_BUF blob = {0};

	if (content) {
		buf_addf(&blob, "blob %zu", content->length);
		buf_add(&blob, "", 1);
		buf_add(&blob, buf_text(content), content->length);
		const uint64_t bits = (uint64_t)blob.length * 8;
		buf_add(&blob, "\x80", 1);
		while (!blob.failed && blob.length % 64 != 56)
			buf_add(&blob, "", 1);
		add_big_endian(&blob, bits, 8);
	}
	patch->failed |= blob.failed;
	for (size_t at = 0; !blob.failed && at < blob.length; at += 64)
		sha1_block(state, (const unsigned char *)blob.data + at);
	for (int i = 0; i < 5; i++)
		buf_addf(patch, "%08" PRIx32, content ? state[i] : 0);
}

static void add_zlib(struct buf *stream, const char *bytes, size_t length)
{
	uint32_t low = 1, high = 0;
	size_t at = 0;

	buf_add(stream, "\x78\x01", 2);
	do {
		const size_t count = length - at < MOST_STORED ? length - at : MOST_STORED;
		const unsigned char heading[] = {at + count == length, count & 0xff,
						 count >> 8 & 0xff, ~count & 0xff,
						 ~count >> 8 & 0xff};

		buf_add(stream, heading, sizeof(heading));
		buf_add(stream, bytes + at, count);
		at += count;
	} while (at < length);
	for (size_t i = 0; i < length; i++) {
		low = (low + (unsigned char)bytes[i]) % ADLER_MODULUS;
		high = (high + low) % ADLER_MODULUS;
	}
	add_big_endian(stream, high << 16 | low, 4);
}

static void add_base85_line(struct buf *patch, const unsigned char *bytes, size_t count)
{
	static const char digits[] = DIGITS UPPER_CASE LOWER_CASE "!#$%&()*+-;<=>?@^_`{|}~";

	buf_add(patch, &(UPPER_CASE LOWER_CASE)[count - 1], 1);
	for (size_t at = 0; at < count; at += 4) {
		uint32_t word = 0;
		char group[5];

		for (size_t i = at; i < at + 4; i++)
			word = word << 8 | (i < count ? bytes[i] : 0);
		for (size_t i = sizeof(group); i--; word /= 85)
			group[i] = digits[word % 85];
		buf_add(patch, group, sizeof(group));
	}
	buf_add(patch, "\n", 1);
}

static void add_literal(struct buf *patch, const struct buf *content)
{
	const size_t length = content ? content->length : 0;
	AUTO_BUF stream = {0};

	add_zlib(&stream, content ? buf_text(content) : "", length);
	patch->failed |= stream.failed;
	buf_addf(patch, "literal %zu\n", length);
	for (size_t at = 0; at < stream.length; at += LINE_BYTES)
		add_base85_line(patch, (const unsigned char *)stream.data + at,
				stream.length - at < LINE_BYTES ? stream.length - at : LINE_BYTES);
	buf_add(patch, "\n", 1);
}

void patch_add_binary(struct buf *patch, const struct buf *old, const struct buf *new)
{
	buf_addf(patch, "index ");
	add_object_name(patch, old);
	buf_addf(patch, "..");
	add_object_name(patch, new);
	buf_addf(patch, "\nGIT binary patch\n");
	add_literal(patch, new);
	add_literal(patch, old);
}
