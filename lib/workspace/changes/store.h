/* All the sets of one workspace: finding, locking and removing them. Failures set errno. */
#pragma once

#include "workspace/changes/set.h"

/* Appends the ids in home, which may be missing, oldest first. */
bool store_list(const char *home, struct strv *ids);
/* Waits until no other call is reading or changing the sets in home. Gives a descriptor. */
int store_lock(const char *home);
void store_unlock(int *lock);
#define AUTO_LOCK CLEANUP(store_unlock) int
/* Loads a set if it is that of an undo or apply which was killed. */
bool store_load_unfinished(struct set *set, const char *home, const char *id,
			   const char *workspace);
/* How many changes a set lists, and how many of those are neither undone nor applied. */
size_t store_count(const struct set *set, size_t *unspent);
