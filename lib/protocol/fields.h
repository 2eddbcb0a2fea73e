/* A struct as a list of NAME=VALUE words, which fits an argument list and a socket alike. */
#pragma once

#include "util/strv.h"

enum field_type {
	FIELD_NUMBER, /* int64_t; 0 is left out */
	FIELD_TEXT,   /* char *; NULL is left out */
	FIELD_LIST,   /* struct strv; a word for each item */
};

/* A table of these ends with a NULL name. */
struct field {
	const char *name;
	enum field_type type;
	size_t offset;
};

/* clang-format off */
#define FIELD(object, member, type) {#member, FIELD_##type, offsetof(struct object, member)}
/* A field with any name, whose type follows from the member's. */
#define FIELD_AT(name, object, member)                                                             \
	{name,                                                                                     \
	 _Generic(((struct object *)0)->member,                                                    \
		  int64_t: FIELD_NUMBER, char *: FIELD_TEXT, struct strv: FIELD_LIST),             \
	 offsetof(struct object, member)}
/* clang-format on */

bool fields_encode(const struct field *fields, const void *object, struct strv *words);
/* The field that a word names, or NULL. */
const struct field *fields_find(const struct field *fields, const char *word);
int fields_decode_word(const struct field *fields, const char *word, void *object, sbx_error **err);
bool fields_copy(const struct field *fields, const void *from, void *to);
bool fields_equal(const struct field *fields, const void *a, const void *b);
void fields_clear(const struct field *fields, void *object);
