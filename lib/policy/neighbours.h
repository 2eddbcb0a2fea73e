/* The entries beside `sandbox:`. They are the host's own, unless a rule has lost its indent. */
#ifndef POLICY_NEIGHBOURS_H
#define POLICY_NEIGHBOURS_H

#include "policy/document.h"

/* Fails on a rule among the entries of the map around the `sandbox:` section, which is read. */
int neighbours_check(sbx_policy *policy, struct document *doc, const yaml_node_t *map);

#endif
