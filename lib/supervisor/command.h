/*
 * One command of a sandbox, as the supervisor watches it. The process that starts the command has
 * a copy, and uses the first two parts.
 */
#pragma once

#include <signal.h>
#include <sys/stat.h>

#include "events/log.h"
#include "protocol/channel.h"
#include "protocol/passed.h"
#include "protocol/wire.h"
#include "supervisor/platform.h"
#include "supervisor/relay.h"

enum {
	STANDARD_STREAMS = 3
};

enum stage {
	STAGE_RUNNING,
	STAGE_TERMINATING,
	STAGE_KILLING,
	STAGE_ABANDONED
};

struct streams {
	int fds[STANDARD_STREAMS]; /* our ends of those that we feed or collect, or -1 */
	int master;		   /* of the command's own terminal, or -1 */
	int slave; /* held, so that the terminal stays up while the command has it closed */
	size_t limit, fed;
	size_t wrap[2]; /* where the oldest byte of a full tail lies */
	int64_t printed[2];
	struct relay relays[2], input_relay;
	short ready[STANDARD_STREAMS];
};

/* Each descriptor may be -1. */
struct command {
	/* What the host has asked for. */
	struct command_plan plan;
	int standard[STANDARD_STREAMS]; /* the command's ends */
	struct passed passed[MOST_PASSED];
	int passed_count;
	struct buf input;
	struct {
		bool input;
		int descriptors;
	} awaited;    /* what has yet to come of a request */
	int terminal; /* the host's, if the command is part of the host's job on it */
	/* The standard streams, and then the passed descriptors. */
	struct stat given[STANDARD_STREAMS + MOST_PASSED];
	int given_flags[STANDARD_STREAMS + MOST_PASSED];

	/* The command's parent: init, a monitor, or in a live sandbox a reaper. */
	int channel;  /* this process's end of the one between supervisor and parent */
	int request;  /* brings the command plan to a process that started without one */
	pid_t reaper; /* as the sandbox numbers it */

	/* What the host is told. */
	int control;	    /* -1 if the host started the helper from an exported ExecEnv */
	int event_requests; /* the socket on which the host asks for events */
	int log;	    /* the audit log; see audit_append_once() */
	struct report report;
	struct denial_log denials;
	struct recorder *recorder; /* see changes.h */
	size_t unkept_count;
	bool wants_events, awaits_event;
	struct outgoing unsent; /* a live sandbox cannot wait for one host to take its report */

	/* How far the command has got. */
	struct streams streams;
	enum stage stage;
	int64_t began;
	int64_t deadline;  /* for the next stage */
	int64_t time_left; /* of its timeout, while it waits for an answer; or 0 */
	bool was_ignored;  /* one of its questions has gone unanswered */
	bool released;	   /* it may start, so the host is listened to */
	bool was_told;	   /* its parent has been sent a message */
	bool started, over, concluded, lost_host;
	bool exited;	     /* so what happens to other processes cannot change its ending */
	bool had_company;    /* in a live sandbox, so a limit may have been hit by others */
	bool limit_was_hit;  /* before it exited */
	sigset_t asked;	     /* the signals that the host or its terminal sent to it */
	sbx_outcome imposed; /* outranks the wait status, unless it is SBX_OUTCOME_EXITED */
	struct message failure, done;
	struct tree_usage usage;
	struct {
		short channel, control, event_requests;
	} ready; /* see polling.h */

	int64_t serial;	      /* 0 for the first */
	struct command *next; /* in a live sandbox */
};
