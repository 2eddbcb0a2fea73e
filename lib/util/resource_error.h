/*
 * Remembering that a call failed for want of memory or descriptors, which says nothing about the
 * file that it asked after. Code that takes a failure for "there is none" saves such an error, and
 * its caller fails at the end.
 */
#pragma once

#include "util/error.h"

bool is_resource_error(int cause);
/* Yields cause, and saves it if it is a resource error. resource_error may be NULL. */
int resource_error_save(int *resource_error, int cause);
/* Yields ok, and unless that is true saves errno in the same way. */
bool resource_error_unless(int *resource_error, bool ok);
/* Yields rc, unless rc is no error and one was saved. The message then starts with what. */
int resource_error_report(int rc, int resource_error, const char *what, sbx_error **err);
