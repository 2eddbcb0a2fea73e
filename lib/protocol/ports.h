/* The entries of `ports`, each of which publishes a TCP port of the sandbox's on the host. */
#pragma once

#include <stdbool.h>

#include "protocol/plan.h"

enum {
	MOST_PUBLISHED = 64
};

struct published_port {
	unsigned int host; /* 0 until one is picked */
	unsigned int sandbox;
	unsigned int direct; /* the families in which the server itself has the host's port */
};

/* Reads PORT or HOST_PORT:PORT. */
bool published_port_parse(const char *text, struct published_port *port);
bool published_port_is_listed(const struct sandbox_plan *plan, const struct published_port *port);
/* Why an entry cannot join those in the plan, or NULL. */
const char *published_port_conflict(const struct sandbox_plan *plan,
				    const struct published_port *port);
