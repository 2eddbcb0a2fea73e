#include "supervisor/request.h"

#include <unistd.h>

#include "protocol/launch.h"
#include "supervisor/descriptors.h"
#include "util/fd.h"

static int take_plan(struct command *command, struct incoming *incoming, sbx_error **err)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		command->standard[i] = fd_take(&incoming->fds[i]);
	TRY(wire_decode_fields(&incoming->bytes, command_plan_fields, &command->plan, err));
	const int count = passed_decode(&command->plan.passed, command->passed);

	if (count < 0 || !command->plan.cwd || !command->plan.arg.count)
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	command->passed_count = 0;
	command->awaited.descriptors = count;
	command->awaited.input = incoming->frame.value & WIRE_INPUT_FOLLOWS;
	return 0;
}

static void take_input(struct command *command, struct incoming *incoming)
{
	command->log = fd_take(&incoming->fds[0]);
	command->event_requests = fd_take(&incoming->fds[1]);
	command->streams.master = fd_take(&incoming->fds[2]);
	command->input = incoming->bytes;
	incoming->bytes = (struct buf){0};
	command->awaited.input = false;
}

int request_take(struct command *command, struct incoming *incoming, sbx_error **err)
{
	const uint32_t expected = command->awaited.input	 ? FRAME_INPUT
				  : command->awaited.descriptors ? FRAME_DESCRIPTOR
								 : FRAME_REQUEST;

	if (incoming->frame.type != expected)
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	if (expected == FRAME_REQUEST) {
		TRY(take_plan(command, incoming, err));
	} else if (expected == FRAME_INPUT) {
		take_input(command, incoming);
	} else {
		command->awaited.descriptors--;
		TRY(descriptors_accept(command, fd_take(&incoming->fds[0]), err));
	}
	return command->awaited.input || command->awaited.descriptors;
}

int request_receive(int socket, struct command *command, sbx_error **err)
{
	int rc;

	do {
		CLEANUP(incoming_clear) struct incoming next = {0};

		if (!wire_receive_fds(socket, &next.frame, next.fds, &next.bytes))
			return error_errno(err, SBX_ESETUP,
					   "the command did not reach its sandbox");
		rc = request_take(command, &next, err);
	} while (rc > 0);
	return rc;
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
