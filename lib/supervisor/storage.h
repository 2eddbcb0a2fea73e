/*
 * A run's hold on the folders that are kept for its workspace: the temporary folder, which exists
 * while a run uses it or it holds anything, and the caches. A run goes on without either.
 */
#pragma once

#include "supervisor/run.h"

/* Call this before the rule tree is resolved, and mirror_refresh() after. */
void storage_enter(struct run *run);
void storage_leave(struct run *run);
