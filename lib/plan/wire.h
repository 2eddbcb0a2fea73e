/* The frames that library and helper exchange over the control socket. */
#ifndef PLAN_WIRE_H
#define PLAN_WIRE_H

#include "plan/record.h"
#include "util/buf.h"

#define WIRE_OPTION "--control"

/* The helper's descriptors when it is started with WIRE_OPTION. */
enum {
	WIRE_CONTROL_FD = 3,
	WIRE_PTY_FD = 4, /* the terminal's master, if the helper is to capture from it */
};

enum frame_type {
	/* To the helper. Shutting the socket ends the run at once. */
	FRAME_INPUT = 1,
	FRAME_PLAN,
	FRAME_SIGNAL, /* the number is in value */
	FRAME_CANCEL,
	/* From the helper, which sends the rest only at the end of the run. */
	FRAME_STEP, /* a line for the log */
	FRAME_STARTED,
	FRAME_STOPPED, /* the signal is in value */
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_DENIAL,
	FRAME_REPORT, /* always the last */
};

struct frame {
	uint32_t type;
	int32_t value;
	uint64_t length; /* of the bytes that follow */
};

/* On failure errno says why. */
bool wire_send(int fd, enum frame_type type, int value, const void *bytes, size_t length);
bool wire_send_record(int fd, enum frame_type type, const struct field *fields, const void *record);
/* Replaces what bytes held. */
bool wire_receive(int fd, struct frame *frame, struct buf *bytes);
int wire_decode_record(const struct buf *bytes, const struct field *fields, void *record,
		       sbx_error **err);

#endif
