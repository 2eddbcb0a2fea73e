#include "supervisor/events.h"

#include "protocol/wire.h"
#include "supervisor/ask.h"
#include "util/fd.h"

static void take_answer(struct run *run, struct command *command, int id, const struct buf *bytes)
{
	CLEANUP(widening_clear) struct widening answer = {0};

	if (wire_decode_fields(bytes, widening_fields, &answer, NULL) < 0)
		answer.answer = SBX_ANSWER_NO;
	ask_answer(run, command, id, &answer);
}

void events_receive(struct run *run, struct command *command)
{
	AUTO_BUF bytes = {0};
	struct frame frame;

	if (!wire_receive(command->event_requests, &frame, &bytes))
		fd_close(&command->event_requests);
	else if (frame.type == FRAME_ANSWER)
		take_answer(run, command, frame.value, &bytes);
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
