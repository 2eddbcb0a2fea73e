#include "util/strv.h"

#include <fnmatch.h>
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

	va_start(args, format);
	const int length = vasprintf(&text, format, args);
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

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort_unique(struct strv *list)
{
	size_t kept = 1;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), by_text);
	for (size_t i = 1; i < list->count; i++) {
		if (strcmp(list->items[kept - 1], list->items[i]) == 0)
			free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
	list->items[kept] = NULL;
}

static int by_text_and_place(const void *a, const void *b)
{
	char **const first = *(char **const *)a, **const second = *(char **const *)b;
	const int order = strcmp(*first, *second);

	return order ? order : (first > second) - (first < second);
}

bool strv_drop_repeats(struct strv *list)
{
	size_t kept = 0;

	if (list->count < 2)
		return true;
	char ***places = calloc(list->count, sizeof(*places));
	if (!places)
		return false;
	for (size_t i = 0; i < list->count; i++)
		places[i] = &list->items[i];
	qsort(places, list->count, sizeof(*places), by_text_and_place);
	for (size_t i = list->count - 1; i > 0; i--) {
		if (strcmp(*places[i - 1], *places[i]) == 0) {
			free(*places[i]);
			*places[i] = NULL;
		}
	}
	free(places);
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i])
			list->items[kept++] = list->items[i];
	list->count = kept;
	list->items[kept] = NULL;
	return true;
}

bool strv_equal(const struct strv *a, const struct strv *b)
{
	bool equal = a->count == b->count;

	for (size_t i = 0; equal && i < a->count; i++)
		equal = strcmp(a->items[i], b->items[i]) == 0;
	return equal;
}

const char *const *strv_items(const struct strv *list)
{
	static const char *const empty[] = {NULL};

	return list->items ? (const char *const *)list->items : empty;
}

void strv_clear(struct strv *list)
{
	for (size_t i = 0; i < list->count; i++)
		cleanup_free(&list->items[i]);
	cleanup_free(&list->items);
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

bool strings_match(const char *const *patterns, const char *text, int flags)
{
	for (; patterns && *patterns; patterns++)
		if (fnmatch(*patterns, text, flags) == 0)
			return true;
	return false;
}

bool strings_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}
