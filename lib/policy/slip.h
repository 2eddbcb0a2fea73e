/* Finding slips: nearly any text is a name, so a mistyped rule would silently match nothing. */
#pragma once

#include "policy/keys.h"

/* If a path or a variable's name looks like a slip, appends the cause and the remedy to why. */
bool slip_find(enum key key, const char *text, struct buf *why);
/* Looks on disk to tell a slip from a real name, such as "My Notes". */
bool slip_find_on_disk(enum key key, const char *text, const char *workspace, const char *home,
		       struct buf *why);
