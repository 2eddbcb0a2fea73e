/* A run's hold on its workspace's caches. A run goes on without them if they cannot be had. */
#ifndef SUPERVISOR_CACHES_H
#define SUPERVISOR_CACHES_H

#include "supervisor/run.h"

/* Call the first before the rule tree is resolved, and the second after that. */
void caches_enter(struct run *run);
void caches_refresh(struct run *run);
void caches_leave(struct run *run);

#endif
