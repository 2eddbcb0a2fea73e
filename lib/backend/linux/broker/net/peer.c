/*
 * SO_PEERCRED and SO_PEERPIDFD name the process that called connect(). Each connection to a server
 * of the command's is therefore made by a process of its own, whose id stands for the caller's.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/linux.h"
#include "backend/linux/tracer/tracer.h"

enum {
	SLOTS = 1 << 16
};

static struct client {
	pid_t connector;
	pid_t pid;
	pid_t inner_pid; /* as the sandbox numbers it */
} clients[SLOTS];

void peer_track(const struct notification *notif, pid_t connector)
{
	const struct client client = {connector, caller_process(notif),
				      (pid_t)caller_number(notif, "status", "\nNStgid:", 10)};

	if (client.pid > 0 && client.inner_pid > 0)
		clients[connector % SLOTS] = client;
}

void peer_forget(pid_t pid)
{
	if (clients[pid % SLOTS].connector == pid)
		clients[pid % SLOTS].connector = 0;
}

static const struct client *client_of(const struct sock *sock)
{
	struct ucred peer;

	if (getsockopt(sock->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
	    peer.pid <= 0 || peer.uid != geteuid() ||
	    clients[peer.pid % SLOTS].connector != peer.pid)
		return NULL;
	return &clients[peer.pid % SLOTS];
}

static int give_option(struct notification *notif, const void *value, int size, int room)
{
	const int length = size < room ? size : room;
	int error = caller_write(notif, notif_arg(notif, 'v'), value, (size_t)length);

	return error ? error : caller_write(notif, notif_arg(notif, 'l'), &length, sizeof(length));
}

static int give_pidfd(struct notification *notif, const struct sock *sock, pid_t pid, int room)
{
	int fd = -1, error;

	if (getsockopt(sock->fd, SOL_SOCKET, SO_PEERPIDFD, &fd, &(socklen_t){sizeof(fd)}) < 0 &&
	    errno == ENOPROTOOPT)
		return ANSWER_CONTINUE;
	notif_hold(notif, fd);
	fd = notif_hold(notif, (int)syscall(SYS_pidfd_open, pid, 0));
	/* The id of a client that has ended may be a host process's by now. */
	if (fd < 0 || !tracee_is_ours(pid))
		return ANSWER_CONTINUE;
	if ((error = caller_give(notif, fd, true)))
		return error;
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
	if (sock_take(notif, &sock) != 0 || !(client = client_of(&sock)) ||
	    !notif_read(notif, notif_arg(notif, 'l'), &room, sizeof(room)) || room < 0)
		return ANSWER_CONTINUE;
	if ((int)notif_arg(notif, 'o') == SO_PEERPIDFD)
		return give_pidfd(notif, &sock, client->pid, room);
	return give_option(notif,
			   &(struct ucred){client->inner_pid, userns_user(notif->run),
					   userns_group(notif->run)},
			   sizeof(struct ucred), room);
}
