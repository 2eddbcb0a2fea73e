/* A zygote's supervisor before it has a command: building ahead, and taking up a request. */
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backend/linux/state.h"
#include "protocol/wire.h"
#include "supervisor/child.h"
#include "util/array.h"
#include "util/fd.h"

/* Building must leave no trace on the host, and copy nothing that a snapshot cannot check. */
static bool can_be_built_ahead(const struct rule_tree *tree)
{
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->masked && tree_opens_below(tree, node->path))
			return false;
	return !tree->absent.count;
}

static bool take_snapshot(struct run *run, struct snapshot *snapshot)
{
	const struct sandbox_plan *plan = &run->plan;

	if (!plan->access.namespaces || plan->access.mount.count ||
	    (plan->tmpdir && !plan->access.broker))
		return false;
	if (tree_resolve(&plan->access, TREE_INSPECT, &run->tree, &run->report.warning, NULL) ==
		    0 &&
	    can_be_built_ahead(&run->tree) && snapshot_take(run, snapshot))
		return true;
	tree_clear(&run->tree);
	strv_clear(&run->report.warning);
	return false;
}

/* A lock or a flag on the zygote's /dev/null would pass from one run to another. */
static bool reopen_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		close(fd);
		if (open("/dev/null", fd ? O_WRONLY : O_RDONLY) != fd)
			return false;
	}
	return true;
}

/* Reads a request's command plan, and puts its streams on 0 to 2. Gives its flags, or -1. */
static int receive_request(struct run *run, int from, struct buf *words)
{
	int streams[WIRE_MOST_FDS];
	struct frame frame;
	bool ok = wire_receive_fds(from, &frame, streams, words) && frame.type == FRAME_REQUEST;

	for (int i = 0; i < WIRE_MOST_FDS; i++) {
		ok = ok && (streams[i] < 0 || dup2(streams[i], i) == i);
		fd_close(&streams[i]);
	}
	ok = ok && wire_decode_fields(words, command_plan_fields, &run->command, NULL) == 0;
	return ok && run->command.cwd && run->command.arg.count ? frame.value : -1;
}

static bool receive_from_host(struct run *run, struct buf *words)
{
	const int value = receive_request(run, run->control, words);
	int fds[WIRE_MOST_FDS];
	struct frame frame;

	if (value < 0 || !(value & WIRE_INPUT_FOLLOWS))
		return value >= 0;
	if (!wire_receive_fds(run->control, &frame, fds, &run->input))
		return false;
	run->log = fds[0];
	run->event_requests = fds[1];
	return frame.type == FRAME_INPUT;
}

static bool forward_request(const struct run *run, const struct buf *words)
{
	int streams[WIRE_MOST_FDS] = {0, 1, 2};

	/* The command has the sandbox's /dev/null. The host's leads back to a writable mount. */
	for (int i = 0; i < WIRE_MOST_FDS; i++)
		if (S_ISCHR(run->given[i].st_mode) && run->given[i].st_rdev == makedev(1, 3))
			streams[i] = -1;
	return wire_send_fds(run->request, FRAME_REQUEST, 0, streams, words);
}

int request_await(struct run *run, sbx_error **err)
{
	AUTO_BUF words = {0};

	if (!channel_send(run->channel, &(struct message){.type = MESSAGE_PREBUILT}) ||
	    receive_request(run, run->request, &words) < 0)
		return error_errno(err, SBX_ESETUP, "the command did not reach its sandbox");
	return 0;
}

/* A signal that came before the request was not meant for its command. */
static bool has_signal(struct pollfd caught)
{
	sigset_t pending;

	sigemptyset(&pending);
	/* A handler may have run only after poll() had found the request. */
	return sigpending(&pending) < 0 || !sigisemptyset(&pending) || poll(&caught, 1, 0) != 0;
}

static bool accept_request(struct supervisor *s, int dismissal, const struct snapshot *snapshot)
{
	struct run *run = s->run;
	struct pollfd polled[] = {{run->control, POLLIN, 0},
				  {dismissal, POLLIN, 0},
				  {run->channel, POLLIN, 0},
				  {s->signals, POLLIN, 0}};
	AUTO_BUF words = {0};

	/* If there is time, a first check brings in the memory that the second will need. */
	if (run->ahead && poll(polled, 1, 0) == 0 && !snapshot_is_fresh(run, snapshot))
		return false;
	if (poll(polled, ARRAY_SIZE(polled), -1) != 1 || !polled[0].revents ||
	    !receive_from_host(run, &words) || has_signal(polled[3]))
		return false;
	/* The command gets ready during the check, and starts only when it is released. */
	return !run->ahead || (streams_open(&s->streams, run, NULL) == 0 &&
			       forward_request(run, &words) && snapshot_is_fresh(run, snapshot));
}

void prebuild(struct supervisor *s, int dismissal)
{
	struct run *run = s->run;
	struct snapshot *snapshot = &linux_state(run)->snapshot;

	if (reopen_streams()) {
		run->ahead = take_snapshot(run, snapshot);
		if ((!run->ahead || supervise_ahead(s)) && accept_request(s, dismissal, snapshot))
			return;
	}
	wire_send(run->control, FRAME_DECLINED, 0, NULL, 0);
	close(run->control);
	lifecycle_end(s);
	child_dismiss(&run->watchdog);
	_exit(0);
}
