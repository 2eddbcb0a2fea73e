#include "protocol/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static void *member(const void *object, const struct field *field)
{
	return (char *)object + field->offset;
}

/* A plan can have tens of thousands of words, for which printf() is too slow. */
static bool add_word(struct strv *words, const char *name, const char *value)
{
	char *word = malloc(strlen(name) + strlen(value) + sizeof("="));

	if (word)
		stpcpy(stpcpy(stpcpy(word, name), "="), value);
	return strv_take(words, word);
}

bool fields_encode(const struct field *fields, const void *object, struct strv *words)
{
	bool ok = true;

	for (; ok && fields->name; fields++) {
		const void *value = member(object, fields);
		const int64_t *number = value;
		const char *const *text = value;

		if (fields->type == FIELD_NUMBER)
			ok = !*number || strv_addf(words, "%s=%" PRId64, fields->name, *number);
		else if (fields->type == FIELD_TEXT)
			ok = !*text || add_word(words, fields->name, *text);
		else
			for (text = strv_items(value); ok && *text; text++)
				ok = add_word(words, fields->name, *text);
	}
	return ok;
}

const struct field *fields_find(const struct field *fields, const char *word)
{
	const size_t length = strcspn(word, "=");

	for (; word[length] && fields->name; fields++)
		if (fields->name[0] == word[0] && strncmp(fields->name, word, length) == 0 &&
		    !fields->name[length])
			return fields;
	return NULL;
}

int fields_decode_word(const struct field *fields, const char *word, void *object, sbx_error **err)
{
	const struct field *field = fields_find(fields, word);
	const char *value = word + strcspn(word, "=") + 1;
	char *end;

	if (!field)
		return error_set(err, SBX_EHELPER, "library and helper disagree on \"%.40s\"",
				 word);
	if (field->type == FIELD_LIST)
		return strv_add(member(object, field), value) ? 0 : error_nomem(err);
	if (field->type == FIELD_TEXT) {
		char **text = member(object, field);
		free(*text);
		*text = strdup(value);
		return *text ? 0 : error_nomem(err);
	}
	errno = 0;
	*(int64_t *)member(object, field) = strtoll(value, &end, 10);
	if (errno || end == value || *end)
		return error_set(err, SBX_EHELPER, "\"%.40s\" does not hold a number", word);
	return 0;
}

bool fields_copy(const struct field *fields, const void *from, void *to)
{
	bool ok = true;

	for (; ok && fields->name; fields++) {
		void *source = member(from, fields), *target = member(to, fields);
		const char *const *text = source;

		if (fields->type == FIELD_LIST)
			ok = strv_add_all(target, strv_items(source));
		else if (fields->type == FIELD_TEXT)
			ok = !*text || (*(char **)target = strdup(*text)) != NULL;
		else
			*(int64_t *)target = *(int64_t *)source;
	}
	return ok;
}

bool fields_equal(const struct field *fields, const void *a, const void *b)
{
	bool same = true;

	for (; same && fields->name; fields++) {
		const void *left = member(a, fields), *right = member(b, fields);

		if (fields->type == FIELD_LIST)
			same = strv_equal(left, right);
		else if (fields->type == FIELD_TEXT)
			same = strings_equal(*(char *const *)left, *(char *const *)right);
		else
			same = *(const int64_t *)left == *(const int64_t *)right;
	}
	return same;
}

void fields_clear(const struct field *fields, void *object)
{
	for (; fields->name; fields++) {
		void *value = member(object, fields);

		if (fields->type == FIELD_LIST) {
			strv_clear(value);
		} else if (fields->type == FIELD_TEXT) {
			free(*(char **)value);
			*(char **)value = NULL;
		} else {
			*(int64_t *)value = 0;
		}
	}
}
