/* Making and connecting sockets for the caller. */
#include <errno.h>

#include "backend/linux/broker/broker.h"

enum {
	TYPE_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK
};

struct connection {
	struct sock sock;
	struct address to;
};

/* Where we cannot perform sendmsg(), no socket may exist that would heed the address in it. */
static bool must_be_mute(const struct trap *trap, const struct sock *sock)
{
	if (!(trap->conditions & FILTER_BLIND) || sock->type == SOCK_STREAM ||
	    sock->type == SOCK_SEQPACKET)
		return false;
	return sock->domain == AF_UNIX ? trap->run->plan.landlock_abi < ABI_SOCKETS
				       : loopback_governs(trap, sock);
}

int socket_make(struct trap *trap)
{
	const int type = (int)trap_arg(trap, 't'), protocol = (int)trap_arg(trap, 'r');
	struct sock sock = {-1, (int)trap_arg(trap, 'k'), type & ~TYPE_FLAGS};
	const bool governed = loopback_governs(trap, &sock);

	/* Of the other protocols we could not tell whose port it is. */
	if (governed && !(sock.type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) &&
	    !(sock.type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP)))
		return EPROTONOSUPPORT;
	sock.fd = trap_hold(trap, socket(sock.domain, type | SOCK_CLOEXEC, protocol));
	if (sock.fd < 0 || (governed && !loopback_tie(sock.fd)))
		return errno;
	/* Programs need such a socket for ioctl(). Unconnected UDP says ENOTCONN, yet obeys. */
	if (must_be_mute(trap, &sock) && shutdown(sock.fd, SHUT_WR) < 0 && errno != ENOTCONN)
		return errno;
	if ((trap->conditions & FILTER_BLIND) && !spare_keep(sock.fd))
		return ENOBUFS;
	return caller_give(trap, sock.fd, type & SOCK_CLOEXEC);
}

/* A pair of this type keeps messages apart too, and can only talk to each other. */
int socket_make_pair(struct trap *trap)
{
	const int type = (int)trap_arg(trap, 't');
	int ends[2], numbers[2] = {0}, error;

	if (!must_be_mute(trap, &(struct sock){-1, (int)trap_arg(trap, 'k'), type & ~TYPE_FLAGS}))
		return ANSWER_CONTINUE;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (type & SOCK_NONBLOCK), 0, ends) <
	    0)
		return errno;
	trap_hold(trap, ends[0]);
	trap_hold(trap, ends[1]);
	for (int i = 0; i < 2; i++) {
		if ((error = caller_give(trap, ends[i], type & SOCK_CLOEXEC)))
			return error;
		numbers[i] = (int)trap->value;
	}
	trap->value = 0;
	return caller_write(trap, trap_arg(trap, 'a'), numbers, sizeof(numbers));
}

/* Only to take note. Whichever socket then listens was tied to the loopback when it was made. */
int socket_listen(struct trap *trap)
{
	struct sock sock;

	if (sock_take(trap, &sock) != 0)
		return ANSWER_CONTINUE;
	if (loopback_governs(trap, &sock) && loopback_note(&sock) != 0)
		return ENOBUFS;
	spare_release(sock.fd);
	return ANSWER_CONTINUE;
}

static int try_connecting(struct trap *trap, void *job)
{
	const struct connection *c = job;

	(void)trap;
	return outcome(connect(c->sock.fd, &c->to.any, c->to.length));
}

/* Only a server whose socket we can copy can be told who its client is. */
static int make_connection(struct trap *trap, struct connection *c)
{
	pid_t connector;
	int answer;

	if (!c->to.is_own || c->sock.type == SOCK_DGRAM || (trap->conditions & FILTER_BLIND))
		return wait_for(trap, try_connecting, c, c->sock.fd);
	answer = wait_apart(trap, try_connecting, c, c->sock.fd, &connector);
	if (connector)
		peer_note(trap, connector);
	return answer;
}

int socket_connect(struct trap *trap)
{
	struct connection c;
	bool unnamed;
	int answer;

	if ((answer = sock_take(trap, &c.sock)) ||
	    (answer = address_read(trap, trap_arg(trap, 'a'), trap_arg(trap, 'l'), &c.to)) ||
	    (answer = aim(trap, &c.sock, &c.to)))
		return answer;
	unnamed = c.sock.type == SOCK_DGRAM && abstract_is_unnamed(&c.sock);
	answer = make_connection(trap, &c);
	if (unnamed)
		abstract_note(&c.sock);
	/* Disconnecting unties a UDP socket. */
	if (loopback_governs(trap, &c.sock) && !loopback_tie(c.sock.fd))
		shutdown(c.sock.fd, SHUT_RDWR);
	/* A signal leaves a unix socket unconnected, and the call may then come again. */
	if (c.sock.domain == AF_UNIX && c.sock.type != SOCK_DGRAM && answer == ANSWER_GIVEN)
		spare_release_later(c.sock.fd);
	else if (c.sock.type != SOCK_DGRAM &&
		 (answer == ANSWER_DONE || answer == ANSWER_GIVEN || answer == EINPROGRESS))
		spare_release(c.sock.fd);
	return answer;
}
