/* The workspace's own temporary folder, which is there while a run uses it or it holds anything. */
#ifndef SUPERVISOR_TMPDIR_H
#define SUPERVISOR_TMPDIR_H

#include "supervisor/run.h"

/* A command can do without the folder, so the run goes on if this fails. */
void tmpdir_enter(struct run *run);
/* Also forgets the owners of what is gone from the temporary folders. */
void tmpdir_leave(struct run *run);

#endif
