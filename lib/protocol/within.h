/*
 * Handing a command to a live sandbox. What the command leaves in the background must not keep the
 * caller's controlling terminal, so each stream that is that terminal becomes a new one, and a
 * helper relays between the two until the command has ended; see helper/terminal_relay.c.
 */
#pragma once

#include "protocol/launch.h"

#define WITHIN_OPTION "--within" /* ADDRESS HELPER, and then what plan_export() gives */
#define WITHIN_RELAY_OPTION "--relay"

/* The relay's descriptors, besides WIRE_CONTROL_FD and WIRE_PTY_FD. */
enum {
	RELAY_KEYS_FD,	 /* the caller's terminal, not blocking if it could be opened anew */
	RELAY_SCREEN_FD, /* the same, for writing */
	RELAY_SLAVE_FD	 /* the command's terminal, not blocking */
};

struct terminal_relay {
	struct launch launch;
	/* The sandbox discards the terminal's output once this is closed, so it outlasts the relay.
	 */
	int event_requests;
};

/* clang-format off */
#define TERMINAL_RELAY_NONE {{0, -1, -1}, -1}
/* clang-format on */

/* Whether the caller may read the terminal. Job control applies only to its own. */
bool within_is_foreground(int terminal);
/* Sends the request, and starts the relay if one is needed. End that even on failure. */
int within_send(int socket, const char *helper, const struct command_plan *command,
		const struct launch_streams *streams, struct terminal_relay *relay,
		sbx_error **err);
/* Waits until the output so far is shown and the terminal has its modes back, for a stop. */
void within_pause_relay(const struct terminal_relay *relay);
/* The same for good. */
void within_end_relay(struct terminal_relay *relay);
/*
 * As fd_pty(), in a live sandbox's own /dev/pts if it has one, so that the terminal has a name
 * there. sandbox is any connection to it, or -1.
 */
bool within_make_pty(int sandbox, unsigned int rows, unsigned int columns, int ends[2]);
