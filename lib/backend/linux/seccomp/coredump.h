/* Keeping core dumps from the handler or the folder that the host's core_pattern names. */
#pragma once

#include "util/error.h"

/*
 * For this process and its descendants, while /proc is writable. The process may be left dumpable.
 * Gives 1 if there is now a limit to lock, 0, or an error's code. is_unchecked says that the kernel
 * would make a file in any folder, whatever the rules are.
 */
int coredump_limit(bool is_unchecked, sbx_error **err);
/* Keeps that limit from being changed. Needs no_new_privs. */
int coredump_lock(sbx_error **err);
/* The same for any resource limit. Sets errno. */
bool coredump_lock_limit(unsigned int resource);
