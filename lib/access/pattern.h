/* Matching the `deny` and `protect` patterns of a rule tree against paths in the sandbox. */
#ifndef ACCESS_PATTERN_H
#define ACCESS_PATTERN_H

#include "access/tree.h"

/* The strictest rule whose pattern matches a canonical path or a folder above it, or NULL. */
const struct rule *pattern_find(const struct rule_tree *tree, const char *path);
/* The same as a file system that ignores letter case would see it. */
const struct rule *pattern_find_any_case(const struct rule_tree *tree, const char *path);
/* Whether a symbolic link at a canonical path could give other files a matching name. */
bool pattern_bars_link(const struct rule_tree *tree, const char *path);
/* Whether renaming a folder would bring a file under a pattern, or take one out from under it. */
bool pattern_bars_move(const struct rule_tree *tree, const char *from, const char *to);

#endif
