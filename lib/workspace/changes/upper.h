/*
 * The upper layers of a staged run's overlays, which lie in its set's folder: see sbx-changes(7).
 * Failures set errno.
 */
#pragma once

#include "workspace/changes/recorder.h"
#include "workspace/changes/set.h"

/* A folder with this attribute hides the host's folder of the same path. */
#define UPPER_OPAQUE "user.overlay.opaque"

/* Makes a layer for a folder of the host's, and opens the two that an overlay takes. */
bool upper_make(int set, size_t index, const char *folder, int *upper, int *work);
/* As recorder_list() and recorder_close(), after staging what the layers hold. */
bool upper_list(struct recorder *recorder, struct change_list *list);
bool upper_close(struct recorder *recorder, struct change_list *list);
/* Takes the place of set_end() for a locked set whose staged run was killed. */
bool upper_recover(struct set *set, struct change_list *list);
