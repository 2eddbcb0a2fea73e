/* Telling a file from a later one that gets its name, or even its inode number. */
#ifndef UTIL_IDENTITY_H
#define UTIL_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>

struct identity {
	uint64_t inode;
	uint64_t birth; /* in nanoseconds, or 0 where the file system does not say */
};

/* Follows no link at the end of the path. Sets errno. */
bool identity_of(const char *path, struct identity *identity);
/* Looks the path up from a folder's descriptor. */
bool identity_at(int dir, const char *path, struct identity *identity);

#endif
