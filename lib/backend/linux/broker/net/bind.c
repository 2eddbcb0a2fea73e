/* Binding a socket for the caller, and remembering that its address is the command's own. */
#include <sched.h>
#include <stdio.h>

#include "backend/linux/broker/git/git.h"
#include "backend/linux/broker/net/net.h"
#include "backend/linux/linux.h"

static bool enter_sandbox(struct notification *notif)
{
	return setns(caller_open(notif, "ns/user", O_RDONLY), CLONE_NEWUSER) == 0 &&
	       fchdir(notif->root) == 0 && chroot(".") == 0 &&
	       capabilities_drop(notif->run, NULL) == 0;
}

/*
 * bind() takes no folder's descriptor, and peers are told the path as it was spelled. So a child
 * takes the caller's root and folder, and spells the path the same way. It comes to the place that
 * was judged, since we answer no other call meanwhile; where links can change without us, mounts
 * or our own Landlock rules hold it. A grantable sandbox has neither, so the child gets a rule.
 */
static int bind_from(struct notification *notif, int folder, int judged, int fd,
		     const struct address *address)
{
	const struct access_plan *plan = &notif->run->plan.access;
	const pid_t pid = fork();

	if (pid < 0)
		return errno;
	if (pid == 0) {
		if (plan->namespaces && !enter_sandbox(notif))
			_exit(EACCES);
		if (plan->grantable && plan->landlock_abi > 0 &&
		    !landlock_confine_binding(notif->run, judged))
			_exit(EACCES);
		_exit(outcome(fchdir(folder) < 0 ? -1 : bind(fd, &address->any, address->length)));
	}
	return wait_answer(pid);
}

static int bind_file(struct notification *notif, int fd, struct address *address)
{
	int folder = caller_file(notif, AT_FDCWD), made;
	struct place at;
	struct stat st;

	TRY_ERRNO(outcome(folder));
	TRY_ERRNO(caller_lend_umask(notif));
	TRY_ERRNO(walk_from(notif, folder, address_path(address), END_NAME, &at));
	TRY_ERRNO(ask_track_place(notif, &at));
	if (at.fd >= 0)
		return EADDRINUSE;
	TRY_ERRNO(permit_arriving(notif, &at, S_IFSOCK));
	TRY_ERRNO(git_admit(notif, &at, S_IFSOCK, NULL));
	TRY_ERRNO(record_name(notif, &at));
	/* A link in /proc would mean something else to the child, and can change at any time. */
	if (at.by_proc) {
		folder = at.dir;
		snprintf(address->local.sun_path, sizeof(address->local.sun_path), "%.107s",
			 at.name);
	}
	TRY_ERRNO(bind_from(notif, folder, at.dir, fd, address));
	shm_track(notif, &at, -1);
	made = openat(at.dir, at.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (made >= 0 && fstat(made, &st) == 0 && !S_ISSOCK(st.st_mode))
		return outcome(close(made));
	return made < 0 || own_hold(notif->run, made) ? 0 : errno;
}

int bind_socket(struct notification *notif)
{
	struct address address;
	struct sock sock;
	int error = sock_take(notif, &sock);

	if (error ||
	    (error = address_read(notif, notif_arg(notif, 'a'), notif_arg(notif, 'l'), &address)))
		return error == EISCONN ? EINVAL : error;
	if (sock.domain == AF_UNIX && address_path(&address))
		return bind_file(notif, sock.fd, &address);
	if (loopback_governs(notif, &sock))
		TRY_ERRNO(loopback_permit(notif, &sock, &address));
	const bool unnamed = abstract_is_unnamed(&sock);
	error = outcome(bind(sock.fd, &address.any, address.length));
	/* Our copy of a socket that the command has closed may be what has the address. */
	if (error == EADDRINUSE && (notif->conditions & FILTER_NO_GETFD)) {
		socket_copy_sweep(notif->run);
		error = outcome(bind(sock.fd, &address.any, address.length));
	}
	return error || !unnamed || abstract_track(notif->run, &sock) ? error : ENOBUFS;
}
