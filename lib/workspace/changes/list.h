/* What a change set shares with those who write it. */
#pragma once

#include "util/strv.h"

/* Below the folder for `state`. */
#define CHANGES_ROOT "changes"

enum {
	CHANGES_ID_BYTES = 12 + 1
};

/* What a set lists. All zeroes is an empty one. */
struct change_list {
	char id[CHANGES_ID_BYTES]; /* empty if nothing changed */
	/* Sorted. Each is an sbx_change_kind as a digit, and then the path as users see it. */
	struct strv changes;
};

/* Asked often during long work, which fails with ECANCELED if it says no. */
struct progress {
	bool (*goes_on)(void *context);
	void *context;
};
