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
#include "proxy/stream.h"

/* What all connections share. */
struct proxy {
	struct strv allowed;	      /* the entries of `hosts`, which a grant adds to */
	struct upstream upstreams[2]; /* for plain requests, and for CONNECT */
	const char *bypassed;	      /* no_proxy */
	struct credentials credentials;
	struct strv unanswered; /* names that the resolver is slow on; under allowed_lock too */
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
	struct strv granted; /* what the host has allowed this tunnel or request alone */
	char why[1024];	     /* the reason for a refusal */
};

/* lookup.c. These give NULL, or why there is no address. */

enum {
	MOST_ADDRESSES = 16
};

struct addresses {
	struct in6_addr list[MOST_ADDRESSES];
	int count;
};

const char *look_up(const struct destination *to, struct addresses *found);
/* For a name that the host's proxy could look up instead. */
const char *look_up_briefly(struct proxy *proxy, const struct destination *to,
			    struct addresses *found);

/* route.c: checks a destination, and connects server to an address that was checked. */
int route_open(struct connection *connection, const struct destination *to, bool is_connect);

/* publish.c: connects client to the command's server at the published port. */
bool publish_connect(struct connection *connection);

/* serve.c: runs until the connection ends. The caller closes both sockets. */
void serve(struct connection *connection);

/* refusal.c. Without a reason, the status has its own. */
void refusal_send(struct stream *client, int status, const char *why);
void serve_refusal(int client, int status, const char *why);
/* Closing with input unread would reset the connection, and might lose our answer. */
void refusal_drain(struct stream *client);

/* relay.c */

struct exchange;

enum relayed {
	RELAYED_ALL,
	RELAYED_NO_ANSWER, /* so a refusal can still be sent */
	RELAYED_PART,
	RELAYED_RESET, /* only a reset tells the client that it has a part */
};

/* Copies both ways until both have ended. */
void relay(struct connection *connection, struct stream *client, struct stream *server);
/* Passes on a request that has begun, and its answer. */
enum relayed relay_exchange(struct connection *connection, struct stream *client,
			    struct stream *server, struct exchange *exchange);
