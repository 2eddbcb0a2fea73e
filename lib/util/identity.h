/* Telling a file from a later one that gets its name, or even its inode number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

struct identity {
	uint64_t inode;
	uint64_t birth; /* in nanoseconds, or 0 where the file system does not say */
};

/* A time that is centuries away wraps round, and still differs from its neighbours. */
static inline uint64_t in_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Follows no link at the end of the path. Sets errno. */
bool identity_of(const char *path, struct identity *identity);
/* Looks the path up from a folder's descriptor. */
bool identity_at(int dir, const char *path, struct identity *identity);
