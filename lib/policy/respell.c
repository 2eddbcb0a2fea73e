#include "policy/respell.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_space(const char *at, const char *end)
{
	while (at < end && *at && strchr(" \t\r\n", *at))
		at++;
	return at;
}

/* Takes the four digits after a "\u". */
static unsigned long code_unit(const char *escape)
{
	return strtoul((const char[]){escape[2], escape[3], escape[4], escape[5], '\0'}, NULL, 16);
}

/* Gives the length of one character of UTF-8. */
static size_t decode(const char *at, unsigned long *code)
{
	const unsigned char first = (unsigned char)*at;
	const size_t length = 1 + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);

	*code = length == 1 ? first : first & (0x7fU >> length);
	for (size_t i = 1; i < length; i++)
		*code = *code << 6 | (at[i] & 0x3f);
	return length;
}

/* YAML has no surrogate pairs, refuses some characters, and folds others as line breaks. */
static const char *add_string(const char *at, struct buf *yaml)
{
	buf_add(yaml, at++, 1);
	for (size_t taken; *at != '"'; at += taken) {
		unsigned long code = at[0] == '\\' && at[1] == 'u' ? code_unit(at) : 0;

		if (code >= 0xd800 && code < 0xdc00 && at[6] == '\\' && at[7] == 'u') {
			code = 0x10000 + ((code - 0xd800) << 10) + code_unit(at + 6) - 0xdc00;
			taken = 12;
		} else {
			taken = decode(at, &code) + (*at == '\\');
		}
		if (code >= 0x7f)
			buf_addf(yaml, "\\U%08lx", code);
		else
			buf_add(yaml, at, taken);
	}
	buf_add(yaml, at, 1);
	return at + 1;
}

/* YAML has few places for a tab, and wants a colon on the line of its key. */
static void add_all(const char *at, const char *end, struct buf *yaml)
{
	while (at < end) {
		if (*at == '"') {
			at = add_string(at, yaml);
			if (*skip_space(at, end) == ':')
				buf_add(yaml, ": ", 2);
		} else {
			buf_add(yaml, *at == '\t' ? " " : at, *at != ':');
			at++;
		}
	}
}

bool respell_json(const char *text, size_t length, struct buf *yaml)
{
	static const char mark[] = "\xef\xbb\xbf";
	const char *const end = text + length;
	json_t *json;

	if (length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0)
		text += strlen(mark);
	if (skip_space(text, end) == end || *skip_space(text, end) != '{')
		return false;
	/* Jansson reports most failed allocations as errors of syntax. */
	errno = 0;
	json = json_loadb(text, (size_t)(end - text), JSON_ALLOW_NUL, NULL);
	if (!json)
		return yaml->failed = errno == ENOMEM;
	json_decref(json);
	add_all(text, end, yaml);
	return true;
}
