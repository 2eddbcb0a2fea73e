/*
 * TLS on both sides of a connection to a host of `credentials`. Each handshake waits, up to a
 * deadline of its own, and takes a plain stream from whose socket no byte of TLS has been read. On
 * success the stream has its ops. On failure it stays plain, and is good only for closing.
 */
#pragma once

#include "access/hosts.h"
#include "protocol/secrets.h"
#include "proxy/stream.h"
#include "util/buf.h"

struct tls;

enum {
	TLS_FIRST_BYTE = 0x16 /* of a client's greeting */
};

/* Loads OpenSSL and makes the authority. bundle gets what the command's clients are to trust. */
int tls_new(const struct secrets_message *message, struct tls **made, struct buf *bundle,
	    sbx_error **err);
/* Answers the command as that host, and offers only HTTP/1.1. */
bool tls_accept(struct tls *tls, struct stream *client, const struct destination *as);
/* Verifies the real server by that name. A failure is a warning of the run, and fills why. */
bool tls_connect(struct tls *tls, struct stream *server, const struct destination *to, char *why,
		 size_t size);
