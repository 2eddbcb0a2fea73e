/* Copying between two sockets. Bulk goes through a pipe where the system can, and is not copied. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/proxy.h"
#include "util/fd.h"

enum {
	BUFFER = 32 * 1024,
	PIPE = 512 * 1024,
	/* A user's pipes share one allowance, which the command needs too. */
	MOST_PIPES = 16,
	MOST_ANSWER_HEAD = BUFFER - 2 * sizeof(CLOSING),
	HALF_CLOSED_MS = 120000,
	SHORT_QUEUE = 128 * 1024,
	RECHECK_MS = 100,
};

struct flow {
	int from, to;
	int64_t left; /* to take, or UNBOUNDED */
	bool ended, broken;
	size_t start, held;
	bool filled;   /* the buffer has been full */
	bool is_local; /* `to` is on the loopback */
	bool has_short_queue;
	bool in_head; /* the head of an answer is being read */
	size_t head;  /* how much of that head has come */
	int pipe[2];
	atomic_int *pipes; /* how many the whole proxy has */
	char *bytes;	   /* BUFFER of them */
};

#ifdef __linux__
#define MOVE(from, to, length)                                                                     \
	splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK | SPLICE_F_MOVE)
#else
#define MOVE(from, to, length) (-1) /* not reached, since no flow has a pipe */
#endif

static void close_pipe(struct flow *flow)
{
	*flow->pipes -= flow->pipe[0] >= 0;
	fd_close(&flow->pipe[0]);
	fd_close(&flow->pipe[1]);
}

static void end_flow(struct flow *flow, bool broken)
{
	flow->ended = true;
	flow->broken = broken;
	/* A reset must not pass for the end of the data. */
	if (broken)
		setsockopt(flow->to, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			   sizeof(struct linger));
	else if (flow->left)
		shutdown(flow->to, SHUT_WR);
}

/* Peeks first, so as to take nothing beyond the head. */
static void take_head(struct flow *flow)
{
	char *at = flow->bytes + flow->head;
	ssize_t got = recv(flow->from, at, MOST_ANSWER_HEAD - flow->head, MSG_PEEK);
	size_t length = got > 0 ? request_head_length(flow->bytes, flow->head + (size_t)got) : 0;

	if (got > 0)
		got = read(flow->from, at, length ? length - flow->head : (size_t)got);
	if (got < 0 && errno == EAGAIN)
		return;
	flow->head += got > 0 ? (size_t)got : 0;
	if (got > 0 && !length && flow->head < MOST_ANSWER_HEAD)
		return;
	flow->in_head = false;
	flow->start = 0;
	flow->held = length && length == flow->head
			     ? response_close(flow->bytes, length, &flow->in_head)
			     : flow->head;
	flow->head = 0;
	if (got < 0)
		end_flow(flow, true);
}

/*
 * Megabytes that wait in a socket leave the processor's cache before they are read, and the pacing
 * of a congestion control such as BBR costs timers that a loopback has no use for. Together these
 * are a fifth of the work of a download. Every user may choose Reno.
 */
static void set_short_queue(struct flow *flow, bool is_short)
{
	flow->has_short_queue = is_short;
#ifdef __linux__
	setsockopt(flow->to, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
	setsockopt(flow->to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){is_short ? SHORT_QUEUE : 0},
		   sizeof(int));
#endif
}

static void take(struct flow *flow)
{
	size_t most = flow->left > 0 && flow->left < PIPE ? (size_t)flow->left : PIPE;
	ssize_t got = 0;

#ifdef __linux__
	if (flow->filled && flow->pipe[0] < 0) {
		if ((*flow->pipes)++ < MOST_PIPES && fd_pipe(flow->pipe))
			fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE);
		else
			(*flow->pipes)--;
	}
#endif
	if (flow->pipe[0] >= 0 && flow->left)
		got = MOVE(flow->from, flow->pipe[1], most);
	/* splice() does not get past an urgent byte, and read() tells that from the end. */
	if (got == 0 || (got < 0 && errno == EAGAIN)) {
		close_pipe(flow);
		got = read(flow->from, flow->bytes, most < BUFFER ? most : BUFFER);
	}
	flow->start = 0;
	/* Past its limit, the client is only read to notice when it closes. */
	flow->held = got > 0 && flow->left ? (size_t)got : 0;
	flow->filled = flow->held == BUFFER;
	if (flow->left != UNBOUNDED)
		flow->left -= (int64_t)flow->held;
	if (got == 0 || (got < 0 && errno != EAGAIN))
		end_flow(flow, got < 0);
}

static void give(struct flow *flow)
{
	ssize_t sent = flow->pipe[0] < 0 ? write(flow->to, flow->bytes + flow->start, flow->held)
					 : MOVE(flow->pipe[0], flow->to, flow->held);

	if (sent > 0) {
		flow->start += (size_t)sent;
		flow->held -= (size_t)sent;
	} else if (errno != EAGAIN) {
		/* What the other side has already said may still be worth passing on. */
		flow->held = 0;
		flow->ended = true;
	}
}

static struct pollfd awaited(const struct flow *flow)
{
	return flow->held ? (struct pollfd){flow->to, POLLOUT, 0}
			  : (struct pollfd){flow->ended ? -1 : flow->from, POLLIN, 0};
}

void relay(struct connection *connection, int64_t from_client, bool is_http)
{
	struct proxy *proxy = connection->proxy;
	char bytes[2][BUFFER]; /* not cleared, so that an idle connection touches few pages */
	struct flow flows[2];

	for (int i = 0; i < 2; i++)
		flows[i] = (struct flow){.from = i ? connection->server : connection->client,
					 .to = i ? connection->client : connection->server,
					 .left = i ? UNBOUNDED : from_client,
					 .is_local = i || connection->published,
					 .in_head = i && is_http,
					 .pipe = {-1, -1},
					 .pipes = &proxy->pipes,
					 .bytes = bytes[i]};
	while (!flows[0].broken && !flows[1].broken) {
		struct pollfd polled[] = {awaited(&flows[0]), awaited(&flows[1])};
		const bool is_sending = flows[0].held || (!flows[0].ended && flows[0].left);
		/* Both ends of a published port are local, so neither can vanish unnoticed. */
		const bool times_out = (flows[0].ended || flows[1].ended) && !connection->published;
		const bool rechecks = flows[0].held && flows[0].has_short_queue;

		proxy->senders += is_sending - connection->is_sending;
		connection->is_sending = is_sending;
		if ((polled[0].fd < 0 && polled[1].fd < 0) || (poll(polled, 2,
								    rechecks	? RECHECK_MS
								    : times_out ? HALF_CLOSED_MS
										: -1) == 0 &&
							       !rechecks))
			break;
		for (int i = 0; i < 2; i++) {
			/* Only what the socket has taken outlives us, so at the end it takes all it
			 * can. */
			const bool wants_short = flows[i].is_local && !proxy->run_is_over &&
						 (flows[i].filled || flows[i].has_short_queue);

			if (wants_short != flows[i].has_short_queue)
				set_short_queue(&flows[i], wants_short);
			if (polled[i].revents && !flows[i].held)
				(flows[i].in_head ? take_head : take)(&flows[i]);
			if (polled[i].revents && flows[i].held)
				give(&flows[i]);
		}
	}
	close_pipe(&flows[0]);
	close_pipe(&flows[1]);
}
