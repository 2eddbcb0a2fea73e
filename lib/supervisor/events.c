#include "supervisor/events.h"

#include "protocol/wire.h"
#include "util/fd.h"

void events_receive(struct command *command)
{
	struct frame frame;

	if (!fd_read_all(command->event_requests, &frame, sizeof(frame)))
		fd_close(&command->event_requests);
	else if (frame.type == FRAME_NEXT)
		command->wants_events = command->awaits_event = true;
	else if (frame.type == FRAME_ECHO)
		wire_send(command->control, FRAME_ECHO, 0, NULL, 0);
}

void events_send(struct command *command)
{
	struct event_queue *queue = &command->report.events;

	if (!command->wants_events)
		return;
	denial_log_queue(&command->denials, MOST_EVENT_BYTES);
	if (!command->awaits_event || !event_queue_size(queue) || queue->bytes.failed)
		return;
	const struct buf oldest = event_queue_peek(queue);

	command->awaits_event = false;
	if (wire_send_fds(command->control, FRAME_EVENT, 0, NULL, &oldest))
		event_queue_drop(queue);
}
