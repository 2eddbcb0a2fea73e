/*
 * A live sandbox is a run whose first command is the spawner, which is confined like any command.
 * For each further command the spawner forks a reaper, or the supervisor takes an idle one. The
 * reaper starts the command and adopts its orphans, so it can end those processes and no others.
 *
 *   supervisor ── init ── spawner ─┬─ reaper ── command ── ...
 *                                  └─ reaper ── what an earlier command left running
 *
 * So all commands have one Landlock domain and one filter, and can signal and inspect each other.
 * They can do that to the spawner and the reapers too, which therefore hold nothing that a command
 * may not, and are not believed about anything but their own commands.
 */
#pragma once

#include <signal.h>

#include "protocol/status.h"
#include "protocol/wire.h"
#include "supervisor/run.h"

struct supervisor;

enum {
	SPAWNER_FD = 3, /* the spawner's socket, which it gets as a passed descriptor */
	MOST_IDLE_REAPERS = 4,
	/* How long a peer that has let its socket fill up may keep the supervisor waiting. */
	LIVE_PATIENCE_MS = 5000,
	/* A supervisor that is this late for a host or a deadline has been blocked by a command. */
	LIVE_BLOCKED_MS = 10000,
	/* The supervisor catches this anyway, and a live sandbox has no other use for it. */
	LIVE_REMOVAL_SIGNAL = SIGWINCH
};

struct live {
	/* clients.c */
	struct live_client {
		int socket;
		struct incoming incoming;
		struct command *command; /* whose request has yet to arrive whole */
		struct outgoing unsent;
		bool owns;	 /* the sandbox ends when this one hangs up */
		bool awaits_end; /* it has sent FRAME_STOP */
		short ready;
	} * clients;
	size_t client_count;
	int address; /* the listening socket, or -1 */
	short address_ready;
	int removals;	       /* see platform_watch_removals() */
	int host_watch;	       /* init's; see backend_ops.watch_host */
	struct stat path_file; /* of that socket */
	int64_t confinement;   /* of the host; see platform_confinement() */
	struct sandbox_status status;

	/* commands.c */
	struct reaper {
		int channel, request;
		pid_t id;
	} idle[MOST_IDLE_REAPERS];
	size_t idle_count;
	int64_t last_serial;
	int64_t idle_due;
	int64_t init_due;      /* the deadline that init has been told of */
	struct message ending; /* why init has killed everything, if it has */
	bool stopping;
};

/* commands.c */

void live_poll(struct supervisor *s, struct polling *polling);
void live_serve(struct supervisor *s);
/* Takes a command whose request has been read, or has failed with that error, which it frees. */
void live_add(struct supervisor *s, struct command *command, sbx_error *error);
/* Sends SIGTERM to every process, and SIGKILL after limits.kill_delay. */
void live_stop(struct supervisor *s);
/* Once the sandbox is gone: gives each command its result, and tells the clients. */
void live_end(struct supervisor *s);

/* background.c */

/* Gives a running command the events of processes whose own command has ended. */
void background_pass_events(struct run *run, struct command *command);
/* Audits their denials, and turns those into warnings of that command, which may be NULL. */
void background_report(struct run *run, struct command *command);

/* clients.c */

/* Before the supervisor confines itself. */
int clients_begin(struct supervisor *s, sbx_error **err);
void clients_poll(struct live *live, struct polling *polling);
void clients_serve(struct supervisor *s);
/* Stops a named sandbox whose socket has been removed, since no one could stop it by name. */
void clients_check_address(struct supervisor *s);
/* Gives the name up, and answers each FRAME_STOP with the report. */
void clients_end(struct supervisor *s, const struct report *report);
/* Bounds each wait to send on a socket by LIVE_PATIENCE_MS. */
bool clients_set_patience(int socket);

/* spawner.c, reaper.c */

_Noreturn void spawner_main(struct run *run, int socket);
_Noreturn void reaper_main(struct run *run, int channel, int request);
