/*
 * Some files in /proc depend on the namespaces and rights of whoever opens them. The broker stands
 * outside the sandbox's namespaces and owns them, so a child that has joined them opens those
 * files.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/linux.h"
#include "util/fd.h"
#include "util/path.h"

struct namespaces {
	int user, ipc, net;
};

bool procfs_depends_on_opener(const struct notification *notif, const char *path)
{
	const struct sandbox_plan *plan = &notif->run->plan;

	return plan->access.namespaces &&
	       (path_within(path, "/proc/sys") || path_within(path, "/proc/sysvipc") ||
		path_within(path, "/proc/1") ||
		((plan->uid || plan->gid) && path_within(path, "/proc")));
}

/* The child shares our descriptors, and leaves the file in the place of result. */
static int open_as_member(const struct notification *notif, const struct namespaces *ns,
			  const char *path, int flags, int result)
{
	const struct open_how how = {.flags = (uint32_t)flags,
				     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
	int fd, error;

	if (setns(ns->user, CLONE_NEWUSER) < 0 || setns(ns->ipc, CLONE_NEWIPC) < 0 ||
	    (!notif->run->plan.network && setns(ns->net, CLONE_NEWNET) < 0) ||
	    capabilities_drop(notif->run, NULL) < 0)
		return EACCES;
	fd = (int)syscall(SYS_openat2, notif->root, path, &how, sizeof(how));
	error = outcome(fd < 0 ? -1 : dup3(fd, result, O_CLOEXEC));
	fd_close(&fd);
	return error;
}

int procfs_open(struct notification *notif, const char *path, int flags)
{
	/* Unlike open(), openat2() refuses the bits that it does not know. */
	const int kept = flags & (O_WRONLY | O_RDWR | O_APPEND | O_NONBLOCK | O_DIRECTORY);
	struct namespaces ns = {.ipc = caller_open(notif, "ns/ipc", O_RDONLY),
				.net = caller_open(notif, "ns/net", O_RDONLY)};
	const int result = notif_hold(notif, fd_dup(notif->root));
	int status = 0;
	pid_t pid;

	/* Root's command may be in a second user namespace, which does not own the others. */
	ns.user = ns.ipc < 0 ? -1 : notif_hold(notif, ioctl(ns.ipc, NS_GET_USERNS));
	if (ns.user < 0 || ns.net < 0 || result < 0 ||
	    (pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0)) < 0)
		return errno;
	if (pid == 0)
		_exit(open_as_member(notif, &ns, path, kept, result));
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return errno;
	if (!WIFEXITED(status) || WEXITSTATUS(status))
		return WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
	return caller_give(notif, result, flags & O_CLOEXEC);
}
