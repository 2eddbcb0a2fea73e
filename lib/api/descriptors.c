#include "api/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "access/tree.h"
#include "util/fd.h"

#ifndef O_PATH
#define O_PATH 0
#endif

/* A socket stays in the host's network, where all but a connected unix stream can change peer. */
static bool keeps_its_peer(int fd)
{
	struct sockaddr_storage peer = {0};
	int type;

	return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0 &&
	       peer.ss_family == AF_UNIX &&
	       getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 &&
	       type != SOCK_DGRAM;
}

/* Says why a descriptor cannot be confined, or gives NULL. */
static const char *find_objection(const struct sandbox_plan *plan, int fd, mode_t mode, int flags)
{
	if (S_ISDIR(mode))
		return "a folder, from which any path would lead past the policy; grant its path";
	if (S_ISSOCK(mode) && !plan->network && !keeps_its_peer(fd))
		return "a socket that could reach the host's network; pass a connected unix stream";
	if ((flags & O_PATH) ||
	    !(S_ISFIFO(mode) || S_ISREG(mode) || S_ISCHR(mode) || S_ISSOCK(mode)))
		return "no open file, pipe, socket or character device";
	return NULL;
}

/* A file stays on the host's mount, where no mount of the sandbox's restricts it. */
static int hand_to_broker(struct sandbox_plan *plan, int number, const struct stat *st, int flags,
			  sbx_error **err)
{
	struct stat any_pipe;
	int ends[2];

	if (!fd_pipe(ends))
		return error_errno(err, SBX_ESYSTEM, "cannot make a pipe");
	const bool ok = fstat(ends[0], &any_pipe) == 0;
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	if (!ok)
		return error_errno(err, SBX_ESYSTEM, "cannot examine a pipe");
	if (S_ISSOCK(st->st_mode) || st->st_dev == any_pipe.st_dev)
		return 0;
	if (!plan->access.broker)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: descriptor %d is a file, which takes the broker to "
				 "confine; pass a pipe, or grant its path",
				 number);
	plan->access.by_name |= BY_NAME_WRITES | BY_NAME_METADATA | BY_NAME_TIMES |
				((flags & O_ACCMODE) == O_WRONLY ? BY_NAME_READS : 0);
	return 0;
}

int descriptors_add(struct sandbox_plan *plan, struct command_plan *command,
		    const struct passed *passed, sbx_error **err)
{
	const int flags = fcntl(passed->fd, F_GETFL);
	struct stat st;

	if (backend_is_container(plan->backend))
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: %s cannot be given descriptor %d",
				 backend_names[plan->backend], passed->number);
	if (flags < 0 || fstat(passed->fd, &st) < 0)
		return error_errno(err, SBX_ESYSTEM, "cannot examine descriptor %d",
				   passed->number);
	const char *objection = find_objection(plan, passed->fd, st.st_mode, flags);
	if (objection && backend_isolates(plan->backend))
		return error_set(err, SBX_EUNSUPPORTED, "fail-closed: descriptor %d is %s",
				 passed->number, objection);
	if (!passed_encode(passed->number, passed->number, &st, &command->passed))
		return error_nomem(err);
	return plan->access.namespaces ? hand_to_broker(plan, passed->number, &st, flags, err) : 0;
}
