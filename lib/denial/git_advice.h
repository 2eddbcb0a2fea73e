/* Git goes on with a checkout when it cannot change a file, and may even exit with 0. */
#ifndef DENIAL_GIT_ADVICE_H
#define DENIAL_GIT_ADVICE_H

#include "plan/report.h"
#include "plan/view.h"

/* A sentence on how to finish what the denial may have left half done, or NULL. */
const char *git_advice(const struct view *view, const struct sbx_denial *denial);

#endif
