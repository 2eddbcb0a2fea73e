/* sbx_changes: a change set as it was when it was opened. Each call reads it again. */
#pragma once

#include "api/manager.h"
#include "workspace/changes/restore.h"
#include "workspace/changes/store.h"

struct sbx_changes {
	sbx_manager *manager;
	char *state;
	char workspace[PATH_MAX], home[PATH_MAX];
	struct change_list list;
	struct strv conflicts; /* of the last undo or apply */
};

/* Takes the lock on the workspace's sets. */
int changes_lock(const sbx_changes *changes, int *lock, sbx_error **err);
/* Under that lock. The set of a run that was killed is ended first. */
int changes_load(const sbx_changes *changes, struct set *set, sbx_error **err);
/* Chooses the entries at and below the paths, each of which must hold a change. */
int changes_choose(struct set *set, const char *const *paths, sbx_error **err);
/* Refuses a plan that would write what the manager's policy does not let a command write. */
int changes_check_plan(sbx_manager *manager, struct restore *restore, sbx_error **err);
