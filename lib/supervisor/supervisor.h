/* The supervisor: starts init, serves the run until its processes are gone, and reports on it. */
#pragma once

#include "supervisor/backend_ops.h"
#include "supervisor/live.h"
#include "supervisor/streams.h"

/* How long init or a monitor gets to end the command before it is killed itself. */
enum {
	INIT_GRACE_MS = 2000,
	MONITOR_GRACE_MS = 90000 /* longer than a monitor waits for its engine */
};

struct supervisor {
	struct run *run;
	struct polling polling;
	int signals, listener;
	int reserve[2]; /* descriptors, since it takes two to remove a mount point */
	int output_watch;
	bool is_waiting; /* the sandbox has been built ahead */
	bool forwarded_signal;
	bool init_exited;  /* by itself */
	bool cleared_away; /* by the watchdog, after a monitor that died */
	struct live live;
};

/* lifecycle.c */

/* Runs the first command, fills in its report, and writes the audit record. */
int supervise(struct supervisor *s, sbx_error **err);
/* Builds the sandbox for a resolved rule tree before that, with no command yet. */
bool supervise_ahead(struct supervisor *s);
/* Ends init and takes the sandbox down, if there is one. */
void lifecycle_end(struct supervisor *s);

/* resident.c */

/* Returns once the first command has come and can run here. Otherwise it declines, and exits. */
void resident_await(struct supervisor *s);

/* loop.c */

/* Waits for events once, and serves them. */
void loop_serve(struct supervisor *s);
void loop_serve_signals(struct supervisor *s);
/* Whether a task may be waiting for the supervisor, or for a reader of its output. */
bool loop_is_awaited(const struct supervisor *s);
/* Asks init whether its PID namespace has given out that id: 1, 0, or -1 with errno. */
int loop_ask_if_used(const struct run *run, pid_t pid);

/* watch.c */

/* Starts the command's clocks. */
void watch_begin(struct run *run, struct command *command);
void watch_poll(struct command *command, struct polling *polling);
void watch_serve(struct supervisor *s, struct command *command);
/* Takes the messages that the command's parent has sent. */
void watch_serve_channel(struct supervisor *s, struct command *command);
void watch_tell(struct command *command, const struct message *message);
/* Moves on towards ending the command, unless it has got that far already. */
void watch_advance(const struct run *run, struct command *command, enum stage stage,
		   sbx_outcome why);
/* Notes a signal that the host or its terminal has sent to the command. */
void watch_track_signal(const struct run *run, struct command *command, int number);
/* These end the watch. The first frees the error, and the second reports errno. */
void watch_fail(struct command *command, sbx_error *error);
void watch_lose(struct command *command);

/* conclude.c */

/* Completes the report once the watch is over. */
int conclude(const struct supervisor *s, struct command *command, sbx_error **err);
/* Puts the error, which may be NULL, in the report, and writes the audit record. */
void conclude_record(const struct run *run, struct command *command, const sbx_error *error);

/* init.c, start.c */

_Noreturn void init_main(struct run *run, int host_watch);
/* In the process that is to be the first command. */
_Noreturn void start_confined(struct run *run);
/* The part of that which follows the back end's `confine`. */
_Noreturn void start_command(struct run *run);
/* In a reaper's child, which has the limits already, and may share the reaper's memory. */
_Noreturn void start_in_reaper(const struct command *command, bool has_terminal);
