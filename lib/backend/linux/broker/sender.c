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

#include "backend/linux/broker/broker.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/task.h"

/* The types of socket on which the command has asked for credentials, a bit for each. */
static unsigned int types_asking;
static bool tables_are_shared;

int sender_note_option(struct trap *trap)
{
	struct sock sock;

	if (sock_take(trap, &sock) == 0 && sock.domain == AF_UNIX)
		types_asking |= 1U << sock.type;
	return ANSWER_CONTINUE;
}

int sender_note_sharing(struct trap *trap)
{
	const pid_t process = caller_process(trap);

	tables_are_shared = true;
	return process > 0 && own_add(OWN_SHARED_TABLE, (uint64_t)process) ? ANSWER_CONTINUE
									   : ENOMEM;
}

/* One that shares its descriptors has made that call, or was made by it. execve() ends that. */
static bool may_share_descriptors(const struct trap *trap)
{
	const pid_t process = tables_are_shared ? caller_process(trap) : 0;

	return tables_are_shared &&
	       (own_has(OWN_SHARED_TABLE, (uint64_t)process) || !task_has_executed(process));
}

/* Our copy was taken while others could still act, and before Linux 6.9 from the first thread. */
static bool still_has(struct trap *trap, const struct sock *sock)
{
	struct stat ours, theirs;

	return fstat(sock->fd, &ours) == 0 &&
	       fstat(caller_file(trap, (int)trap_arg(trap, 'F')), &theirs) == 0 &&
	       same_file(&ours, &theirs);
}

/* The other threads are never kept waiting for room, so a full socket would make the caller spin.
 */
static int await_room(struct trap *trap, void *job)
{
	const int fd = ((const struct sock *)job)->fd;
	int queued = 0, most = 0;

	ioctl(fd, SIOCOUTQ, &queued);
	getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &most, &(socklen_t){sizeof(most)});
	if (queued >= most && !(trap_arg(trap, 'f') & MSG_DONTWAIT) &&
	    !(fcntl(fd, F_GETFL) & O_NONBLOCK) && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0)
		return errno;
	return RESTART_ALWAYS;
}

int sender_let_caller(struct trap *trap, struct sock *sock, bool has_credentials)
{
	if (sock->domain != AF_UNIX ||
	    (sock->type != SOCK_STREAM && sock->type != SOCK_SEQPACKET) ||
	    may_share_descriptors(trap))
		return 0;
	if (caller_number(trap, "status", "\nThreads:", 10) != 1) {
		/* Stopping threads is slow, so it is only done where credentials could be seen. */
		if (!has_credentials && !(types_asking & 1U << sock->type))
			return 0;
		if (!trap->deferring)
			return defer_ask(trap) ? wait_for(trap, await_room, sock, sock->fd) : 0;
		if (!threads_stop_others(trap))
			return 0;
	}
	return still_has(trap, sock) ? ANSWER_CONTINUE : 0;
}
