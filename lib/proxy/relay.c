/* Copying between two streams. Bulk goes through a pipe where the system can, and is not copied. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/exchange.h"
#include "proxy/proxy.h"
#include "util/fd.h"

enum {
	BUFFER = 32 * 1024,
	PIPE = 512 * 1024,
	/* A user's pipes share one allowance, which the command needs too. */
	MOST_PIPES = 16,
	BETWEEN_CHUNKS = 64, /* enough to learn the length of the next */
	HALF_CLOSED_MS = 120000,
	SHORT_QUEUE = 128 * 1024,
	RECHECK_MS = 100,
};

struct flow {
	struct stream *from, *to;
	struct exchange *exchange; /* NULL if the bytes are not HTTP to us */
	struct transfer *transfer; /* the message of it that goes this way */
	bool ended, broken;
	bool has_given;	  /* something of a message, and not only of an interim answer */
	bool passes_end;  /* the end of `from` ends `to` */
	const char *next; /* to give, or NULL if that is in the pipe */
	size_t held;
	short awaits;  /* what the last call waits for, or 0 if it did not block */
	bool filled;   /* the buffer has been full */
	bool is_local; /* `to` is on the loopback */
	bool has_short_queue;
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

/*
 * Megabytes that wait in a socket leave the processor's cache before they are read, and the pacing
 * of a congestion control such as BBR costs timers that a loopback has no use for. Together these
 * are a fifth of the work of a download. Every user may choose Reno.
 */
static void set_short_queue(struct flow *flow, bool is_short)
{
	flow->has_short_queue = is_short;
#ifdef __linux__
	setsockopt(flow->to->fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
	setsockopt(flow->to->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){is_short ? SHORT_QUEUE : 0},
		   sizeof(int));
#endif
}

static bool is_complete(const struct flow *flow)
{
	return flow->transfer && flow->transfer->parser.is_complete;
}

static void hold_output(struct flow *flow)
{
	flow->broken |= flow->exchange->refusal;
	flow->next = flow->transfer->out.data;
	flow->held = flow->broken ? 0 : flow->transfer->out.length;
	/* Nothing is added until that has been given. */
	flow->transfer->out.length = 0;
}

static void take_end(struct flow *flow)
{
	struct exchange *exchange = flow->exchange;

	flow->ended = true;
	if (exchange && flow->transfer == &exchange->answer) {
		exchange_end_answer(exchange);
		hold_output(flow);
	} else if (flow->passes_end) {
		stream_finish(flow->to);
	}
}

/* Gives what read() would. */
static ssize_t take_raw(struct flow *flow, size_t most)
{
#ifdef __linux__
	if (flow->filled && flow->pipe[0] < 0 && !flow->from->ops && !flow->to->ops) {
		if ((*flow->pipes)++ < MOST_PIPES && fd_pipe(flow->pipe))
			fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE);
		else
			(*flow->pipes)--;
	}
#endif
	if (flow->pipe[0] >= 0 && !flow->from->unread.length) {
		const ssize_t got = MOVE(flow->from->fd, flow->pipe[1], most);

		flow->next = NULL;
		/* splice() does not get past an urgent byte, and read() tells that from the end. */
		if (got > 0 || (got < 0 && errno != EAGAIN))
			return got;
		close_pipe(flow);
	}
	flow->next = flow->bytes;
	return stream_read(flow->from, flow->bytes, MIN(most, BUFFER));
}

static void parse(struct flow *flow, size_t length)
{
	/* After its request, the client is read only to notice when it closes. */
	const size_t taken = is_complete(flow) ? 0
					       : exchange_feed(flow->exchange, flow->transfer,
							       flow->bytes, length);

	if (!stream_unread(flow->from, flow->bytes + taken, length - taken))
		exchange_refuse(flow->exchange, 503, NULL);
	hold_output(flow);
}

static void take(struct flow *flow)
{
	struct transfer *transfer = flow->transfer;
	const size_t raw = transfer ? (size_t)MIN(transfer->raw, PIPE) : PIPE;
	const size_t most = is_complete(flow)			    ? 1
			    : transfer && transfer->is_in_raw_chunk ? BETWEEN_CHUNKS
								    : BUFFER;
	const ssize_t got = raw ? take_raw(flow, raw) : stream_read(flow->from, flow->bytes, most);

	flow->awaits = got < 0 && errno == EAGAIN ? flow->from->wants : 0;
	flow->broken = got < 0 && !flow->awaits;
	flow->filled = got == BUFFER;
	if (got == 0)
		take_end(flow);
	else if (got > 0 && !raw)
		parse(flow, (size_t)got);
	else if (got > 0)
		flow->held = (size_t)got;
	if (got > 0 && raw && transfer)
		transfer->raw -= (uint64_t)got;
}

static void give(struct flow *flow)
{
	const ssize_t sent = flow->next ? stream_write(flow->to, flow->next, flow->held)
					: MOVE(flow->pipe[0], flow->to->fd, flow->held);

	flow->awaits = 0;
	if (sent > 0) {
		if (flow->next)
			flow->next += sent;
		flow->held -= (size_t)sent;
		flow->has_given = flow->transfer && flow->transfer->has_begun;
	} else if (errno == EAGAIN) {
		flow->awaits = flow->next ? flow->to->wants : POLLOUT;
	} else {
		/* What the other side has already said may still be worth passing on. */
		flow->held = 0;
		flow->ended = true;
		if (flow->exchange)
			flow->exchange->keeps_alive = false;
	}
}

/* Whether more is to be read. What follows a message waits its turn. */
static bool takes(const struct flow *flow)
{
	return !flow->ended && !(is_complete(flow) && (flow->from->unread.length ||
						       flow->transfer == &flow->exchange->answer));
}

/* Whether there may be work that poll() would not tell of. */
static bool is_ready(const struct flow *flow)
{
	return !flow->awaits && !flow->held && takes(flow) &&
	       (flow->from->ops || flow->from->unread.length);
}

static struct pollfd awaited(const struct flow *flow)
{
	if (flow->held)
		return (struct pollfd){flow->to->fd, flow->awaits ? flow->awaits : POLLOUT, 0};
	return (struct pollfd){takes(flow) ? flow->from->fd : -1,
			       flow->awaits ? flow->awaits : POLLIN, 0};
}

static bool is_done(const struct flow *flow)
{
	return !flow->held && (flow->ended || is_complete(flow));
}

static void step(const struct proxy *proxy, struct flow *flow, bool may_go_on)
{
	/* Only what the socket has taken outlives us, so at the end it takes all it can. */
	const bool wants_short =
		flow->is_local && !proxy->run_is_over && (flow->filled || flow->has_short_queue);

	if (wants_short != flow->has_short_queue)
		set_short_queue(flow, wants_short);
	if (may_go_on && !flow->held)
		take(flow);
	if (may_go_on && flow->held)
		give(flow);
}

static void run(struct connection *connection, struct flow flows[2])
{
	struct proxy *proxy = connection->proxy;
	const struct exchange *exchange = flows[0].exchange;

	while (!flows[0].broken && !flows[1].broken &&
	       !(is_done(&flows[0]) && is_done(&flows[1]))) {
		struct pollfd polled[] = {awaited(&flows[0]), awaited(&flows[1])};
		const bool ready[] = {is_ready(&flows[0]), is_ready(&flows[1])};
		const bool is_sending = flows[0].held || !flows[0].ended;
		/* Both ends of a published port are local, so neither can vanish unnoticed. */
		const bool times_out = (flows[0].ended || flows[1].ended) && !connection->published;
		const bool rechecks = flows[0].held && flows[0].has_short_queue;
		const int timeout = ready[0] || ready[1] ? 0
				    : rechecks		 ? RECHECK_MS
				    : times_out		 ? HALF_CLOSED_MS
							 : -1;

		proxy->senders += is_sending - connection->is_sending;
		connection->is_sending = is_sending;
		if (poll(polled, 2, timeout) == 0 && timeout == HALF_CLOSED_MS)
			break;
		for (int i = 0; i < 2; i++)
			step(proxy, &flows[i], ready[i] || polled[i].revents);
		/* An answer can end before its request, and the client may wait to see that end. */
		if (exchange && !flows[1].broken && is_complete(&flows[1]) && is_done(&flows[1]) &&
		    !exchange->keeps_alive && !exchange->has_upgraded) {
			flows[1].ended = true;
			stream_finish(flows[1].to);
		}
	}
}

/* A flow that broke must not pass for one that ended. */
static enum relayed judge(const struct flow flows[2])
{
	const struct exchange *exchange = flows[0].exchange;

	if (flows[0].broken)
		stream_reset(flows[0].to);
	if (exchange && !flows[1].has_given)
		return RELAYED_NO_ANSWER;
	/* Where a length or chunks were promised, the client sees by itself that it lacks some. */
	const bool is_framed =
		exchange && flows[1].ended &&
		(exchange->answer.sends_chunks || !exchange->answer.parser.is_chunked);

	if ((flows[1].broken && !is_framed) ||
	    (exchange && exchange->answer.parser.ends_with_connection && !is_complete(&flows[1]))) {
		stream_reset(flows[1].to);
		return RELAYED_RESET;
	}
	for (int i = 0; exchange && i < 2; i++)
		if (flows[i].broken || flows[i].held || !is_complete(&flows[i]))
			return RELAYED_PART;
	return RELAYED_ALL;
}

enum relayed relay_exchange(struct connection *connection, struct stream *client,
			    struct stream *server, struct exchange *exchange)
{
	char bytes[2][BUFFER]; /* not cleared, so that an idle connection touches few pages */
	struct flow flows[2];

	for (int i = 0; i < 2; i++)
		flows[i] = (struct flow){.from = i ? server : client,
					 .to = i ? client : server,
					 .exchange = exchange,
					 .passes_end = true,
					 .is_local = i || connection->published,
					 .pipe = {-1, -1},
					 .pipes = &connection->proxy->pipes,
					 .bytes = bytes[i]};
	if (exchange) {
		flows[0].transfer = &exchange->request;
		flows[1].transfer = &exchange->answer;
		/* A proxy takes the end of our half for giving up. */
		flows[0].passes_end = !connection->upstream || server->ops;
		hold_output(&flows[0]);
	}
	run(connection, flows);
	for (int i = 0; i < 2; i++) {
		close_pipe(&flows[i]);
		if (flows[i].has_short_queue)
			set_short_queue(&flows[i], false);
	}
	if (exchange && flows[1].broken)
		exchange_refuse(exchange, 502, "the connection to the server broke");
	return judge(flows);
}

void relay(struct connection *connection, struct stream *client, struct stream *server)
{
	relay_exchange(connection, client, server, NULL);
}
