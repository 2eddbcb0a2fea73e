/* The entries of `ports`, each of which publishes a TCP port of the sandbox's on the host. */
#pragma once

#include <stdbool.h>

enum {
	MOST_PUBLISHED = 64
};

struct published_port {
	unsigned int host; /* 0 until one is picked */
	unsigned int sandbox;
};

/* Reads PORT or HOST_PORT:PORT. */
bool published_port_parse(const char *text, struct published_port *port);
