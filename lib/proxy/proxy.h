/*
 * sbx-proxy: the only way out under `hosts`. It is a program of its own so that it can use the
 * system's resolver and threads, and so that what a command sends is not parsed in the broker.
 * Functions that give an int give 0, or the HTTP status to refuse with.
 */
#ifndef PROXY_PROXY_H
#define PROXY_PROXY_H

#include "protocol/proxy.h"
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
/* As the server, or else that proxy, is to get it. */
void request_spell(const struct request *request, const struct upstream *upstream,
		   struct buf *head);

/* What response_close() may add. */
#define CLOSING "Connection: close\r\n"
/* Rewrites the head of an answer, and gives its new length. Sets *is_interim if another follows. */
size_t response_close(char *head, size_t length, bool *is_interim);

/* route.c */

struct route {
	int fd;
	const struct upstream *upstream; /* if that is what fd leads to */
	char why[1024];			 /* of a refusal */
};

/* entries is borrowed. False if the environment names a proxy that cannot be used. */
bool route_start(const char *const *entries);
/* Checks a destination, and connects to an address that was checked. */
int route_open(const struct destination *to, bool is_connect, struct route *route);

/* serve.c: each runs until the connection ends. The caller closes client. */

void serve_request(int client);
void serve_forward(int client, const struct destination *to);
void serve_refusal(int client, int status, const char *why);

/* relay.c */

/*
 * Copies both ways until both have ended. From the client it passes on that much, or UNBOUNDED.
 * is_http has it tell the client that the answer is the last on this connection.
 */
void relay(int client, int server, int64_t from_client, bool is_http);

/* main.c */

/* grant may be NULL. */
void report_denial(const struct destination *to, const struct destination *grant);
/* Whether this thread may still have bytes of the command's to pass on. */
void set_sending(bool is_sending);

/* confine.c */

bool confine_self(void);

#endif
