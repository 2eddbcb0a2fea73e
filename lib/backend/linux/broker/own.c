/* Remembering, in bounded memory, what the command has made among things shared with the host. */
#include <stdlib.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/watchdog.h"
#include "util/array.h"

enum {
	MOST_IDS = 1 << 20,
	MOST_HELD = 1 << 14
};

struct held_file {
	int fd;
	struct file_id id;
};

struct change {
	enum own_kind kind;
	bool adds;
	uint64_t id;
};

static int by_id(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

uint64_t *id_set_find(const struct id_set *set, uint64_t id)
{
	return set->count ? bsearch(&id, set->sorted, set->count, sizeof(id), by_id) : NULL;
}

/* The kernel's ids mostly rise, so few have to move. */
bool id_set_add(struct id_set *set, uint64_t id)
{
	uint64_t *at;

	if (id_set_find(set, id))
		return true;
	if (set->count == MOST_IDS || !(at = array_grow(set->sorted, set->count, sizeof(id))))
		return false;
	set->sorted = at;
	for (at += set->count++; at > set->sorted && at[-1] > id; at--)
		*at = at[-1];
	*at = id;
	return true;
}

bool own_has(const struct run *run, enum own_kind kind, uint64_t id)
{
	return id_set_find(&broker_state(run)->owned.ids[kind], id);
}

static void repeat_in_watchdog(struct run *run, const void *data)
{
	const struct change *change = data;

	if (change->adds)
		own_add(run, change->kind, change->id);
	else
		own_forget(run, change->kind, change->id);
}

bool own_add(const struct run *run, enum own_kind kind, uint64_t id)
{
	if (own_has(run, kind, id))
		return true;
	if (!id_set_add(&broker_state(run)->owned.ids[kind], id))
		return false;
	/* A socket ends with the last process that has it. */
	if (kind != OWN_SOCKET)
		watchdog_call(run, repeat_in_watchdog, &(struct change){kind, true, id},
			      sizeof(struct change));
	return true;
}

void own_forget(const struct run *run, enum own_kind kind, uint64_t id)
{
	struct id_set *set = &broker_state(run)->owned.ids[kind];
	uint64_t *at = id_set_find(set, id);

	if (!at)
		return;
	memmove(at, at + 1, (size_t)(set->sorted + --set->count - at) * sizeof(id));
	watchdog_call(run, repeat_in_watchdog, &(struct change){kind, false, id},
		      sizeof(struct change));
}

static bool is_linked(const struct held_file *file)
{
	struct stat st;

	return fstat(file->fd, &st) == 0 && st.st_nlink > 0;
}

bool own_hold(const struct run *run, int fd)
{
	struct owned *owned = &broker_state(run)->owned;
	struct held_file *grown;
	struct stat st;

	if (owned->held_count >= owned->prune_at || owned->held_count == MOST_HELD) {
		for (size_t i = owned->held_count; i-- > 0;)
			if (!is_linked(&owned->held[i]) && close(owned->held[i].fd) == 0)
				owned->held[i] = owned->held[--owned->held_count];
		owned->prune_at = 2 * owned->held_count;
	}
	if (owned->held_count == MOST_HELD || fstat(fd, &st) < 0 ||
	    !(grown = array_grow(owned->held, owned->held_count, sizeof(*grown)))) {
		fd_close(&fd);
		errno = ENOSPC;
		return false;
	}
	owned->held = grown;
	grown[owned->held_count++] = (struct held_file){fd, {st.st_dev, st.st_ino}};
	return true;
}

/* A pty's successor gets its inode number, even while the old pty is held. */
bool own_holds(const struct run *run, const struct stat *st)
{
	const struct owned *owned = &broker_state(run)->owned;

	for (size_t i = 0; i < owned->held_count; i++)
		if (is_file(owned->held[i].id, st) && is_linked(&owned->held[i]))
			return true;
	return false;
}
