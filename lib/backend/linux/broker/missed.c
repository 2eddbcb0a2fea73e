/* Answers that the caller misses: on older kernels a signal can end a call that was performed. */
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/sha256.h"

enum {
	KEPT_MS = 1000
};

/* No probe can tell this, and a wrong guess only costs time. */
static bool may_drop_answers(struct broker_state *state)
{
	struct utsname system;

	if (!state->has_checked_kernel && (state->has_checked_kernel = uname(&system) == 0))
		state->may_drop_answers = strverscmp(system.release, "6.18") < 0;
	return state->may_drop_answers || !state->has_checked_kernel;
}

/*
 * A caller sleeps through signals only once it has woken and seen that we have its call. If we
 * answer first, it drops the answer. Sending it a descriptor that it cannot take wakes it.
 */
void missed_wake(const struct notification *notif)
{
	struct seccomp_notif_addfd addfd = {.id = notif->request.id,
					    .flags = SECCOMP_ADDFD_FLAG_SETFD,
					    .srcfd = STDIN_FILENO, /* /dev/null */
					    .newfd = INT_MAX};

	notif_ioctl(notif, SECCOMP_IOCTL_NOTIF_ADDFD, &addfd);
}

void missed_prevent(const struct notification *notif, int answer)
{
	const enum action action = notif->call->action;

	if (answer == ANSWER_DONE && may_drop_answers(broker_state(notif->run)) &&
	    ((action >= DO_MKDIR && action <= DO_LINK) || action >= DO_CONNECT))
		missed_wake(notif);
}

static struct missed_answer *slot_of(const struct notification *notif)
{
	struct broker_state *state = broker_state(notif->run);

	return &state->missed[notif->request.pid % ARRAY_SIZE(state->missed)];
}

/* Before Linux 5.19 no caller sleeps through signals, so the answer is kept for its next try. */
void missed_track(const struct notification *notif, int answer)
{
	if (answer == ANSWER_DONE || notif->created)
		*slot_of(notif) = (struct missed_answer){
			notif->request.data,   notif->call,	     notif->request.pid,
			answer == ANSWER_DONE, notif->created,	     notif->path[0] != '\0',
			notif->value,	       clock_after(KEPT_MS), sha256_prefix(notif->path)};
}

bool missed_recall(struct notification *notif)
{
	struct missed_answer *slot = slot_of(notif);

	if (slot->pid != notif->request.pid ||
	    memcmp(&slot->data, &notif->request.data, sizeof(slot->data)) != 0)
		return false;
	slot->pid = 0;
	notif->call = slot->call;
	/* A program that was told EINTR may have gone on to another path in the same buffer. */
	if (clock_now() > slot->until ||
	    (slot->has_path && (notif_read_text(notif, notif_arg(notif, 'p'), notif->path) != 0 ||
				sha256_prefix(notif->path) != slot->path_digest)))
		return false;
	notif->value = slot->done ? slot->value : 0;
	notif->created = slot->created;
	return slot->done;
}
