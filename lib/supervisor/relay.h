/*
 * Carrying a command's output to the host's pipe or socket, in a live sandbox. Were the command to
 * write there itself, what it leaves in the background would keep the reader from seeing the end,
 * and would get SIGPIPE once the reader had gone. So the relay closes the host's side when the
 * command ends, and from then on reads and discards.
 */
#pragma once

#include "supervisor/polling.h"
#include "util/buf.h"

struct relay {
	int from, to; /* each may be -1 */
	bool is_socket, is_ending;
	struct buf waiting;
	size_t sent;
	short ready;
};

/* clang-format off */
#define RELAY_NONE {.from = -1, .to = -1}
/* clang-format on */

/*
 * Takes the descriptor in *stream if it is a pipe or a socket, and leaves a new pipe there. With
 * `files` it takes all but a terminal: a container has no broker, so a command there could open the
 * host's file again through /proc, in another mode.
 */
bool relay_open(struct relay *relay, int *stream, bool files);
/* The same for a container's input, where an unnamed pipe is left as it is too. */
bool relay_open_input(struct relay *relay, int *stream);
void relay_poll(struct relay *relay, struct polling *polling);
void relay_serve(struct relay *relay);
/* The command has ended. The host's side closes once it has had all that was written so far. */
void relay_end(struct relay *relay);
/* Closes the host's side now. */
void relay_cut(struct relay *relay);
void relay_clear(struct relay *relay);
