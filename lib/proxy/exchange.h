/*
 * A request and its answer on their way through the proxy, with no input or output. Heads and
 * chunks are spelled afresh, so that whoever gets a message frames it as we did. Functions that
 * give an int give 0, or the HTTP status to refuse with.
 */
#pragma once

#include "protocol/proxy.h"
#include "proxy/echo.h"
#include "proxy/parser.h"

/* One of the two messages. */
struct transfer {
	struct parser parser;
	struct buf out; /* to send on; the caller empties it */
	uint64_t raw; /* after that, the caller passes on this many bytes itself, and counts down */
	bool has_begun; /* its head has been spelled */
	bool sends_chunks, is_in_raw_chunk;
};

/* How a request travels. */
struct path {
	const struct destination *to;	 /* where the connection to the server leads */
	const struct upstream *upstream; /* set if the host's proxy reads the request */
	const struct credentials *credentials;
	bool is_private;	/* by TLS, or to the loopback */
	bool has_carried_value; /* on this connection */
};

struct exchange {
	struct transfer request, answer;
	int refusal;
	const char *why; /* NULL if the status says it all */

	/* From the request's target. */
	bool is_connect, is_absolute;
	struct destination named; /* by one of those two kinds */
	const char *resource;
	char user[sizeof(((struct upstream *)0)->credentials)]; /* "user:password", or empty */
	unsigned int default_port;

	struct echoes echoes; /* it has forms if the answer is inspected */
	bool may_upgrade;
	bool keeps_alive, has_upgraded; /* known with the answer's head */
};

/* exchange.c */

void exchange_init(struct exchange *exchange);
void exchange_clear(struct exchange *exchange);
/* Gives how many bytes belong to the message. Adds to its `out`, or sets the refusal. */
size_t exchange_feed(struct exchange *exchange, struct transfer *transfer, const char *bytes,
		     size_t length);
/* The server has ended its half. */
void exchange_end_answer(struct exchange *exchange);
/* Keeps the first refusal, and gives it. */
int exchange_refuse(struct exchange *exchange, int status, const char *why);

/* request.c, once the parser has the head */

/* In a tunnel the target need not be absolute, and the port is that of the scheme if none is named.
 */
int request_read_target(struct exchange *exchange, bool is_in_tunnel, bool is_tls);
/* Spells the head. Feed the exchange next, if only with nothing, for the body that came with it. */
int request_begin(struct exchange *exchange, struct path *path);
void request_spell_connect(const struct destination *to, const struct upstream *upstream,
			   struct buf *head);

/* answer.c: spells a head, which may be an interim one. */
int answer_begin(struct exchange *exchange);
