#include "proxy/echo.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/array.h"
#include "util/base64.h"

enum {
	PLAIN = 3, /* the kinds before it are Base64, with 0, 2 and 4 bits before the value */
	KINDS,
	ESCAPE = 1 << KINDS,
	LONGEST_ESCAPE = sizeof("\\u0041") - 1,
};

/* A character. At either end of Base64, some of its bits belong to the text around the value. */
struct unit {
	unsigned char mask, value, stand_in;
};

struct echo_form {
	int kind;
	size_t count;
	struct unit *units;
};

static struct unit base64_unit(const struct credential *credential, long bits, long first_bit)
{
	struct unit unit = {0};

	for (long i = 0, bit = first_bit; i < 6; i++, bit++) {
		if (bit < 0 || bit >= bits)
			continue;
		unit.mask |= 32 >> i;
		unit.value |= (credential->value[bit / 8] >> (7 - bit % 8) & 1) << (5 - i);
		unit.stand_in |= (credential->stand_in[bit / 8] >> (7 - bit % 8) & 1) << (5 - i);
	}
	return unit;
}

static bool fits(const struct echo_form *form, size_t index, int byte)
{
	const struct unit *unit = &form->units[index];

	if (form->kind == PLAIN)
		return tolower(byte) == tolower(unit->value) || (byte == '+' && unit->value == ' ');
	const int bits = base64_bits((char)byte);

	return bits >= 0 && (bits & unit->mask) == unit->value;
}

static bool add_form(struct echoes *echoes, const struct credential *credential, int kind)
{
	const long length = (long)strlen(credential->value);
	const size_t count = (size_t)(kind == PLAIN ? length : (2L * kind + 8 * length + 5) / 6);
	struct echo_form *forms = array_grow(echoes->forms, echoes->count, sizeof(*forms));
	struct echo_form form = {kind, count, NULL};

	if (!forms)
		return false;
	echoes->forms = forms;
	if (!(form.units = calloc(count, sizeof(*form.units))))
		return false;
	for (long i = 0; i < (long)count; i++)
		form.units[i] =
			kind == PLAIN
				? (struct unit){0xff, credential->value[i], credential->stand_in[i]}
				: base64_unit(credential, 8 * length, 6 * i - 2L * kind);
	for (int byte = 0; byte < 256; byte++) {
		const bool escapes = byte == '%' || byte == '\\';

		echoes->is_part[byte] |= escapes || base64_bits((char)byte) >= 0 ||
					 memchr(credential->value, byte, (size_t)length);
		echoes->first[byte] |= (escapes ? ESCAPE : 0) | fits(&form, 0, byte) << kind;
		echoes->second[byte] |= ESCAPE | (escapes || fits(&form, 1, byte)) << kind;
	}
	echoes->shortest = echoes->count ? MIN(echoes->shortest, count) : count;
	echoes->longest = MAX(echoes->longest, count * LONGEST_ESCAPE);
	forms[echoes->count++] = form;
	return true;
}

bool echoes_add(struct echoes *echoes, const struct credential *credential)
{
	for (int kind = 0; kind < KINDS; kind++)
		if (!add_form(echoes, credential, kind))
			return false;
	return true;
}

void echoes_clear(struct echoes *echoes)
{
	while (echoes->count)
		free(echoes->forms[--echoes->count].units);
	free(echoes->forms);
	*echoes = (struct echoes){0};
}

/* Reads %41, \u0041 or \/, and gives its length, or else 0. */
static size_t read_escape(const char *at, size_t left, int *byte)
{
	const size_t length = *at == '%'				? 3
			      : *at != '\\'				? 0
			      : left > 4 && memcmp(at, "\\u00", 4) == 0 ? LONGEST_ESCAPE
									: 2;

	if (!length || length > left)
		return 0;
	const unsigned char high = at[length - 2], low = at[length - 1];

	if (length == 2) {
		*byte = low;
		return ispunct(low) ? length : 0;
	}
	*byte = (int)strtol((const char[]){high, low, '\0'}, NULL, 16);
	return isxdigit(high) && isxdigit(low) ? length : 0;
}

/* Whether the form is there. With `replaces`, which is for a known match, it is overwritten. */
static bool follow(const struct echo_form *form, char *at, const char *end, bool unescapes,
		   bool replaces)
{
	const size_t span = MIN((size_t)(end - at), form->count);
	const bool is_for_url = replaces && (memchr(at, '-', span) || memchr(at, '_', span));

	for (size_t i = 0; i < form->count; i++) {
		const struct unit *unit = &form->units[i];
		int byte = 0;
		size_t length =
			unescapes && at < end ? read_escape(at, (size_t)(end - at), &byte) : 0;

		if (!length || !fits(form, i, byte)) {
			if (at == end || !fits(form, i, byte = (unsigned char)*at))
				return false;
			length = 1;
		}
		at += length;
		/* A letter that kept the echo's case would show that the value has it too. */
		if (!replaces ||
		    (unit->value == unit->stand_in && !(form->kind == PLAIN && isalpha(byte))))
			continue;
		if (form->kind == PLAIN)
			byte = unit->stand_in;
		else
			byte = (unsigned char)base64_digit((base64_bits((char)byte) & ~unit->mask) |
								   unit->stand_in,
							   is_for_url);
		/* A backslash before a letter would spoil the JSON. */
		if (length == 2)
			at[-2] = (char)byte;
		if (length > 2)
			at[-2] = "0123456789ABCDEF"[byte >> 4 & 15];
		at[-1] = length > 2 ? "0123456789ABCDEF"[byte & 15] : (char)byte;
	}
	return true;
}

static void replace_at(const struct echoes *echoes, char *at, const char *end)
{
	/* A value may itself hold what looks like an escape, so both readings are tried. */
	for (size_t i = 0; i < echoes->count; i++)
		for (int unescapes = 0; unescapes < 2; unescapes++)
			if (follow(&echoes->forms[i], at, end, unescapes, false)) {
				follow(&echoes->forms[i], at, end, unescapes, true);
				break;
			}
}

void echoes_replace(const struct echoes *echoes, char *bytes, size_t length)
{
	const unsigned char *text = (const unsigned char *)bytes;
	const size_t shortest = echoes->shortest;

	for (size_t at = 0, end; echoes->count && at + shortest <= length; at = end) {
		/* Looking from the far end skips most of an archive, and of ordinary text. */
		for (end = at + shortest; end > at && echoes->is_part[text[end - 1]];)
			end--;
		if (end > at)
			continue;
		for (end = at + shortest; end < length && echoes->is_part[text[end]];)
			end++;
		for (; at + shortest <= end; at++)
			if (echoes->first[text[at]] & echoes->second[text[at + 1]])
				replace_at(echoes, bytes + at, bytes + end);
	}
}

size_t echoes_undecided(const struct echoes *echoes, const char *bytes, size_t length)
{
	size_t count = 0;

	while (count < MIN(length, echoes->longest) &&
	       echoes->is_part[(unsigned char)bytes[length - 1 - count]])
		count++;
	return count;
}
