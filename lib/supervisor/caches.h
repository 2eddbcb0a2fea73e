/* A run's hold on its workspace's caches. A run goes on without them if they cannot be had. */
#ifndef SUPERVISOR_CACHES_H
#define SUPERVISOR_CACHES_H

#include "supervisor/run.h"

/* Before the rule tree is bound. */
void caches_enter(struct run *run);
/* After that. */
void caches_refresh(const struct run *run);
/* The list of workspace/mirror.h, or -1. */
int caches_mirror_list(void);
void caches_leave(void);

#endif
