/* Whole folders, whose contents a command may have chosen. These set errno. */
#ifndef WORKSPACE_FOLDER_H
#define WORKSPACE_FOLDER_H

#include <fcntl.h>
#include <stdint.h>

#include "util/strv.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Makes a canonical path and its missing parents, for their owner alone. */
bool folder_make(const char *path);
/* Opens a path below a folder, and follows no link on the way. */
int folder_open(int top, const char *path);
/* Appends the names in the folder at a path from dir. */
bool folder_list(int dir, const char *path, struct strv *names);
/* Adds the space that it takes, but for what its modes keep from us. */
bool folder_size(const char *path, int64_t *bytes);
/* Whatever its modes and depth. ECANCELED once stop, which may be -1, is readable. */
bool folder_remove(int dir, const char *path, int stop);

#endif
