/* The broker's handling of sockets. The rules in broker.h apply. */
#pragma once

#include "backend/linux/broker/broker.h"

struct sock {
	int fd, domain, type;
};

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
		char bytes[sizeof(struct sockaddr_storage) + 1]; /* always terminated */
	};
	socklen_t length;
	/* Set by destination_permit(). */
	bool is_own;	/* a unix socket of the command's */
	bool is_closed; /* a datagram for it is to be dropped */
};

static inline struct net_state *net_state(const struct run *run)
{
	return &linux_state(run)->net;
}

static inline bool sock_is_connection(const struct sock *sock)
{
	return sock->type == SOCK_STREAM || sock->type == SOCK_SEQPACKET;
}

broker_action socket_make, socket_make_pair, socket_listen, socket_connect, bind_socket;
broker_action send_message, sender_track_option, sender_track_sharing, peer_credentials;

/* destination.c */
int sock_take(struct notification *notif, struct sock *sock);
/* -1 if the option, which is an int at SOL_SOCKET, cannot be read. */
int sock_option(int fd, int option);
int address_read(const struct notification *notif, uint64_t where, uint64_t length,
		 struct address *address);
/* The path in a unix address, or NULL. */
const char *address_path(const struct address *address);
/* Judges a destination, and rewrites it so that it can mean nothing else. */
int destination_permit(struct notification *notif, const struct sock *sock,
		       struct address *address);

/* to_proxy.c. The destination has port 0 if the client is to name one to the proxy. */
bool to_proxy_applies(const struct notification *notif, const struct sock *sock,
		      const struct address *address, struct destination *to);
int to_proxy_redirect(struct notification *notif, const struct sock *sock, struct address *address,
		      const struct destination *to);

/* name_server.c */
broker_action name_server_intercept;
/* If not, the network is simply off, and a look-up fails. */
bool name_server_answers(const struct run *run);
int name_server_fd(const struct run *run);
void name_server_serve(struct run *run);
/* Reports a datagram for port 53 that the caller is about to send in vain. */
void name_server_observe(struct notification *notif, const struct attempt *attempt,
			 const struct endpoint *server);

/* stand_in.c */
struct in6_addr stand_in_for(const struct run *run, const struct destination *host);
/* What the command means by an address: a name if it has one from us or from /etc/hosts. */
struct destination stand_in_destination(const struct run *run, const struct in6_addr *address,
					unsigned int port);
/*
 * Takes a search domain off a name that a resolver has put it on. False if the rest is listed, so
 * that the resolver should go on to ask for that.
 */
bool resolver_find_meant(const struct run *run, struct destination *host);
bool resolver_uses_tcp(void);

/* apparent.c */
broker_action apparent_name, apparent_sender;
void apparent_track(const struct run *run, int fd, const struct address *peer, bool is_replaced);

/* loopback.c */
bool loopback_can_tell(const struct run *run);
/* Ties a socket to the loopback interface. Only a capability can undo that. */
bool loopback_tie(int fd);
bool loopback_governs(const struct notification *notif, const struct sock *sock);
int loopback_track(const struct run *run, int fd);
int loopback_permit(const struct notification *notif, const struct sock *sock,
		    struct address *address);
bool loopback_is_own(const struct run *run, const struct endpoint *endpoint);
/* Whether a TCP server that is not the command's has that real port. */
bool loopback_is_taken(const struct run *run, unsigned int port);
bool loopback_count_as_server(const struct run *run, int fd);
/* The real port of the command's TCP server at that port of its own, or 0 if it has none. */
unsigned int loopback_find_server(const struct run *run, unsigned int port);
/* What getsockname() or getpeername() would give for the TCP socket with that inode. */
bool loopback_find_name(ino_t inode, bool of_peer, struct address *name);

/* renumber.c. A port that has no other number stands for itself. */
broker_action renumber_name;
/* Finds a real port for one that the command is about to bind, where it can. */
void renumber_add(struct run *run, unsigned int port);
unsigned int renumber_to_real(const struct run *run, unsigned int port);
/* The port of a TCP socket as the command knows it, or 0. */
unsigned int renumber_own_port(const struct run *run, int fd);
void renumber_clear(const struct run *run);

/* lifetime.c. Only a name that a socket gets later is its own: accept() copies the listener's. */
bool abstract_is_unnamed(const struct sock *sock);
/* Remembers the name that a formerly unnamed socket has now, if any. */
bool abstract_track(const struct run *run, const struct sock *sock);
bool abstract_is_own(const struct run *run, const struct sock *sock, const struct address *address);
bool vacant_keep(const struct run *run, const struct sock *client, const struct address *address,
		 const struct endpoint *at);
bool vacant_is_kept(const struct run *run, unsigned int port);
void vacant_release(const struct run *run, unsigned int port);
/* Now and then, releases the ports whose clients have been closed. */
void vacant_sweep(const struct run *run);
void vacant_clear(const struct run *run);

/* credentials.c. Gives an answer by which the caller sends for itself, or 0 if the broker must. */
int sender_let_caller(struct notification *notif, struct sock *sock, bool has_credentials);
/* Remembers that this process has connected for the caller. */
void peer_track(const struct notification *notif, pid_t connector);
/* For an id that now belongs to another process. */
void peer_forget(const struct run *run, pid_t pid);

/* copies.c */
bool socket_copy_keep(const struct run *run, int fd);
/* As caller_take(). */
int socket_copy_take(struct notification *notif, int number);
/* Closes our copy of a socket: now, or if later is set, once a child has connected it. */
void socket_copy_release(const struct run *run, int fd, bool later);
/* Closes our copies of the sockets that the command has closed. */
void socket_copy_sweep(const struct run *run);
/* On SIGCHLD: closes our copies of the sockets that a child has connected for the command. */
void socket_copy_drop_connected(const struct run *run);
