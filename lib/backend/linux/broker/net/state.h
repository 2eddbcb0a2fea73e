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
	NET_MOST_STAND_INS = 4096,
	NET_MOST_RESOLVERS = 256,
	NET_MOST_APPARENT = 4096,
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

	/* stand_in.c */
	struct stand_in {
		uint32_t number;
		char name[sizeof((struct destination){0}.name)];
	} stand_ins[NET_MOST_STAND_INS];
	uint64_t last_stand_in;
	char last_stem[sizeof((struct destination){0}.name)];
	struct destination last_meant;

	/* name_server.c */
	struct resolver {
		int fd; /* our end, or 0 for a free place */
		struct endpoint server;
		int64_t command;
		char program[32];
	} resolvers[NET_MOST_RESOLVERS];
	size_t resolvers_taken;
	int resolver_epoll;

	/* apparent.c, in a ring */
	struct apparent_peer {
		ino_t inode;
		struct sockaddr_in6 address; /* of either family */
		bool is_replaced;	     /* by a pair that leads to the name server */
	} apparent[NET_MOST_APPARENT];
	size_t apparent_count;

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
