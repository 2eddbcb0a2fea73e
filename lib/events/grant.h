/* Choosing the grant to suggest for a denied path. */
#pragma once

#include "access/decide.h"

/* The narrowest KEY=VALUE that would allow a refused access, or NULL if none is fit to suggest. */
char *grant_for_path(const struct rule_tree *tree, enum act act, const char *path,
		     const struct verdict *verdict, int *resource_error);
