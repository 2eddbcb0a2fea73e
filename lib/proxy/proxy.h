/*
 * sbx-proxy: the only way out under `hosts`, and the way in under `ports`. It is a program of its
 * own so that it can use the system's resolver and threads, and so that what a command sends is not
 * parsed in the broker. Functions that give an int give 0, or the HTTP status to refuse with.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "protocol/proxy.h"
#include "proxy/credentials.h"
#include "util/buf.h"

enum {
	MOST_HEAD = 32 * 1024,
	UNBOUNDED = -1,
	CHUNKED = -2,
};

/* request.c, which does no input or output */

struct request {
	bool is_connect;
	struct destination to;
	const char *method, *path, *version;
	struct buf headers; /* those to pass on */
	int64_t body;	    /* its length, or CHUNKED */
	bool upgrades;
};

/* The length of a head, through its empty line; 0 if that has not come yet. */
size_t request_head_length(const char *bytes, size_t length);
/* Cuts the head up in place. Clear the headers even on failure. */
int request_parse(char *head, size_t length, struct request *request);
/* Appends the head to send on: to the server, or else to the upstream proxy. */
void request_spell(const struct request *request, const struct upstream *upstream,
		   struct buf *head);

/* What response_close() may add. */
#define CLOSING "Connection: close\r\n"
/* Rewrites the head of an answer, and gives its new length. Sets *is_interim if another follows. */
size_t response_close(char *head, size_t length, bool *is_interim);

/* What all connections share. */
struct proxy {
	struct strv allowed;	      /* the entries of `hosts`, which a grant adds to */
	struct upstream upstreams[2]; /* for plain requests, and for CONNECT */
	const char *bypassed;	      /* no_proxy */
	struct credentials credentials;
	pthread_mutex_t allowed_lock, channel_lock, dial_lock;
	atomic_int connections, senders, pipes;
	atomic_bool run_is_over;
};

/* Each has a thread of its own. */
struct connection {
	struct proxy *proxy;
	struct destination forwards_to; /* with port 0 if the client is to name a destination */
	unsigned int published; /* the sandbox's port, if the host's side made the connection */
	int client, server;	/* the command's side and the other, whichever of them connected */
	unsigned int client_port;	 /* by which the supervisor knows whose a denial is */
	const struct upstream *upstream; /* set if server leads to the host's proxy */
	bool is_sending;		 /* bytes from the command may still have to be passed on */
	struct strv granted;		 /* what the host has allowed this connection alone */
	char why[1024];			 /* the reason for a refusal */
};

/* route.c: checks a destination, and connects server to an address that was checked. */
int route_open(struct connection *connection, const struct destination *to, bool is_connect);

/* publish.c: connects client to the command's server at the published port. */
bool publish_connect(struct connection *connection);

/* serve.c: runs until the connection ends. The caller closes both sockets. */
void serve(struct connection *connection);
void serve_refusal(int client, int status, const char *why);

/*
 * relay.c: copies both ways until both have ended, and from the client at most from_client bytes.
 * With is_http, the client is told that the answer is the last on this connection.
 */
void relay(struct connection *connection, int64_t from_client, bool is_http);
