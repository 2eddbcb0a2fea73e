/* The broker's handling of sockets. The rules in broker.h apply. */
#ifndef BACKEND_LINUX_BROKER_NET_NET_H
#define BACKEND_LINUX_BROKER_NET_NET_H

#include <sys/socket.h>
#include <sys/un.h>

#include "backend/linux/broker/broker.h"
#include "events/address.h"

/* aim.c */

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
	/* Set by aim(). */
	bool is_own;	/* a unix socket of the command's */
	bool is_closed; /* a datagram for it is to be dropped */
};

int sock_take(struct notification *notif, struct sock *sock);
int address_read(const struct notification *notif, uint64_t where, uint64_t length,
		 struct address *address);
/* The path in a unix address, or NULL. */
const char *address_path(const struct address *address);
/* Judges a destination, and rewrites it so that it can mean nothing else. */
int aim(struct notification *notif, const struct sock *sock, struct address *address);

/* abstract.c */

/* Only a name that a socket gets later is its own: an accepted one shows its listener's. */
bool abstract_is_unnamed(const struct sock *sock);
/* Notes the name that such a socket has now, if any. */
bool abstract_track(const struct sock *sock);
bool abstract_is_own(const struct sock *sock, const struct address *address);

/* loopback.c: a private one, made out of the host's. */

bool loopback_can_tell(void);
/* Ties a socket to the loopback interface. Only a capability can undo that. */
bool loopback_tie(int fd);
bool loopback_governs(const struct notification *notif, const struct sock *sock);
int loopback_track(const struct sock *sock);
int loopback_permit(const struct sock *sock, struct address *address, enum action action);
bool loopback_is_own(const struct endpoint *endpoint);

/* vacant.c: closed UDP ports that the command's sockets are connected to. */

bool vacant_keep(const struct sock *client, const struct address *address,
		 const struct endpoint *at);
bool vacant_is_kept(unsigned int number);
void vacant_release(unsigned int number);
/* Now and then, releases those whose sockets have been closed. */
void vacant_sweep(void);
void vacant_clear(void);

/* sender.c */

/* An answer by which the caller sends for itself, or 0 if the broker has to. */
int sender_let_caller(struct notification *notif, struct sock *sock, bool has_credentials);

/* peer.c */

/* Notes that this process has connected for the caller. */
void peer_track(const struct notification *notif, pid_t connector);
/* For an id that now belongs to another process. */
void peer_forget(pid_t pid);

/* spare.c: where the caller's sockets cannot be copied, we make them and keep a copy. */

bool socket_copy_keep(const struct run *run, int fd);
/* As caller_take(). */
int socket_copy_take(struct notification *notif, int number);
void socket_copy_release(int fd);
/* Once a waiter has connected it. */
void socket_copy_release_later(int fd);
/* Closes the copies that the command has closed. */
void socket_copy_sweep(const struct run *run);
/* On SIGCHLD: closes our copies of the sockets that a child has connected for the command. */
void socket_copy_drop_connected(const struct run *run);

/* The actions, by file. */

int socket_make(struct notification *notif);
int socket_make_pair(struct notification *notif);
int socket_listen(struct notification *notif);
int socket_connect(struct notification *notif);
int bind_socket(struct notification *notif);
int send_message(struct notification *notif);
int sender_track_option(struct notification *notif);
int sender_track_sharing(struct notification *notif);
int peer_credentials(struct notification *notif);

#endif
