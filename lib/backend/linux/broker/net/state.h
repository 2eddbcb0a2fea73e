/* What the broker remembers about the command's sockets. It starts zeroed. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "events/address.h"
#include "protocol/ports.h"

enum {
	NET_MOST_NAMES = 4096,
	NET_MOST_PORTS = 256,
	NET_MOST_RENUMBERED = 256,
	NET_MOST_COPIES = 1 << 14,
	NET_CLIENT_SLOTS = 1 << 16,
	NET_MOST_DATAGRAM = 4 << 20
};

struct net_state {
	/* lifetime.c. An epoll set is 0 until it is made. */
	struct abstract_name {
		int type; /* each type of socket has names of its own */
		socklen_t length;
		struct sockaddr_un address;
	} names[NET_MOST_NAMES];
	struct vacant_port {
		int fd;
		struct endpoint at;
	} ports[NET_MOST_PORTS];
	size_t port_count;
	int name_epoll, port_epoll;
	int64_t next_port_sweep;

	/* renumber.c */
	struct renumbered_port {
		unsigned int own, real;
		int reservation;
	} renumbered[NET_MOST_RENUMBERED + MOST_PUBLISHED];
	size_t renumbered_count;
	bool translates; /* some real port differs from the sandbox's own */

	/* copies.c */
	struct socket_copy {
		int fd;
		bool wanted;
		bool connecting; /* a child of the broker's has called connect() on it */
		ino_t inode;
	} copies[NET_MOST_COPIES];
	size_t copy_count, copies_at_sweep;

	/* credentials.c */
	struct client {
		pid_t connector, pid;
		pid_t inner_pid; /* as the sandbox numbers it */
	} clients[NET_CLIENT_SLOTS];
	unsigned int types_asking; /* a bit for each socket type that has asked for credentials */
	bool tables_are_shared;

	char payload[NET_MOST_DATAGRAM]; /* send.c */
};
