/* What the helper tells the host during a run, and the queue in which either side keeps it. */
#pragma once

#include "protocol/fields.h"
#include "util/buf.h"

/* The id by which a host says that it will answer none of a command's questions. */
#define EVERY_QUESTION (-1)

struct sbx_denial {
	int64_t op;
	int64_t count;
	int64_t routine;
	char *target;
	char *program;
	char *grant;
	char *advice;
	char *rule;
	/* The helper's own: grant and rule are still to be worked out, for this enum act. */
	bool grant_due;
	int act;
	bool queued; /* as an event */
};

struct sbx_event {
	int64_t type;
	struct sbx_denial denial; /* of any other type, only the grant is set */
	int64_t port, host_port;
	int64_t id; /* of a question */
};

/* Each event is its words and then an empty word. All zeroes is an empty queue. */
struct event_queue {
	struct buf bytes;
	size_t first; /* where the oldest starts */
};

extern const struct field event_fields[];
extern const char *const event_names[];

/* How many bytes wait. */
size_t event_queue_size(const struct event_queue *queue);
/* Without memory this fails the queue's buffer. */
void event_queue_add(struct event_queue *queue, const struct sbx_event *event);
/* The bytes of the oldest event, which are only lent. The queue must have one. */
struct buf event_queue_peek(const struct event_queue *queue);
void event_queue_drop(struct event_queue *queue);
/* The caller clears event_fields even on failure. */
int event_decode(const struct buf *bytes, struct sbx_event *event, sbx_error **err);
