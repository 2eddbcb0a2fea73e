/* Copying between two sockets. Bulk goes through a pipe where the system can, and is not copied. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/proxy/proxy.h"
#include "util/fd.h"

enum {
	BUFFER = 32 * 1024,
	PIPE = 512 * 1024,
	/* A user's pipes share one allowance, which the command needs too. */
	MOST_PIPES = 16,
};

struct flow {
	int from, to;
	int64_t left; /* to take, or UNBOUNDED */
	bool ended, broken;
	size_t start, held;
	bool filled; /* the buffer has been full */
	int pipe[2];
	char bytes[BUFFER];
};

static atomic_int pipes;

#ifdef __linux__

static ssize_t move(int from, int to, size_t length)
{
	return splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
}

static void speed_up(struct flow *flow)
{
	if (pipes++ < MOST_PIPES && fd_pipe(flow->pipe))
		fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE);
	else
		pipes--;
}

#else

static ssize_t move(int from, int to, size_t length)
{
	(void)from, (void)to, (void)length;
	errno = ENOSYS;
	return -1;
}

static void speed_up(struct flow *flow)
{
	(void)flow;
}

#endif

static void take(struct flow *flow)
{
	size_t most;
	ssize_t got;

	if (flow->filled && flow->pipe[0] < 0)
		speed_up(flow);
	most = flow->pipe[0] < 0 ? BUFFER : PIPE;
	if (flow->left != UNBOUNDED && (int64_t)most > flow->left)
		most = (size_t)flow->left;
	got = flow->pipe[0] < 0 ? read(flow->from, flow->bytes, most)
				: move(flow->from, flow->pipe[1], most);
	flow->start = 0;
	flow->held = got > 0 ? (size_t)got : 0;
	flow->filled = got == BUFFER;
	if (flow->left != UNBOUNDED)
		flow->left -= (int64_t)flow->held;
	if (got == 0 || (got < 0 && errno != EAGAIN)) {
		flow->ended = true;
		flow->broken = got < 0;
		shutdown(flow->to, SHUT_WR);
	}
}

static void give(struct flow *flow)
{
	ssize_t sent = flow->pipe[0] < 0 ? write(flow->to, flow->bytes + flow->start, flow->held)
					 : move(flow->pipe[0], flow->to, flow->held);

	if (sent > 0) {
		flow->start += (size_t)sent;
		flow->held -= (size_t)sent;
	} else if (errno != EAGAIN) {
		/* What the other side has already said may still be worth passing on. */
		flow->held = 0;
		flow->ended = true;
	}
}

static bool wants_more(const struct flow *flow)
{
	return !flow->ended && !flow->held && flow->left;
}

static void run_flows(struct flow flows[2])
{
	struct pollfd polled[2];

	while (!flows[0].broken && !flows[1].broken) {
		set_sending(flows[0].held || wants_more(&flows[0]));
		for (int i = 0; i < 2; i++)
			polled[i] = flows[i].held
					    ? (struct pollfd){flows[i].to, POLLOUT, 0}
					    : (struct pollfd){wants_more(&flows[i]) ? flows[i].from
										    : -1,
							      POLLIN, 0};
		if ((polled[0].fd < 0 && polled[1].fd < 0) ||
		    (poll(polled, 2, -1) < 0 && errno != EINTR))
			return;
		for (int i = 0; i < 2; i++) {
			if (polled[i].revents && !flows[i].held)
				take(&flows[i]);
			if (polled[i].revents && flows[i].held)
				give(&flows[i]);
		}
	}
}

void relay(int client, int server, int64_t from_client)
{
	/* Not cleared, so that an idle connection touches little of it. */
	struct flow *flows = malloc(2 * sizeof(*flows));

	if (!flows)
		return;
	for (int i = 0; i < 2; i++) {
		memset(&flows[i], 0, offsetof(struct flow, bytes));
		flows[i].from = i ? server : client;
		flows[i].to = i ? client : server;
		flows[i].left = i ? UNBOUNDED : from_client;
		flows[i].pipe[0] = flows[i].pipe[1] = -1;
	}
	run_flows(flows);
	set_sending(false);
	for (int i = 0; i < 2; i++) {
		pipes -= flows[i].pipe[0] >= 0;
		fd_close(&flows[i].pipe[0]);
		fd_close(&flows[i].pipe[1]);
	}
	free(flows);
}
