/* The frames that library and helper exchange over the control socket. */
#ifndef PROTOCOL_WIRE_H
#define PROTOCOL_WIRE_H

#include "protocol/fields.h"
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
	/* With a resident helper. */
	FRAME_FORK,    /* to the zygote, for one more offer */
	FRAME_FORKED,  /* from it; carries the control socket of a supervisor, if it could start one
			*/
	FRAME_REQUEST, /* on that socket; has the command_plan_fields, and carries the streams */
	FRAME_DECLINED, /* in answer; nothing has run */
	/* To the helper, after the plan. */
	FRAME_DESCRIPTOR, /* carries the next of those that the plan passes */
};

enum {
	WIRE_MOST_FDS = 3,
	/* In the value of a request. The bits below say which of the descriptors it carries. */
	WIRE_INPUT_FOLLOWS = 1 << WIRE_MOST_FDS
};

struct frame {
	uint32_t type;
	int32_t value;
	uint64_t length; /* of the bytes that follow */
};

/* On failure errno says why. */
bool wire_send(int fd, enum frame_type type, int value, const void *bytes, size_t length);
bool wire_send_fields(int fd, enum frame_type type, const struct field *fields, const void *record);
/* Replaces what bytes held. */
bool wire_receive(int fd, struct frame *frame, struct buf *bytes);
/* A negative descriptor is left out, and arrives as -1. bytes may be NULL if there are none. */
bool wire_send_fds(int fd, enum frame_type type, int value, const int fds[WIRE_MOST_FDS],
		   const struct buf *bytes);
/* Close the descriptors even on failure. */
bool wire_receive_fds(int fd, struct frame *frame, int fds[WIRE_MOST_FDS], struct buf *bytes);
/* Appends the bytes of a frame. */
bool wire_encode_fields(const struct field *fields, const void *record, struct buf *bytes);
int wire_decode_fields(const struct buf *bytes, const struct field *fields, void *record,
		       sbx_error **err);

#endif
