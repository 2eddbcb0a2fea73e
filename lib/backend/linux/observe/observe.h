/*
 * The observer works out what a call is about to try, and logs it if the sandbox will deny it. What
 * it reads may be stale at once, so it decides nothing.
 */
#pragma once

#include "backend/linux/notification.h"
#include "events/address.h"

enum {
	OBSERVER_PORTS = 64,
	OBSERVER_WRITERS = 16,
	OBSERVER_LINE_BYTES = 4096
};

struct observer {
	/* Calls come in runs, so these are kept for the last caller. */
	pid_t folder_of, leader_of;
	int folder; /* its folder in /proc, or -1 */
	pid_t leader;

	struct timespec first_bound; /* a socket file that is older must be the host's */
	struct strv own_names;	     /* of the command's abstract sockets */
	struct unserved {
		struct endpoint endpoint; /* at which the host had no server */
		int64_t until;
	} unserved[OBSERVER_PORTS];

	/* Many programs write one message to standard error in several calls. */
	struct partial_line {
		pid_t writer;
		size_t length;
		char text[2 * OBSERVER_LINE_BYTES + 1];
	} lines[OBSERVER_WRITERS];
};

/* Follows a path as the caller would with no sandbox, from dir or else its current folder. */
bool notif_resolve(const struct notification *notif, int dir, const char *path, bool follow,
		   struct resolved *place);
/* The same for the call's first or second path. */
bool notif_path(const struct notification *notif, bool second, bool follow, struct resolved *place);
/* A shortcut for most calls: the first path is allowed as it is spelled, and holds no link. */
bool notif_is_plainly_allowed(const struct notification *notif, enum act act);
/* Names the caller's program. False if the caller has gone. */
bool notif_attempt(struct notification *notif, struct attempt *attempt);

void observe_file(struct notification *notif);
void observe_socket(struct notification *notif);
void observe_complaint(struct notification *notif);
/* Logs an access to a place that was followed to its end, if it is a denial. */
void observe_place(struct notification *notif, enum act act, const struct resolved *place);
/* The same for a canonical path that the broker has refused, which saves following it again. */
void observe_refusal(struct notification *notif, enum act act, const char *path);
