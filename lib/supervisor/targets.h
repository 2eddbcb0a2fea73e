/* Mount points that the host lacks: made for the run, and removed after it. */
#pragma once

#include "supervisor/run.h"

/* The paths are canonical, and that of a folder ends in a slash. */
int targets_make(struct run *run, const struct strv *absent, sbx_error **err);
/* Leaves any that was replaced or filled since, and warns if a resource error leaves one. */
void targets_remove(struct run *run);
