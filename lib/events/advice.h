/* Saying where a suggested grant gives more than it seems to. */
#pragma once

#include "access/tree.h"

/* The advice after a resource error, so that the grant does not pass for a harmless one. */
extern const char advice_unchecked[];

/* One static sentence, or NULL. grant may be NULL. Only a grant on a path looks at the tree. */
const char *grant_advice(const struct rule_tree *tree, const char *grant);
