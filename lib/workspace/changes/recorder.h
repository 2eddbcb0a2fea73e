/*
 * Writing a change set, whose form on disk sbx-changes(7) gives. Paths are the host's own, and
 * canonical but for their last part, which may be missing or a link. Failures set errno.
 */
#pragma once

#include <stdbool.h>

#include "workspace/changes/list.h"

/* What is about to happen at a path. */
enum change_act {
	/* It is made, written, truncated, given another mode or time, or given a second name. */
	CHANGE_WRITE,
	/* It is unlinked, or something is renamed over it. A file may then be kept by a link. */
	CHANGE_REMOVE,
	/* It is renamed. This covers all that lies below a folder. */
	CHANGE_MOVE
};

/* The label of a set that no one command made, and that is only opened by its id. */
#define CHANGES_BACKGROUND "(background processes)"

struct recorder;
struct set;

/* Touches no file: the set is made by the first note. command, a label for lists, may be NULL. */
struct recorder *recorder_new(const char *state, const char *workspace, bool staged,
			      const char *command);
/*
 * Call before each change, and refuse the change if this fails. The first note of a path keeps what
 * is there, or for a staged set only its fingerprint, and notes the folder that holds it. A later
 * one costs a look-up in memory. A change that fails after its note does no harm.
 */
bool recorder_note(struct recorder *recorder, const char *path, enum change_act act);
/* Holds until the next such call. */
void recorder_set_progress(struct recorder *recorder, struct progress progress);
bool recorder_has(const struct recorder *recorder, const char *path);
/*
 * Says that another command changes a path too, and for CHANGE_MOVE all below it. If the path has
 * a note, undoing it is then a conflict.
 */
bool recorder_share(struct recorder *recorder, const char *path, enum change_act act);
/* Notes both ends of a rename, and every path that it makes below `to`. An exchange is two. */
bool recorder_note_rename(struct recorder *recorder, const char *from, const char *to);
/*
 * For a staged set: path is to become what dir holds under name, or with a dir of -1 to be absent.
 * Unless that is a folder, what the host has below path is to be absent too. A path that has no
 * note gets one now, and the last call for a path counts. A file is copied unless is_final says
 * that nothing will write it again.
 */
bool recorder_stage(struct recorder *recorder, const char *path, int dir, const char *name,
		    bool is_final);
/* Makes the set now, and gives its folder, in which names that start with "layer" are free. */
const char *recorder_folder(struct recorder *recorder);
/* For a staged set that stays open: what it would change, as staged so far. */
bool recorder_list(struct recorder *recorder, struct change_list *list);
/* Ends the set, and lists what changed. If nothing did, the set is removed. */
bool recorder_close(struct recorder *recorder, struct change_list *list);
/* The set itself, for an undo or apply to fill in. */
struct set *recorder_set(struct recorder *recorder);
/*
 * Searches the workspace for the other names of the noted files, if they have any. A write shows
 * under all of them, and a name that is restored becomes a link to one that stayed.
 */
bool recorder_note_other_names(struct recorder *recorder);
/* Accepts NULL. A set that was not closed is left as after a kill. */
void recorder_free(struct recorder *recorder);

/*
 * Removes the sets that are past the limits of age and size, until stop, which may be -1, becomes
 * readable. Quick if it was done lately. Call it after a run's result has been sent.
 */
void changes_sweep(const char *state, int stop);
