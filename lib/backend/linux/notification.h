/* A system call that waits for the supervisor's answer. */
#ifndef BACKEND_LINUX_NOTIFICATION_H
#define BACKEND_LINUX_NOTIFICATION_H

#include <linux/seccomp.h>

#include "backend/linux/seccomp/calls.h"
#include "supervisor/run.h"
#include "util/resolve.h"

enum {
	NOTIF_MOST_CLAIMED = 2, /* an exchange fills two names */
	NOTIF_MOST_HELD = 280	/* a message carries up to 253 descriptors */
};

struct notification {
	struct run *run; /* NULL if the tracer only uses this to read a task's memory */
	unsigned int conditions;
	int listener;
	int root;   /* the sandbox's "/" */
	int memory; /* the caller's, if it has been opened */
	struct seccomp_notif request;
	const struct call *call;
	int64_t value;	/* the result that goes with ANSWER_DONE */
	bool cleared;	/* the broker has found it allowed, so there is no denial to look for */
	bool created;	/* its file has been made */
	bool deferring; /* the caller has a signal waiting, and its call must not block */
	bool is_alone;	/* the caller has made files before, and has no other threads */
	bool holds_sockets;
	bool has_time64;     /* a call of 32-bit x86 with 64-bit seconds */
	char path[PATH_MAX]; /* the first, as the broker read it */
	char program[32];
	size_t claimed_count;
	char *claimed[NOTIF_MOST_CLAIMED]; /* see tmp_expect() */
	size_t held_count;
	int held[NOTIF_MOST_HELD + 1];
};

/* An answer is one of these, or an errno value. */
enum {
	ANSWER_DONE = 0,
	ANSWER_CONTINUE = -1,
	ANSWER_GIVEN = -2 /* or will be, by another process */
};

/* The kernel's own errors, which are only for a caller that has a signal or a stop pending. */
enum {
	RESTART_UNLESS_HANDLED = 512, /* ERESTARTSYS: EINTR after a handler without SA_RESTART */
	RESTART_ALWAYS = 513	      /* ERESTARTNOINTR */
};

/* listener.c */

bool listener_is_notified(const struct seccomp_data *data);
/* Gives a call that answer, or for ANSWER_CONTINUE ours. False if the caller no longer waits. */
bool listener_resume(struct notification *notif, int answer);

/* trap.c */

/* Keeps a descriptor until the answer, and gives it back. Accepts -1. */
int notif_hold(struct notification *notif, int fd);
/* False if the caller no longer waits. */
bool notif_answer(struct notification *notif, int answer);

bool notif_has_arg(const struct notification *notif, char letter);
/* 0 if the call has no such argument. */
uint64_t notif_arg(const struct notification *notif, char letter);
/* The descriptor that the first or second path starts from. */
int notif_folder(const struct notification *notif, bool second);
bool notif_read(const struct notification *notif, uint64_t address, void *bytes, size_t length);
/* Into PATH_MAX bytes. Gives 0 or an errno value. */
int notif_read_text(const struct notification *notif, uint64_t address, char *text);
/* Whether the call still waits, so that its pid was the caller's all along. */
bool notif_is_live(const struct notification *notif);

/* observe_path.c: what these say may be stale at once, so it decides nothing. */

/* Follows a path as the caller would with no sandbox, from dir or else its current directory. */
bool notif_resolve(const struct notification *notif, int dir, const char *path, bool follow,
		   struct resolved *place);
/* The same for the call's first or second path. */
bool notif_path(const struct notification *notif, bool second, bool follow, struct resolved *place);
/* A shortcut for most calls: the first path is allowed as it is spelled, and holds no link. */
bool notif_is_plainly_allowed(const struct notification *notif, enum act act);
/* Names the caller's program. False if it has gone. */
bool notif_attempt(struct notification *notif, struct attempt *attempt);

/* mend.c */
int emulate_call(struct notification *notif);

/* observe_complaint.c, observe_file.c, observe_socket.c */
void observe_complaint(struct notification *notif);
void observe_file(struct notification *notif);
/* Logs an access to a place that was followed to its end, if it is a denial. */
void observe_place(struct notification *notif, enum act act, const struct resolved *place);
/* The same for a canonical path that the broker has refused, which spares following it again. */
void observe_refusal(struct notification *notif, enum act act, const char *path);
void observe_socket(struct notification *notif);

#endif
