/* The host's side of a helper: starting it, handing it a plan, and collecting it. */
#pragma once

#include <sys/types.h>

#include "protocol/passed.h"
#include "protocol/plan.h"
#include "util/buf.h"

#define LAUNCH_NAME "sbx-linux-sandbox"

enum {
	/* In place of a descriptor. */
	LAUNCH_NULL = -1,
	LAUNCH_INHERIT = -2,
	/* In place of the id of a supervisor that is not the caller's to reap. */
	LAUNCH_ADOPTED = -1
};

struct launch {
	pid_t pid; /* 0 once there is nothing to wait for */
	int pidfd;
	int control;
};

struct launch_streams {
	int standard[3];
	int pty;		 /* the master of the command's terminal, if the helper needs it */
	const struct buf *input; /* or NULL */
	int log;		 /* the audit log, or -1 */
	int event_requests;	 /* the socket on which the host asks for events, or -1 */
	const struct passed *passed;
	int passed_count;
};

/* Starts a helper with that one option. The streams must be FD_FIRST_FREE or higher. */
int launch_helper(const char *helper, const char *option, const struct launch_streams *streams,
		  struct launch *launch, sbx_error **err);
/* The same, and sends it the plans. streams may be NULL. */
int launch_start(const char *helper, const struct sandbox_plan *plan,
		 const struct command_plan *command, const struct launch_streams *streams,
		 struct launch *launch, sbx_error **err);
/* Hands a command to a sandbox that stands already; see supervisor/request.h. Sets errno. */
bool launch_send_request(int socket, const struct command_plan *command,
			 const struct launch_streams *streams);
/* Reaps a helper that forks at once and exits. What goes on is as LAUNCH_ADOPTED. */
void launch_disown(struct launch *launch);
/* Ends the run if it still goes on, and waits for the helper. Keeps the socket open. */
void launch_reap(struct launch *launch);
/* The same once the helper has reported, and only has its own sandbox left to take down. */
void launch_release(struct launch *launch);
void launch_close(struct launch *launch);
