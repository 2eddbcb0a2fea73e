/* Making and connecting sockets for the caller. */
#include "backend/linux/broker/net/net.h"
#include "supervisor/ports.h"

enum {
	TYPE_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK
};

struct connection {
	struct sock sock;
	struct address to;
};

/* Where we cannot perform sendmsg(), no socket may exist that would heed the address in it. */
static bool must_not_send(const struct notification *notif, const struct sock *sock)
{
	if (!(notif->conditions & FILTER_NO_GETFD) || sock_is_connection(sock))
		return false;
	return sock->domain == AF_UNIX ? notif->run->plan.access.landlock_abi < ABI_SOCKETS
				       : loopback_governs(notif, sock);
}

int socket_make(struct notification *notif)
{
	const int type = (int)notif_arg(notif, 't'), protocol = (int)notif_arg(notif, 'r');
	struct sock sock = {-1, (int)notif_arg(notif, 'k'), type & ~TYPE_FLAGS};
	const bool governed = loopback_governs(notif, &sock);

	/* Of the other protocols we could not tell whose port it is. */
	if (governed && !(sock.type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) &&
	    !(sock.type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP)))
		return EPROTONOSUPPORT;
	sock.fd = notif_hold(notif, socket(sock.domain, type | SOCK_CLOEXEC, protocol));
	if (sock.fd < 0 || (governed && !loopback_tie(sock.fd)))
		return errno;
	/* Programs need such a socket for ioctl(). Unconnected UDP says ENOTCONN, yet obeys. */
	if (must_not_send(notif, &sock) && shutdown(sock.fd, SHUT_WR) < 0 && errno != ENOTCONN)
		return errno;
	if ((notif->conditions & FILTER_NO_GETFD) && !socket_copy_keep(notif->run, sock.fd))
		return ENOBUFS;
	return caller_give(notif, sock.fd, type & SOCK_CLOEXEC);
}

/* SOCK_SEQPACKET keeps messages apart as datagrams do, but ignores their addresses. */
int socket_make_pair(struct notification *notif)
{
	const int type = (int)notif_arg(notif, 't');
	int ends[2], numbers[2] = {0};

	if (!must_not_send(notif,
			   &(struct sock){-1, (int)notif_arg(notif, 'k'), type & ~TYPE_FLAGS}))
		return ANSWER_CONTINUE;
	TRY_ERRNO(outcome(socketpair(
		AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (type & SOCK_NONBLOCK), 0, ends)));
	notif_hold(notif, ends[0]);
	notif_hold(notif, ends[1]);
	for (int i = 0; i < 2; i++) {
		TRY_ERRNO(caller_give(notif, ends[i], type & SOCK_CLOEXEC));
		numbers[i] = (int)notif->value;
	}
	notif->value = 0;
	return caller_write(notif, notif_arg(notif, 'a'), numbers, sizeof(numbers));
}

/*
 * Whichever socket listens was tied to the loopback when it was made, so no rule rests on this. We
 * make the call for a TCP server, so that it takes connections before the host hears of it.
 */
int socket_listen(struct notification *notif)
{
	struct sock sock;

	if (sock_take(notif, &sock) != 0)
		return ANSWER_CONTINUE;
	if (loopback_governs(notif, &sock) && loopback_track(notif->run, sock.fd) != 0)
		return ENOBUFS;
	if ((sock.domain != AF_INET && sock.domain != AF_INET6) || sock.type != SOCK_STREAM) {
		socket_copy_release(notif->run, sock.fd, false);
		return ANSWER_CONTINUE;
	}
	const bool is_new = sock_option(sock.fd, SO_ACCEPTCONN) == 0;

	TRY_ERRNO(outcome(listen(sock.fd, (int)notif_arg(notif, 'c'))));
	socket_copy_release(notif->run, sock.fd, false);
	struct attempt attempt;

	if (is_new && notif_attempt(notif, &attempt))
		ports_announce(notif->run, run_find_command(notif->run, attempt.command),
			       renumber_own_port(notif->run, sock.fd));
	return ANSWER_DONE;
}

static int try_connecting(struct notification *notif, void *job)
{
	const struct connection *c = job;

	(void)notif;
	return outcome(connect(c->sock.fd, &c->to.any, c->to.length));
}

/* Only a server whose socket we can copy can be told who its client is. */
static int make_connection(struct notification *notif, struct connection *c)
{
	pid_t connector;

	if (!c->to.is_own || c->sock.type == SOCK_DGRAM || (notif->conditions & FILTER_NO_GETFD))
		return wait_for(notif, try_connecting, c, c->sock.fd);
	const int answer = wait_apart(notif, try_connecting, c, c->sock.fd, &connector);
	if (connector)
		peer_track(notif, connector);
	return answer;
}

int socket_connect(struct notification *notif)
{
	struct connection c;

	TRY_ERRNO(sock_take(notif, &c.sock));
	TRY_ERRNO(address_read(notif, notif_arg(notif, 'a'), notif_arg(notif, 'l'), &c.to));
	TRY_ERRNO(destination_permit(notif, &c.sock, &c.to));
	const bool unnamed = c.sock.type == SOCK_DGRAM && abstract_is_unnamed(&c.sock);
	const int answer = make_connection(notif, &c);
	if (unnamed)
		abstract_track(notif->run, &c.sock);
	/* Disconnecting unties a UDP socket. */
	if (loopback_governs(notif, &c.sock) && !loopback_tie(c.sock.fd))
		shutdown(c.sock.fd, SHUT_RDWR);
	/* A signal leaves a unix socket unconnected, and the call may then come again. */
	if (c.sock.type != SOCK_DGRAM &&
	    (answer == ANSWER_DONE || answer == ANSWER_GIVEN || answer == EINPROGRESS))
		socket_copy_release(notif->run, c.sock.fd,
				    c.sock.domain == AF_UNIX && answer == ANSWER_GIVEN);
	return answer;
}
