#include "policy/respell.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/json.h"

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

static bool is_unit(const char *at, const char *end, unsigned long least, unsigned long most)
{
	if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
		return false;
	for (int i = 2; i < 6; i++)
		if (!isxdigit((unsigned char)at[i]))
			return false;
	return code_unit(at) >= least && code_unit(at) <= most;
}

/* Gives what follows the string, or NULL if it is not JSON's. */
static const char *skip_string(const char *at, const char *end)
{
	for (at++; at < end && (unsigned char)*at >= ' ' && *at != '"';) {
		if (*at != '\\')
			at++;
		else if (end - at > 1 && at[1] && strchr("\"\\/bfnrt", at[1]))
			at += 2;
		else if (is_unit(at, end, 0, 0xd7ff) || is_unit(at, end, 0xe000, 0xffff))
			at += 6;
		else if (is_unit(at, end, 0xd800, 0xdbff) && is_unit(at + 6, end, 0xdc00, 0xdfff))
			at += 12;
		else
			return NULL;
	}
	return at < end && *at == '"' ? at + 1 : NULL;
}

/*
 * Jansson 2.14 runs past its buffer if it cannot grow that for a long token. So it is shown only
 * the shape, with strings emptied and other words cut short. Without memory, errno is ENOMEM.
 */
static bool is_json(const char *at, const char *end)
{
	enum {
		LONGEST_WORD = 10
	};
	struct buf shape = {0};
	json_t *json = NULL;
	bool valid;

	errno = 0;
	if (!json_is_utf8(at, (size_t)(end - at)))
		return false;
	for (size_t word = 0; at && at < end;) {
		word = strchr("{}[],:\" \t\r\n", *at) ? 0 : word + 1;
		if (*at == '"')
			buf_add(&shape, "\"\"", 2);
		else if (word <= LONGEST_WORD)
			buf_add(&shape, at, 1);
		at = *at == '"' ? skip_string(at, end) : at + 1;
	}
	if (at && !shape.failed)
		json = json_loadb(shape.data, shape.length, 0, NULL);
	valid = json;
	json_decref(json);
	buf_clear(&shape);
	return valid;
}

bool respell_json(const char *text, size_t length, struct buf *yaml)
{
	static const char mark[] = "\xef\xbb\xbf";
	const char *const end = text + length;

	if (length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0)
		text += strlen(mark);
	if (skip_space(text, end) == end || *skip_space(text, end) != '{')
		return false;
	if (!is_json(text, end))
		return yaml->failed = errno == ENOMEM;
	add_all(text, end, yaml);
	return true;
}
