/* Serving one connection: reading its requests, opening their routes, and tunnels. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/exchange.h"
#include "proxy/proxy.h"
#include "proxy/tls.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	HEAD_MS = 10000,
	UPSTREAM_MS = 60000,
	IDLE_MS = 300000,
	HEAD_READ = 8192,
};

struct session {
	struct connection *connection;
	struct stream client, server;
	struct destination to; /* where server leads */
	struct path path;
	bool is_in_tunnel; /* so every request goes to that server */
	bool has_served;   /* an answer has come from that server */
};

/* Takes nothing from a plain socket beyond the message, since TLS may follow it. */
static ssize_t read_into(struct stream *stream, struct parser *parser)
{
	char bytes[HEAD_READ];
	const bool peeks = !stream->ops && !stream->unread.length;
	const ssize_t got = peeks ? recv(stream->fd, bytes, sizeof(bytes), MSG_PEEK)
				  : stream_read(stream, bytes, sizeof(bytes));

	if (peeks)
		stream->wants = POLLIN;
	if (got <= 0)
		return got;
	const size_t taken = parser_feed(parser, bytes, (size_t)got);

	if (peeks ? !fd_read_all(stream->fd, bytes, taken)
		  : !stream_unread(stream, bytes + taken, (size_t)got - taken))
		parser->refusal = 503;
	return got;
}

static int read_head(struct stream *stream, struct parser *parser, int64_t milliseconds)
{
	const int64_t deadline = clock_after(milliseconds);

	while (!parser->has_head && !parser->refusal) {
		const ssize_t got = read_into(stream, parser);

		if (got == 0 || (got < 0 && errno != EAGAIN))
			return 400;
		if (got < 0 && !stream_await(stream, deadline))
			return 408;
	}
	return parser->refusal;
}

static void drop_server(struct session *session)
{
	struct connection *connection = session->connection;

	stream_clear(&session->server);
	fd_close(&connection->server);
	connection->upstream = NULL;
	session->server.fd = -1;
	session->has_served = session->path.has_carried_value = false;
}

/* Whether the server has neither closed nor spoken out of turn. */
static bool is_idle(struct stream *server)
{
	return stream_read(server, &(char){0}, 1) < 0 && errno == EAGAIN;
}

/* As without a proxy, the client's connection ends when the server's does. */
static bool await_request(struct session *session)
{
	const int64_t deadline = clock_after(IDLE_MS);
	struct stream *client = &session->client, *server = &session->server;

	for (;;) {
		const bool is_open = is_idle(server);
		char byte;
		const ssize_t got = stream_read(client, &byte, 1);

		if (got > 0 && !is_open && !session->is_in_tunnel)
			drop_server(session);
		if (got > 0)
			return (is_open || !session->is_in_tunnel) &&
			       stream_unread(client, &byte, 1);
		struct pollfd polled[] = {{client->fd, client->wants, 0},
					  {server->fd, server->wants, 0}};

		if (got == 0 || errno != EAGAIN || !is_open ||
		    poll(polled, 2, clock_poll_timeout(deadline)) <= 0)
			return false;
	}
}

/* Unless a tunnel opens, the client must not get to talk to the host's proxy. */
static int ask_upstream_for_tunnel(struct session *session)
{
	struct connection *connection = session->connection;
	CLEANUP(parser_clear) struct parser reply;
	AUTO_BUF head = {0};

	parser_init(&reply, HTTP_RESPONSE);
	reply.expects_no_body = true;
	request_spell_connect(&session->to, connection->upstream, &head);
	if (head.failed || !stream_send_all(&session->server, head.data, head.length) ||
	    read_head(&session->server, &reply, UPSTREAM_MS) != 0)
		return 502;
	if (reply.llhttp.status_code / 100 == 2)
		return 0;
	snprintf(connection->why, sizeof(connection->why), "the host's proxy answered %d",
		 reply.llhttp.status_code);
	return 502;
}

static int open_server(struct session *session, const struct destination *to, bool is_tunnel)
{
	struct connection *connection = session->connection;
	const int status = route_open(connection, to, is_tunnel);

	if (status)
		return status;
	/* A refusal that the host has overruled leaves its reason. */
	connection->why[0] = '\0';
	session->to = *to;
	session->server.fd = connection->server;
	session->is_in_tunnel = is_tunnel;
	session->path.upstream = is_tunnel ? NULL : connection->upstream;
	/* Under another name, a port of the loopback may be one at which the command listens. */
	session->path.is_private = !connection->upstream && destination_is_loopback(to);
	return is_tunnel && connection->upstream ? ask_upstream_for_tunnel(session) : 0;
}

/* Keeps the server only for the same destination, and only if `hosts` itself allows that. */
static int route_request(struct session *session, const struct exchange *exchange)
{
	struct connection *connection = session->connection;
	const struct destination *to = &exchange->named;

	if (session->is_in_tunnel)
		return 0;
	if (connection->server >= 0 && !exchange->is_connect && !connection->granted.count &&
	    strcmp(destination_spell(to).text, destination_spell(&session->to).text) == 0)
		return 0;
	drop_server(session);
	strv_clear(&connection->granted);
	return open_server(session, to, exchange->is_connect);
}

enum outcome {
	ENDED,
	KEPT,	  /* another request may follow */
	TUNNEL,	  /* CONNECT has been answered */
	UPGRADED, /* to another protocol */
};

static enum outcome refuse(struct session *session, int status, const char *why)
{
	refusal_send(&session->client, status, why);
	refusal_drain(&session->client);
	return ENDED;
}

static enum outcome pass_on(struct session *session, struct exchange *exchange)
{
	if (!request_begin(exchange, &session->path))
		exchange_feed(exchange, &exchange->request, "", 0);
	if (exchange->refusal)
		return refuse(session, exchange->refusal, exchange->why);
	const enum relayed relayed =
		relay_exchange(session->connection, &session->client, &session->server, exchange);
	/* A server may close a kept connection at any time. A client that sees that tries again. */
	const bool was_stale = session->has_served && exchange->refusal == 502 &&
			       !exchange->answer.parser.head_length;

	if (relayed == RELAYED_NO_ANSWER && exchange->refusal && !was_stale)
		return refuse(session, exchange->refusal, exchange->why);
	session->has_served = true;
	if (relayed == RELAYED_ALL && exchange->has_upgraded)
		return UPGRADED;
	if (relayed == RELAYED_ALL && exchange->keeps_alive)
		return KEPT;
	if (relayed != RELAYED_RESET) {
		stream_finish(&session->client);
		refusal_drain(&session->client);
	}
	return ENDED;
}

static enum outcome serve_request(struct session *session)
{
	static const char opened[] = "HTTP/1.1 200 Connection established\r\n\r\n";
	CLEANUP(exchange_clear) struct exchange exchange;

	exchange_init(&exchange);
	int status = read_head(&session->client, &exchange.request.parser, HEAD_MS);

	if (!status)
		status = request_read_target(&exchange, session->is_in_tunnel, session->client.ops);
	if (!status)
		status = route_request(session, &exchange);
	if (status)
		return refuse(session, status, session->connection->why);
	if (!exchange.is_connect)
		return pass_on(session, &exchange);
	return stream_send_all(&session->client, opened, strlen(opened)) ? TUNNEL : ENDED;
}

static enum outcome serve_requests(struct session *session)
{
	enum outcome outcome = session->is_in_tunnel ? KEPT : serve_request(session);

	while (outcome == KEPT && await_request(session))
		outcome = serve_request(session);
	if (outcome == KEPT)
		stream_finish(&session->client);
	if (outcome == UPGRADED)
		relay(session->connection, &session->client, &session->server);
	return outcome;
}

enum protocol {
	OTHER,
	HTTP,
	TLS,
};

/* A host of `credentials` may serve ssh or a database too, and there the server may speak first. */
static enum protocol await_protocol(const struct session *session)
{
	struct pollfd polled[] = {{session->client.fd, POLLIN, 0}, {session->server.fd, POLLIN, 0}};
	CLEANUP(parser_clear) struct parser parser;
	char bytes[HEAD_READ];

	parser_init(&parser, HTTP_REQUEST);
	while (poll(polled, 2, -1) < 0)
		continue;
	const ssize_t got = recv(session->client.fd, bytes, sizeof(bytes), MSG_PEEK);

	if (got <= 0)
		return OTHER;
	if (bytes[0] == TLS_FIRST_BYTE)
		return TLS;
	const char *end = memchr(bytes, '\n', (size_t)got);

	parser_feed(&parser, bytes, end ? (size_t)(end - bytes) : (size_t)got);
	return parser.refusal ? OTHER : HTTP;
}

static bool open_tls(struct session *session)
{
	struct connection *connection = session->connection;
	struct tls *tls = connection->proxy->credentials.tls;

	if (!tls_accept(tls, &session->client, &session->to))
		return false;
	session->path.is_private = tls_connect(tls, &session->server, &session->to, connection->why,
					       sizeof(connection->why));
	if (!session->path.is_private)
		refuse(session, 502, connection->why);
	return session->path.is_private;
}

static void serve_tunnel(struct session *session)
{
	const bool is_covered = credentials_cover(session->path.credentials, &session->to);

	/* Bytes that were read with an earlier request's cannot be given to TLS any more. */
	if (is_covered && session->client.unread.length)
		return;
	const enum protocol protocol = is_covered ? await_protocol(session) : OTHER;

	if (protocol == OTHER)
		relay(session->connection, &session->client, &session->server);
	else if (protocol == HTTP || open_tls(session))
		serve_requests(session);
}

void serve(struct connection *connection)
{
	struct session session = {
		.connection = connection,
		.client.fd = connection->client,
		.server.fd = connection->server,
		.path = {.to = &session.to, .credentials = &connection->proxy->credentials}};

	if (connection->published) {
		if (publish_connect(connection))
			relay(connection, &(struct stream){.fd = connection->client},
			      &session.server);
		else
			stream_reset(&session.server);
	} else if (!connection->forwards_to.port) {
		if (serve_requests(&session) == TUNNEL)
			serve_tunnel(&session);
	} else if (open_server(&session, &connection->forwards_to, true) == 0) {
		serve_tunnel(&session);
	} else {
		/* That is the nearest to a refused connection. */
		stream_reset(&session.client);
	}
	stream_clear(&session.client);
	stream_clear(&session.server);
}
