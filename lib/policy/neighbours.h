/* Finding a rule that has lost its indent, and so stands among the host's own settings. */
#pragma once

#include "policy/document.h"

/* Checks a map around the `sandbox:` section, after that section has been read. */
int neighbours_check(struct document *doc, const yaml_node_t *map);
