/*
 * A run's hold on the folders that are kept for its workspace: the temporary folder, which exists
 * while a run uses it or it holds anything, and the caches. A run goes on without either.
 */
#pragma once

#include "supervisor/run.h"

/* Call this before the rule tree is resolved, and mirror_refresh() after. */
void storage_enter(struct run *run);
void storage_leave(struct run *run);
/* In the watchdog, for a supervisor that was killed before that. */
void storage_clear_away(struct run *run);
/* Starts removing old change sets, after a new one has been made. */
void storage_sweep_changes(struct run *run);
