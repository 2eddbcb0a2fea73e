/*
 * The files in /proc. Some depend on the namespaces and rights of whoever opens them. The broker is
 * outside the sandbox's namespaces and owns them, so a child that has joined them opens those.
 */
#include <ctype.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"

struct namespaces {
	int user, ipc, net;
};

bool procfs_holds(const struct place *place)
{
	struct statfs fs;

	/* Asking a network file system is slow, and this rules out most files. */
	return major(place->st.st_dev) == 0 && place->st.st_blocks == 0 &&
	       (fstatfs(place->fd, &fs) < 0 || fs.f_type == PROC_SUPER_MAGIC);
}

/*
 * The kernel refuses a process nothing about itself, so no path may lead into our folder. Nor does
 * it refuse the owner of a namespace anything about its init, which is all that we see there.
 */
bool procfs_may_be_ours(const struct notification *notif, const char *path)
{
	char ours[32];

	/* An outer broker may open the file for us, with its rights over the outer sandbox. */
	if (nested_is_inner(notif->run) && path_within(path, "/proc") && path[strlen("/proc")] &&
	    isdigit((unsigned char)path[strlen("/proc/")]))
		return !process_is_inside(notif->run,
					  (pid_t)strtol(path + strlen("/proc/"), NULL, 10));
	snprintf(ours, sizeof(ours), "/proc/%d",
		 notif->run->plan.access.namespaces ? 1 : (int)getpid());
	return !path_within(path, "/proc") || path_within(path, ours);
}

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

	if (setns(ns->user, CLONE_NEWUSER) < 0 || setns(ns->ipc, CLONE_NEWIPC) < 0 ||
	    (!notif->run->plan.network && setns(ns->net, CLONE_NEWNET) < 0) ||
	    capabilities_drop(notif->run, NULL) < 0)
		return EACCES;
	AUTO_FD fd = (int)syscall(SYS_openat2, notif->root, path, &how, sizeof(how));
	return outcome(fd < 0 ? -1 : dup3(fd, result, O_CLOEXEC));
}

int procfs_open(struct notification *notif, const char *path, int flags)
{
	/* Unlike open(), openat2() refuses the bits that it does not know. */
	const int kept = flags & (O_WRONLY | O_RDWR | O_APPEND | O_NONBLOCK | O_DIRECTORY);
	struct namespaces ns = {.ipc = caller_open(notif, "ns/ipc", O_RDONLY),
				.net = caller_open(notif, "ns/net", O_RDONLY)};
	const int result = notif_hold(notif, fd_dup(notif->root));

	/* Root's command may be in a second user namespace, which does not own the others. */
	ns.user = ns.ipc < 0 ? -1 : notif_hold(notif, ioctl(ns.ipc, NS_GET_USERNS));
	if (ns.user < 0 || ns.net < 0 || result < 0)
		return errno;
	const pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	TRY_ERRNO(outcome(pid));
	if (pid == 0)
		_exit(open_as_member(notif, &ns, path, kept, result));
	TRY_ERRNO(wait_answer(pid));
	return caller_give(notif, result, flags & O_CLOEXEC);
}
