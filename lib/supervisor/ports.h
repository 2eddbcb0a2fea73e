/*
 * The helper's side of `ports`. The host's listening sockets, and the connections that they bring,
 * stay in sbx-proxy. For each connection the proxy asks for an unconnected socket of the sandbox's
 * network, connects that to the command's server, and relays. No IP socket travels inwards.
 */
#pragma once

#include "access/hosts.h"
#include "protocol/channel.h"
#include "supervisor/run.h"

/* The listening sockets of one port, for IPv4 and IPv6. Either may be -1. */
struct listeners {
	int fd[2];
};

/* Takes that socket, or for -1 makes one, and listens. Stores the port that is picked for 0. */
int listener_open(int unbound, const struct in6_addr *address, unsigned int *port);
void listeners_close(struct listeners *listeners);
#define AUTO_LISTENERS(name) CLEANUP(listeners_close) struct listeners name = {{-1, -1}}

/* In the supervisor, once the proxy has started: takes the host's ports, and fills run->ports. */
int ports_open(struct run *run, sbx_error **err);
/* Its two steps for one entry. The first stores the port that it picks. */
int ports_listen(const struct run *run, struct published_port *port, struct listeners *made,
		 sbx_error **err);
bool ports_hand_over(const struct run *run, const struct published_port *port,
		     const struct listeners *listeners);
/* Before a bind() of that port: if a server had the host's port itself and is gone, takes it. */
void ports_take_over(struct run *run, unsigned int number);
bool ports_is_published(const struct run *run, unsigned int port);
/* Raises the events for a server that has begun to listen on that port of the sandbox's. */
void ports_announce(const struct run *run, struct command *command, unsigned int port);
/* In the supervisor: answers the proxy's MESSAGE_DIAL, or has init answer it. */
void ports_serve_dial(const struct run *run, const struct message *request, int asker);
/* Answers it with a socket of this process's network, to be connected to the request's port. */
void ports_give_socket(const struct message *request, int asker);
