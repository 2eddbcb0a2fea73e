/* The supervisor: starts init, serves the run until its processes are gone, and reports on it. */
#pragma once

#include <signal.h>

#include "protocol/channel.h"
#include "supervisor/backend_ops.h"
#include "supervisor/events.h"
#include "supervisor/streams.h"

/* How long init or a monitor gets to end the command before it is killed itself. */
enum {
	INIT_GRACE_MS = 2000,
	MONITOR_GRACE_MS = 90000 /* longer than a monitor waits for its engine */
};

enum stage {
	STAGE_RUNNING,
	STAGE_TERMINATING,
	STAGE_KILLING,
	STAGE_ABANDONED
};

struct supervisor {
	struct run *run;

	/* The sandbox. */
	int signals, listener;
	int reserve[2]; /* descriptors, since it takes two to remove a mount point */
	bool is_prebuilt;
	bool lost_host, lost_zygote;
	bool init_exited;  /* by itself */
	bool cleared_away; /* by the watchdog, after a monitor that died */
	struct tree_usage usage;

	/* One command. */
	struct streams streams;
	struct event_reader reader;
	int output_watch;
	enum stage stage;
	int64_t deadline; /* for the next stage */
	bool released;	  /* it may start, so the host is listened to */
	bool started, over;
	bool exited;	    /* so what happens to other processes cannot change its ending */
	bool limit_was_hit; /* before it exited */
	bool forwarded_signal;
	sigset_t asked;	     /* the signals that the host or its terminal sent to it */
	sbx_outcome imposed; /* outranks the wait status, unless it is SBX_OUTCOME_EXITED */
	struct message failure, done;
};

/* lifecycle.c */

/* Runs the command, fills in the report, and writes the audit record. */
int supervise(struct supervisor *s, sbx_error **err);
/* Builds the sandbox for a resolved rule tree before that, with no command yet. */
bool supervise_ahead(struct supervisor *s);
/* Ends init and takes the sandbox down, if there is one. */
void lifecycle_end(struct supervisor *s);

/* loop.c */

/* Waits for events once, and serves them. */
void loop_serve(struct supervisor *s);
void loop_tell_init(struct supervisor *s, const struct message *message);
/* These end the loop. The first frees the error, and the second reports errno. */
void loop_fail(struct supervisor *s, sbx_error *error);
void loop_lose_sandbox(struct supervisor *s);
/* Asks init whether its PID namespace has given out that id: 1, 0, or -1 with errno. */
int loop_ask_if_used(const struct run *run, pid_t pid);

/* conclude.c */

/* Completes the report once the loop is over. */
int conclude(struct supervisor *s, sbx_error **err);

/* init.c, command.c */

_Noreturn void init_main(struct run *run, int host_watch);
_Noreturn void command_main(struct run *run);
/* The part of command_main() that follows the back end's `confine`. */
_Noreturn void command_start(struct run *run);
