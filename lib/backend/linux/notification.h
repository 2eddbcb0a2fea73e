/* A system call that waits for the supervisor's answer. */
#pragma once

#include <linux/seccomp.h>

#include "backend/linux/seccomp/calls.h"
#include "supervisor/run.h"
#include "util/resolve.h"

enum {
	NOTIF_MOST_HELD = 280 /* a message carries up to 253 descriptors */
};

struct notification {
	struct run *run; /* NULL if the tracer only uses this to read a task's memory */
	unsigned int conditions;
	int listener;
	int root;   /* the sandbox's "/" */
	int memory; /* the caller's, if it has been opened */
	struct seccomp_notif request;
	const struct call *call;
	int64_t value;	 /* the result that goes with ANSWER_DONE */
	bool cleared;	 /* the broker has found it allowed, so there is no denial to look for */
	bool permitted;	 /* so it stays cleared although the kernel is to make the call */
	bool created;	 /* the call's file has been made */
	bool deferring;	 /* the caller has a signal waiting, and its call must not block */
	bool is_alone;	 /* the caller has made files before, and has no other threads */
	bool has_time64; /* a call of 32-bit x86 with 64-bit seconds */
	/* For broker/ask.c. */
	bool is_refusable; /* a refusal would be the broker's, and not the kernel's */
	bool strayed;	   /* a path leads elsewhere than when the host was asked */
	struct question_wait wait;
	const struct waiting_call *resumed; /* set while the call is made under an answer's grant */
	char path[PATH_MAX];		    /* the first, as the broker read it */
	char program[32];
	/* Called in place of close(), if a held socket may linger. */
	void (*close_held)(const struct run *run, int fd);
	size_t held_count;
	int held[NOTIF_MOST_HELD + 1];
};

/* An answer is one of these, or an errno value. */
enum {
	ANSWER_DONE = 0,
	ANSWER_CONTINUE = -1,
	ANSWER_GIVEN = -2, /* or will be, by another process */
	/* The kernel's own errors, only for a caller that has a signal or a stop pending. */
	RESTART_UNLESS_HANDLED = 512, /* ERESTARTSYS: EINTR after a handler without SA_RESTART */
	RESTART_ALWAYS = 513	      /* ERESTARTNOINTR */
};

/* Keeps a descriptor until the answer, and gives it back. Accepts -1. */
int notif_hold(struct notification *notif, int fd);
/* False if the caller no longer waits. */
bool notif_answer(struct notification *notif, int answer);
/* Whether the call still waits, so that its pid was the caller's all along. */
bool notif_is_live(const struct notification *notif);
/* An ioctl() on the listener, or its equivalent if an outer supervisor is the listener. */
int notif_ioctl(const struct notification *notif, unsigned long request, void *argument);

bool notif_has_arg(const struct notification *notif, char letter);
/* 0 if the call has no such argument. */
uint64_t notif_arg(const struct notification *notif, char letter);
/* The descriptor that the first or second path starts from. */
int notif_folder(const struct notification *notif, bool second);
bool notif_read(const struct notification *notif, uint64_t address, void *bytes, size_t length);
/* Into PATH_MAX bytes. Gives 0 or an errno value. */
int notif_read_text(const struct notification *notif, uint64_t address, char *text);

/* emulate.c */

int emulate_call(struct notification *notif);

/* listener.c */

bool listener_is_notified(const struct run *run, const struct seccomp_data *data);
/* Gives a call that answer, or for ANSWER_CONTINUE ours. False if the caller no longer waits. */
bool listener_resume(struct notification *notif, int answer);
