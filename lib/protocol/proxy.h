/* What library, helper and sbx-proxy agree on about the proxy behind `hosts`. */
#pragma once

#include "access/hosts.h"
#include "util/strv.h"

#define PROXY_PROGRAM "sbx-proxy"

enum {
	/* On 127.0.0.1 inside, and above the ports that Linux hands out by itself. */
	PROXY_PORT = 61128,
	/* How long the end of a run waits for a server to take what the command wrote last. */
	PROXY_DRAIN_MS = 2000
};

/*
 * Points the usual variables at the proxy. False without memory. With no hosts the proxy is there
 * only for later grants, and is kept from all the addresses that the sandbox's own servers have.
 */
bool proxy_set_variables(struct strv *env, unsigned int port, bool has_hosts);

/* The host's own proxy. */
struct upstream {
	struct destination at;
	char credentials[1024]; /* "user:password", or empty */
};

bool upstream_parse(const char *url, struct upstream *upstream);
/* Copies the host's settings as http_proxy, https_proxy and no_proxy. */
int upstream_capture(const char *const *host_env, struct strv *settings, sbx_error **err);
/* Whether a no_proxy list names a destination. */
bool upstream_is_bypassed(const char *list, const struct destination *to);
