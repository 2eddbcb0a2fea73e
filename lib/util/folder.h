/* Making, reading and removing folders that a command may have filled. Failures set errno. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>

#include "util/strv.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Makes a canonical path and its missing parents, and follows no link on the way. */
bool folder_make(const char *path, mode_t mode);
/* Opens a path below a folder, and follows no link on the way. */
int folder_open(int top, const char *path);
/* opendir() for a path from dir. flags is 0 or O_NOFOLLOW. */
DIR *folder_read(int dir, const char *path, int flags);
/* Skips "." and "..". At the end it gives NULL with errno 0. A NULL listing keeps errno. */
const struct dirent *folder_next(DIR *listing);
void folder_close(DIR **listing);
#define AUTO_DIR CLEANUP(folder_close) DIR
/* Appends the names in the folder at a path from dir. */
bool folder_list(int dir, const char *path, struct strv *names);
/* Adds the space that a folder takes, except for the parts that may not be read. */
bool folder_size(const char *path, int64_t *bytes);
/* Removes a folder of any mode and depth. ECANCELED once stop, which may be -1, is readable. */
bool folder_remove(int dir, const char *path, int stop);
