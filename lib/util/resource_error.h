/*
 * A call that fails for want of memory or descriptors says nothing about what it asked after. Code
 * that takes a failure for "there is none" notes the resource error, and its caller fails at the
 * end.
 */
#ifndef UTIL_RESOURCE_ERROR_H
#define UTIL_RESOURCE_ERROR_H

#include "util/error.h"

bool is_resource_error(int cause);
/* Keeps an errno value in *resource error if it is one, and yields it. resource error may be NULL.
 */
int resource_error_save(int *resource_error, int cause);
/* The same with errno, unless ok, which it yields. */
bool resource_error_unless(int *resource_error, bool ok);
/* Yields rc, or if that is no error and there was a resource error, an error that starts with what.
 */
int resource_error_report(int rc, int resource_error, const char *what, sbx_error **err);

#endif
