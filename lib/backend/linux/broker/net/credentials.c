/*
 * Making a unix socket show the caller's credentials, and not the broker's.
 *
 * The kernel takes a message's credentials from whoever sends it. On a connection it ignores the
 * message's address, so the caller may send for itself, provided that nothing can put another
 * socket behind that descriptor meanwhile.
 *
 * SO_PEERCRED and SO_PEERPIDFD name the process that called connect(). Each connection to a server
 * of the command's is therefore made by a process of its own, whose id stands for the caller's.
 */
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/linux.h"
#include "backend/linux/tracer/tracer.h"

int sender_track_option(struct notification *notif)
{
	struct sock sock;

	if (sock_take(notif, &sock) == 0 && sock.domain == AF_UNIX)
		net_state(notif->run)->types_asking |= 1U << sock.type;
	return ANSWER_CONTINUE;
}

int sender_track_sharing(struct notification *notif)
{
	const pid_t process = caller_process(notif);

	net_state(notif->run)->tables_are_shared = true;
	return process > 0 && own_add(notif->run, OWN_SHARED_TABLE, (uint64_t)process)
		       ? ANSWER_CONTINUE
		       : ENOMEM;
}

/* A process that shares its descriptors has asked to, or is such a one's child until execve(). */
static bool may_share_descriptors(const struct notification *notif)
{
	if (!net_state(notif->run)->tables_are_shared)
		return false;
	const pid_t pid = caller_process(notif);
	struct process process;

	return own_has(notif->run, OWN_SHARED_TABLE, (uint64_t)pid) || !proc_read(pid, &process) ||
	       !process.has_executed;
}

/* Our copy was taken while others could still act, and before Linux 6.9 from the first thread. */
static bool still_has(struct notification *notif, const struct sock *sock)
{
	struct stat ours, theirs;

	return fstat(sock->fd, &ours) == 0 &&
	       fstat(caller_file(notif, (int)notif_arg(notif, 'F')), &theirs) == 0 &&
	       same_file(&ours, &theirs);
}

/* The other threads are never kept waiting for room, so on a full socket the caller would spin. */
static int await_room(struct notification *notif, void *job)
{
	const int fd = ((const struct sock *)job)->fd;
	int queued = 0;

	ioctl(fd, SIOCOUTQ, &queued);
	if (queued >= sock_option(fd, SO_SNDBUF) && !(notif_arg(notif, 'f') & MSG_DONTWAIT) &&
	    !(fcntl(fd, F_GETFL) & O_NONBLOCK) && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0)
		return errno;
	return RESTART_ALWAYS;
}

int sender_let_caller(struct notification *notif, struct sock *sock, bool has_credentials)
{
	if (sock->domain != AF_UNIX || !sock_is_connection(sock) || may_share_descriptors(notif))
		return 0;
	if (caller_number(notif, "status", "\nThreads:", 10) != 1) {
		/* Stopping threads is slow, so it is only done where credentials could be seen. */
		if (!has_credentials && !(net_state(notif->run)->types_asking & 1U << sock->type))
			return 0;
		if (!notif->deferring)
			return defer_ask(notif) ? wait_for(notif, await_room, sock, sock->fd) : 0;
		if (!threads_stop_others(notif))
			return 0;
	}
	return still_has(notif, sock) ? ANSWER_CONTINUE : 0;
}

static struct client *client_slot(const struct run *run, pid_t connector)
{
	return &net_state(run)->clients[connector % NET_CLIENT_SLOTS];
}

void peer_track(const struct notification *notif, pid_t connector)
{
	const struct client client = {connector, caller_process(notif),
				      (pid_t)caller_number(notif, "status", "\nNStgid:", 10)};

	if (client.pid > 0 && client.inner_pid > 0)
		*client_slot(notif->run, connector) = client;
}

void peer_forget(const struct run *run, pid_t pid)
{
	if (client_slot(run, pid)->connector == pid)
		client_slot(run, pid)->connector = 0;
}

static const struct client *client_of(const struct run *run, const struct sock *sock)
{
	struct ucred peer;

	if (getsockopt(sock->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
	    peer.pid <= 0 || peer.uid != geteuid() ||
	    client_slot(run, peer.pid)->connector != peer.pid)
		return NULL;
	return client_slot(run, peer.pid);
}

static int give_option(struct notification *notif, const void *value, int size, int room)
{
	const int length = size < room ? size : room;

	TRY_ERRNO(caller_write(notif, notif_arg(notif, 'v'), value, (size_t)length));
	return caller_write(notif, notif_arg(notif, 'l'), &length, sizeof(length));
}

static int give_pidfd(struct notification *notif, const struct sock *sock, pid_t pid, int room)
{
	int fd = sock_option(sock->fd, SO_PEERPIDFD);

	if (fd < 0 && errno == ENOPROTOOPT)
		return ANSWER_CONTINUE;
	notif_hold(notif, fd);
	fd = notif_hold(notif, (int)syscall(SYS_pidfd_open, pid, 0));
	/* The id of a client that has ended may be a host process's by now. */
	if (fd < 0 || !tracee_is_ours(pid))
		return ANSWER_CONTINUE;
	TRY_ERRNO(caller_give(notif, fd, true));
	fd = (int)notif->value;
	notif->value = 0;
	return give_option(notif, &fd, sizeof(fd), room);
}

int peer_credentials(struct notification *notif)
{
	const struct client *client;
	struct sock sock;
	int room;

	/* The kernel has the right answer for every other socket, and for bad arguments. */
	if (sock_take(notif, &sock) != 0 || !(client = client_of(notif->run, &sock)) ||
	    !notif_read(notif, notif_arg(notif, 'l'), &room, sizeof(room)) || room < 0)
		return ANSWER_CONTINUE;
	if ((int)notif_arg(notif, 'o') == SO_PEERPIDFD)
		return give_pidfd(notif, &sock, client->pid, room);
	return give_option(notif,
			   &(struct ucred){client->inner_pid, userns_user(notif->run),
					   userns_group(notif->run)},
			   sizeof(struct ucred), room);
}
