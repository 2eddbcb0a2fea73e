/*
 * Before Linux 5.19 a signal can take the caller away after the broker has acted. When it makes the
 * call again, it gets the answer that it missed, and nothing is done twice.
 */
#include <string.h>

#include "helper/linux/broker/broker.h"
#include "util/clock.h"

enum {
	SLOTS = 16,
	KEPT_MS = 1000
};

static struct missed {
	struct seccomp_data data;
	const struct call *call;
	uint32_t pid;
	bool done, created;
	int64_t value, until;
	char path[PATH_MAX];
} slots[SLOTS];

void missed_note(const struct trap *trap, int answer)
{
	struct missed *slot = &slots[trap->request.pid % SLOTS];

	if (answer != ANSWER_DONE && !trap->created)
		return;
	*slot = (struct missed){
		trap->request.data, trap->call,	 trap->request.pid,    answer == ANSWER_DONE,
		trap->created,	    trap->value, clock_after(KEPT_MS), ""};
	memcpy(slot->path, trap->path, strnlen(trap->path, PATH_MAX - 1));
}

bool missed_recall(struct trap *trap)
{
	struct missed *slot = &slots[trap->request.pid % SLOTS];

	if (slot->pid != trap->request.pid ||
	    memcmp(&slot->data, &trap->request.data, sizeof(slot->data)) != 0)
		return false;
	slot->pid = 0;
	trap->call = slot->call;
	/* A program that was told EINTR may have gone on to another path in the same buffer. */
	if (clock_now() > slot->until ||
	    (slot->path[0] && (trap_read_text(trap, trap_arg(trap, 'p'), trap->path) != 0 ||
			       strcmp(trap->path, slot->path) != 0)))
		return false;
	trap->value = slot->done ? slot->value : 0;
	trap->created = slot->created;
	return slot->done;
}
