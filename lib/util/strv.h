/* A list of owned strings. All zeroes is an empty one. Adding returns false without memory. */
#pragma once

#include <string.h>

#include "util/error.h"

struct strv {
	char **items;
	size_t count;
};

/* Owns text even on failure. NULL fails, so an allocation can be passed straight in. */
bool strv_take(struct strv *list, char *text);
bool strv_add(struct strv *list, const char *text);
bool strv_addf(struct strv *list, const char *format, ...) PRINTF(2);
bool strv_add_all(struct strv *list, const char *const *texts);
/* Adds the texts that the list lacks, searching it for each. */
bool strv_merge(struct strv *list, const char *const *texts);
void strv_remove(struct strv *list, size_t index);
void strv_sort_unique(struct strv *list);
/* Keeps the first of each, in order. False without memory. */
bool strv_drop_repeats(struct strv *list);
bool strv_equal(const struct strv *a, const struct strv *b);
/* Ends with NULL, and is never NULL itself. */
const char *const *strv_items(const struct strv *list);
void strv_clear(struct strv *list);
#define AUTO_STRV CLEANUP(strv_clear) struct strv

/* A list of texts that ends with NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Whether a pattern in such a list, which may be NULL, matches. The flags are fnmatch()'s. */
bool strings_match(const char *const *patterns, const char *text, int flags);
/* The position of text in a list that ends with NULL, or -1. */
int strings_find(const char *const *texts, const char *text);
int strings_find_any_case(const char *const *texts, const char *text);
/* Either may be NULL. */
bool strings_equal(const char *a, const char *b);
