/*
 * Undo and apply. Each brings paths to one of a set's two images, and first keeps what it replaces
 * as a new set. The caller holds store_lock() throughout.
 */
#pragma once

#include "workspace/changes/set.h"

/* A plan's entries have what a path holds now as `before`, and what it is to hold as `after`. */
struct restore {
	struct set *source;
	const char *state;
	bool force;
	struct entries plan;
	struct strv conflicts;
};

void restore_clear(struct restore *restore);
/*
 * Plans for the entries of the source that are chosen, and changes nothing. An entry of the plan is
 * chosen if it is a change, and otherwise only sets a folder's time. Sets errno.
 */
bool restore_plan(struct restore *restore);
/* Carries the plan out. made gets the new set's id, which is empty if nothing had to change. */
int restore_run(struct restore *restore, char *made, sbx_error **err);
/*
 * Finishes an undo or apply that was killed, or forgets it if it had changed nothing. made gets the
 * id of its set, if its source has the id that is given.
 */
int restore_finish(const char *home, const char *workspace, const char *source, char *made,
		   sbx_error **err);

/* Whether what dir holds under name, of which now is the image, equals an image of a set. */
bool restore_matches(const struct set *set, struct image *image, int dir, const char *name,
		     struct image *now);
/* Brings each chosen entry of made to its image after. Sets errno, and *failed to the path. */
bool restore_paths(struct set *made, const struct set *source, bool was_killed,
		   const char **failed);
