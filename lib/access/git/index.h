/* Git's index, as gitformat-index(5) describes it. */
#pragma once

#include "util/buf.h"
#include "util/strv.h"

/* Lists the paths of its submodules. False without memory, or if the index is of unknown form. */
bool git_index_submodules(const struct buf *index, struct strv *paths);
