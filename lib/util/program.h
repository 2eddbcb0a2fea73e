/* Finding the file that a program's name stands for. */
#pragma once

#include "util/resolve.h"

/*
 * Looks a name up as a shell would, into PATH_MAX bytes. A file that cannot be run is found only
 * if there is no better one. search may be NULL, and relative entries resolve against cwd.
 */
bool program_find(const char *name, const char *search, const char *cwd, char *path,
		  int *resource_error);
/*
 * Finds the file that is this program and no other. That is the link itself if it leads to a
 * program such as busybox, which acts on the name that it is called by. False if there is none.
 */
bool program_identify(const char *base, const char *path, struct resolved *file,
		      int *resource_error);
