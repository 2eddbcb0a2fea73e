/*
 * The upper layers of a staged run's overlays, which lie in its set's folder: see sbx-changes(7).
 * Failures set errno.
 */
#pragma once

#include "workspace/changes/recorder.h"

/* A folder with this attribute hides the host's folder of the same path. */
#define UPPER_OPAQUE "user.overlay.opaque"

/* Makes a layer for a folder of the host's, and opens the two that an overlay takes. */
bool upper_make(int set, size_t index, const char *folder, int *upper, int *work);
/* Stages what the layers hold. Unless is_final, a file whose size and time are as before is
 * skipped. */
bool upper_collect(struct recorder *recorder, bool is_final);
/* Once the set has ended. */
void upper_remove(const char *set);
