/* SPDX-License-Identifier: MIT */
/*
 * Each test starts in the empty folder "ws" of a scratch folder of its own, which makes that the
 * default workspace. Beside it is the empty "../outside". Neither is under /tmp, which the default
 * policy lets a command write. Returned text lasts until the test ends.
 */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include <stdbool.h>

/* The absolute path of a name in the scratch folder, such as "ws" or "outside/file". */
const char *scratch(const char *name);
/* The absolute path of a name in the build folder, such as "bin/sbx". */
const char *built(const char *name);

/* These make missing parents too. */
void make_dir(const char *path);
void make_link(const char *target, const char *path);
void write_file(const char *path, const char *text);
void copy_program(const char *from, const char *to);

/* NULL if it cannot be opened. */
const char *read_file(const char *path);
/* Does not follow a link. */
bool exists(const char *path);

/* For the harness. */
bool scratch_create_root(void);
void scratch_enter(void);
bool scratch_remove_root(void);

#endif
