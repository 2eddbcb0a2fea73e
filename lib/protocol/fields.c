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

static bool encode_field(const struct field *field, const void *value, struct strv *words)
{
	const int64_t *number = value;
	const char *const *text = value;

	if (field->type == FIELD_NUMBER)
		return !*number || strv_addf(words, "%s=%" PRId64, field->name, *number);
	if (field->type == FIELD_TEXT)
		return !*text || add_word(words, field->name, *text);
	for (text = strv_items(value); *text; text++)
		if (!add_word(words, field->name, *text))
			return false;
	return true;
}

bool fields_encode(const struct field *fields, const void *object, struct strv *words)
{
	for (; fields->name; fields++)
		if (!encode_field(fields, member(object, fields), words))
			return false;
	return true;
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
	char **text, *end;

	if (!field)
		return error_set(err, SBX_EHELPER, "library and helper disagree on \"%.40s\"",
				 word);
	if (field->type == FIELD_LIST)
		return strv_add(member(object, field), value) ? 0 : error_nomem(err);
	if (field->type == FIELD_TEXT) {
		text = member(object, field);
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

static bool copy_field(enum field_type type, const void *from, void *to)
{
	const char *const *text = from;

	if (type == FIELD_LIST)
		return strv_add_all(to, strv_items(from));
	if (type == FIELD_TEXT)
		return !*text || (*(char **)to = strdup(*text)) != NULL;
	*(int64_t *)to = *(const int64_t *)from;
	return true;
}

bool fields_copy(const struct field *fields, const void *from, void *to)
{
	for (; fields->name; fields++)
		if (!copy_field(fields->type, member(from, fields), member(to, fields)))
			return false;
	return true;
}

static bool equal_fields(enum field_type type, const void *a, const void *b)
{
	if (type == FIELD_LIST)
		return strv_equal(a, b);
	if (type == FIELD_TEXT)
		return strings_equal(*(char *const *)a, *(char *const *)b);
	return *(const int64_t *)a == *(const int64_t *)b;
}

bool fields_equal(const struct field *fields, const void *a, const void *b)
{
	for (; fields->name; fields++)
		if (!equal_fields(fields->type, member(a, fields), member(b, fields)))
			return false;
	return true;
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
