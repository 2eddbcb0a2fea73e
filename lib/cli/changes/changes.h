/* The parts of sbx changes. */
#pragma once

#include "cli/text.h"

/* find.c: from what the user typed to a workspace, a set and its paths. */

/* Whether the word has the form of a set's id. */
bool changes_is_id(const char *word);
/*
 * Unless the policy names a workspace, moves cli.manager up to the nearest folder that has that
 * set, or any if id is NULL, or to one with a later run that changed the current folder. Gives that
 * workspace's sets, as in sbx_changes_list_json().
 */
json_t *changes_find_workspace(const char *id);
/* The absolute path that is meant. Fails if the set has no change at or below it. */
char *changes_find_path(const sbx_changes *set, const char *typed);
/* Whether a path of a set is, or lies below, one that changes_find_path() gave. */
bool changes_path_covers(const char *chosen, const char *path);

/* show.c. Here NULL paths stand for the whole set. */

json_t *changes_describe(const sbx_changes *set);
void changes_print_json(const json_t *object);
void changes_print_sets(const json_t *list);
void changes_print_paths(const sbx_changes *set, const char *const *paths);
void changes_print_diff(const sbx_changes *set, const char *const *paths);
