/* The workspace's own temporary folder, which is there while a run uses it or it holds anything. */
#ifndef SUPERVISOR_TMPDIR_H
#define SUPERVISOR_TMPDIR_H

#include "supervisor/run.h"

/* A command can do without the folder, so a failure is none of the run's. */
void tmpdir_enter(const struct run *run);
/* Also drops the records of what is gone from the temporary folders. */
void tmpdir_leave(const struct run *run);

#endif
