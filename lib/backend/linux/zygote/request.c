/* What one run adds to a plan: its own fields, its streams and its input. */
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backend/linux/zygote/zygote.h"
#include "protocol/channel.h"
#include "protocol/wire.h"
#include "util/fd.h"

static bool receive(int from, struct run *run, struct buf *words, int *present)
{
	int streams[WIRE_MOST_FDS];
	struct frame frame;
	bool ok = wire_receive_fds(from, &frame, streams, words) && frame.type == FRAME_REQUEST;

	for (int i = 0; i < WIRE_MOST_FDS; i++) {
		ok = ok && (streams[i] < 0 || dup2(streams[i], i) == i);
		fd_close(&streams[i]);
	}
	*present = frame.value;
	return ok && wire_decode_fields(words, command_plan_fields, &run->command, NULL) == 0 &&
	       run->command.cwd && run->command.arg.count;
}

bool request_receive(struct run *run, struct buf *words)
{
	int present, fds[WIRE_MOST_FDS] = {-1};
	struct frame frame;
	const bool ok = receive(run->control, run, words, &present) &&
			(!(present & WIRE_INPUT_FOLLOWS) ||
			 (wire_receive_fds(run->control, &frame, fds, &run->input) &&
			  frame.type == FRAME_INPUT));

	run->log = fds[0];
	return ok;
}

bool request_forward(const struct run *run, const struct buf *words)
{
	int streams[WIRE_MOST_FDS];

	/*
	 * It has the sandbox's /dev/null already. The host's would lead back to a writable
	 * mount.
	 */
	for (int i = 0; i < WIRE_MOST_FDS; i++)
		streams[i] =
			S_ISCHR(run->given[i].st_mode) && run->given[i].st_rdev == makedev(1, 3)
				? -1
				: i;
	return wire_send_fds(run->request, FRAME_REQUEST, 0, streams, words);
}

int request_await(struct run *run, int channel, sbx_error **err)
{
	struct buf words = {0};
	int present;

	if (!channel_send(channel, &(struct message){.type = MESSAGE_PREBUILT}) ||
	    !receive(run->request, run, &words, &present))
		return error_errno(err, SBX_ESETUP, "the command did not reach its sandbox");
	return 0;
}
