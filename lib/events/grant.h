/* Choosing the grant to suggest for a denied path. */
#pragma once

#include "access/decide.h"

/* KEY=VALUE for a refused access and those that its tool will make next, or NULL if none is fit. */
char *grant_for_path(const struct rule_tree *tree, enum act act, const char *path,
		     const struct verdict *verdict, int *resource_error);
/* Where that gave NULL, appends to the rule's description what would work. */
void grant_describe_lack(const struct rule_tree *tree, enum act act, const char *path,
			 const struct verdict *verdict, struct buf *text);
/*
 * Cuts a missing place to the first folder that has to be made. False, with the place left whole,
 * if that is a standard folder, which a grant on what lies in it makes too.
 */
bool grant_cut_to_new_folder(const struct rule_tree *tree, struct resolved *place);
