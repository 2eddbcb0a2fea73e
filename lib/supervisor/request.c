#include "supervisor/request.h"

#include <unistd.h>

#include "protocol/launch.h"
#include "supervisor/descriptors.h"
#include "util/fd.h"

static bool receive_input(int socket, struct command *command)
{
	int fds[WIRE_MOST_FDS];
	struct frame frame;
	const bool ok = wire_receive_fds(socket, &frame, fds, &command->input);

	command->log = fds[0];
	command->event_requests = fds[1];
	command->streams.master = fds[2];
	return ok && frame.type == FRAME_INPUT;
}

int request_finish(int socket, const struct frame *frame, int fds[WIRE_MOST_FDS],
		   const struct buf *words, struct command *command, sbx_error **err)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		command->standard[i] = fd_take(&fds[i]);
	TRY(wire_decode_fields(words, command_plan_fields, &command->plan, err));
	if (frame->type != FRAME_REQUEST || !command->plan.cwd || !command->plan.arg.count)
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	if (frame->value & WIRE_INPUT_FOLLOWS && !receive_input(socket, command))
		return error_errno(err, SBX_ESETUP, "the command did not reach its sandbox");
	return descriptors_take(command, socket, err);
}

int request_receive(int socket, struct command *command, sbx_error **err)
{
	int fds[WIRE_MOST_FDS];
	AUTO_BUF words = {0};
	struct frame frame;

	if (wire_receive_fds(socket, &frame, fds, &words))
		return request_finish(socket, &frame, fds, &words, command, err);
	for (int i = 0; i < WIRE_MOST_FDS; i++)
		fd_close(&fds[i]);
	return error_errno(err, SBX_ESETUP, "the command did not reach its sandbox");
}

static bool is_null(const struct stat *st)
{
	struct stat null;

	return S_ISCHR(st->st_mode) && stat("/dev/null", &null) == 0 && st->st_rdev == null.st_rdev;
}

bool request_forward(int socket, const struct command *command)
{
	struct launch_streams streams = {.pty = -1,
					 .log = -1,
					 .event_requests = -1,
					 .passed = command->passed,
					 .passed_count = command->passed_count};

	/* The command has the sandbox's /dev/null. The host's leads back to a writable mount. */
	for (int i = 0; i < STANDARD_STREAMS; i++)
		streams.standard[i] = is_null(&command->given[i]) ? -1 : command->standard[i];
	return launch_send_request(socket, &command->plan, &streams);
}

void request_release(struct command *command)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		fd_close(&command->standard[i]);
	descriptors_release(command);
}
