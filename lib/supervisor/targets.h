/* Mount points that the host lacks: made for the run, and removed after it. */
#ifndef SUPERVISOR_TARGETS_H
#define SUPERVISOR_TARGETS_H

#include "util/strv.h"

/* Canonical paths, of which a folder's ends in a slash. */
int targets_make(const struct strv *absent, sbx_error **err);
/* Leaves what has been replaced or filled since, and warns of what a resource error keeps it from.
 */
void targets_remove(struct strv *warnings);

#endif
