/*
 * A call that fails for want of memory or descriptors says nothing about what it asked after. Code
 * that takes a failure for "there is none" notes the shortage, and its caller fails at the end.
 */
#ifndef UTIL_RESOURCE_ERROR_H
#define UTIL_RESOURCE_ERROR_H

#include "util/error.h"

bool is_shortage(int cause);
/* Keeps an errno value in *shortage if it is one, and yields it. shortage may be NULL. */
int shortage_note(int *shortage, int cause);
/* The same with errno, unless ok, which it yields. */
bool shortage_unless(int *shortage, bool ok);
/* Yields rc, or if that is no error and there was a shortage, an error that starts with what. */
int shortage_fail(int rc, int shortage, const char *what, sbx_error **err);

#endif
