/* On older kernels a signal can take the caller away after the broker has acted. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"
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
void missed_wake(const struct notification *notif)
{
	struct seccomp_notif_addfd offer = {.id = notif->request.id,
					    .flags = SECCOMP_ADDFD_FLAG_SETFD,
					    .srcfd = STDIN_FILENO, /* /dev/null */
					    .newfd = INT_MAX};

	notif_ioctl(notif, SECCOMP_IOCTL_NOTIF_ADDFD, &offer);
}

void missed_prevent(const struct notification *notif, int answer)
{
	const enum action action = notif->call->action;

	if (answer == ANSWER_DONE && may_drop_answers() &&
	    ((action >= DO_MKDIR && action <= DO_LINK) || action >= DO_CONNECT))
		missed_wake(notif);
}

/* Before Linux 5.19 it never sleeps through them, so we keep the answer for when it calls again. */
void missed_track(const struct notification *notif, int answer)
{
	struct missed *slot = &slots[notif->request.pid % SLOTS];

	if (answer != ANSWER_DONE && !notif->created)
		return;
	*slot = (struct missed){
		notif->request.data, notif->call,  notif->request.pid,	 answer == ANSWER_DONE,
		notif->created,	     notif->value, clock_after(KEPT_MS), ""};
	memcpy(slot->path, notif->path, strnlen(notif->path, PATH_MAX - 1));
}

bool missed_recall(struct notification *notif)
{
	struct missed *slot = &slots[notif->request.pid % SLOTS];

	if (slot->pid != notif->request.pid ||
	    memcmp(&slot->data, &notif->request.data, sizeof(slot->data)) != 0)
		return false;
	slot->pid = 0;
	notif->call = slot->call;
	/* A program that was told EINTR may have gone on to another path in the same buffer. */
	if (clock_now() > slot->until ||
	    (slot->path[0] && (notif_read_text(notif, notif_arg(notif, 'p'), notif->path) != 0 ||
			       strcmp(notif->path, slot->path) != 0)))
		return false;
	notif->value = slot->done ? slot->value : 0;
	notif->created = slot->created;
	return slot->done;
}
