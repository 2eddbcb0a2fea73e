/*
 * A message on a unix socket can carry its sender's credentials, and the kernel takes those from
 * whoever makes the call. On a connection it ignores the message's address, so the caller may send
 * for itself, provided that nothing can put another socket in that one's place meanwhile.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"

/* The types of socket on which the command has asked for credentials, a bit for each. */
static unsigned int types_asking;
static bool tables_are_shared;

int sender_track_option(struct notification *notif)
{
	struct sock sock;

	if (sock_take(notif, &sock) == 0 && sock.domain == AF_UNIX)
		types_asking |= 1U << sock.type;
	return ANSWER_CONTINUE;
}

int sender_track_sharing(struct notification *notif)
{
	const pid_t process = caller_process(notif);

	tables_are_shared = true;
	return process > 0 && own_add(notif->run, OWN_SHARED_TABLE, (uint64_t)process)
		       ? ANSWER_CONTINUE
		       : ENOMEM;
}

/* One that shares its descriptors has made that call, or was made by it. execve() ends that. */
static bool may_share_descriptors(const struct notification *notif)
{
	const pid_t process = tables_are_shared ? caller_process(notif) : 0;

	return tables_are_shared &&
	       (own_has(OWN_SHARED_TABLE, (uint64_t)process) || !task_has_executed(process));
}

/* Our copy was taken while others could still act, and before Linux 6.9 from the first thread. */
static bool still_has(struct notification *notif, const struct sock *sock)
{
	struct stat ours, theirs;

	return fstat(sock->fd, &ours) == 0 &&
	       fstat(caller_file(notif, (int)notif_arg(notif, 'F')), &theirs) == 0 &&
	       same_file(&ours, &theirs);
}

/* The other threads are never kept waiting for room, so a full socket would make the caller spin.
 */
static int await_room(struct notification *notif, void *job)
{
	const int fd = ((const struct sock *)job)->fd;
	int queued = 0, most = 0;

	ioctl(fd, SIOCOUTQ, &queued);
	getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &most, &(socklen_t){sizeof(most)});
	if (queued >= most && !(notif_arg(notif, 'f') & MSG_DONTWAIT) &&
	    !(fcntl(fd, F_GETFL) & O_NONBLOCK) && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0)
		return errno;
	return RESTART_ALWAYS;
}

int sender_let_caller(struct notification *notif, struct sock *sock, bool has_credentials)
{
	if (sock->domain != AF_UNIX ||
	    (sock->type != SOCK_STREAM && sock->type != SOCK_SEQPACKET) ||
	    may_share_descriptors(notif))
		return 0;
	if (caller_number(notif, "status", "\nThreads:", 10) != 1) {
		/* Stopping threads is slow, so it is only done where credentials could be seen. */
		if (!has_credentials && !(types_asking & 1U << sock->type))
			return 0;
		if (!notif->deferring)
			return defer_ask(notif) ? wait_for(notif, await_room, sock, sock->fd) : 0;
		if (!threads_stop_others(notif))
			return 0;
	}
	return still_has(notif, sock) ? ANSWER_CONTINUE : 0;
}
