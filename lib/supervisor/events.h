/*
 * Sending events to a host that asks for them. Each FRAME_NEXT is answered with one event, so the
 * control socket never fills, and a host that does not read holds up nothing.
 */
#pragma once

#include "supervisor/run.h"

struct event_reader {
	bool has_asked;
	bool is_waiting;
};

/* Takes one request from run->event_requests. */
void events_receive(struct event_reader *reader, struct run *run);
/* Queues the new denials, and sends the oldest event if the host waits for one. */
void events_send(struct event_reader *reader, struct run *run);
