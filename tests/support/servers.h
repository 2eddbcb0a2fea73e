/* SPDX-License-Identifier: MIT */
/* A command's TCP servers, and the host as their client. Linux only. */
#ifndef TESTS_SERVERS_H
#define TESTS_SERVERS_H

#include "network.h"

#define PYTHON(...) ARGV("python3", "-I", "-S", "-u", "-c", __VA_ARGS__)

/*
 * Takes an address, a port and a name, and prints "ready". It echoes, and then says its name. After
 * a first "<" it ends its own half, and prints the rest.
 */
extern const char server_script[];

/* The odd rounds are as in a default container, where the broker cannot borrow a socket. */
enum {
	WAYS = 2
};
/* Enters a private network, and gives the policy for that round. */
const char *set_up_network(int round, const char *policy);

/* -1 if the connection is refused. */
int dial(const char *address, unsigned int port);
/* Bytes go both ways in turn, as on a WebSocket, and the name comes after our half has ended. */
void assert_served(const char *address, unsigned int port, const char *name);
/* The next `listen` event, or NULL once the run is over. */
const sbx_event *next_server(sbx_process *process);

#endif
