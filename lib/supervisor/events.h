/*
 * Sending events to a host that asks for them. Each FRAME_NEXT is answered with one event, so the
 * control socket never fills, and a host that does not read holds up nothing.
 */
#pragma once

#include "supervisor/run.h"

struct event_reader {
	int socket; /* on which the host asks, or -1 */
	bool is_waiting;
};

/* Takes one request from the socket. */
void events_receive(struct event_reader *reader, const struct run *run);
/* Queues the new denials, and sends the oldest event if the host waits for one. */
void events_send(struct event_reader *reader, struct run *run);
