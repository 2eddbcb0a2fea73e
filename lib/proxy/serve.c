/* Serving one connection: reading its request, opening the route, and answering. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/proxy.h"
#include "util/clock.h"

enum {
	HEAD_MS = 10000,
	UPSTREAM_MS = 60000,
	DRAIN_MS = 1000,
};

struct head {
	size_t length; /* through the empty line */
	size_t taken;  /* with what came after it */
	char bytes[MOST_HEAD];
};

static bool await(int fd, short events, int64_t deadline)
{
	return clock_now() < deadline &&
	       poll(&(struct pollfd){fd, events, 0}, 1, clock_poll_timeout(deadline)) > 0;
}

static bool send_all(int fd, const char *bytes, size_t length)
{
	const int64_t deadline = clock_after(HEAD_MS);

	while (length) {
		ssize_t sent = write(fd, bytes, length);

		if (sent < 0 && (errno != EAGAIN || !await(fd, POLLOUT, deadline)))
			return false;
		bytes += sent > 0 ? sent : 0;
		length -= sent > 0 ? (size_t)sent : 0;
	}
	return true;
}

static int read_head(int fd, int64_t milliseconds, struct head *head)
{
	const int64_t deadline = clock_after(milliseconds);

	for (head->taken = head->length = 0; !head->length;) {
		/* The end may straddle two reads. */
		const size_t from = head->taken > 2 ? head->taken - 2 : 0;
		ssize_t got;

		if (head->taken == sizeof(head->bytes))
			return 431;
		if (!await(fd, POLLIN, deadline))
			return 408;
		got = read(fd, head->bytes + head->taken, sizeof(head->bytes) - head->taken);
		if (got == 0 || (got < 0 && errno != EAGAIN))
			return 400;
		head->taken += got > 0 ? (size_t)got : 0;
		/* A TLS greeting, for one, would otherwise wait for the deadline. */
		if (head->taken && (head->bytes[0] <= ' ' || head->bytes[0] > '~'))
			return 400;
		head->length = request_head_length(head->bytes + from, head->taken - from);
		head->length += head->length ? from : 0;
	}
	return 0;
}

void serve_refusal(int client, int status, const char *why)
{
	static const struct {
		int status;
		const char *reason, *why;
	} texts[] = {
		{400, "Bad Request", "expected CONNECT HOST:PORT, or a request for an http:// URL"},
		{403, "Forbidden", ""},
		{405, "Method Not Allowed", "TRACE cannot go through the host's proxy"},
		{408, "Request Timeout", "the request's head took too long"},
		{411, "Length Required",
		 "a body that goes through the host's proxy needs a Content-Length"},
		{431, "Request Header Fields Too Large", "the request's head is too long"},
		{502, "Bad Gateway", "the host's proxy gave no usable answer"},
		{503, "Service Unavailable", "too many connections, or no memory"},
	};
	char reply[2048];
	size_t i = 0;

	while (texts[i].status != status && texts[i].status != 503)
		i++;
	why = *why ? why : texts[i].why;
	const int length =
		snprintf(reply, sizeof(reply),
			 "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			 "Connection: close\r\n\r\nsbx: %s\n",
			 status, texts[i].reason, strlen("sbx: \n") + strlen(why), why);

	(void)!write(client, reply, (size_t)length);
	shutdown(client, SHUT_WR);
}

/* Unless a tunnel opens, the client must not get to talk to the host's proxy. */
static int open_tunnel(struct connection *connection)
{
	static const char opened[] = "HTTP/1.1 200 Connection established\r\n\r\n";
	const size_t code = strlen("HTTP/1.1 ");
	struct head reply;

	if (!connection->upstream)
		return send_all(connection->client, opened, strlen(opened)) ? 0 : 400;
	if (read_head(connection->server, UPSTREAM_MS, &reply) != 0 || reply.length < code + 3 ||
	    strncmp(reply.bytes, "HTTP/1.", strlen("HTTP/1.")) != 0)
		return 502;
	if (reply.bytes[code] != '2') {
		snprintf(connection->why, sizeof(connection->why), "the host's proxy answered %.3s",
			 reply.bytes + code);
		return 502;
	}
	if (!send_all(connection->client, opened, strlen(opened)) ||
	    !send_all(connection->client, reply.bytes + reply.length, reply.taken - reply.length))
		return 400;
	return 0;
}

static int pass_on(struct connection *connection, const struct head *head,
		   const struct request *request)
{
	/* The host's proxy would take anything after the body for a request, unchecked. */
	const bool bounded = connection->upstream && !request->is_connect;
	size_t early = head->taken - head->length;
	AUTO_BUF spelled = {0};

	/* These methods would echo our credentials to the client. */
	if (bounded && strings_find_any_case(WORDS("TRACE", "TRACK"), request->method) >= 0)
		return 405;
	if (bounded && request->body == CHUNKED)
		return 411;
	if (bounded && (int64_t)early > request->body)
		early = (size_t)request->body;
	if (connection->upstream || !request->is_connect)
		request_spell(request, connection->upstream, &spelled);
	if (spelled.failed || !send_all(connection->server, spelled.data, spelled.length))
		return 502;
	const int status = request->is_connect ? open_tunnel(connection) : 0;

	if (!status && send_all(connection->server, head->bytes + head->length, early))
		relay(connection, bounded ? request->body - (int64_t)early : UNBOUNDED,
		      !request->is_connect);
	return status;
}

static void serve_request(struct connection *connection)
{
	struct request request = {0};
	struct head head;
	int status = read_head(connection->client, HEAD_MS, &head);

	if (!status)
		status = request_parse(head.bytes, head.length, &request);
	if (!status)
		status = route_open(connection, &request.to, request.is_connect);
	if (!status)
		status = pass_on(connection, &head, &request);
	buf_clear(&request.headers);
	if (!status)
		return;
	serve_refusal(connection->client, status, connection->why);
	/* Closing with input unread would reset the connection, and might lose our answer. */
	for (const int64_t deadline = clock_after(DRAIN_MS);
	     await(connection->client, POLLIN, deadline);)
		if (read(connection->client, head.bytes, sizeof(head.bytes)) <= 0)
			break;
}

void serve(struct connection *connection)
{
	const bool inward = connection->published;

	if (!inward && !connection->forwards_to.port)
		serve_request(connection);
	else if (inward ? publish_connect(connection)
			: route_open(connection, &connection->forwards_to, true) == 0)
		relay(connection, UNBOUNDED, false);
	else
		/* A reset is the nearest to a refused connection. */
		setsockopt(inward ? connection->server : connection->client, SOL_SOCKET, SO_LINGER,
			   &(struct linger){1, 0}, sizeof(struct linger));
}
