/*
 * tmp: own. An entry at the top of a temporary folder belongs, with all that it holds, to the
 * workspace whose command made it. A marker file says so. The markers lie in a folder beside the
 * entries, and so last as long as those do. A marker is named after an entry's inode, birth and
 * name. While the entry is being made, a claim on its name takes the marker's place.
 */
#pragma once

#include "access/tree.h"

/* A new string: the name of a canonical workspace's own folder. NULL without memory. */
char *tmp_name_for(const char *workspace);
/* An outer libsbx keeps such names to itself, so this adds the depth. False without memory. */
bool tmp_name_nested(struct access_plan *plan);
/* Whether a path is missing, or is a folder of this user's and no link. Sets errno. */
bool tmp_is_usable(const char *path);

/* The functions below take the sandbox's canonical paths. */

/* The temporary folder in which only its own entries may be changed at a path, or NULL. */
const struct node *tmp_root(const struct rule_tree *tree, const char *path);
/* The entry that is or holds a path, into PATH_MAX bytes. False for the folder itself. */
bool tmp_entry(const struct node *root, const char *path, char *entry);
/* Whether an entry is the workspace's, or is free to become that. */
bool tmp_is_own(const struct access_plan *plan, const char *entry);
/* Whether an entry is the workspace's own folder. */
bool tmp_is_tmpdir(const struct access_plan *plan, const char *entry);

/* Makes whatever gets that name the workspace's, until tmp_record(). Sets errno. */
bool tmp_claim(const struct access_plan *plan, const char *entry);
/* Gives up the claim, and if keep is set marks the file that has that name now. Sets errno. */
bool tmp_record(const struct access_plan *plan, const char *entry, bool keep);
/* Drops the markers of entries that are gone from a temporary folder. */
void tmp_sweep(const struct access_plan *plan, const char *folder);
