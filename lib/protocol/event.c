#include "protocol/event.h"

#include <string.h>
#include <sys/param.h>

#include "protocol/wire.h"

const char *const event_names[] = {"denial", "listen", "ask", NULL};

const struct field event_fields[] = {
	FIELD(sbx_event, type, NUMBER),
	FIELD(sbx_event, denial.op, NUMBER),
	FIELD(sbx_event, denial.count, NUMBER),
	FIELD(sbx_event, denial.routine, NUMBER),
	FIELD(sbx_event, denial.target, TEXT),
	FIELD(sbx_event, denial.program, TEXT),
	FIELD(sbx_event, denial.grant, TEXT),
	FIELD(sbx_event, denial.rule, TEXT),
	FIELD(sbx_event, denial.advice, TEXT),
	FIELD(sbx_event, id, NUMBER),
	FIELD(sbx_event, port, NUMBER),
	FIELD(sbx_event, host_port, NUMBER),
	{0},
};

size_t event_queue_size(const struct event_queue *queue)
{
	return queue->bytes.length - queue->first;
}

void event_queue_add(struct event_queue *queue, const struct sbx_event *event)
{
	if (!wire_encode_fields(event_fields, event, &queue->bytes))
		queue->bytes.failed = true;
	buf_add(&queue->bytes, "", 1);
}

struct buf event_queue_peek(const struct event_queue *queue)
{
	struct buf oldest = {.data = queue->bytes.data + queue->first};

	while (oldest.length < event_queue_size(queue) && oldest.data[oldest.length])
		oldest.length += strlen(oldest.data + oldest.length) + 1;
	oldest.length = MIN(oldest.length + 1, event_queue_size(queue));
	return oldest;
}

void event_queue_drop(struct event_queue *queue)
{
	struct buf *bytes = &queue->bytes;

	queue->first += event_queue_peek(queue).length;
	if (queue->first < bytes->length / 2)
		return;
	bytes->length -= queue->first;
	memmove(bytes->data, bytes->data + queue->first, bytes->length + 1);
	queue->first = 0;
}

int event_decode(const struct buf *bytes, struct sbx_event *event, sbx_error **err)
{
	const struct buf words = {.data = bytes->data, .length = bytes->length - 1};
	const struct sbx_denial *denial = &event->denial;

	TRY(wire_decode_fields(&words, event_fields, event, err));
	const bool has_denial = denial->target && denial->op >= 0 && denial->op <= SBX_OP_SYSCALL;

	if (event->type == SBX_EVENT_LISTEN || (event->type == SBX_EVENT_DENIAL && has_denial) ||
	    (event->type == SBX_EVENT_ASK && has_denial && denial->grant))
		return 0;
	return error_set(err, SBX_EHELPER, "sbx-helper sent a malformed event");
}
