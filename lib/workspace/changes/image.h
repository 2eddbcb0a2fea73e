/* What a path holds at one moment, and reaching it without following a link. Failures set errno. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

#include "util/identity.h"
#include "util/strv.h"
#include "workspace/changes/list.h"

/* The letters are the journal's. */
enum image_type {
	IMAGE_UNKNOWN = 0,
	IMAGE_ABSENT = '-',
	IMAGE_FILE = 'f',
	IMAGE_LINK = 'l',
	IMAGE_FOLDER = 'd',
	IMAGE_FIFO = 'p',
	IMAGE_OTHER = 'o' /* a socket or a device, which is never made */
};

struct image {
	enum image_type type;
	mode_t mode;
	uid_t uid;
	gid_t gid;
	struct timespec mtime;
	uint64_t size;
	uint64_t digest; /* of a file's bytes, or 0 if it has not been taken */
	uint64_t data;	 /* names the file in which a set keeps those bytes, or is 0 */
	char *target;	 /* of a link */
};

/* Here and below, progress may be NULL. */
bool progress_goes_on(const struct progress *progress);

void image_clear(struct image *image);
#define AUTO_IMAGE CLEANUP(image_clear) struct image
bool image_copy(struct image *to, const struct image *from);
/* Leaves the digest out. A dir of -1 holds nothing. */
bool image_look(int dir, const char *name, struct image *image, struct stat *st);
/* Takes the digest of a file that has none yet. */
bool image_digest(int dir, const char *name, struct image *image, const struct progress *progress);
/* Compares all but a file's bytes, the owner and the time. */
bool image_same_shape(const struct image *a, const struct image *b);
bool image_same_time(const struct image *a, const struct image *b);

/* Opens a regular file for reading, even if its owner has taken that right away. */
int content_open(int dir, const char *name);
/* Into an empty file: by reflink if possible, and otherwise with its holes. */
bool content_copy(int from, int to, const struct progress *progress);
/* False if that cannot be told. */
bool content_equal(int a, int b, const struct progress *progress);
/* Whether the file is open nowhere else. False if that cannot be told. */
bool content_is_idle(int fd);

/*
 * An open folder. While it is open its owner has the rights that were asked for, whatever mode a
 * command has left it with.
 */
struct cursor {
	int fd;
	mode_t rights;
	int root; /* a folder that stands for "/", or 0 */
	bool is_lifted;
	mode_t mode; /* to go back to */
	char path[PATH_MAX];
};

#define CURSOR_READ (S_IRUSR | S_IXUSR)
#define AUTO_CURSOR(name, wanted)                                                                  \
	CLEANUP(cursor_leave) struct cursor name = {-1, .rights = (wanted)}

/* Leaves fd at -1, and succeeds, if no folder is there or a link is on the way. */
bool cursor_enter(struct cursor *cursor, const char *folder);
/* Enters the folder that holds path. */
bool cursor_reach(struct cursor *cursor, const char *path);
void cursor_leave(struct cursor *cursor);
/* image_look() at a whole path. st may be NULL. */
bool cursor_look(struct cursor *cursor, const char *path, struct image *image, struct stat *st);
/* Appends the paths of all that lies below a folder, each after its own folder. */
bool cursor_list_below(struct cursor *cursor, const char *folder, struct strv *paths);
