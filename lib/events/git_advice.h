/* Git goes on with a checkout when it cannot change a file, and may even exit with 0. */
#ifndef EVENTS_GIT_ADVICE_H
#define EVENTS_GIT_ADVICE_H

#include "access/tree.h"
#include "protocol/report.h"

/* A sentence on how to finish what the denial may have left half done, or NULL. */
const char *git_advice(const struct rule_tree *tree, const struct sbx_denial *denial);

#endif
