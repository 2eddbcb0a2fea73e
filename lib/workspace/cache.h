/*
 * The caches of a workspace. They are a plain folder, which all its runs share:
 *
 *   STATE/caches/NAME/workspace      the label: holds the path; each run locks it and sets its time
 *   STATE/caches/NAME/files/         all that a command can reach, and so nothing here trusts it
 *   STATE/caches/NAME/files.mirrors  see mirror.h
 *
 * Runs that may not read all of the host's caches have files-HASH in place of files, since that may
 * hold copies of anything.
 */
#pragma once

#include <stdint.h>

#include "util/error.h"

#define CACHE_ROOT "caches"
#define CACHE_LABEL "workspace"
#define CACHE_FILES "files"

/*
 * The CACHE_FILES of a canonical workspace, into PATH_MAX bytes. closed is a hash of what
 * the run may not read of the host's caches, or 0. Sets errno.
 */
bool cache_locate(const char *state, const char *workspace, uint64_t closed, char *files);
/*
 * Makes what is missing of that path, and gives the locked CACHE_LABEL, or -1 with errno set. Sets
 * *is_new if the workspace had no caches. ELOOP if the path has come to lead through a link.
 */
int cache_open(const char *files, const char *workspace, bool *is_new);

/* The descriptors by which a run holds its caches. They mean nothing unless is_open is set. */
struct cache_hold {
	bool is_open;
	int lock, list, files;
	bool list_is_stuck; /* see mirror_lock() */
};

struct cache_entry {
	const char *workspace;
	const char *folder;
	int64_t bytes; /* on disk */
	int64_t used;  /* in seconds since 1970 */
};

/* The functions below take the path of the CACHE_ROOT, which may be missing, and set errno. */

/* Stops, and fails, if visit does. */
bool cache_list(const char *root, bool (*visit)(void *context, const struct cache_entry *entry),
		void *context);
/* Removes the caches of a canonical workspace, or with NULL all. EBUSY if a run is using some. */
bool cache_clean(const char *root, const char *workspace);
/* Whether some time has passed since a sweep was begun, or the last was cut short. */
bool cache_sweep_is_due(const char *root);
/* Removes the caches of workspaces that are gone or long unused, until stop becomes readable. */
void cache_sweep(const char *root, int stop);
