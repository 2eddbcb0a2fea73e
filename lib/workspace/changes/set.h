/* A change set in memory, and its journal: see sbx-changes(7). Failures set errno. */
#pragma once

#include "util/buf.h"
#include "workspace/changes/image.h"
#include "workspace/changes/list.h"

#define SET_JOURNAL "journal"
#define SET_DATA "data"
#define SET_DROPPED ".dropped" /* ends the name of a set that is being removed */

enum {
	SET_FORMAT = 1
};

/* What made a set. */
enum set_origin {
	SET_RECORD,
	SET_STAGE,
	SET_UNDO,
	SET_APPLY
};

/* As the journal spells them, then NULL. */
extern const char *const set_origin_names[];

struct entry {
	char *path; /* absolute */
	struct image before, after;
	bool is_same;	/* a file whose bytes, mode and time ended as they began */
	bool is_spent;	/* undone, or in a staged set applied */
	bool is_shared; /* another command changed it too, so undoing it is a conflict */

	/* Not in the journal. */
	bool is_linked; /* the kept file may still be the one at the path */
	bool is_left;	/* the host has changed it, so the set leaves it out */
	bool has_other_names;
	bool is_chosen;
};

/* Entries by path. All zeroes is an empty one. An entry never moves. */
struct entries {
	struct entry **items;
	size_t count;
	struct entry **slots;
	size_t slot_count;
};

struct entry *entries_find(const struct entries *entries, const char *path);
/* The entry of the folder that holds path, or NULL. */
struct entry *entries_parent(const struct entries *entries, const char *path);
/* Finds or adds. */
struct entry *entries_get(struct entries *entries, const char *path);
/* So that all below a folder follows it directly. */
void entries_sort(struct entries *entries);
void entries_clear(struct entries *entries);
/* Whether users are told of it. A folder's time alone is no change. */
bool entry_is_change(const struct entry *entry);
sbx_change_kind entry_kind(const struct entry *entry);

struct set {
	char id[CHANGES_ID_BYTES];
	char source[CHANGES_ID_BYTES]; /* the set that was undone or applied, or empty */
	char *folder, *workspace, *command;
	enum set_origin origin;
	int64_t created; /* in nanoseconds since 1970 */
	struct entries entries;
	bool is_ready; /* an undo or apply has kept all that it will replace */
	bool is_ended, was_interrupted;
	bool is_locked; /* by us; if not, and it has not ended, a run is writing it */

	int journal, data;
	off_t length; /* of the journal's whole lines */
	uint64_t last_data;
	struct buf pending;
	struct progress progress;
};

#define SET_EMPTY ((struct set){.journal = -1, .data = -1})
void set_clear(struct set *set);
#define AUTO_SET CLEANUP(set_clear) struct set

/* The folder of a workspace's sets, into PATH_MAX bytes. */
bool set_locate(const char *state, const char *workspace, char *home);
bool set_is_id(const char *text);
/* Gives a locked set a folder in home. Fill in its workspace, command, origin and source first. */
bool set_create(struct set *set, const char *home);
/*
 * Reads a journal, and locks it unless another process has. Fails with EPROTONOSUPPORT if the
 * format is a later one, and with EBADMSG if it is damaged. An outline has no entries and no lock.
 */
bool set_load(struct set *set, const char *home, const char *id, const char *workspace);
bool set_load_outline(struct set *set, const char *home, const char *id);
/* Takes a set's name away, so that no one finds half of it, and then removes it. */
bool set_remove(const char *folder, int stop);

/* These add a line to what set_flush() will append. */
void set_put_image(struct set *set, const struct entry *entry, const struct image *image);
void set_put_flag(struct set *set, const char *word, const struct entry *entry);
/* Appends all of it or none. */
bool set_flush(struct set *set);

/* The path as users see it. */
const char *set_show(const struct set *set, const char *path);
/* Sorts the entries too. */
bool set_list(struct set *set, struct change_list *list);

struct data_name {
	char text[24];
};

struct data_name set_data_name(uint64_t number);
int set_open_data(const struct set *set, const struct image *image);
/* Keeps the bytes of the file that the image is of. Sets *may_link to whether it was by a link. */
bool set_keep(struct set *set, int dir, const char *name, struct image *image, bool *may_link);
/* Replaces what was kept by a link with a copy, if the file still has its other name. */
bool set_unshare(struct set *set, struct entry *entry);
/* Takes the image after of each entry of a locked set, and ends it, or removes it if it is empty.
 */
bool set_end(struct set *set, bool was_interrupted, struct change_list *list);
