/* The pieces of a patch in git's format. A failure sticks in the buffer. */
#pragma once

#include <stdint.h>

#include "util/buf.h"

struct line_counts {
	size_t added, removed;
};

/* Appends unified hunks with three lines of context. The texts hold no NUL. */
void patch_add_hunks(struct buf *patch, const struct buf *old, const struct buf *new,
		     struct line_counts *counts);
/* Appends the index line and the hunks of a binary file. A NULL side does not exist. */
void patch_add_binary(struct buf *patch, const struct buf *old, const struct buf *new);
