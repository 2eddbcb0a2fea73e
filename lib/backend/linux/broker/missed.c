/* On older kernels a signal can take the caller away after the broker has acted. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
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

/* Nothing can be tried to tell, and a wrong guess only costs time. */
static bool may_drop_answers(void)
{
	static int drops = -1;
	struct utsname system;
	char *minor;

	if (drops < 0 && uname(&system) == 0) {
		long major = strtol(system.release, &minor, 10);

		drops = major < 6 ||
			(major == 6 && strtol(minor + (*minor != '\0'), NULL, 10) < 18);
	}
	return drops;
}

/*
 * A caller sleeps through signals only once it has woken and seen that we have its call. If we
 * answer first, it drops the answer. Offering it a descriptor that it cannot take wakes it.
 */
void missed_prevent(const struct trap *trap, int answer)
{
	const enum action action = trap->call->action;
	struct seccomp_notif_addfd offer = {.id = trap->request.id,
					    .flags = SECCOMP_ADDFD_FLAG_SETFD,
					    .srcfd = STDIN_FILENO, /* /dev/null */
					    .newfd = INT_MAX};

	if (answer == ANSWER_DONE && may_drop_answers() &&
	    ((action >= DO_MKDIR && action <= DO_LINK) || action >= DO_CONNECT))
		ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &offer);
}

/* Before Linux 5.19 it never sleeps through them, so we keep the answer for when it calls again. */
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
