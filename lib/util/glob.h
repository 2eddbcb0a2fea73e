/* Shell patterns over paths, in which `*` also matches a leading dot and `**` spans folders. */
#pragma once

#include "util/buf.h"
#include "util/strv.h"

/* The length of the leading folders of pattern that hold no wildcard, or -1 if nothing does. */
int glob_fixed_length(const char *pattern);
/* A new pattern that matches as pattern does, below an absolute folder. NULL without memory. */
char *glob_join(const char *folder, const char *pattern);
/* Whether a path, or a folder above it, matches. Both are absolute, or both are relative. */
bool glob_covers(const char *pattern, const char *path);
bool glob_covers_any_case(const char *pattern, const char *path);
/* Appends an extended regular expression for the paths that an absolute pattern covers. */
void glob_to_regex(const char *pattern, struct buf *regex);
/* Whether the search for matches would go through a symbolic link at path, as `**` does not. */
bool glob_enters(const char *pattern, const char *path);
/*
 * Whether some file in a folder would match if the folder were called from and not if it were
 * called to, or the reverse. True if the folder cannot be searched to its end.
 */
bool glob_tells_apart(const char *pattern, const char *folder, const char *from, const char *to);
/*
 * Lists what matches below dir. A folder that might hold a match but cannot be listed counts as
 * one, since its owner could open it up later. On failure errno says why.
 */
bool glob_expand(const char *dir, const char *pattern, struct strv *found);

/* The first "{" that opens a list of alternatives, as in "*.{pem,key}", or NULL. */
const char *braces_find(const char *text);
/* Appends each alternative. Fails with E2BIG if words would hold more than most, or with ENOMEM. */
bool braces_expand(const char *text, size_t most, struct strv *words);
