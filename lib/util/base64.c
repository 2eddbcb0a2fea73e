#include "util/base64.h"

#include <string.h>

#define SHARED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

char base64_digit(unsigned int bits, bool is_for_url)
{
	return (is_for_url ? SHARED "-_" : SHARED "+/")[bits & 63];
}

int base64_bits(char digit)
{
	if (digit >= 'A' && digit <= 'Z')
		return digit - 'A';
	if (digit >= 'a' && digit <= 'z')
		return digit - 'a' + 26;
	if (digit >= '0' && digit <= '9')
		return digit - '0' + 52;
	return digit == '+' || digit == '-' ? 62 : digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_decode(const char *text, struct buf *bytes)
{
	unsigned int bits = 0, count = 0;

	for (int next; (next = base64_bits(*text)) >= 0; text++) {
		bits = bits << 6 | (unsigned int)next;
		if ((count += 6) >= 8)
			buf_add(bytes, &(unsigned char){(unsigned char)(bits >> (count -= 8))}, 1);
	}
	return !text[strspn(text, "=")];
}

void base64_encode(const char *bytes, size_t length, struct buf *text)
{
	for (size_t at = 0; at < length; at += 3) {
		char group[4] = {'=', '=', '=', '='};
		uint32_t bits = 0;

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (at + i < length ? (unsigned char)bytes[at + i] : 0U);
		for (size_t i = 0; i < 4 && at + i <= length; i++)
			group[i] = base64_digit(bits >> (18 - 6 * i), false);
		buf_add(text, group, sizeof(group));
	}
}
