/* Following a path as the kernel would, even if its end does not exist yet. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "util/strv.h"

struct resolve_options {
	bool keep_last_link;
	struct strv *links; /* if set, gets the canonical place of each link that is followed */
	bool list_left;	    /* links also gets each folder that is left by ".." */
	/* If set, looks in place of lstat(), and for a link fills PATH_MAX bytes of target. */
	int (*look)(void *context, const char *path, struct stat *st, char *target);
	void *context;
};

struct resolved {
	char path[PATH_MAX]; /* canonical as far as it exists, and tidied as text after that */
	size_t known;	     /* the length of the part that exists */
	int missing;	     /* how many components follow that part */
	int error;	     /* why the first missing component could not be seen, or 0 */
	bool detour;	     /* ".." left something missing, which the kernel would refuse */
	struct stat st;	     /* of the part that exists */
};

/* The default for `look`, but from a folder's descriptor. Returns 0 or an errno value. */
int resolve_look_at(int dir, const char *path, struct stat *st, char *target);
/* A `look` with which a path is tidied as text. */
int resolve_look_at_nothing(void *context, const char *path, struct stat *st, char *target);
/* base is canonical, and options may be NULL. Returns 0, ELOOP, ENAMETOOLONG or ENOMEM. */
int resolve(const char *base, const char *path, const struct resolve_options *options,
	    struct resolved *out);
