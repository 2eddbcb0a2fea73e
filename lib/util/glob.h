/* Shell patterns over paths, in which `*` also matches a leading dot and `**` spans folders. */
#ifndef UTIL_GLOB_H
#define UTIL_GLOB_H

#include "util/strv.h"

/* The length of the leading folders of pattern that hold no wildcard, or -1 if nothing does. */
int glob_fixed_length(const char *pattern);
/* Whether a relative path, or a folder above it, matches. */
bool glob_covers(const char *pattern, const char *path);
/*
 * Lists what matches below dir. A folder that might hold a match but cannot be listed counts as
 * one, since its owner could open it up later. On failure errno says why.
 */
bool glob_expand(const char *dir, const char *pattern, struct strv *matches);

#endif
