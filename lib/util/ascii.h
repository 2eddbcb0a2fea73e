/* Scanning text without <ctype.h>, which follows the host's locale. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Unlike strchr(), this finds no NUL in the set. */
static inline bool char_is_in(char c, const char *set)
{
	return c && strchr(set, c);
}

static inline bool string_starts(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}
