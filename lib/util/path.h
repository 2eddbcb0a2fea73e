/* Path names as text. A canonical one is absolute, with no link, dot, or doubled or final slash. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/strv.h"

/* Whether a canonical path is dir or lies below it. */
bool path_within(const char *path, const char *dir);
/* A new string: path if it is absolute, else base/path. NULL without memory. */
char *path_join(const char *base, const char *path);
/* Joins into PATH_MAX bytes. Fails with ENAMETOOLONG. */
bool path_join_into(char *out, const char *base, const char *path);
/* Gives path, which lies within from, the same place within to. Into PATH_MAX bytes. */
bool path_rebase(const char *path, const char *from, const char *to, char *out);
/* Whether an absolute path is spelled as a canonical one would be. */
bool path_is_tidy(const char *path);
const char *path_last(const char *path);
/* Cuts the last component off a canonical path. False at the root. */
bool path_up(char *path);
/* The same into PATH_MAX other bytes. */
bool path_parent(const char *path, char *out);
/* Sorts so that everything below a folder follows it directly. */
int path_compare(const char *a, const char *b);
/* For choosing a slot in a table. */
size_t path_hash(const char *path);

/* These two search canonical paths that strv_sort_unique() has sorted. */
/* The length of the longest entry that path is or lies below, or 0. */
size_t paths_closest(const struct strv *sorted, const char *path);
bool paths_any_within(const struct strv *sorted, const char *dir);
