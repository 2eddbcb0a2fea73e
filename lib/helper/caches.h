/* A run's hold on its workspace's caches. A run goes on without them if they cannot be had. */
#ifndef HELPER_CACHES_H
#define HELPER_CACHES_H

#include "helper/run.h"

/* Before the view is bound. */
void caches_enter(struct run *run);
/* After that. */
void caches_refresh(const struct run *run);
/* The list of workspace/mirror.h, or -1. */
int caches_mirror_list(void);
void caches_leave(void);

#endif
