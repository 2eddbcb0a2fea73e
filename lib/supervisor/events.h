/*
 * Sending events to a host that asks for them. Each FRAME_NEXT is answered with one event, so the
 * control socket never fills, and a host that does not read holds up nothing.
 */
#pragma once

#include "supervisor/run.h"

/* Takes one request from command->event_requests. */
void events_receive(struct run *run, struct command *command);
/* Queues the new denials, and sends the oldest event if the host waits for one. */
void events_send(struct command *command);
