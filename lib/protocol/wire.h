/* The frames that library and helper exchange over the control socket. */
#pragma once

#include <sys/socket.h>

#include "protocol/fields.h"
#include "util/buf.h"

#define WIRE_OPTION "--control"

enum {
	/* The helper's descriptors when it is started with WIRE_OPTION. */
	WIRE_CONTROL_FD = 3,
	WIRE_PTY_FD = 4, /* the terminal's master, if the helper is to capture from it */

	WIRE_MOST_FDS = 3, /* in one frame */
	/* In the value of a request. The bits below say which of the descriptors it carries. */
	WIRE_INPUT_FOLLOWS = 1 << WIRE_MOST_FDS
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
	/* For a sandbox that stands already; see request.h. */
	FRAME_REQUEST,	/* has the command plan, and carries the streams */
	FRAME_DECLINED, /* from a resident helper, in answer; nothing has run */
	/* To the helper, after the plan. */
	FRAME_DESCRIPTOR, /* carries the next descriptor that the plan passes */
	FRAME_SECRETS,	  /* follows those, and carries a socket for the proxy */
	/* Events. The first three go to the helper, on the socket that FRAME_INPUT has carried. */
	FRAME_NEXT,	   /* asks for one FRAME_EVENT */
	FRAME_ECHO,	   /* is sent back on the control socket */
	FRAME_ANSWER,	   /* has a struct widening, for the question whose id is in value */
	FRAME_EVENT,	   /* from the helper */
	FRAME_LAST_EVENTS, /* those that were not asked for, ahead of the rest of the report */
	/* To a live sandbox, on any of its connections; see live.h. */
	FRAME_CONNECT,	   /* carries one more connection */
	FRAME_DESCRIPTION, /* has the words that each FRAME_STATUS is to hand back */
	FRAME_ADDRESS,	   /* carries a listening socket, and has its path */
	FRAME_DETACH,	   /* from now on the sandbox outlives its host */
	FRAME_STATUS,	   /* is answered by the same frame, with a struct sandbox_status */
	FRAME_GRANT,	   /* has a struct widening, and is answered by a report */
	FRAME_STOP,	   /* is answered by a report, once the sandbox is gone */
	FRAME_TERMINAL,	   /* carries a socket, on which the spawner may send a new pty's master */
	/* To its spawner. */
	FRAME_REAPER, /* carries the channel and the socket for requests of a new reaper */
	/* A FRAME_SIGNAL to the spawner has it kill the reaper whose id is in value. */
};

struct frame {
	uint32_t type;
	int32_t value;
	uint64_t length; /* of the bytes that follow */
};

/* The one way in which descriptors cross a socket. Both go on after an interruption. */
ssize_t wire_sendmsg(int socket, struct iovec parts[2], const int *fds, size_t count, int flags);
/* Stores -1 for each descriptor that did not come, or that the kernel found no room for. */
ssize_t wire_recvmsg(int socket, struct iovec part, int *fds, size_t count, int flags);

/* On failure errno says why. */
bool wire_send(int fd, enum frame_type type, int value, const void *bytes, size_t length);
/* A negative descriptor is left out, and arrives as -1. fds and bytes may be NULL. */
bool wire_send_fds(int fd, enum frame_type type, int value, const int *fds,
		   const struct buf *bytes);
bool wire_send_fd(int fd, enum frame_type type, int sent, const struct buf *bytes);
/* Replaces what bytes held. */
bool wire_receive(int fd, struct frame *frame, struct buf *bytes);
/* The caller closes the descriptors even on failure. */
bool wire_receive_fds(int fd, struct frame *frame, int fds[WIRE_MOST_FDS], struct buf *bytes);

/* A frame as it arrives. Zeroed, it is empty, and it holds descriptors only once it has a type. */
struct incoming {
	struct frame frame;
	int fds[WIRE_MOST_FDS];
	struct buf bytes;
};

/* Never waits. Gives 1 once the frame is whole, 0 while more is to come, and -1 on failure. */
int wire_receive_part(int fd, struct incoming *incoming);
void incoming_clear(struct incoming *incoming);

/* Frames that wait for room in a socket. */
struct outgoing {
	struct buf bytes;
	size_t sent;
};

/* Never waits. Gives 0 while some are left. Otherwise it clears them, and gives 1, or -1 on
 * failure. */
int wire_send_part(int fd, struct outgoing *outgoing);
/* Appends the bytes of a frame. */
bool wire_encode_fields(const struct field *fields, const void *object, struct buf *bytes);
int wire_decode_fields(const struct buf *bytes, const struct field *fields, void *object,
		       sbx_error **err);
