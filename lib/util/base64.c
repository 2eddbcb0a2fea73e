#include "util/base64.h"

void base64_encode(const char *bytes, size_t length, struct buf *text)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < length; at += 3) {
		char group[4] = {'=', '=', '=', '='};
		uint32_t bits = 0;

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (at + i < length ? (unsigned char)bytes[at + i] : 0U);
		for (size_t i = 0; i < 4 && at + i <= length; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		buf_add(text, group, sizeof(group));
	}
}
