/* `changes: stage`: which of the host's folders get an overlay, and what stays the host's own. */
#pragma once

#include "supervisor/run.h"

/* Takes the place of tree_resolve() at launch. From then on this process sees the staged files. */
int staging_begin(struct run *run, sbx_error **err);
/* Refuses a wider rule tree that would let a command write past the overlays. */
int staging_require_cover(const struct run *run, const struct rule_tree *tree, sbx_error **err);
/* Whether a canonical path of the sandbox's lies on an overlay. */
bool staging_shows(const struct run *run, const char *path);
