#include "supervisor/events.h"

#include "protocol/wire.h"
#include "util/fd.h"

void events_receive(struct event_reader *reader, struct run *run)
{
	struct frame frame;

	if (!fd_read_all(run->event_requests, &frame, sizeof(frame)))
		fd_close(&run->event_requests);
	else if (frame.type == FRAME_NEXT)
		reader->has_asked = reader->is_waiting = true;
	else if (frame.type == FRAME_ECHO)
		wire_send(run->control, FRAME_ECHO, 0, NULL, 0);
}

void events_send(struct event_reader *reader, struct run *run)
{
	struct event_queue *queue = &run->report.events;

	if (!reader->has_asked)
		return;
	denial_log_queue(&run->denials, MOST_EVENT_BYTES);
	if (!reader->is_waiting || !event_queue_size(queue) || queue->bytes.failed)
		return;
	const struct buf oldest = event_queue_peek(queue);

	reader->is_waiting = false;
	if (wire_send_fds(run->control, FRAME_EVENT, 0, NULL, &oldest))
		event_queue_drop(queue);
}
