#include "util/strv.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/array.h"

bool strv_take(struct strv *list, char *text)
{
	char **items = text ? array_grow(list->items, list->count, sizeof(*items)) : NULL;

	if (!items) {
		free(text);
		return false;
	}
	items[list->count++] = text;
	items[list->count] = NULL;
	list->items = items;
	return true;
}

bool strv_add(struct strv *list, const char *text)
{
	return strv_take(list, strdup(text));
}

bool strv_addf(struct strv *list, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return length >= 0 && strv_take(list, text);
}

bool strv_add_all(struct strv *list, const char *const *texts)
{
	for (; *texts; texts++)
		if (!strv_add(list, *texts))
			return false;
	return true;
}

bool strv_merge(struct strv *list, const char *const *texts)
{
	for (; *texts; texts++)
		if (strings_find(strv_items(list), *texts) < 0 && !strv_add(list, *texts))
			return false;
	return true;
}

void strv_remove(struct strv *list, size_t index)
{
	free(list->items[index]);
	memmove(list->items + index, list->items + index + 1,
		(list->count-- - index) * sizeof(*list->items));
}

const char *const *strv_items(const struct strv *list)
{
	static const char *const empty[] = {NULL};

	return list->items ? (const char *const *)list->items : empty;
}

void strv_clear(struct strv *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strv){0};
}

static int find(const char *const *texts, const char *text,
		int (*compare)(const char *, const char *))
{
	for (int i = 0; texts[i]; i++)
		if (compare(texts[i], text) == 0)
			return i;
	return -1;
}

int strings_find(const char *const *texts, const char *text)
{
	return find(texts, text, strcmp);
}

int strings_find_any_case(const char *const *texts, const char *text)
{
	return find(texts, text, strcasecmp);
}
