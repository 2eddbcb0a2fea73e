/* SPDX-License-Identifier: MIT */
/* Change sets that are freed when the test ends. */
#ifndef TESTS_CHANGE_SETS_H
#define TESTS_CHANGE_SETS_H

#include <sbx.h>

sbx_changes *owned_changes(sbx_changes *changes);
/* The set that a run in the current folder must have left. */
sbx_changes *changes_of(const sbx_result *result);
/* Skips the test on a host that refuses `changes: stage`. */
void need_staging(void);

#endif
