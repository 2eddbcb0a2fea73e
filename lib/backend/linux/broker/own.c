/* Remembering what the command has made, in bounded memory. */
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/watchdog.h"
#include "util/fd.h"

enum {
	MOST_ITEMS = 1 << 20,
	MOST_HELD = 1 << 14
};

struct item {
	enum own_kind kind;
	uint64_t id;
};

static void *items;
static size_t item_count;
static void (*visitor)(const struct run *run, enum own_kind kind, uint64_t id);
static const struct run *visited;

static struct held {
	int fd;
	dev_t device;
	ino_t inode;
} held[MOST_HELD];
static size_t held_count;

static int by_id(const void *a, const void *b)
{
	const struct item *x = a, *y = b;

	return x->kind != y->kind ? (int)x->kind - (int)y->kind : (x->id > y->id) - (x->id < y->id);
}

bool own_has(enum own_kind kind, uint64_t id)
{
	return tfind(&(struct item){kind, id}, &items, by_id);
}

static void add_item(struct run *run, const void *data)
{
	const struct item *item = data;

	own_add(run, item->kind, item->id);
}

static void forget_item(struct run *run, const void *data)
{
	const struct item *item = data;

	own_forget(run, item->kind, item->id);
}

bool own_add(const struct run *run, enum own_kind kind, uint64_t id)
{
	struct item *item;

	if (own_has(kind, id))
		return true;
	item = item_count < MOST_ITEMS ? malloc(sizeof(*item)) : NULL;
	if (item)
		*item = (struct item){kind, id};
	if (!item || !tsearch(item, &items, by_id)) {
		free(item);
		return false;
	}
	item_count++;
	/* A socket ends with the last process that has it. */
	if (kind != OWN_SOCKET)
		watchdog_call(run, add_item, item, sizeof(*item));
	return true;
}

void own_forget(const struct run *run, enum own_kind kind, uint64_t id)
{
	struct item **node = tfind(&(struct item){kind, id}, &items, by_id);
	struct item *item = node ? *node : NULL;

	if (item && tdelete(item, &items, by_id)) {
		item_count--;
		watchdog_call(run, forget_item, item, sizeof(*item));
	}
	free(item);
}

static void visit_node(const void *node, VISIT order, int depth)
{
	const struct item *item = *(const struct item *const *)node;

	(void)depth;
	if (order == postorder || order == leaf)
		visitor(visited, item->kind, item->id);
}

void own_each(const struct run *run,
	      void (*visit)(const struct run *run, enum own_kind kind, uint64_t id))
{
	visited = run;
	visitor = visit;
	twalk(items, visit_node);
}

static bool is_linked(const struct held *one)
{
	struct stat st;

	return fstat(one->fd, &st) == 0 && st.st_nlink > 0;
}

bool own_hold(int fd)
{
	static size_t prune_at;
	struct stat st;

	if (held_count >= prune_at || held_count == MOST_HELD) {
		for (size_t i = held_count; i-- > 0;)
			if (!is_linked(&held[i]) && close(held[i].fd) == 0)
				held[i] = held[--held_count];
		prune_at = 2 * held_count;
	}
	if (held_count == MOST_HELD || fstat(fd, &st) < 0) {
		fd_close(&fd);
		errno = ENOSPC;
		return false;
	}
	held[held_count++] = (struct held){fd, st.st_dev, st.st_ino};
	return true;
}

/* A pty's successor gets its inode number, even while the old one is held. */
bool own_holds(const struct stat *st)
{
	for (const struct held *one = held; one < held + held_count; one++)
		if (one->device == st->st_dev && one->inode == st->st_ino && is_linked(one))
			return true;
	return false;
}
