#ifndef UTIL_PROGRAM_H
#define UTIL_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

/*
 * Looks a name up as a shell would, into PATH_MAX bytes. A file that cannot be run is found only
 * if there is no better one. search may be NULL, and relative entries resolve against cwd.
 */
bool program_find(const char *name, const char *search, const char *cwd, char *path);

#endif
